"""The kernels for two players. The module `grid` says how the arrays are laid out.

`after` arrays hold the expected reward, from -1 to 1, of a player who has just moved. The work goes tile by
tile: one line of the mover's hands against one line of the other's, flattened with the mover's hand first.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy import float32, uint64

from shapes_env.base.arrays import Array
from shapes_env.engine.kernels.jit import borrowing_kernel, inlined
from shapes_env.engine.kernels.layout import Int
from shapes_env.rules import CIRCLE, ROLL
from shapes_env.solver.core.kernels.common import CERTAIN, WINS, Index, best_action, locate

Spans: TypeAlias = Any
"""A `grid.Spans`."""

# Less probability than this is dropped, before it becomes a subnormal number that slows the processor.
_NEGLIGIBLE = 1e-18

_LEFT_BEHIND = 5e-5
"""At most about this share of games is not followed to the end."""


class Player(NamedTuple):
    """One side of a game, as the kernels see it. `after` and `exchange_probs` have their last two axes joined."""

    after: Array
    spans: Spans
    given: Array
    """Where a gift takes the other player's line."""
    exchange_probs: Array
    """Empty for a player who plays best."""
    width: int
    """Of the other player's lines."""


class Changes(NamedTuple):
    """What tells whether a player's tile is worth another update. Both are `[other's line, own line]`."""

    total: Array
    """The sum, over all updates so far, of the largest change in this tile of `after`."""
    seen: Array
    """What `_input_changes` was when the player's moves in this tile were last backed up."""


@inlined
def _extent(spans: Spans, span: Int, width: int) -> tuple[Int, Int, Int]:
    """Where a span starts in its tile and in the array that it leads to, and how many positions it has.

    They are unsigned, which spares numba the check for negative indices and lets the loops vectorise.
    """
    target = max(spans.reached[span], 0)
    return uint64(spans.first[span] * width), uint64(target * width), uint64(spans.lengths[span] * width)


@inlined
def _add_four(mover: Player, span: Int, other: Int, q: Array) -> None:
    """Add four plain spans in one pass, which keeps four reads from memory under way."""
    after, line, width = mover.after, uint64(other), mover.width
    reached, probs = mover.spans.reached, mover.spans.probabilities
    a, b = uint64(reached[span] * width), uint64(reached[span + 1] * width)
    c, d = uint64(reached[span + 2] * width), uint64(reached[span + 3] * width)
    of_a, of_b, of_c, of_d = probs[span], probs[span + 1], probs[span + 2], probs[span + 3]
    for place in range(uint64(q.shape[1])):
        half = of_a * after[line, a + place] + of_b * after[line, b + place]
        q[ROLL, place] += half + (of_c * after[line, c + place] + of_d * after[line, d + place])


@inlined
def _action_values(mover: Player, own: Int, other: Int, q: Array) -> None:
    """Write each action's values in a tile to its row of `q`. Illegal actions get less than any reward."""
    after, spans, width = mover.after, mover.spans, mover.width
    for row in range(4):
        for place in range(q.shape[1]):
            q[row, place] = 0 if row == ROLL else -2
    rest = spans.starts[own] + spans.plain[own] // 4 * 4
    for span in range(spans.starts[own], rest, 4):
        _add_four(mover, span, other, q)
    for span in range(rest, spans.starts[own + 1]):
        action, prob, gift = uint64(spans.actions[span]), spans.probabilities[span], spans.gifts[span]
        here, there, count = _extent(spans, span, width)
        line = mover.given[other, gift]
        base = float32(0 if action == ROLL else 2)
        if spans.reached[span] == WINS or line == WINS:
            result = base + (prob if spans.reached[span] == WINS else -prob)
            for place in range(count):
                q[action, here + place] += result
        elif gift == CIRCLE.value:
            # The receiver moves one place along their line, except at its end.
            for place in range(count - uint64(1)):
                q[action, here + place] += prob * after[uint64(line), there + place + uint64(1)]
            for end in range(width - 1, int(count), width):
                last = uint64(end)
                beyond = after[uint64(line), there + last + uint64(1)] if last + uint64(1) < count else float32(0)
                q[action, here + last] += prob * (after[uint64(line), there + last] - beyond)
        else:
            # Hands that all reach the same hand read one row again and again. The others read on.
            stretch = uint64(width) if spans.merges[span] else count
            for start in range(here, here + count, stretch):
                for place in range(stretch):
                    q[action, uint64(start) + place] += base + prob * after[uint64(line), there + place]


@inlined
def _choose(mover: Player, own: Int, other: Int, q: Array, values: Array) -> None:
    """From a tile's action values to its positions' values, by the mover's policy."""
    tile = len(values)
    if len(mover.exchange_probs) == 0:
        for place in range(tile):
            values[place] = max(max(q[0, place], q[1, place]), max(q[2, place], q[3, place]))
        return
    start, line = uint64(own * tile), uint64(other)
    for place in range(tile):
        gain = float32(0)
        for shape in range(3):
            played = float32(mover.exchange_probs[shape, line, start + uint64(place)])
            gain += played * (q[1 + shape, place] - q[ROLL, place])
        values[place] = q[ROLL, place] + gain * float32(1 / CERTAIN)


@inlined
def _input_changes(mover: Player, total: Array, own: Int, other: Int) -> float:
    """The changes so far in the tiles that this one is computed from, each weighted by its probability."""
    spans, changes = mover.spans, 0.0
    for span in range(spans.starts[own], spans.starts[own + 1]):
        line = mover.given[other, spans.gifts[span]]
        if spans.reached[span] != WINS and line != WINS:
            changes += spans.shares[span] * total[line, spans.lines_reached[span]]
    return changes


@inlined
def _store(values: Array, own: Int, other: Int, waiting: Player, width: int, spare: Array, spare_bits: Array) -> float:
    """Enter the mover's values in the waiting player's array, and return the largest change."""
    for circles in range(width):
        for hand in range(waiting.width):
            spare[uint64(circles * waiting.width + hand)] = values[uint64(hand * width + circles)]
    start, line = uint64(other * len(values)), uint64(own)
    for place in range(len(values)):
        new = -spare[place]
        spare[place] = abs(new - waiting.after[line, start + uint64(place)])
        waiting.after[line, start + uint64(place)] = new
    # The bits of floats that are not negative sort as the floats do, and a maximum of integers vectorises.
    largest = np.int32(0)
    for place in range(len(values)):
        largest = max(largest, spare_bits[place])
    spare_bits[0] = largest
    return float(spare[0])


@borrowing_kernel
def update(
    players: tuple[Player, Player], changes: tuple[Changes, Changes], tiles: Array, tolerance: float, room: Array
) -> None:
    """Back up `tiles` in place and in order. A tile is a mover and two lines.

    A tile is skipped until its inputs have changed by `tolerance`. `room` is six rows of one tile's length.
    """
    q, values, spare = room[:4], room[4], room[5]
    spare_bits = spare.view(np.int32)
    for tile in range(len(tiles)):
        index, own, other = tiles[tile, 0], tiles[tile, 1], tiles[tile, 2]
        mover = players[index]
        inputs = _input_changes(mover, changes[index].total, own, other)
        if inputs - changes[index].seen[other, own] <= tolerance:
            continue
        changes[index].seen[other, own] = inputs
        _action_values(mover, own, other, q)
        _choose(mover, own, other, q, values)
        change = _store(values, own, other, players[1 - index], mover.width, spare, spare_bits)
        changes[1 - index].total[own, other] += change


@borrowing_kernel
def choose_best(mover: Player, other: int, q: Array, actions: Array) -> None:
    """Against one line of the other's, the best action, `[own line, place]`."""
    for own in range(len(actions)):
        _action_values(mover, own, other, q)
        for place in range(q.shape[1]):
            actions[own, place] = best_action(q, place)


@inlined
def _take(waiting: Player, own: Int, other: Int, width: int, played: Array) -> float:
    """Move a tile's probability from the waiting player's array to `played[ROLL]`, and return its total."""
    start, line, total = uint64(other * played.shape[1]), uint64(own), float32(0)
    for circles in range(width):
        subtotal = float32(0)
        for hand in range(waiting.width):
            mass = waiting.after[line, start + uint64(circles * waiting.width + hand)]
            played[ROLL, uint64(hand * width + circles)] = mass
            subtotal += mass
        total += subtotal
    for place in range(played.shape[1]):
        waiting.after[line, start + uint64(place)] = 0
        played[ROLL, place] = played[ROLL, place] if played[ROLL, place] > _NEGLIGIBLE else float32(0)
    return float(total)


@inlined
def _spread(mover: Player, own: Int, other: Int, played: Array, total: float, pending: Array) -> None:
    """Add what each action's row of `played` leads to, to the mover's array, and roughly so to `pending`."""
    spans, width = mover.spans, mover.width
    for span in range(spans.starts[own], spans.starts[own + 1]):
        action, prob, gift = uint64(spans.actions[span]), spans.probabilities[span], spans.gifts[span]
        here, there, count = _extent(spans, span, width)
        line = mover.given[other, gift]
        if spans.reached[span] == WINS or line == WINS:
            continue
        pending[line, spans.lines_reached[span]] += spans.shares[span] * total
        if gift == CIRCLE.value:
            # The receiver moves one place along their line, except at its end.
            for row in range(0, int(count), width):
                source, target, last = here + uint64(row), there + uint64(row), uint64(width - 1)
                for place in range(last):
                    mover.after[uint64(line), target + place + uint64(1)] += prob * played[action, source + place]
                mover.after[uint64(line), target + last] += prob * played[action, source + last]
        else:
            stretch = uint64(width) if spans.merges[span] else count
            for start in range(here, here + count, stretch):
                for place in range(stretch):
                    mover.after[uint64(line), there + place] += prob * played[action, uint64(start) + place]


@borrowing_kernel
def flow(
    players: tuple[Player, Player], pending: tuple[Array, Array], tiles: Array, visits: Array, played: Array
) -> float:
    """The reverse of a backup: play one turn in each of `tiles`, in order, and return how much probability moved.

    Here a player's `after` holds the probability that they have just moved into a position, and is still to be
    passed on. `pending` is about how much that is by tile: one that holds next to none waits for more.
    `visits` counts what passes through the first player's positions. `played` is room for four tiles.
    """
    length, moved, least = played.shape[1], 0.0, _LEFT_BEHIND / len(tiles)
    for tile in range(len(tiles)):
        index, own, other = tiles[tile, 0], tiles[tile, 1], tiles[tile, 2]
        if pending[1 - index][own, other] < least:
            continue
        pending[1 - index][own, other] = 0
        mover = players[index]
        total = _take(players[1 - index], own, other, mover.width, played)
        if total == 0:
            continue
        moved += total
        start, line = uint64(own * length), uint64(other)
        if index == 0:
            for place in range(length):
                visits[line, start + uint64(place)] += played[ROLL, place]
        for shape in range(3):
            for place in range(length):
                probability = float32(mover.exchange_probs[shape, line, start + uint64(place)]) * float32(1 / CERTAIN)
                played[1 + shape, place] = probability * played[ROLL, place]
        for place in range(length):
            played[ROLL, place] -= played[1, place] + played[2, place] + played[3, place]
        _spread(mover, own, other, played, total, pending[index])
    return moved


@borrowing_kernel
def find_cells(observations: Array, seats_on: int, own: Index, other: Index, cells: Array) -> None:
    """Write flat indices into an array that belongs to the player `seats_on` from the observer."""
    for row in range(len(observations)):
        own_line, own_place = locate(observations, row, seats_on, own)
        line, place = locate(observations, row, 1 - seats_on, other)
        cells[row] = (line * own.size + own_line * own.width + own_place) * other.width + place


@borrowing_kernel
def fill_action_values(after: Array, transitions: Any, given: Array, cells: Array, values: Array) -> None:
    """Write the rewards of the mover's legal actions in `cells` of `after`. `values` is `(n, 4)`, and starts as NaN."""
    size, width = after.shape[1], after.shape[2]
    for row in range(len(cells)):
        other_line, hand, place = cells[row] // width // size, cells[row] // width % size, cells[row] % width
        for transition in range(transitions.starts[hand], transitions.starts[hand + 1]):
            action, gift = transitions.actions[transition], transitions.gifts[transition]
            reached, line = transitions.reached[transition], given[other_line, gift]
            if reached == WINS or line == WINS:
                reward = 1.0 if reached == WINS else -1.0
            else:
                reward = after[line, reached, min(place + (gift == CIRCLE.value), width - 1)]
            so_far = 0.0 if np.isnan(values[row, action]) else values[row, action]
            values[row, action] = so_far + transitions.probabilities[transition] * reward
