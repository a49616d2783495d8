"""All that a move can lead to, and from the values of those outcomes to the values of moves."""

from numpy import int32, uint64

from shapes_env.base.arrays import Array
from shapes_env.engine.kernels.jit import borrowing_kernel, inlined
from shapes_env.engine.kernels.layout import NO_GIFT, Int, Setup, flag_column, hand_column
from shapes_env.engine.kernels.turn import after_exchange, after_roll, gift_owed, turn_rules
from shapes_env.game.encoding import MAX_COUNT
from shapes_env.rules import CIRCLE, GIVE, OCTAGON, ROLL, SQUARE, TRIANGLE

_BITS = 9
"""For each of the numbers that are packed into an *effect*: the mover's four counts, the gift and its receiver."""
_FIELD = 2**_BITS - 1
_GIFT_AT, _RECEIVER_AT = 4 * _BITS, 5 * _BITS


@inlined
def _write(setup: Setup, observations: Array, row: Int, effect: int, after: Array, slot: Int) -> bool:
    """Write what the next mover sees after an effect, and tell whether the turn has passed."""
    gift, receiver = (effect >> _GIFT_AT & _FIELD) - 1, effect >> _RECEIVER_AT
    passed = gift == NO_GIFT or receiver > 0
    # Once the turn has passed, every hand is one place nearer the front, and the roller's is last.
    roller, shift = (setup.num_players - 1, 1) if passed else (0, 0)
    for seats_on in range(1, setup.num_players):
        for shape in range(4):
            held = observations[row, uint64(hand_column(seats_on, shape))]
            after[slot, uint64(hand_column(seats_on - shift, shape))] = held
    for shape in range(4):
        after[slot, uint64(hand_column(roller, shape))] = min(effect >> _BITS * shape & _FIELD, MAX_COUNT)
    if setup.chosen_gifts:
        for shape in range(3):
            after[slot, flag_column(setup.num_players, shape)] = not passed and gift == shape
    if passed and gift != NO_GIFT:
        after[slot, hand_column(roller, gift)] -= 1
        column = hand_column(receiver - 1, gift)
        after[slot, column] = min(after[slot, column] + 1, MAX_COUNT)
    return bool(passed)


@borrowing_kernel
def expand(
    setups: Array,
    throws: tuple[Array, Array, Array],
    observations: Array,
    actions: Array,
    thrown: Array,
    outcomes: tuple[Array, Array, Array, Array],
    happened: Array,
    effects: Array,
) -> int:
    """Write the distinct `Outcomes` of a legal action in each of the movers' `observations`, and return their number.

    Rolls go over some `Throws`. `thrown` is empty, or has a throw for each row, and `happened` gets the outcome that it
    gave. `effects` is room for one roll's outcomes.
    """
    setup, (dice, lines, weights), (after, parents, probabilities, passed) = setups[0], throws, outcomes
    rules, start = turn_rules(setup), 0
    for row in range(uint64(len(observations))):
        hand = (
            int32(observations[row, CIRCLE.value]),
            int32(observations[row, TRIANGLE.value]),
            int32(observations[row, SQUARE.value]),
            int32(observations[row, OCTAGON.value]),
        )
        action, found = actions[row], 0
        for column in range(len(weights) + (len(thrown) > 0) if action == ROLL else 1):
            if action == ROLL:
                if column < len(weights):
                    line, weight = uint64(lines[row if len(lines) > 1 else uint64(0), column]), weights[column]
                    first, second, third, receiver = dice[line, 0], dice[line, 1], dice[line, 2], dice[line, 3]
                else:
                    first, second, third, receiver = thrown[row, 0], thrown[row, 1], thrown[row, 2], thrown[row, 3]
                    weight = 0.0
                kept, gift = after_roll(rules, hand, first, second, third), gift_owed(rules, hand, first, second)
                receiver = 0 if gift == NO_GIFT or setup.chosen_gifts else receiver
            else:
                kept, gift, receiver, weight = after_exchange(rules, hand, action), NO_GIFT, max(action - GIVE, 0), 1.0
                for shape in range(3 if action > GIVE else 0):
                    gift = shape if observations[row, flag_column(setup.num_players, shape)] > 0 else gift
            effect = kept[0] | kept[1] << _BITS | kept[2] << 2 * _BITS | kept[3] << 3 * _BITS
            effects[found] = effect = effect | (gift + 1) << _GIFT_AT | receiver << _RECEIVER_AT
            place = 0
            while effects[uint64(place)] != effect:
                place += 1
            slot = uint64(start + place)
            if place == found:
                found += 1
                parents[slot], probabilities[slot] = row, 0
                passed[slot] = _write(setup, observations, row, effect, after, slot)
            probabilities[slot] += weight
            if len(thrown) > 0:
                happened[row] = slot
        start += found
    return start


@borrowing_kernel
def for_last_movers(goal: int, observations: Array, turn_passed: Array, values: Array, turned: Array) -> None:
    """From `(outcomes, players)` values that start with the next mover to `turned`, which start with the last.

    A game that is won gets its true rewards.
    """
    players = values.shape[1]
    for row in range(uint64(len(values))):
        winner = -1
        for place in range(players):
            if observations[row, uint64(hand_column(place, SQUARE.value))] >= goal:
                winner = place
        place = players - 1 if turn_passed[row] else 0
        for seats_on in range(players):
            reward = 1.0 if place == winner else -1 / (players - 1)
            turned[row, seats_on] = values[row, uint64(place)] if winner < 0 else reward
            place = place + 1 if place + 1 < players else 0


@borrowing_kernel
def add_weighted(parents: Array, probabilities: Array, values: Array, sums: Array) -> None:
    """Add each outcome's values, times its probability, to its parent's row of `sums`."""
    for row in range(len(values)):
        for seats_on in range(values.shape[1]):
            sums[uint64(parents[row]), seats_on] += probabilities[row] * values[row, seats_on]
