import numpy as np
import pytest

from shapes_env import exact
from shapes_env.exact.design import built_in_scores, perfect_play
from shapes_env.records.record import record_games
from shapes_env.rules import EXCHANGE_SQUARES


def test_a_race_to_the_first_six_has_the_length_of_a_geometric_distribution():
    solution = exact.solve(goal=1, doubles=["nothing"] * 6, prices=(6, 6, 6), caps=exact.Caps(3, 3, 0))
    play = perfect_play(solution)
    six = 10 / 36  # a game is hardly ever won with six triangles
    margin = 1.96 * np.sqrt((1 - six) / play.games) / six
    assert play.turns.mean == pytest.approx(1 / six, abs=1.5 * margin)
    assert np.ptp(play.turns.interval) == pytest.approx(2 * margin, rel=0.1)
    assert play.actions["roll"].mean == pytest.approx(play.turns.mean / 2, abs=0.01)
    assert 2 * sum(each.mean for each in play.actions.values()) == pytest.approx(play.turns.mean)
    assert play.octagon_buyers.mean == 0 < play.octagon_buyers.interval[1] < 1e-3


@pytest.mark.slow
def test_the_share_of_octagon_buyers_is_that_of_games_played_one_by_one():
    solution = exact.solve(goal=4, doubles=["lose_squares"] * 6, prices=(3, 3, 1), caps=exact.Caps(3, 6, 1))
    records = record_games(solution.rules, [solution.policy] * 2, ["a", "b"], 300, seed=1)
    buyers = [{move.before.to_move for move in record.moves if move.action == EXCHANGE_SQUARES} for record in records]
    share = np.mean([len(seats) / 2 for seats in buyers])
    assert 0.1 < share < 0.9
    assert perfect_play(solution, 100_000).octagon_buyers.mean == pytest.approx(share, abs=0.06)


@pytest.mark.slow
def test_the_built_ins_intervals_hold_their_exact_scores():
    samples = [built_in_scores(exact.solve(goal=2), 100_000, seed) for seed in range(40)]
    for name in samples[0]:
        true = exact.score(name, goal=2).score
        lows, highs = np.transpose([sample[name].interval for sample in samples])
        assert ((lows <= true) & (true <= highs)).sum() >= 35  # a 95% interval fails this once in 70 times
        assert (highs < lows + 0.04).all()
        scores = [sample[name].score_vs_optimal for sample in samples]
        assert np.mean(scores) == pytest.approx(true, abs=3 * np.std(scores) / np.sqrt(len(scores)))
