"""Gauss-Seidel value iteration over pairs of capped hands, which threads share without changing its result.

A *block* is all tiles between two groups of lines, with either player to move. It is small enough for the processor's
cache. Blocks go from the end of the race back to its start, and so do the tiles in each. One pass then carries news
from the end to the opening: only a setback, or a move within one line, reads a value from the pass before.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from threading import Event
from typing import NamedTuple

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.base.cores import in_threads
from shapes_env.base.progress import OnProgress, ignore
from shapes_env.rules import TRIANGLE
from shapes_env.solver.core.grid import Grid
from shapes_env.solver.core.kernels import two as kernels
from shapes_env.solver.core.kernels.common import ROW, WINS
from shapes_env.solver.core.machine import useful_threads
from shapes_env.solver.core.pairing import MAX_ITERATIONS, TOLERANCE, converges
from shapes_env.solver.core.truth import endless_games
from shapes_env.solver.two.tables import Side

_Groups = tuple[int, int]

_POSITIONS_A_TILE = 100
"""A tile costs as much as this many more positions, however few it has."""

_OVER_RELAXATION = 1.08
"""It saves a third of the passes. From about 1.2 on, overshoots grow on their way back to the opening."""
_PATIENCE = 3
"""In passes."""

_SLOW_RATE, _SLOWEST_RATE = 0.8, 0.97
_ITERATIONS_BETWEEN_JUMPS = 7


def iterate(
    first: Side,
    second: Side,
    threads: int,
    on_progress: OnProgress = ignore,
    everywhere: bool = True,
    tolerance: float = TOLERANCE,
) -> bool:
    """Fill both sides' arrays until they settle, or until it is plain that they will not. Tells whether they did.

    Unless they must settle `everywhere`, ordinary hands decide, which is enough for the opening's value. Tiles that
    have settled are skipped, so the later iterations cost little. A side may play itself.
    """
    blocks = _blocks_of(first.grid, second.grid, mirrored=first is second)
    players, first_changes = (first.player, second.player), _no_changes(first)
    changes = first_changes, first_changes if first is second else _no_changes(second)
    threads = useful_threads(threads, first.after.size + _POSITIONS_A_TILE * first.grid.lines * second.grid.lines)

    def update(relaxation: float, tiles: Array) -> None:
        room = kernels.room_for_tiles(first.grid.width, second.grid.width)
        kernels.update(players, changes, tiles, tolerance, relaxation, room)

    sides = [first] if first is second else [first, second]
    watched = np.ix_(everywhere | _is_ordinary(second.grid), everywhere | _is_ordinary(first.grid))

    def changes_so_far() -> Array:
        return np.stack((changes[0].total[watched], changes[1].total.T[watched]))

    def largest_changes() -> Iterator[float]:
        means: list[float] = []
        largest: list[float] = []
        while True:
            rate, before = _steady_rate(means), changes_so_far()
            earlier = [(side, side.after.copy()) for side in sides if rate is not None]
            _run_blocks(blocks, partial(update, _relaxation(largest)), threads)
            by_tile = changes_so_far() - before
            largest.append(float(by_tile.max()))
            yield largest[-1]
            means.append(float(by_tile.mean()))
            if rate is not None:
                while earlier:
                    _extrapolate(*earlier.pop(), rate)
                for each in changes:
                    each.seen[:] = -np.inf
                means.clear()

    return converges(largest_changes(), tolerance, on_progress)


def _relaxation(changes: list[float]) -> float:
    """For the pass after those with these changes. Plain passes always converge, so they take over at a stall."""
    has_stalled = any(later > earlier for earlier, later in zip(changes, changes[_PATIENCE:], strict=False))
    return _OVER_RELAXATION if changes and not has_stalled else 1.0


def _steady_rate(changes: list[float]) -> float | None:
    """The factor by which they shrink in each iteration, if that is slow and has stopped drifting."""
    if len(changes) < _ITERATIONS_BETWEEN_JUMPS or min(changes[-3:]) <= 0:
        return None
    earlier, rate = changes[-2] / changes[-3], changes[-1] / changes[-2]
    is_steady = abs(rate - earlier) < 0.05 * (1 - rate)
    return min(rate, _SLOWEST_RATE) if rate > _SLOW_RATE and is_steady else None


def _extrapolate(side: Side, earlier: Array, rate: float) -> None:
    """Aitken's method: add all later changes at once, as a geometric series. Iterations mend what that gets wrong."""
    earlier -= side.after
    earlier *= np.float32(rate / (1 - rate))
    side.after -= earlier
    side.after.clip(-1, 1, out=side.after)


def count_visits(
    grids: Sequence[Grid], exchange_probs: Sequence[Array], on_progress: OnProgress, must_end: bool = False
) -> Array:
    """How many times a game the first of two fixed policies is to move in each position, with seats alternating."""
    own, other = grids
    first = Side(own, other, _padded_zeros(own, other), exchange_probs[0]).player
    second = Side(other, own, _padded_zeros(other, own), exchange_probs[1]).player
    pending = np.zeros((other.lines, own.lines)), np.zeros((own.lines, other.lines))
    for array in (first.after, second.after, *pending):
        array.flat[0] = 0.5
    tiles = np.concatenate([block.tiles for block in _blocks_of(own, other)])[::-1].copy()
    visits, links = _padded_zeros(own, other), (own.links, other.links)
    room = kernels.room_for_tiles(own.width, other.width)
    moved: list[float] = []
    while len(moved) < MAX_ITERATIONS:
        moved.append(kernels.flow((first, second), links, pending, tiles, visits, _relaxation(moved), room))
        if moved[-1] < 1e-4:
            break
        on_progress(float(np.clip(-np.log10(moved[-1]) / 4, 0, 1)))
    if must_end and moved[-1] >= 1e-4:
        raise endless_games()
    return visits.clip(min=0, out=visits).reshape(len(visits), -1)


def _padded_zeros(grid: Grid, other: Grid) -> Array:
    """In the shape of a side's values, and followed by the zeros that the last row's vector overlaps."""
    shape = grid.array_shape(other)
    return np.zeros(math.prod(shape) + ROW, np.float32)[:-ROW].reshape(shape)


def rough_solution(grid: Grid, threads: int) -> Side:
    """Perfect play with hardly any circles, and to two digits. As a first guess, it saves a third of the work."""
    narrow = replace(grid, circles=2)
    side = Side.new(narrow, narrow)
    iterate(side, side, threads, tolerance=1e-2)
    return side


def _is_ordinary(grid: Grid) -> Array:
    """For each line, whether it has no octagon, and no more triangles than buy a square."""
    _, triangles, _, octagons = grid.hands[:: grid.width].T
    ordinary: Array = (triangles <= grid.rules.prices[TRIANGLE]) & (octagons == 0)
    return ordinary


def _no_changes(side: Side) -> kernels.Changes:
    lines = side.other.lines, side.grid.lines
    return kernels.Changes(side.grid.links, total=np.zeros(lines), seen=np.full(lines, -np.inf))


class Block(NamedTuple):
    tiles: Array
    """In order, rows of: which player moves, the mover's line, the other's line."""
    waits_for: list[int]
    """The earlier blocks that write what this one reads, or read what it writes."""


def _blocks_of(first: Grid, second: Grid, mirrored: bool = False) -> list[Block]:
    """All blocks, in an order that lets several run at once. With `mirrored`, both players share one array."""

    def name(groups: _Groups) -> _Groups:
        return (max(groups), min(groups)) if mirrored else groups

    # Among blocks with the same sum, only a gift of a square leads from one to another. It changes a group by one,
    # so the even ones can run together, and then the odd ones.
    pairs = {name(pair) for pair in np.ndindex(first.groups[-1] + 1, second.groups[-1] + 1)}
    ordered = sorted(pairs, key=lambda pair: (-sum(pair), pair[1] % 2, pair))
    places = {pair: place for place, pair in enumerate(ordered)}

    waits_for: list[set[int]] = [set() for _ in ordered]
    first_moves, second_moves = _moves(first), _moves(second)
    first_gifts, second_gifts = _groups_after_gifts(first), _groups_after_gifts(second)
    for place, (one, two) in enumerate(ordered):
        read = [(reached, second_gifts[two][gift]) for reached, gift in first_moves[one]]
        read += [(first_gifts[one][gift], reached) for reached, gift in second_moves[two]]
        for other in {places[name(pair)] for pair in read if WINS not in pair} - {place}:
            waits_for[max(place, other)].add(min(place, other))
    return [Block(_tiles(first, second, pair), sorted(waits)) for pair, waits in zip(ordered, waits_for, strict=True)]


def _run_blocks(blocks: list[Block], work: Callable[[Array], None], threads: int) -> None:
    """`work` on each block's tiles. The result is that of one thread going through them in order."""
    finished = [Event() for _ in blocks]
    places = iter(range(len(blocks)))

    def take_blocks(_: int) -> None:
        try:
            for place in places:
                for earlier in blocks[place].waits_for:
                    finished[earlier].wait()
                work(blocks[place].tiles)
                finished[place].set()
        except BaseException:  # such as Ctrl-C: the other threads must not wait for this one
            for event in finished:
                event.set()
            raise

    in_threads(take_blocks, range(threads))


def _tiles(first: Grid, second: Grid, groups: _Groups) -> Array:
    """For each pair of lines: the second player's moves, the first's, and the second's again.

    A quarter of all moves stay in their line, and the repeat gives those this pass's values. It finds its inputs in the
    processor's cache, and saves more passes than it costs.
    """
    first_lines = np.flatnonzero(first.groups == groups[0])[::-1]
    second_lines = np.flatnonzero(second.groups == groups[1])[::-1]
    twos, ones, movers = (each.ravel() for each in np.meshgrid(second_lines, first_lines, [1, 0, 1], indexing="ij"))
    return np.column_stack((movers, np.where(movers, twos, ones), np.where(movers, ones, twos)))


def _moves(grid: Grid) -> list[set[tuple[int, int]]]:
    """For each group, the groups that a move can reach, each with the gift that it makes."""
    links, moves = grid.links, [set[tuple[int, int]]() for _ in range(grid.groups[-1] + 1)]
    rows = np.column_stack((np.repeat(grid.groups, np.diff(links.starts)), grid.groups[links.reached], links.gifts))
    for group, reached, gift in rows.tolist():
        moves[group].add((reached, gift))
    return moves


def _groups_after_gifts(grid: Grid) -> list[list[int]]:
    """`[group][gift]`: the group after a gift is received, or WINS."""
    lines = grid.given[np.unique(grid.groups, return_index=True)[1]]
    groups: list[list[int]] = np.where(lines == WINS, WINS, grid.groups[lines]).tolist()
    return groups
