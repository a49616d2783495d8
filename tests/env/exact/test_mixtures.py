from functools import cache
from itertools import product

import numpy as np
import pytest
from scipy import sparse

from benchmarks.plain_three import plain_by_seat
from shapes_env import Batch, InputError, Mixture, Rules, exact, successors
from shapes_env.exact import Caps
from shapes_env.game.encoding import masks_of
from shapes_env.rules import EXCHANGE_TRIANGLES, ROLL
from shapes_training import Recorder, evaluate, exploit, tournament

SHORT = {"goal": 2}
THREE = {"num_players": 3, "goal": 1}


def trades_if_behind(observations, masks):
    return np.where(masks[:, EXCHANGE_TRIANGLES] & (observations[:, 5] >= 2), EXCHANGE_TRIANGLES, ROLL)


def trades_if_ahead(observations, masks):
    return np.where(masks[:, EXCHANGE_TRIANGLES] & (observations[:, 5] < 2), EXCHANGE_TRIANGLES, ROLL)


def averaged(observations, masks):
    return (
        0.4 * np.eye(4)[trades_if_behind(observations, masks)] + 0.6 * np.eye(4)[trades_if_ahead(observations, masks)]
    )


# Their weaknesses are opposite, so it pays a response to remember which one it has seen.
OPPOSITES = Mixture({trades_if_behind: 2, trades_if_ahead: 3})


@cache
def of_opposites():
    return exact.exploitability(OPPOSITES, **SHORT)


def assert_in_interval(score, interval):
    """Twice the 95% interval, so that no seed is special."""
    low, high = interval
    assert abs(score - (low + high) / 2) < high - low < 0.01


def test_the_exact_score_agrees_with_real_games_on_either_side():
    others = Mixture({"optimal": 1, "random": 3})
    score = exact.score(OPPOSITES, others, **SHORT)
    match = evaluate(OPPOSITES, others, 200_000, luck_adjustment=False, **SHORT)
    assert_in_interval(score.score, match.interval)
    assert score.by_seat == pytest.approx(match.by_seat, abs=0.006)
    assert match.agent == "0.4 trades_if_behind + 0.6 trades_if_ahead"
    assert tournament([others, OPPOSITES], 20_000, **SHORT).scores[1][0] == pytest.approx(score.score, abs=0.004)
    assert_in_interval(exact.score(OPPOSITES, **SHORT).score, exact.quick_grade(OPPOSITES, **SHORT).interval)


def test_averaging_the_members_at_each_move_is_another_player():
    stand_in, real = (exact.score(each, **SHORT) for each in (averaged, OPPOSITES))
    assert stand_in.score - real.score > 100 * (stand_in.error_estimate + real.error_estimate)
    assert exact.exploitability(averaged, **SHORT).bounds[1] < 0.8 * of_opposites().bounds[0]


def plain_best_gain(mixture, rules, circles=12, triangles=8):
    """For two members who return actions, by value iteration on the position and on who may still be playing."""
    shape = (circles + 1, triangles + 1, rules.goal, 1) * 2
    positions = np.array(list(np.ndindex(shape)), np.float32)
    count, masks = len(positions), masks_of(rules, positions)
    after = successors(positions, **rules.as_dict())
    won = (after.winners == 0).astype(float) - (after.winners == 1)
    cells = np.ravel_multi_index(after.observations.T.astype(int), shape, mode="clip")
    rows = after.parents * 4 + after.actions
    goes_on = sparse.csr_array((after.probabilities * (won == 0), (rows, cells)), (4 * count, count))
    wins = np.bincount(rows, after.probabilities * won, 4 * count)[:, None]

    first, second = (4 * np.arange(count) + member(positions, masks) for member in mixture.members)
    own, theirs = np.zeros((2, count, 3))  # the response's rewards: against the first, the second, and either
    for _ in range(60):
        own = np.where(masks[:, :, None], (goes_on @ theirs + wins).reshape(count, 4, 3), -2).max(axis=1)
        replies = goes_on @ own - wins
        known = np.column_stack((replies[first, 0], replies[second, 1]))
        theirs = np.column_stack((known, np.where(first == second, replies[first, 2], known @ mixture.probabilities)))
    return (own[0, 2] + theirs[0, 2]) / 4


@pytest.mark.slow
def test_the_bounds_hold_the_best_response_with_memory_and_are_far_tighter_than_the_simple_ones():
    found, truth = of_opposites(), plain_best_gain(OPPOSITES, Rules(**SHORT))
    low, high = found.bounds
    assert low <= truth <= high
    told = OPPOSITES.probabilities @ [exact.exploitability(each, **SHORT).exploitability for each in OPPOSITES.members]
    assert found.response_gain < low
    assert high - low < (told - found.response_gain) / 8


@pytest.mark.slow
def test_a_response_that_works_out_whom_it_faces_in_real_games_stays_below_the_upper_bound():
    games, rng = 400_000, np.random.default_rng(0)
    responses = [exact.exploitability(each, **SHORT).best_response for each in OPPOSITES.members]
    batch, seats, faced = Batch(games, seed=0, **SHORT), np.arange(games) % 2, OPPOSITES.draw(rng, games)
    believed, rewards = np.full(games, 2), np.zeros(games)  # 2 is for either member
    while len(rows := np.flatnonzero(rewards == 0)) > 0:
        seen, is_own = (batch.observations[rows], batch.masks[rows]), batch.to_move[rows] == seats[rows]
        first, second = (member(*seen) for member in OPPOSITES.members)
        theirs = np.where(faced[rows], second, first)
        own = np.choose(believed[rows], [each(*seen) for each in (*responses, of_opposites().best_response)])
        believed[rows] = np.where(~is_own & (first != second), theirs == second, believed[rows])
        actions = np.full(games, ROLL)
        actions[rows] = np.where(is_own, own, theirs)
        rewards[rows] = batch.step(actions)[0][rows, seats[rows]]
    gain, margin = rewards.mean() / 2, 3 * 0.5 / games**0.5
    assert of_opposites().response_gain - margin < gain < of_opposites().bounds[1] + margin


def test_the_response_gains_what_is_stated_and_more_than_those_to_the_members_or_their_average():
    found = of_opposites()
    assert exact.score(found.best_response, OPPOSITES).score == pytest.approx(0.5 + found.response_gain, abs=1e-5)
    for policy in (*OPPOSITES.members, averaged):
        response = exact.exploitability(policy, **SHORT).best_response
        assert exact.score(response, OPPOSITES).score < 0.5 + found.response_gain


def test_a_mixture_of_one_player_has_that_players_exploitability():
    plain = exact.exploitability("random", **SHORT)
    figure, error = plain.exploitability, plain.error_estimate
    assert plain.bounds == (figure - error, figure + error)
    assert exact.exploitability(Mixture({"random": 5, "greedy": 0}), **SHORT).exploitability == figure
    assert exact.exploitability(Mixture([("random", 1), ("random", 2)]), **SHORT).bounds == pytest.approx(
        plain.bounds, abs=1e-5
    )
    assert exact.exploitability(Mixture([("optimal", 1)] * 2), **SHORT).bounds == pytest.approx((0, 0), abs=5e-5)


def test_bounds_come_with_no_single_figure():
    assert not hasattr(of_opposites(), "exploitability")
    with pytest.raises(InputError, match=r"\.bounds"):
        _ = of_opposites().exploitability
    low, _, high = str(of_opposites()).split()[1:4]
    assert float(low) <= of_opposites().bounds[0] < of_opposites().bounds[1] <= float(high.rstrip("."))


def test_a_recording_tells_mixtures_apart_and_has_no_row_for_bounds():
    settings = {"games": 10, "quick_grade": False, "exploitability": True, **SHORT}
    pairs = product(([trades_if_ahead, "trader"], [trades_if_behind, "trader"]), ([1, 1], [1, 1.0001]))
    recorders = [Recorder(None, against=Mixture(zip(*pair, strict=True)), **settings) for pair in pairs]
    assert len({recorder._against for recorder in recorders}) == 4
    assert recorders[0].record("trader", 1)["exploitability"] > 0
    with pytest.raises(InputError, match="no single figure"):
        recorders[0].record(OPPOSITES, 2)


@pytest.mark.parametrize("measure", [exact.grade, exploit])
def test_what_needs_one_policy_refuses_a_mixture(measure):
    with pytest.raises(InputError, match="needs a single policy"):
        measure(OPPOSITES, **SHORT)


@pytest.mark.parametrize("measure", [exact.score, exact.exploitability, exact.quick_grade, evaluate])
def test_each_member_is_checked_for_memory(measure):
    def by_row(observations, masks):
        return np.where(masks[:, 1] & (np.arange(len(masks)) % 2), 1, ROLL)

    with pytest.raises(InputError, match="by_row gave different answers"):
        measure(Mixture({"trader": 1, by_row: 1}), **SHORT)


@pytest.mark.slow
def test_at_a_table_of_three_each_seat_has_its_own_member():
    def gives_next(observations, masks):
        return masks.argmax(axis=1)

    def trades_and_gives_last(observations, masks):
        return masks.shape[1] - 1 - masks[:, ::-1].argmax(axis=1)

    rules, caps, mixture = Rules(**THREE), Caps(3, 3, 0), Mixture({gives_next: 1, trades_and_gives_last: 1})
    lineups = list(product(mixture.members, repeat=2))

    def plain(own):
        return np.mean([plain_by_seat(rules, caps, [own, *lineup], 1e-6) for lineup in lineups], axis=0)

    assert exact.score(gives_next, mixture, caps=caps, **THREE).by_seat == pytest.approx(plain(gives_next), abs=1e-5)
    match = evaluate(gives_next, mixture, 300_000, luck_adjustment=False, **THREE)
    assert_in_interval(exact.score(gives_next, mixture, **THREE).score, match.interval)

    found = exact.exploitability(mixture, **THREE)
    low, high = found.bounds
    assert high == pytest.approx(plain(None).mean() - 1 / 3, abs=1e-3)
    assert found.response_gain - 1e-4 < low < high < low + 2e-3
