from dataclasses import replace

import numpy as np
import pytest

from shapes_env import Rules, exact
from shapes_env.agents.loading import load_for
from shapes_env.game.state import Move
from shapes_env.records.record import Record, record_games
from shapes_env.records.review import Judge, review_game
from shapes_env.rules import Position, Throw, legal_actions, outcomes
from shapes_env.solver.core.costs import best_actions


def games(rules, names, count=40):
    return record_games(rules, [load_for(name, rules) for name in names], names, count, seed=0)


def judge_of(rules):
    return Judge.of(exact.solve(**rules.as_dict()))


def shortfall_of(player):
    return abs(player.start + player.luck - player.cost + player.others_cost + player.residual - player.result)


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


def test_advice_finishes_a_sure_win_and_otherwise_breaks_ties_as_optimal_does():
    chances = np.array([[0.9, 1, 1, np.nan], [0.4, 0.5, 0.5, np.nan], [0, np.nan, 0, 0]])
    assert best_actions(chances).tolist() == [2, 1, 0]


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
        positions, judge.win_probabilities(positions), judge.action_win_probabilities(positions), strict=True
    ):
        assert chances.sum() == pytest.approx(1)
        if position.gift is None:
            assert chances.argmax() == np.argmax([hand[2] for hand in position.hands])
        assert np.flatnonzero(np.isfinite(options[:, 0])).tolist() == legal_actions(rules, position)
        for action in legal_actions(rules, position):
            reached = outcomes(rules, position, action)
            assert options[action] == pytest.approx(list(reached.values()) @ judge.win_probabilities(list(reached)))
