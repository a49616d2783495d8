"""The kernels for two players. The module `grid` says how the arrays are laid out.

`after` arrays hold the expected reward, from -1 to 1, of a player who has just moved. The work goes tile by tile: one
line of the mover's hands against one line of the other's. In a tile it goes row by row: one hand against all counts of
the other's circles, which are the lanes of a vector. Lanes past a row's end hold numbers that are never used.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy import float32, uint64

from shapes_env.base.arrays import Array
from shapes_env.engine.kernels.jit import borrowing_kernel, inlined
from shapes_env.engine.kernels.lanes import Lanes, filled, larger, load, load_padded, smaller, spliced, store, sum_of
from shapes_env.engine.kernels.layout import Int
from shapes_env.rules import CIRCLE, ROLL
from shapes_env.solver.core.kernels.common import (
    CERTAIN,
    ILLEGAL,
    ROW,
    WINS,
    HandMoves,
    Index,
    best_action,
    locate,
    transpose_block,
)

Links: TypeAlias = Any
"""A `grid.Links`."""

# Less probability than this is dropped, before it becomes a subnormal number that slows the processor.
_NEGLIGIBLE = 1e-18

_LEFT_BEHIND = 5e-5
"""At most about this share of games is not followed to the end."""


class Player(NamedTuple):
    """One side of a game, as the kernels see it."""

    after: Array
    moves: HandMoves
    given: Array
    """Where a gift takes the other player's line."""
    exchange_probs: Array
    """Empty for a player who plays best."""
    discount: float
    """Of all that its moves lead to."""


class Changes(NamedTuple):
    """What tells whether a player's tile is worth another update. The last two are `[other's line, own line]`."""

    links: Links
    total: Array
    """The sum, over all updates so far, of the largest change in this tile of `after`."""
    seen: Array
    """The changes in the tiles that this one is computed from, weighted by probability, when it was last backed up."""


def room_for_tiles(own_width: int, other_width: int) -> Array:
    """For two, with what the vectors of their last rows overlap."""
    return np.zeros((2, (own_width + 4) * (other_width + 4) + ROW), np.float32)


@inlined
def _action_values(mover: Player, hand: Int, other: Int, first: Int) -> tuple[Lanes, ...]:
    """In a row, from the other's circles `first` on. Illegal actions get less than any reward."""
    after, moves = mover.after, mover.moves
    _, size, width = after.shape
    row, own = other * size * width + first, uint64(hand)
    # Two sums do not wait for each other.
    roll, more = filled(moves.win_probs[own], ROW), filled(0, ROW)
    for pair in range(0, moves.roll_counts[own], 2):
        one, two = uint64(pair), uint64(pair + 1)
        roll += moves.roll_probs[own, one] * load_padded(after, row + moves.rolled[own, one] * width, ROW)
        more += moves.roll_probs[own, two] * load_padded(after, row + moves.rolled[own, two] * width, ROW)
    for shape in range(3):
        prob, line = moves.gift_probs[own, shape], mover.given[uint64(other), shape]
        if line == WINS:
            more -= prob
        elif prob > 0:
            at = (line * size + moves.after_gifts[own, shape]) * width + first
            given = load_padded(after, at, ROW)
            if shape == CIRCLE.value:  # the receiver moves one place along their line, except at its end
                given = spliced(load_padded(after, at + 1, ROW), given, width - 1 - first)
            more += prob * given
    a, b, c = moves.exchanged[own, 0], moves.exchanged[own, 1], moves.exchanged[own, 2]
    return (
        roll + more,
        load_padded(after, row + a * width, ROW) if a >= 0 else filled(1 if a == WINS else -2, ROW),
        load_padded(after, row + b * width, ROW) if b >= 0 else filled(1 if b == WINS else -2, ROW),
        load_padded(after, row + c * width, ROW) if c >= 0 else filled(1 if c == WINS else -2, ROW),
    )


@inlined
def _transpose(source: Array, rows: Int, columns: Int, target: Array) -> None:
    """From one tile of `room_for_tiles` to another, four rows and columns at a time.

    The last four rows may spill into the start of each next row of `target`, so they go first.
    """
    for row in range((rows - 1) // 4 * 4, -1, -4):
        for column in range(0, columns, 4):
            transpose_block(source, row * columns + column, columns, target, column * rows + row, rows)


@borrowing_kernel
def update(
    players: tuple[Player, Player],
    changes: tuple[Changes, Changes],
    tiles: Array,
    tolerance: float,
    relaxation: float,
    room: Array,
) -> None:
    """Back up `tiles` in place and in order. A tile is a mover and two lines.

    Each value moves `relaxation` times as far as its backup asks. A tile is skipped until its inputs, and what it
    overshot by, come to `tolerance`. `room` is for two tiles.
    """
    values, spare, overshoot = room[0], room[1], float32(relaxation - 1)
    spare_bits = spare.view(np.int32)
    for tile in range(len(tiles)):
        index, own, other = tiles[tile, 0], tiles[tile, 1], tiles[tile, 2]
        mover, waiting, (links, total, seen) = players[index], players[1 - index].after, changes[index]
        inputs = 0.0
        for link in range(links.starts[own], links.starts[own + 1]):
            line = mover.given[other, links.gifts[link]]
            if line != WINS:
                inputs += links.shares[link] * total[line, links.reached[link]]
        if inputs - seen[other, own] <= tolerance:
            continue

        rows, (_, size, width) = waiting.shape[2], mover.after.shape
        for circles in range(rows):
            hand = own * rows + circles
            for first in range(0, width, ROW):
                q = _action_values(mover, hand, other, first)
                if len(mover.exchange_probs) == 0:
                    value = larger(larger(q[0], q[1]), larger(q[2], q[3]))
                else:
                    value = q[ROLL]
                    for shape in range(3):
                        if mover.moves.exchanged[uint64(hand), shape] != ILLEGAL:
                            at = shape * mover.after.size + (other * size + hand) * width + first
                            value += load_padded(mover.exchange_probs, at, ROW) * (
                                (q[1 + shape] - q[ROLL]) * (1 / CERTAIN)
                            )
                store(values, circles * width + first, value * -mover.discount)

        _transpose(values, rows, width, spare)
        stored, start = waiting.reshape(-1), uint64((own * waiting.shape[1] + other * width) * rows)
        for place in range(uint64(rows * width)):
            change = spare[place] - stored[start + place]
            stored[start + place] = smaller(larger(spare[place] + overshoot * change, -1), 1)
            spare[place] = abs(change)
        # The bits of floats that are not negative sort as the floats do, and a maximum of integers vectorises.
        largest = np.int32(0)
        for place in range(uint64(rows * width)):
            largest = max(largest, spare_bits[place])
        spare_bits[0] = largest
        changes[1 - index].total[own, other] += relaxation * spare[0]
        seen[other, own] = inputs - overshoot * spare[0]


@borrowing_kernel
def choose_best(mover: Player, other: int, room: Array, actions: Array) -> None:
    """Against one line of the other's, the best action, `[hand, circles]`. `room` is for one vector."""
    size, width = actions.shape
    for hand in range(size):
        for first in range(0, width, ROW):
            store(room, 0, best_action(*_action_values(mover, hand, other, first)))
            for lane in range(uint64(min(ROW, width - first))):
                actions[hand, uint64(first) + lane] = np.int32(room[lane])


@borrowing_kernel
def flow(
    players: tuple[Player, Player],
    links: tuple[Links, Links],
    pending: tuple[Array, Array],
    tiles: Array,
    visits: Array,
    relaxation: float,
    room: Array,
) -> float:
    """The reverse of a backup: play one turn in each of `tiles`, in order, and return how much probability moved.

    Here a player's `after` holds the probability that they have just moved into a position, and is still to be
    passed on. It is followed by `ROW` zeros, and so is `visits`, which counts what passes through the first player's
    positions. `pending` is about how much waits in each tile: one that holds next to none waits for more.
    With a `relaxation` above 1, more is passed on than waits, and the difference is owed. `room` is for two tiles.
    """
    taken, arrived = room[0], room[1]
    moved, least = 0.0, _LEFT_BEHIND / len(tiles)
    for tile in range(len(tiles)):
        index, own, other = tiles[tile, 0], tiles[tile, 1], tiles[tile, 2]
        if pending[1 - index][own, other] < least:
            continue
        (after, moves, given, exchange_probs, _), waiting = players[index], players[1 - index].after
        rows, (_, size, width) = waiting.shape[2], after.shape
        stored, start = waiting.reshape(-1), uint64((own * waiting.shape[1] + other * width) * rows)
        for place in range(uint64(rows * width)):
            waits = stored[start + place] if abs(stored[start + place]) > float32(_NEGLIGIBLE) else float32(0)
            taken[place] = float32(relaxation) * waits
            stored[start + place] = waits - taken[place]
        _transpose(taken, width, rows, arrived)

        sums = filled(0, ROW)
        for circles in range(rows):
            hand = uint64(own * rows + circles)
            for first in range(0, width, ROW):
                row, left = other * size * width + first, width - first
                here, mass = (
                    row + (own * rows + circles) * width,
                    spliced(load(arrived, circles * width + first, ROW), 0, left),
                )
                sums += larger(mass, 0 - mass)
                if index == 0:
                    store(visits, here, load(visits, here, ROW) + mass)
                rolling = mass
                for shape in range(3):
                    reached = moves.exchanged[hand, shape]
                    if reached != ILLEGAL:
                        played = load_padded(exchange_probs, shape * after.size + here, ROW) * (1 / CERTAIN) * mass
                        rolling -= played
                        if reached != WINS:
                            store(after, row + reached * width, load(after, row + reached * width, ROW) + played)
                for outcome in range(uint64(moves.roll_counts[hand])):
                    at = row + moves.rolled[hand, outcome] * width
                    store(after, at, load(after, at, ROW) + moves.roll_probs[hand, outcome] * rolling)
                for shape in range(3):
                    prob, line = moves.gift_probs[hand, shape], given[other, shape]
                    if prob > 0 and line != WINS:
                        at, giving = (line * size + moves.after_gifts[hand, shape]) * width + first, prob * rolling
                        if shape == CIRCLE.value:  # the receiver moves one place along their line, except at its end
                            store(after, at + 1, load(after, at + 1, ROW) + spliced(giving, 0, left - 1))
                            giving = spliced(filled(0, ROW), giving, left - 1)
                        store(after, at, load(after, at, ROW) + giving)

        total = sum_of(sums)
        moved += total
        pending[1 - index][own, other] = total * (1 - 1 / relaxation)
        starts, reached_lines, gifts, shares = links[index]
        for link in range(starts[own], starts[own + 1]):
            line = given[other, gifts[link]]
            if line != WINS:
                pending[index][line, reached_lines[link]] += shares[link] * total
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
