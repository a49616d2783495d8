from functools import cache

import numpy as np
import pytest

from shapes_env import InputError, exact
from shapes_env.exact import Caps
from shapes_training import evaluate

GOAL = 4
"""The shortest game with octagons."""
SHORT = 3
"""Several times quicker, for a policy that buys none."""


@cache
def graded(policy, goal):
    return exact.grade(policy, goal=goal)


def never_wins(observations, masks):
    """It gives up every square that it can, so at the price of one, a roll and a gift bring it to two at most."""
    return 3 * masks[:, 3]


def mostly_trades(observations, masks):
    odds = masks * [1, 0.3, 5, 0]
    return odds / odds.sum(axis=1, keepdims=True)


def test_optimal_scores_a_half_and_cannot_be_exploited():
    grade = graded("optimal", GOAL)
    assert grade.error_estimate < 2e-5
    assert grade.score_vs_optimal == pytest.approx(0.5, abs=grade.error_estimate)
    assert grade.exploitability <= grade.error_estimate
    assert grade.losses.costliest == []


@pytest.mark.parametrize(
    ("policy", "against", "goal"),
    [("random", "optimal", GOAL), (mostly_trades, "hoarder", SHORT), ("greedy", "roller", SHORT)],
)
def test_exact_scores_lie_within_the_intervals_of_matches(policy, against, goal):
    score = exact.score(policy, against, goal=goal)
    match = evaluate(policy, against, 300_000, goal=goal)
    assert match.raw_interval[0] < score.score < match.raw_interval[1]
    assert match.interval[0] < score.score < match.interval[1]
    assert match.by_seat == pytest.approx(score.by_seat, abs=0.006)


def test_the_best_response_can_be_played_and_takes_what_the_grade_says():
    grade = graded(mostly_trades, SHORT)
    assert grade.exploitability > 0.5 - grade.score_vs_optimal + 1e-4
    assert exact.score(mostly_trades, grade.best_response).score == pytest.approx(0.5 - grade.exploitability, abs=2e-5)


def test_the_losses_add_up_to_the_whole():
    grade = graded(mostly_trades, SHORT)
    losses = grade.losses
    for total in (losses.total, sum(losses.by_kind.values()), sum(losses.by_stage)):
        assert total == pytest.approx(0.5 - grade.score_vs_optimal, abs=5e-6)
    assert "roll instead of exchange triangles" in losses.by_kind
    assert [each.loss for each in losses.costliest] == sorted((each.loss for each in losses.costliest), reverse=True)
    for mistake in losses.costliest:
        values = exact.solve(goal=SHORT).action_values(mistake.me, mistake.other)
        assert mistake.best == max(values, key=values.get)
        assert mistake.cost == pytest.approx(values[mistake.best] - values[mistake.played])


def test_the_quick_grade_agrees_with_the_exact_one():
    low, high = exact.quick_grade(mostly_trades, goal=SHORT).interval
    assert low < graded(mostly_trades, SHORT).score_vs_optimal < high < low + 0.003


def test_a_policy_that_never_tries_to_win_gets_a_grade():
    grade = exact.grade(never_wins, goal=3, prices=(3, 3, 1), caps=Caps(6, 9, 1))
    assert grade.score_vs_optimal == pytest.approx(0, abs=1e-4)
    assert grade.exploitability == pytest.approx(0.5, abs=1e-4)


def test_an_endless_game_counts_as_half():
    def refuses(observations, masks):
        return never_wins(observations, masks)

    assert exact.score(never_wins, refuses, goal=3, prices=(3, 3, 1), caps=Caps(3, 3, 1)).score == 0.5


@pytest.mark.parametrize(("policy", "goal"), [("hoarder", GOAL), (mostly_trades, SHORT)])
@pytest.mark.parametrize("caps", [Caps(3, 3, 0), Caps(6, 6, 1)], ids=str)
def test_the_error_estimate_covers_the_error_of_small_caps(policy, goal, caps):
    true, rough = graded(policy, goal), exact.grade(policy, goal=goal, caps=caps)
    errors = abs(rough.score_vs_optimal - true.score_vs_optimal), abs(rough.exploitability - true.exploitability)
    assert true.error_estimate < max(errors) < rough.error_estimate


def test_a_policy_that_hides_its_randomness_is_refused():
    rng = np.random.default_rng(0)
    with pytest.raises(InputError, match="different answers"):
        exact.grade(lambda observations, masks: (masks * rng.random(masks.shape)).argmax(axis=1), goal=GOAL)


@pytest.mark.slow
def test_the_standard_game_has_its_known_values():
    solution = exact.solve()
    assert solution.first_player_win_probability == pytest.approx(0.51526, abs=2e-5)
    assert solution.error_estimate <= 5e-5
    assert solution.win_probability((0, 27, 0, 0), (0, 0, 0, 0)) == pytest.approx(1, abs=1e-6)
    assert solution.win_probability((2, 23, 0, 0), (1, 2, 5, 0)) == pytest.approx(0.47339, abs=2e-5)
    assert exact.score("trader").score == pytest.approx(0.4685, abs=1e-4)
    # Ties in lost positions decide the third decimal of this one, so it also pins how `optimal` breaks them.
    assert exact.score("roller").score == pytest.approx(0.2248, abs=1e-4)
