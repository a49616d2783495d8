"""Intervals of matches, quick grades and ratings hold the truth, whatever the policy and the number of games."""

import math
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import binomtest

from shapes_env import exact
from shapes_env.rule_options import Rules
from shapes_env.solver.core.costs import action_costs
from shapes_training import evaluate, tournament
from shapes_training.evaluation.tournaments import fit_ratings

GOAL = 3


def share_holding(true, intervals):
    return np.mean([low <= true <= high for low, high in intervals])


@pytest.fixture(scope="module")
def slipper():
    """Perfect, but for throwing away most of about one game in 500."""
    solution = exact.solve(goal=GOAL)

    def policy(observations, masks):
        costs = np.nan_to_num(action_costs(solution.estimates.action_win_probabilities(observations)))
        rate = 0.1 * (costs.max(axis=1, keepdims=True) > 0.5)
        actions = np.eye(masks.shape[1])
        return (1 - rate) * actions[solution.policy(observations, masks)] + rate * actions[costs.argmax(axis=1)]

    return policy


def test_matches_and_quick_grades_allow_for_a_slip_that_they_did_not_see(slipper):
    true = exact.score(slipper, goal=GOAL).score
    grades = [exact.quick_grade(slipper, games=200, seed=seed, goal=GOAL) for seed in range(30)]
    matches = [evaluate(slipper, "optimal", 200, seed, goal=GOAL) for seed in range(30)]
    assert true < 0.499
    assert sum(grade.score_vs_optimal > 0.4999 for grade in grades) > 5
    assert share_holding(true, [grade.interval for grade in grades]) >= 0.93
    assert share_holding(true, [match.interval for match in matches]) >= 0.93


def test_a_match_allows_for_the_opponents_slips_too(slipper):
    true = exact.score("optimal", slipper, goal=GOAL).score
    matches = [evaluate("optimal", slipper, 200, seed, goal=GOAL) for seed in range(15)]
    assert share_holding(true, [match.interval for match in matches]) >= 0.93


def test_a_flawless_sample_leaves_room_for_a_slip_and_none_for_beating_perfect_play():
    grade = exact.quick_grade("optimal", games=1000, goal=GOAL)
    assert grade.interval == pytest.approx((0.5 - 3.68 / 1000, 0.5), abs=1e-5)
    assert share_holding(exact.score("optimal", goal=GOAL).score, [grade.interval]) == 1


@pytest.mark.parametrize("players", [2, 3])
@pytest.mark.parametrize("games", [1, 2, 5])
def test_equal_agents_ratings_hold_zero_after_very_few_games(games, players):
    results = [tournament(["trader"] * 2, games, seed, goal=GOAL, num_players=players) for seed in range(15)]
    intervals = [result.ratings[0].interval for result in results]
    assert share_holding(0, intervals) >= 0.93
    assert np.isfinite(intervals).all()


def test_two_agents_rating_interval_is_that_of_their_match():
    match = evaluate("trader", "roller", 100, goal=GOAL)
    _, lows, highs = fit_ratings(2, {(0, 1): match})
    leads = [400 * math.log10(score / (1 - score)) for score in match.interval]
    assert [2 * lows[0], 2 * highs[0]] == pytest.approx(leads, abs=0.01)


def simulated_ratings(elos, games, rng):
    matches = {}
    for i, j in combinations(range(len(elos)), 2):
        wins = rng.binomial(games, 1 / (1 + 10 ** ((elos[j] - elos[i]) / 400)))
        interval = tuple(binomtest(wins, games).proportion_ci(method="exact"))
        matches[i, j] = SimpleNamespace(score=wins / games, interval=interval, games=games, truncated=0, rules=Rules())
    return fit_ratings(len(elos), matches)


@pytest.mark.parametrize(("elos", "games"), [([-600, 300, 300], 1), ([-450, -450, 450, 450], 10)])
def test_ratings_are_covered_where_most_matches_are_clean_sweeps(elos, games):
    rng = np.random.default_rng(0)
    _, lows, highs = np.stack([simulated_ratings(elos, games, rng) for _ in range(20)], axis=1)
    assert ((lows <= elos) & (elos <= highs)).mean() >= 0.93


def test_ratings_from_many_games_have_the_normal_interval():
    _, lows, highs = simulated_ratings([0] * 4, 10_000, np.random.default_rng(0))
    # Each rating is a quarter of the sum of three leads, and a lead's log odds have the variance 4 / games.
    standard_error = 400 / math.log(10) * math.sqrt(3 * 4 / 10_000) / 4
    assert highs - lows == pytest.approx(2 * 1.96 * standard_error, rel=0.02)
