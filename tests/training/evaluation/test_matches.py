import tracemalloc

import numpy as np
import pytest

from shapes_env import InputError, exact
from shapes_env.engine.playouts import Wave
from shapes_env.exact.quick import grade_games
from shapes_training import evaluate, exploit, tournament


def width(interval):
    return interval[1] - interval[0]


def test_seats_rotate_and_the_first_seat_has_the_edge():
    match = evaluate("roller", "roller", 60_000, goal=1, luck_adjustment=False)
    assert match.interval[0] < 0.5 < match.interval[1]
    assert match.by_seat == pytest.approx((18 / 31, 13 / 31), abs=0.01)
    assert match.mean_turns == pytest.approx(3.6, abs=0.05)


def test_the_seed_decides_a_match():
    first, again, other = (evaluate("random", "greedy", 500, seed, goal=3) for seed in (1, 1, 2))
    assert first == again != other


def test_a_truncated_game_is_shared_evenly():
    match = evaluate("trader", "trader", 7, num_players=4, max_cycles=2)
    assert (match.score, match.truncated, match.mean_turns, match.games) == (0.25, 7, 8, 7)
    assert match.interval == (0, 1)
    assert "raise --max-cycles" in str(match)


def test_the_limit_on_rounds_suits_the_rules():
    match = evaluate("trader", "roller", 2000, goal=30, doubles="perilous", luck_adjustment=False)
    assert match.truncated == 0
    assert match.interval[0] < 0.96 < match.interval[1]
    assert evaluate("trader", games=1).max_cycles == 500


@pytest.mark.parametrize("luck_adjustment", [False, True])
def test_intervals_hold_the_true_score_however_many_games_are_truncated(luck_adjustment):
    true = exact.score("trader", "roller", goal=3).score
    match = evaluate("trader", "roller", 20_000, goal=3, max_cycles=6, luck_adjustment=luck_adjustment)
    assert match.score < true - 0.02
    assert match.interval[0] < true < match.interval[1]


def test_ratings_allow_for_truncated_games():
    agents, options = ["trader", "roller", "roller", "roller"], {"goal": 3, "luck_adjustment": False}
    whole, cut = (tournament(agents, 5000, max_cycles=rounds, **options) for rounds in (None, 6))
    assert (whole.truncated, "raise --max-cycles" in str(cut)) == (0, True)
    assert cut.ratings[0].elo < whole.ratings[0].interval[0] < whole.ratings[0].interval[1] < cut.ratings[0].interval[1]


def test_a_quick_grade_allows_for_what_unfinished_games_could_still_lose():
    truncated = np.arange(10_000) < 1000
    wave = Wave(seats=None, rewards=None, truncated=truncated, turns=None, measured=np.full(10_000, 0.1))
    low, high = grade_games([wave], exact.solve(goal=3)).interval
    assert (low, high) == pytest.approx((0.294, 0.4), abs=1e-3)


@pytest.mark.parametrize(
    "measure",
    [
        lambda policy: evaluate(policy, games=10, goal=3),
        lambda policy: evaluate("trader", policy, goal=3),
        lambda policy: tournament(["trader", "roller", policy], goal=3),
        lambda policy: exploit(policy, goal=3),
        lambda policy: exact.quick_grade(policy, goal=3),
    ],
)
def test_a_policy_with_a_memory_is_refused(measure):
    seen = {}

    def policy(observations, masks):
        before = seen.get(len(masks), observations)
        seen[len(masks)] = observations
        return np.where(masks[:, 2] & ((observations[:, 1] > before[:, 1]) | (observations[:, 1] >= 6)), 2, 0)

    with pytest.raises(InputError, match="keep no state"):
        measure(policy)


def test_a_policy_that_scales_its_observations_or_draws_its_actions_gets_its_true_score():
    rng = np.random.default_rng(0)

    def policy(observations, masks):
        observations /= 10
        return np.where(masks[:, 2] & (rng.random(len(masks)) < 0.5), 2, 0)

    true = exact.score(lambda _, masks: np.eye(4)[0] / 2 + np.eye(4)[2 * masks[:, 2]] / 2, goal=3).score
    for low, high in (evaluate(policy, "optimal", 3000, goal=3).interval, exact.quick_grade(policy, goal=3).interval):
        assert low < true < high < low + 0.02


def test_a_single_game_has_a_wide_interval():
    match = evaluate("trader", games=1)
    assert width(match.interval) > 0.7
    assert match.by_seat[1] is None


def test_adjusted_intervals_are_narrow_and_cover_the_exact_score():
    true = exact.score("greedy", "trader", goal=3).score
    matches = [evaluate("greedy", "trader", 3000, seed, goal=3) for seed in range(15)]
    assert sum(match.interval[0] < true < match.interval[1] for match in matches) >= 14
    assert width(matches[0].interval) < width(matches[0].raw_interval) / 6


def test_a_critic_adjusts_the_luck_of_a_larger_table():
    match = evaluate("greedy", ["trader", "hoarder"], 1800, num_players=3)
    assert match.luck_adjusted_by == "critic"
    assert width(match.interval) < width(match.raw_interval) / 3
    assert abs(match.score - match.raw_score) < width(match.raw_interval)


def test_a_longer_match_takes_no_more_memory():
    def peak(games):
        tracemalloc.start()
        evaluate("trader", "trader", games, goal=1, luck_adjustment=False)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(10)
    assert peak(1_000_000) < 1.1 * peak(100_000)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"games": 0}, "games must be"), ({"games": 10**11}, "10,000,000,000"), ({"against": ["trader"] * 2}, "list 1")],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(InputError, match=message):
        evaluate("trader", **options)


@pytest.mark.parametrize("players", [2, 3])
def test_a_tournament_ranks_its_agents(players):
    result = tournament(["roller", "trader", "random"], 3000, goal=4, num_players=players)
    roller, trader, random = result.ratings
    assert trader.interval[0] > roller.interval[1] > roller.elo > roller.interval[0] > random.interval[1]
    assert roller.elo + trader.elo + random.elo == pytest.approx(0, abs=1e-6)
    assert result.scores[1][0] > 1 / players > result.scores[0][1]


def test_two_agents_ratings_give_back_their_score():
    result = tournament(["trader", "roller"], 5000, goal=3)
    lead = result.ratings[0].elo - result.ratings[1].elo
    assert 1 / (1 + 10 ** (-lead / 400)) == pytest.approx(result.scores[0][1], abs=1e-4)
