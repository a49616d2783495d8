"""All that a roll can lead to, and from the values of those outcomes to the values of moves."""

import numpy as np
from numpy import int32

from shapes_env.base.arrays import Array
from shapes_env.engine.kernels.jit import inlined, kernel
from shapes_env.engine.kernels.layout import NO_GIFT, Setup, flag_column, hand_column
from shapes_env.engine.kernels.turn import after_roll, gift_owed, turn_rules
from shapes_env.game.encoding import MAX_COUNT
from shapes_env.rules import CIRCLE, OCTAGON, SQUARE, TRIANGLE

_BITS = 9
"""For each of the numbers that are packed into an effect."""
_FIELD = 2**_BITS - 1
_GIFT_AT, _RECEIVER_AT = 4 * _BITS, 5 * _BITS


@inlined
def _effect(setup: Setup, observations: Array, row: int, dice: Array, line: int) -> int:
    """What a throw does to a mover, packed into one number: four counts, gift and receiver."""
    hand = (
        int32(observations[row, CIRCLE.value]),
        int32(observations[row, TRIANGLE.value]),
        int32(observations[row, SQUARE.value]),
        int32(observations[row, OCTAGON.value]),
    )
    first, second = dice[line, 0], dice[line, 1]
    rules = turn_rules(setup)
    circles, triangles, squares, octagons = after_roll(rules, hand, first, second, dice[line, 2])
    gift = gift_owed(rules, hand, first, second)
    receiver = 0 if gift == NO_GIFT or setup.chosen_gifts else dice[line, 3]
    counts = circles | triangles << _BITS | squares << 2 * _BITS | octagons << 3 * _BITS
    return int(counts | (gift + 1) << _GIFT_AT | receiver << _RECEIVER_AT)


@inlined
def _write(setup: Setup, observations: Array, row: int, effect: int, after: Array, slot: int) -> bool:
    """Write what the next mover sees after an effect, and tell whether the turn has passed."""
    gift, receiver = (effect >> _GIFT_AT & _FIELD) - 1, effect >> _RECEIVER_AT
    passed = gift == NO_GIFT or not setup.chosen_gifts
    # Once the turn has passed, every hand is one place nearer the front, and the roller's is last.
    roller, shift = (setup.num_players - 1, 1) if passed else (0, 0)
    for shape in range(4):
        after[slot, hand_column(roller, shape)] = min(effect >> _BITS * shape & _FIELD, MAX_COUNT)
        for seats_on in range(1, setup.num_players):
            after[slot, hand_column(seats_on - shift, shape)] = observations[row, hand_column(seats_on, shape)]
    if setup.chosen_gifts:
        for shape in range(3):
            after[slot, flag_column(setup.num_players, shape)] = gift == shape
    elif gift != NO_GIFT:
        after[slot, hand_column(roller, gift)] -= 1
        column = hand_column(receiver - 1, gift)
        after[slot, column] = min(after[slot, column] + 1, MAX_COUNT)
    return bool(passed)


@kernel
def expand(
    setups: Array, dice: Array, lines: Array, weights: Array, observations: Array, thrown: Array
) -> tuple[Array, Array, Array, Array, Array]:
    """The distinct outcomes of a roll from each of the movers' `observations`, over some `Throws`.

    Returns, for each outcome, the next mover's observation, the row of `observations` it came from, its probability
    and whether the turn has passed. Last comes the outcome that each row of `thrown` gave; it may have none.
    """
    setup = setups[0]
    count = len(weights) + (len(thrown) > 0)
    room = len(observations) * count
    after = np.empty((room, observations.shape[1]), np.float32)
    parents, probabilities, passed = np.empty(room, np.int64), np.zeros(room), np.empty(room, np.bool_)
    happened, effects = np.empty(len(thrown), np.int64), np.empty(count, np.int64)
    start = 0
    for row in range(len(observations)):
        found = 0
        for column in range(count):
            if column < len(weights):
                effect = _effect(setup, observations, row, dice, lines[min(row, len(lines) - 1), column])
            else:
                effect = _effect(setup, observations, row, thrown, row)
            effects[found] = effect
            slot = 0
            while effects[slot] != effect:
                slot += 1
            if slot == found:
                found += 1
                parents[start + slot] = row
                passed[start + slot] = _write(setup, observations, row, effect, after, start + slot)
            if column < len(weights):
                probabilities[start + slot] += weights[column]
            else:
                happened[row] = start + slot
        start += found
    return after[:start], parents[:start], probabilities[:start], passed[:start], happened


@kernel
def for_last_movers(goal: int, observations: Array, turn_passed: Array, values: Array) -> Array:
    """`(outcomes, players)` values that start with the player who has just moved, from ones that start with the next.

    A game that is won gets its true rewards.
    """
    players = values.shape[1]
    turned = np.empty_like(values)
    for row in range(len(values)):
        winner = -1
        for place in range(players):
            if observations[row, hand_column(place, SQUARE.value)] >= goal:
                winner = place
        place = players - 1 if turn_passed[row] else 0
        for seats_on in range(players):
            reward = 1.0 if place == winner else -1 / (players - 1)
            turned[row, seats_on] = values[row, place] if winner < 0 else reward
            place = place + 1 if place + 1 < players else 0
    return turned


@kernel
def weighted_sums(parents: Array, probabilities: Array, values: Array, count: int) -> Array:
    """`(count, players)`: for each parent, the mean of its outcomes' values."""
    sums = np.zeros((count, values.shape[1]))
    for row in range(len(values)):
        for seats_on in range(values.shape[1]):
            sums[parents[row], seats_on] += probabilities[row] * values[row, seats_on]
    return sums
