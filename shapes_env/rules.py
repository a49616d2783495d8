"""The rules of Shapes as pure functions: position, action and dice in, position out.

`rules.doubles` says what each double costs, and `rules.prices` what each exchange does. Action 0 is `ROLL`, and actions
1 to 3 are `EXCHANGE_CIRCLES`, `EXCHANGE_TRIANGLES` and `EXCHANGE_SQUARES`.
"""

from collections import defaultdict
from collections.abc import Iterator
from enum import IntEnum
from itertools import product
from typing import NamedTuple

from shapes_env.rule_options import Rules


class Shape(IntEnum):
    """A kind of card, and the place of its count in a hand: `hand[SQUARE]` is the number of squares."""

    CIRCLE = 0
    TRIANGLE = 1
    SQUARE = 2
    OCTAGON = 3


CIRCLE, TRIANGLE, SQUARE, OCTAGON = Shape

ROLL, EXCHANGE_CIRCLES, EXCHANGE_TRIANGLES, EXCHANGE_SQUARES = range(4)
GIVE = 3
"""Action `GIVE + k` gives the waiting card to the player `k` seats on."""

FACES = range(1, 7)
"""What a die can show."""
SHAPE_OF_FACE = {1: CIRCLE, 2: CIRCLE, 3: CIRCLE, 4: TRIANGLE, 5: TRIANGLE, 6: SQUARE}
"""The card that each face earns."""
GIFT_OF_COST = {"give_circle": CIRCLE, "give_triangle": TRIANGLE, "give_square": SQUARE}
"""The card that is given away, for each cost of a double that is a gift."""
PAID_IN = {EXCHANGE_CIRCLES: CIRCLE, EXCHANGE_TRIANGLES: TRIANGLE, EXCHANGE_SQUARES: SQUARE}
"""The cards that each exchange is paid in. It buys one card of the next shape."""

Hand = tuple[int, ...]
"""Circles, triangles, squares, octagons."""


class Position(NamedTuple):
    """The whole state of a game: a hand for each seat, the seat to move, and any gift.

    `gift` is the card that the mover must now give away. It stays in their hand until they do.
    """

    hands: tuple[Hand, ...]
    to_move: int = 0
    gift: Shape | None = None


class Throw(NamedTuple):
    """All that chance decides in one roll.

    `dice` are two, or three where `needs_third_die` says so. `receiver` is how many seats on a gift goes, unless the
    giver chooses.
    """

    dice: tuple[int, ...]
    receiver: int = 1


def opening(rules: Rules) -> Position:
    """Empty hands, with seat 0 to move."""
    return Position(((0, 0, 0, 0),) * rules.num_players)


def winner(rules: Rules, position: Position) -> int | None:
    """The seat that has reached the goal, or None while the game goes on."""
    for hand in position.hands:
        if hand[SQUARE] >= rules.goal:
            return position.hands.index(hand)
    return None


def legal_actions(rules: Rules, position: Position) -> list[int]:
    """A roll and the exchanges that the mover can pay for, or else who gets the waiting gift. In rising order."""
    if position.gift is not None:
        return [GIVE + seats_on for seats_on in range(1, rules.num_players)]
    hand = position.hands[position.to_move]
    return [ROLL, *(action for action, shape in PAID_IN.items() if hand[shape] >= rules.prices[shape])]


def cost_of(rules: Rules, first: int, second: int) -> str | None:
    """A double's entry in `rules.doubles`, such as `"lose_circles"`, or None if the dice differ."""
    return rules.doubles[first - 1] if first == second else None


def needs_third_die(rules: Rules, hand: Hand, first: int, second: int) -> bool:
    """Whether a third die must pick the shape, or the number of squares, that the roller of `hand` loses."""
    cost = cost_of(rules, first, second)
    return cost == "lose_shape" or (cost == "lose_squares" and hand[OCTAGON] == 0)


def needs_receiver(rules: Rules, first: int, second: int) -> bool:
    """Whether chance also decides who would get a gift."""
    return rules.gifts_are_random and cost_of(rules, first, second) in GIFT_OF_COST


def roll(rules: Rules, position: Position, throw: Throw) -> Position:
    """The position after the mover's roll. The turn passes, unless the mover must now choose who gets a gift."""
    hand = list(position.hands[position.to_move])
    dice = throw.dice
    cost = cost_of(rules, dice[0], dice[1])
    if cost is None:
        hand[SHAPE_OF_FACE[dice[0]]] += 1
        hand[SHAPE_OF_FACE[dice[1]]] += 1
    elif cost in GIFT_OF_COST:
        if hand[GIFT_OF_COST[cost]] > 0:
            owing = position._replace(gift=GIFT_OF_COST[cost])
            return owing if rules.gifts_are_chosen else give(owing, throw.receiver)
    elif cost == "lose_circles":
        hand[CIRCLE] = 0
    elif cost == "lose_shape":
        hand[SHAPE_OF_FACE[dice[2]]] = 0
    elif cost == "lose_squares":
        if hand[OCTAGON] == 0:
            _lose_squares(rules, hand, owed=dice[2])
        elif rules.octagon_spent:
            hand[OCTAGON] -= 1
    return _end_turn(position, hand)


def exchange(rules: Rules, position: Position, action: int) -> Position:
    """The position after the mover's exchange. It must be legal: nothing here checks it."""
    hand = list(position.hands[position.to_move])
    shape = PAID_IN[action]
    hand[shape] -= rules.prices[shape]
    hand[shape + 1] += 1
    return _end_turn(position, hand)


def give(position: Position, seats_on: int) -> Position:
    """The position after the waiting card has gone to the player `seats_on` from the mover."""
    assert position.gift is not None
    hands = [list(hand) for hand in position.hands]
    hands[position.to_move][position.gift] -= 1
    hands[(position.to_move + seats_on) % len(hands)][position.gift] += 1
    return Position(tuple(map(tuple, hands)), (position.to_move + 1) % len(hands))


def throws(rules: Rules, hand: Hand) -> Iterator[tuple[float, Throw]]:
    """Every throw that the roller of `hand` can make, each after its probability."""
    for first, second in product(FACES, FACES):
        if needs_third_die(rules, hand, first, second):
            ways = [Throw((first, second, third)) for third in FACES]
        elif needs_receiver(rules, first, second):
            ways = [Throw((first, second), receiver) for receiver in range(1, rules.num_players)]
        else:
            ways = [Throw((first, second))]
        for throw in ways:
            yield 1 / (36 * len(ways)), throw


def outcomes(rules: Rules, position: Position, action: int = ROLL) -> dict[Position, float]:
    """The distinct positions that a legal action can lead to, each with its probability."""
    if action > GIVE:
        return {give(position, action - GIVE): 1.0}
    if action != ROLL:
        return {exchange(rules, position, action): 1.0}
    reached: dict[Position, float] = defaultdict(float)
    for probability, throw in throws(rules, position.hands[position.to_move]):
        reached[roll(rules, position, throw)] += probability
    return dict(reached)


def _lose_squares(rules: Rules, hand: list[int], owed: int) -> None:
    if rules.shortfall == "spill" or hand[SQUARE] >= owed:
        shapes = [SQUARE, TRIANGLE, CIRCLE]
    else:
        shapes = [TRIANGLE if hand[TRIANGLE] > 0 else CIRCLE]
    for shape in shapes:
        paid = min(hand[shape], owed)
        hand[shape] -= paid
        owed -= paid


def _end_turn(position: Position, hand: list[int]) -> Position:
    hands = list(position.hands)
    hands[position.to_move] = tuple(hand)
    return Position(tuple(hands), (position.to_move + 1) % len(hands))
