"""What makes grading quick must change no figure by more than its error estimate says."""

import threading

import numpy as np
import pytest

from shapes_agents import load
from shapes_env import exact
from shapes_env.game.encoding import hands_of
from shapes_env.game.policies import probes
from shapes_env.rules import EXCHANGE_SQUARES, ROLL
from shapes_env.solver.core.pairing import converges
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


def test_extrapolation_settles_a_slow_game_in_half_the_iterations(monkeypatch):
    """Against itself a policy scores exactly one half."""
    counts = []

    def counted(changes, tolerance, _):
        reports = []
        settled = converges(changes, tolerance, lambda *report: reports.append(report))
        counts.append(len(reports))
        return settled

    monkeypatch.setattr(iteration, "converges", counted)
    options = {"caps": exact.Caps(3, 3, 0), "doubles": "perilous", "goal": 7}
    quick = exact.score("roller", "roller", **options)
    monkeypatch.setattr(iteration, "_SLOW_RATE", 1)
    plain = exact.score("roller", "roller", **options)
    assert counts[0] < counts[1] / 2
    assert quick.score == pytest.approx(0.5, abs=min(quick.error_estimate, 5e-5))
    assert quick.by_seat == pytest.approx(plain.by_seat, abs=1e-4)
