"""What makes grading quick must change no figure by more than its error estimate says."""

import threading

import numpy as np
import pytest

from benchmarks.plain_solver import plain_values
from shapes_agents import load
from shapes_env import Rules, exact
from shapes_env.engine.outcomes import judge_rolls
from shapes_env.engine.runner import Moves
from shapes_env.engine.throws import random_throws
from shapes_env.exact.quick import given_away_by
from shapes_env.game.encoding import hands_of, masks_of, observations_of
from shapes_env.game.policies import draw, probes
from shapes_env.rules import EXCHANGE_SQUARES, ROLL
from shapes_env.solver.core.costs import move_costs
from shapes_env.solver.core.pairing import converges
from shapes_env.solver.three.grader import GraderOfThree
from shapes_env.solver.three.values import Values
from shapes_env.solver.two import grader as two_players
from shapes_env.solver.two import iteration
from shapes_training import evaluate

CHEAP_OCTAGONS = {"goal": 3, "prices": (2, 2, 1)}


@pytest.fixture
def as_if_large(monkeypatch):
    monkeypatch.setattr(two_players, "CHEAP_POSITIONS", 0)


def wasteful(share):
    """It turns that share of its squares into octagons."""

    def policy(observations, masks):
        wastes = share * masks[:, EXCHANGE_SQUARES]
        return np.outer(wastes, np.eye(4)[EXCHANGE_SQUARES]) + np.outer(1 - wastes, np.eye(4)[ROLL])

    return policy


@pytest.mark.parametrize("share", [1, 0.9, 0.5, 0.1])
def test_a_rough_exploitability_is_within_its_error_of_the_precise_one_and_of_real_games(share, as_if_large):
    policy = wasteful(share)
    rough, precise = (exact.exploitability(policy, precise=each, **CHEAP_OCTAGONS) for each in (False, True))
    assert abs(rough.exploitability - precise.exploitability) <= rough.error_estimate + precise.error_estimate
    assert precise.error_estimate < 1e-4
    assert rough.error_estimate <= 0.08 * rough.exploitability**2
    played = evaluate(rough.best_response, policy, 200_000, luck_adjustment=False).score
    standard_error = np.sqrt(played * (1 - played) / 200_000)
    assert played - 0.5 == pytest.approx(rough.exploitability, abs=rough.error_estimate + 3 * standard_error)


def test_a_policy_that_is_hopeless_only_in_small_hands_is_not_taken_for_hopeless(as_if_large):
    def policy(observations, masks):
        """It wastes every square, until its circles pass the caps of the small grids."""
        wakes = hands_of(observations)[:, 0, 0] >= 8
        return np.where(wakes, 2 * masks[:, 2], EXCHANGE_SQUARES * masks[:, EXCHANGE_SQUARES])

    rough, precise = (exact.exploitability(policy, precise=each, **CHEAP_OCTAGONS) for each in (False, True))
    assert precise.exploitability < 0.49  # a hopeless one would be within 0.01 of 0.5
    assert abs(rough.exploitability - precise.exploitability) <= rough.error_estimate + precise.error_estimate < 0.03


def test_a_large_exploitability_is_precise_where_that_is_cheap():
    assert exact.exploitability(wasteful(1), **CHEAP_OCTAGONS).error_estimate < 1e-4


def test_a_small_exploitability_is_always_precise(as_if_large):
    assert exact.exploitability("trader", goal=3).exploitability == exact.grade("trader", goal=3).exploitability


@pytest.mark.parametrize(
    "options", [{"goal": 4}, {"num_players": 3, "goal": 3}, {"num_players": 3, "goal": 2, "gift": "next"}], ids=str
)
def test_a_general_network_compiled_by_hand_gives_the_same_probabilities(options):
    agent = load("pretrained,sample=true", **options)
    observations, masks = probes(agent.rules)
    hands_of(observations)[::3, :, 3] = 1
    by_hand = agent.for_tabulating(hands_of(observations).max(axis=(0, 1)))
    assert len(by_hand._actor.widths) == len(agent._actor.widths) - 1
    np.testing.assert_allclose(by_hand(observations, masks), agent(observations, masks), atol=1e-4)


def test_a_callers_policy_is_asked_from_the_callers_thread_only():
    threads = set()

    def policy(observations, masks):
        threads.add(threading.get_ident())
        return 2 * masks[:, 2]

    exact.grade(policy, goal=3, caps=exact.Caps(24, 12, 1), threads=4)
    assert threads == {threading.get_ident()}


@pytest.fixture
def counts(monkeypatch):
    """The passes that each two-player iteration took."""
    counts = []

    def counted(changes, tolerance, _):
        reports = []
        settled = converges(changes, tolerance, lambda *report: reports.append(report))
        counts.append(len(reports))
        return settled

    monkeypatch.setattr(iteration, "converges", counted)
    return counts


@pytest.mark.parametrize("relaxation", [1.0, 1.6])
def test_over_relaxation_saves_passes_and_plain_ones_take_over_where_it_diverges(relaxation, counts, monkeypatch):
    def grade():
        counts.clear()
        return exact.grade("trader", caps=exact.Caps(6, 6, 0), goal=5), sum(counts)

    exact.solve(goal=5)
    usual, usual_passes = grade()
    monkeypatch.setattr(iteration, "_OVER_RELAXATION", relaxation)
    other, other_passes = grade()
    assert usual_passes < 0.85 * other_passes
    assert other.exploitability == pytest.approx(usual.exploitability, abs=1e-5)
    assert other.score_vs_optimal == pytest.approx(usual.score_vs_optimal, abs=1e-5)
    assert other.losses.total == pytest.approx(usual.losses.total, abs=1e-5)


def test_rows_that_take_several_vectors_give_the_values_of_the_plain_solver():
    caps = exact.Caps(37, 3, 0)
    plain, solution = plain_values(Rules(goal=2), caps, 1e-6), exact.solve(goal=2, caps=caps)
    observations = np.indices(plain.shape).reshape(8, -1).T
    np.testing.assert_allclose(solution.estimates.win_probabilities(observations), plain.ravel(), atol=1e-5)
    graded = exact.grade("greedy", goal=2, caps=exact.Caps(37, 9, 0))
    assert graded.losses.total == pytest.approx(0.5 - graded.score_vs_optimal, abs=1e-5)


def large_hands(rules):
    """Many are beyond the caps, and many are a move from the end."""
    rng = np.random.default_rng(0)
    hands = rng.integers(0, [40, 15, rules.goal, 4], (2, 5000, 4))
    return observations_of(rules, *hands), rng


@pytest.mark.parametrize("options", [{"goal": 4}, {"goal": 3, "prices": (2, 2, 2), "octagon_spent": True}], ids=str)
def test_the_solutions_luck_is_that_of_a_look_ahead_over_all_outcomes(options):
    solution = exact.solve(**options)
    observations, rng = large_hands(solution.rules)
    throws = random_throws(solution.rules, len(observations), rng)
    _, luck = judge_rolls(solution.rules, observations, throws, solution.estimates.values)
    np.testing.assert_allclose(solution._luck(observations, throws), luck[:, 0], atol=1e-6)


def test_a_quick_grade_passes_over_only_the_moves_that_cost_nothing():
    solution = exact.solve(goal=4)
    observations, rng = large_hands(solution.rules)
    actions = draw(masks_of(solution.rules, observations).astype(float), rng)
    costs = move_costs(solution, observations, actions)
    assert costs.max() > 0.1
    np.testing.assert_allclose(
        given_away_by(solution, Moves(None, None, actions, observations, None)), costs, atol=2e-6
    )


def test_a_response_for_three_is_the_same_from_its_rough_first_guess_as_from_nothing(monkeypatch):
    """In the first guess nobody holds enough circles to bring out this policy's weakness."""
    options = {"num_players": 3, "goal": 2, "caps": exact.Caps(8, 4, 0)}
    trader = load("trader", 3, goal=2)

    def policy(observations, masks):
        is_dazzled = (hands_of(observations)[:, 1:, 0].max(axis=1) >= 6) & (masks[:, ROLL] > 0)
        return np.where(is_dazzled, ROLL, trader(observations, masks))

    found = exact.exploitability(policy, **options).exploitability
    assert found > exact.exploitability(trader, **options).exploitability + 1e-3
    monkeypatch.setattr(GraderOfThree, "_rough_response", lambda _, grids, others: Values.new(grids))
    assert exact.exploitability(policy, **options).exploitability == pytest.approx(found, abs=1e-5)


def test_extrapolation_settles_a_slow_game_in_half_the_iterations(counts, monkeypatch):
    """Against itself a policy scores exactly one half."""
    options = {"caps": exact.Caps(3, 3, 0), "doubles": "perilous", "goal": 7}
    quick = exact.score("roller", "roller", **options)
    monkeypatch.setattr(iteration, "_SLOW_RATE", 1)
    plain = exact.score("roller", "roller", **options)
    assert counts[0] < counts[1] / 2
    assert quick.score == pytest.approx(0.5, abs=min(quick.error_estimate, 5e-5))
    assert quick.by_seat == pytest.approx(plain.by_seat, abs=1e-4)
