from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from shapes_agents.value_functions import judge_for
from shapes_env import Rules, exact
from shapes_env.agents.loading import load_for
from shapes_env.game.encoding import masks_of, position_of
from shapes_env.game.policies import probes
from shapes_env.game.state import Move
from shapes_env.records.files import read_record
from shapes_env.records.record import Record, record_games
from shapes_env.records.review import Judge, review_game
from shapes_env.rules import SQUARE, Position, Throw, legal_actions, outcomes
from shapes_env.solver.core.costs import best_actions, move_costs


def games(rules, names, count=40):
    return record_games(rules, [load_for(name, rules) for name in names], names, count, seed=0)


def judge_of(rules):
    return Judge.of(exact.solve(**rules.as_dict()))


def shortfall_of(player):
    by_others = player.others_cost + player.others_ties
    return abs(player.start + player.luck - player.cost + by_others + player.residual - player.result)


@pytest.mark.parametrize(
    "rules",
    [
        Rules(goal=3),
        Rules(goal=2, shortfall="whole", octagon_spent=True),
        pytest.param(Rules(), marks=pytest.mark.slow),
    ],
)
@pytest.mark.parametrize("names", [("random", "greedy"), ("trader", "optimal")])
def test_start_and_luck_and_costs_add_up_to_the_result(rules, names):
    judge = judge_of(rules)
    for record in games(rules, names):
        review = review_game(record, judge)
        for seat, player in enumerate(review.players):
            assert player.result == (record.winner == seat)
            assert shortfall_of(player) < 1e-6
            assert abs(player.residual) < (1e-4 if review.exact else 1e-2)
            assert player.others_cost == pytest.approx(review.players[1 - seat].cost)
            assert player.cost == pytest.approx(sum(move.cost for move in review.moves if move.seat == seat))
            lucks = [(move.luck or 0) * (1 if move.seat == seat else -1) for move in review.moves]
            assert player.luck == pytest.approx(sum(lucks))


def test_optimal_has_no_costs_and_random_has():
    rules = Rules(goal=3)
    costs = {"optimal": 0.0, "random": 0.0}
    for record in games(rules, list(costs), 100):
        for player in review_game(record, judge_of(rules)).players:
            costs[player.name] += player.cost
    assert costs["optimal"] == 0
    assert costs["random"] > 1


def test_passing_up_a_win_is_a_blunder_whatever_the_dice_then_do():
    rules = Rules(goal=3)
    before = Position(((0, 3, 2, 0), (0, 3, 2, 0)))
    (move,) = review_game(Record(rules, ("a", "b"), (Move(before, 0, Throw((6, 1))),)), judge_of(rules)).moves
    # The other wins next turn, so the roll wins only with one six: 10 throws in 36.
    assert (move.verdict, move.best_text) == ("blunder", "exchange triangles")
    assert (move.cost, move.luck) == pytest.approx((26 / 36, 26 / 36), abs=1e-6)


def test_a_tie_goes_to_a_square_and_then_to_a_roll():
    probabilities = np.array([[0.9, 1, 1, np.nan], [0.4, 0.5, 0.4, 0.5], [0, np.nan, 0, 0], [0, 0, np.nan, 0]])
    assert best_actions(probabilities).tolist() == [2, 1, 2, 0]


@pytest.mark.parametrize("players", [2, 3])
def test_optimal_plays_what_a_hint_advises_in_won_and_lost_games(players):
    rules = Rules(players, goal=3, prices=(6, 1, 6), doubles=["nothing"] * 6)
    judge, (observations, masks) = judge_of(rules), probes(rules)
    positions = [position_of(rules, observation) for observation in observations]
    played, exact = judge.solution.policy(observations, masks), judge.actions_are_exact(positions)
    own = judge.action_win_probabilities(positions)[:, :, 0]
    assert (played == judge.best_actions(positions))[exact].all()
    assert (played == best_actions(own))[exact].mean() > 0.999
    for result in (0, 1):
        decided = exact & (masks[:, 2] == 1) & (np.abs(own[:, [0, 2]] - result) < 1e-7).all(axis=1)
        assert set(played[decided]) == {2}


def test_a_tie_that_decides_who_else_wins_is_booked_as_that():
    """The first player has lost, and their gift makes a winner of either of the others."""
    rules = Rules(3, goal=2)
    before = Position(((0, 0, 1, 0),) * 3, gift=SQUARE)
    for gift, ties in ((4, [0, 0, 0]), (5, [0, -1, 1])):
        review = review_game(Record(rules, ("a", "b", "c"), (Move(before, gift, None),)), judge_of(rules))
        assert (review.exact, review.moves[0].verdict) == (True, "best")
        assert [player.others_ties for player in review.players] == pytest.approx(ties)
        assert all(abs(player.residual) < 1e-6 and shortfall_of(player) < 1e-6 for player in review.players)


@pytest.mark.slow
def test_a_whole_game_with_such_a_tie_leaves_the_judge_no_error():
    record = read_record(Path(__file__).with_name("tie_between_moves.json"))
    players = review_game(record, judge_of(record.rules)).players
    assert [player.others_ties for player in players] == pytest.approx([0, -1, 1], abs=1e-5)
    assert all(abs(player.residual) < 1e-5 for player in players)


def test_where_the_equilibrium_did_not_settle_nothing_is_called_exact():
    rules = Rules(3, goal=2)
    judge = judge_of(rules)
    observations = np.random.default_rng(0).integers(0, [9, 7, 2, 1] * 3 + [1] * 3, (50_000, 15)).astype(np.float32)
    played = judge.solution.policy(observations, masks_of(rules, observations))
    unsettled = observations[move_costs(judge.solution, observations, played) > 1e-5]
    positions = [position_of(rules, observation) for observation in unsettled]
    assert 0 < len(positions) < 100
    assert not (judge.is_exact(positions) | judge.actions_are_exact(positions)).any()


def test_an_estimate_of_a_position_is_that_of_its_best_move():
    rules = Rules(4, prices=(2, 5, 3))
    judge, rival = judge_for(rules), (1, 1, 7, 0)
    positions = [move.before for move in games(rules, ["trader"] * 4, 1)[0].moves]
    positions.append(Position((rival, (0, 5, 8, 0), rival, rival), to_move=1))
    rows, movers = np.arange(len(positions)), [position.to_move for position in positions]
    shown = judge.win_probabilities(positions)[rows, movers]
    assert shown == pytest.approx(
        np.nanmax(judge.action_win_probabilities(positions)[rows, :, movers], axis=1), abs=2e-6
    )
    assert shown[-1] == judge.values(positions)[-1, 1] == 1


@pytest.mark.parametrize("moves", [0, 5])
def test_an_unfinished_game_is_reviewed_up_to_where_it_stopped(moves):
    rules = Rules(goal=3)
    record = games(rules, ["greedy", "trader"], 1)[0]
    review = review_game(replace(record, moves=record.moves[:moves]), judge_of(rules))
    assert (review.winner, len(review.moves)) == (None, moves)
    assert all(0 < player.result < 1 and shortfall_of(player) < 1e-4 for player in review.players)


@pytest.mark.parametrize("rules", [Rules(3, goal=3), Rules(4, goal=3, gift="random")])
def test_an_estimate_gives_each_move_the_mean_of_its_outcomes_for_each_seat(rules):
    def by_squares(observations):
        return observations[:, 2 : 4 * rules.num_players : 4] / 4

    judge = Judge(rules, by_squares)
    positions = [move.before for record in games(rules, ["greedy"] * rules.num_players, 4) for move in record.moves]
    assert any(position.gift is not None for position in positions) == rules.gifts_are_chosen
    for position, chances, options in zip(
        positions, judge.values(positions), judge.action_win_probabilities(positions), strict=True
    ):
        assert chances.sum() == pytest.approx(1)
        if position.gift is None and chances.max() < 1:  # the estimate yields to a win by exchange
            assert chances.argmax() == np.argmax([hand[2] for hand in position.hands])
        assert np.flatnonzero(np.isfinite(options[:, 0])).tolist() == legal_actions(rules, position)
        for action in legal_actions(rules, position):
            reached = outcomes(rules, position, action)
            assert options[action] == pytest.approx(list(reached.values()) @ judge.values(list(reached)))
