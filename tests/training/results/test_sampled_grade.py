import numpy as np
import pytest

from shapes_agents import load
from shapes_env import exact
from shapes_env.rules import CIRCLE, EXCHANGE_CIRCLES, ROLL
from shapes_env.solver.core.costs import mistake_kind
from shapes_training.results.sampled_grade import FEWEST_TIMES, sampled_grade


@pytest.fixture(scope="module")
def solution():
    return exact.solve(goal=3)


def test_the_mistakes_seen_add_up_to_the_loss_in_the_same_games(solution):
    greedy = load("greedy", goal=3)
    found = sampled_grade(greedy, solution, 2000)
    assert found.grade == exact.quick_grade(greedy, games=2000)
    assert sum(found.losses.by_kind.values()) == pytest.approx(0.5 - found.grade.score_vs_optimal, abs=1e-5)
    for each in found.losses.costliest:
        values = solution.action_values(each.me, each.other)
        assert each.cost == pytest.approx(values[each.best] - values[each.played])
        assert values[each.best] == max(values.values())


def test_perfect_play_has_no_mistakes(solution):
    found = sampled_grade(solution.policy, solution, 500)
    assert (found.losses.total, found.losses.costliest, found.examples) == (0, [], [])


def test_a_kind_whose_positions_never_recur_gets_an_example_and_no_place_among_the_costliest(solution):
    def wastes_a_hoard(observations, masks):
        return np.where(observations[:, CIRCLE] >= 12, EXCHANGE_CIRCLES, solution.policy(observations, masks))

    found = sampled_grade(wastes_a_hoard, solution, 300)
    assert found.losses.costliest == []
    assert (found.examples[0].played, found.examples[0].best) == (EXCHANGE_CIRCLES, ROLL)
    assert 0 < found.examples[0].frequency < FEWEST_TIMES / 300


def test_each_large_kind_has_an_example_and_no_small_one_does(solution):
    found = sampled_grade(load("random", goal=3), solution, 2000)
    large = [kind for kind, loss in found.losses.by_kind.items() if loss >= 0.05 * found.losses.total]
    assert 1 < len(large) < len(found.losses.by_kind)
    assert [mistake_kind(each.played, each.best) for each in found.examples] == large
