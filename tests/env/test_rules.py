import json
from itertools import permutations

import numpy as np
import pytest

from shapes_env import InputError, Rules, rules
from shapes_env.rules import SQUARE, Position, Throw

EMPTY = (0, 0, 0, 0)


def rolled(hand, dice, others=(EMPTY,), receiver=1, **options):
    table = Rules(num_players=1 + len(others), **options)
    return rules.roll(table, Position((hand, *others)), Throw(dice, receiver))


@pytest.mark.parametrize(
    ("hand", "dice", "options", "after"),
    [
        (EMPTY, (1, 3), {}, (2, 0, 0, 0)),
        (EMPTY, (4, 6), {}, (0, 1, 1, 0)),
        (EMPTY, (5, 2), {}, (1, 1, 0, 0)),
        ((2, 0, 4, 0), (2, 2), {}, (2, 0, 4, 0)),
        ((7, 1, 4, 1), (4, 4), {}, (0, 1, 4, 1)),
        ((2, 1, 4, 1), (5, 5, 6), {}, (2, 1, 0, 1)),
        ((2, 1, 4, 1), (5, 5, 4), {}, (2, 0, 4, 1)),
        ((2, 1, 4, 1), (5, 5, 3), {}, (0, 1, 4, 1)),
        ((3, 2, 5, 0), (6, 6, 4), {}, (3, 2, 1, 0)),
        ((3, 2, 1, 0), (6, 6, 4), {}, (2, 0, 0, 0)),
        ((1, 1, 1, 0), (6, 6, 6), {}, EMPTY),
        ((3, 2, 4, 0), (6, 6, 4), {"shortfall": "whole"}, (3, 2, 0, 0)),
        ((3, 2, 1, 0), (6, 6, 4), {"shortfall": "whole"}, (3, 0, 1, 0)),
        ((6, 0, 1, 0), (6, 6, 4), {"shortfall": "whole"}, (2, 0, 1, 0)),
        ((3, 2, 1, 1), (6, 6), {}, (3, 2, 1, 1)),
        ((3, 2, 1, 2), (6, 6), {"octagon_spent": True}, (3, 2, 1, 1)),
    ],
)
def test_a_roll_changes_the_hand_as_the_rules_say(hand, dice, options, after):
    assert rolled(hand, dice, **options) == Position((after, EMPTY), to_move=1)


@pytest.mark.parametrize(
    ("face", "mine", "theirs"),
    [(1, (1, 1, 4, 1), (1, 0, 0, 0)), (2, (2, 0, 4, 1), (0, 1, 0, 0)), (3, (2, 1, 3, 1), (0, 0, 1, 0))],
)
def test_low_doubles_give_a_card_away_even_with_an_octagon(face, mine, theirs):
    assert rolled((2, 1, 4, 1), (face, face)).hands == (mine, theirs)


def test_gifted_ninth_square_wins_at_once():
    assert rules.winner(Rules(), rolled((0, 0, 1, 0), (3, 3), others=[(0, 0, 8, 0)])) == 1


def test_a_chosen_gift_stays_with_the_giver_until_it_is_given():
    owing = rolled((0, 0, 2, 0), (3, 3), others=[EMPTY, EMPTY])
    assert owing == Position(((0, 0, 2, 0), EMPTY, EMPTY), 0, SQUARE)
    assert rules.legal_actions(Rules(3), owing) == [4, 5]
    assert rules.give(owing, 2) == Position(((0, 0, 1, 0), EMPTY, (0, 0, 1, 0)), 1)


def test_a_random_gift_reaches_each_other_player_equally_often():
    table = Rules(4, gift="random")
    outcomes = rules.outcomes(table, Position(((0, 0, 1, 0), EMPTY, EMPTY, EMPTY)))
    for seat in (1, 2, 3):
        assert sum(p for after, p in outcomes.items() if after.hands[seat][SQUARE]) == pytest.approx(1 / 108)


@pytest.mark.parametrize(("action", "after"), [(1, (1, 5, 4, 1)), (2, (4, 1, 5, 1)), (3, (4, 4, 1, 2))])
def test_three_cards_buy_one_of_the_next_shape(action, after):
    assert rules.exchange(Rules(), Position(((4, 4, 4, 1), EMPTY)), action) == Position((after, EMPTY), 1)


def test_the_outcomes_of_an_opening_roll_have_the_dice_probabilities():
    outcomes = {after.hands[0]: 36 * p for after, p in rules.outcomes(Rules(), rules.opening(Rules())).items()}
    expected = {(2, 0, 0, 0): 6, (1, 1, 0, 0): 12, (1, 0, 1, 0): 6, (0, 2, 0, 0): 2, (0, 1, 1, 0): 4, EMPTY: 6}
    assert outcomes == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_players": 7}, "num_players must be a whole number from 2 to 6"),
        ({"goal": 0}, "goal must be"),
        ({"goal": 9.5}, "goal must be"),
        ({"goal": True}, "goal must be"),
        ({"gift": "left"}, "choose, next, random"),
        ({"octagon_spent": "no"}, "true or false"),
        ({"gaol": 9}, "Did you mean 'goal'"),
        ({"doubles": "perilus"}, "standard or perilous, or a list of 6 of give_circle, .*, nothing"),
        ({"doubles": ["nothing"] * 5}, "a list of 6"),
        ({"doubles": {"nothing"}}, "a list of 6"),
        ({"doubles": ["nothing"] * 5 + ["lose"]}, "doubles for 6-6 must be one of give_circle, .*, not 'lose'"),
        ({"prices": 3}, "a list of 3 whole numbers from 1 to 6"),
        ({"prices": None}, "a list of 3 whole numbers from 1 to 6"),
        ({"prices": [3, 0, 3]}, "prices for a square must be a whole number from 1 to 6"),
        ({"prices": [3, 3, 2.5]}, "prices for an octagon must be a whole number from 1 to 6"),
        ({"prices": [True, 3, 3]}, "from 1 to 6"),
        ({"prices": "3,x,3"}, "prices for a square must be a whole number from 1 to 6, not 'x'"),
    ],
)
def test_bad_rule_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        Rules.of(**options)


@pytest.mark.parametrize("prices", [[3, 3, 2], (3, 3, 2), np.array([3, 3, 2]), "3,3,2", "[3, 3, 2]"], ids=repr)
def test_prices_make_the_same_rules_however_they_are_given(prices):
    assert Rules(prices=prices).prices == (3, 3, 2)
    assert json.dumps(Rules(prices=prices).prices) == "[3, 3, 2]"


def test_a_named_table_is_its_six_costs():
    costs = ["lose_squares", "lose_squares", "give_square", "lose_squares", "lose_shape", "lose_squares"]
    assert {Rules(doubles="Perilous"), Rules(doubles=",".join(costs))} == {Rules(doubles=costs)}
    assert Rules(doubles="standard") == Rules()


@pytest.mark.parametrize("face", range(1, 7))
@pytest.mark.parametrize(
    ("cost", "options", "hand", "mine", "theirs"),
    [
        ("give_circle", {}, (3, 2, 1, 0), (2, 2, 1, 0), (1, 0, 0, 0)),
        ("give_triangle", {}, (3, 2, 1, 0), (3, 1, 1, 0), (0, 1, 0, 0)),
        ("give_square", {}, (3, 2, 1, 1), (3, 2, 0, 1), (0, 0, 1, 0)),
        ("lose_circles", {}, (3, 2, 1, 1), (0, 2, 1, 1), EMPTY),
        ("lose_shape", {}, (3, 2, 1, 1), (3, 0, 1, 1), EMPTY),
        ("lose_squares", {}, (3, 2, 1, 0), (2, 0, 0, 0), EMPTY),
        ("lose_squares", {"shortfall": "whole"}, (3, 2, 1, 0), (3, 0, 1, 0), EMPTY),
        ("lose_squares", {}, (3, 2, 1, 1), (3, 2, 1, 1), EMPTY),
        ("lose_squares", {"octagon_spent": True}, (3, 2, 1, 1), (3, 2, 1, 0), EMPTY),
        ("nothing", {}, (3, 2, 1, 0), (3, 2, 1, 0), EMPTY),
    ],
)
def test_any_double_can_carry_any_cost(face, cost, options, hand, mine, theirs):
    table = Rules(doubles=[cost if each == face else "give_circle" for each in range(1, 7)], **options)
    assert rules.roll(table, Position((hand, EMPTY)), Throw((face, face, 4))) == Position((mine, theirs), 1)


def test_each_exchange_has_its_own_price():
    table, position = Rules(prices=[4, 2, 1]), Position(((3, 2, 1, 0), EMPTY))
    assert rules.legal_actions(table, position) == [0, 2, 3]
    assert [rules.exchange(table, position, action).hands[0] for action in (2, 3)] == [(3, 0, 2, 0), (3, 2, 0, 1)]


@pytest.mark.parametrize("name", ["standard", "perilous"])
def test_the_order_of_the_doubles_changes_no_probability(name):
    costs, position = Rules(doubles=name).doubles, Position(((3, 2, 4, 0), (1, 1, 1, 0)))
    expected = pytest.approx(rules.outcomes(Rules(doubles=name), position))
    assert all(rules.outcomes(Rules(doubles=order), position) == expected for order in set(permutations(costs)))
