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
    assert rules.exchange(Position(((4, 4, 4, 1), EMPTY)), action) == Position((after, EMPTY), 1)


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
    ],
)
def test_bad_rule_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        Rules.of(**options)
