"""Which caps the rules call for, and what caps cost. Both are learned from small games.

In a *trial*, one player has the hands in question, and the rival keeps no circles or octagons. The rival's hands
then still range from hopeless to about to win, but are few. What a hand gains there when its caps are more than
doubled is taken as how far the caps undervalue it.
"""

import sys
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError
from shapes_env.base.progress import progress
from shapes_env.rule_options import STANDARD, Rules
from shapes_env.rules import CIRCLE, OCTAGON, TRIANGLE
from shapes_env.solver.core import store
from shapes_env.solver.core.grid import MAX_CAP, MAX_OCTAGONS, Caps, Grid, turns_to_win
from shapes_env.solver.core.machine import require_memory
from shapes_env.solver.core.pairing import too_long
from shapes_env.solver.two.iteration import iterate
from shapes_env.solver.two.tables import Side

_BYTES_A_POSITION = 5.5
"""While solving: a value, an action, and the action packed."""

_SILENT_POSITIONS = 60e6
"""A solve of this size, which the standard game is within, takes seconds."""

_ALLOWED = 5e-5
"""Caps are raised until they undervalue the opening hand by less than this, in win probability."""

_TRIAL_TOLERANCE = 1e-5

_LONGEST_RACE = 120
"""Where a player alone needs more turns than this on average, the iterations would not settle."""


@dataclass(frozen=True)
class Undervaluation:
    """The win probability that some caps take from each hand, by the trials."""

    grid: Grid
    """The one whose caps are in question."""
    wider: Grid
    rival: Grid
    by_rival: Array
    """`[hand of the wider grid, rival's hand]`."""
    by_hand: Array
    """Against the rival's hand where it is largest."""
    by_octagon_cap: float
    """What the cap on octagons alone takes from the opening hand."""

    def of(self, hands: Array, others: Array) -> Array:
        """For each of `hands`, against the one in the same row of `others`."""
        numbers, exchanged = self.wider.numbers(hands), others.copy()
        # The rival has no circles, so the other hand lies between itself without them and itself with them exchanged.
        exchanged[:, TRIANGLE] += others[:, CIRCLE] // self.grid.rules.prices[CIRCLE]
        against_it = np.maximum(*(self.by_rival[numbers, self.rival.numbers(each)] for each in (others, exchanged)))
        is_like_trial = self.grid.covers(hands) & (others[:, OCTAGON] == 0)
        return np.where(is_like_trial, against_it, self.by_hand[numbers])


@lru_cache(maxsize=32)  # a grid keeps its transitions once it has worked them out
def solver_grid(rules: Rules, caps: Caps) -> Grid:
    return Grid.within(rules, caps).for_best_play()


def begin_job(title: str, rules: Rules, caps: Caps) -> None:
    """Refuse a game that would not fit in memory, and tell the size of one that will take long."""
    positions = solver_grid(rules, caps).size ** 2
    require_memory(rules, needed := _BYTES_A_POSITION * positions)
    if positions > _SILENT_POSITIONS:
        size = f"{positions / 1e6:,.0f} million positions, in {needed / 1e9:.1f} GB of memory"
        print(f"{title}: {size}. This may take minutes.", file=sys.stderr, flush=True)


def fitted_caps(rules: Rules, threads: int) -> Caps:
    """Caps that suit the rules. House rules take some trials, and are refused if their games are too long."""
    caps = Caps.for_rules(rules)
    if (sorted(rules.doubles), rules.prices) == (sorted(STANDARD.doubles), STANDARD.prices):
        return caps
    if turns_to_win(rules, horizon=2 * _LONGEST_RACE)[1][0] > _LONGEST_RACE:
        raise too_long(rules)
    while True:
        if not store.is_cached(store.Key("trial", rules, caps)):
            begin_job("Trying caps for the game", rules, caps)
        found = undervaluation(rules, caps, threads)
        if found.by_hand[0] <= _ALLOWED:
            return caps
        if found.by_octagon_cap > _ALLOWED / 2:
            caps = replace(caps, octagons=caps.octagons + 1)
        elif (more := caps.circles * 4 // 3) < MAX_CAP // 2:
            caps = replace(caps, circles=more)
        else:
            raise InputError(
                f"Under these rules even {caps.circles} circles are too low a cap: players gain by holding more. "
                f"Choose a goal below {rules.goal}, or play matches with `shapes evaluate`."
            )


def undervaluation(rules: Rules, caps: Caps, threads: int) -> Undervaluation:
    usual = Caps.for_rules(rules)
    circles = min(2 * max(caps.circles, usual.circles) + 12, MAX_CAP)
    # An octagon that stays does all that more could.
    octagons = min(max(caps.octagons, usual.octagons) + 2, MAX_OCTAGONS) if rules.octagon_spent else 1
    wider = solver_grid(rules, Caps(circles, usual.triangles, octagons))
    grid, rival = solver_grid(rules, caps), _rival(rules)
    arrays, details = store.cached(store.Key("trial", rules, caps), partial(_compare, grid, wider, threads))
    if not arrays:
        raise too_long(rules)
    return Undervaluation(grid, wider, rival, arrays["by_rival"], arrays["by_hand"], details["by_octagon_cap"])


@lru_cache(maxsize=32)
def _rival(rules: Rules) -> Grid:
    return replace(solver_grid(rules, Caps.for_rules(rules)), circles=0).with_octagons(0)


def _compare(grid: Grid, wider: Grid, threads: int) -> store.Entry:
    """With no arrays if the trial does not settle, so that the cache remembers that too."""
    rival = _rival(grid.rules)
    wide_trial = Side.new(wider, rival), Side.new(rival, wider)
    with progress("Trying higher caps") as on_progress:
        if not iterate(*wide_trial, threads, on_progress, tolerance=_TRIAL_TOLERANCE):
            return store.Entry({}, {})
    by_octagon_cap = 0.0
    if wider.octagons > grid.octagons:
        by_octagon_cap = float(_losses(wide_trial, wider.with_octagons(grid.octagons), threads)[0].max())
    by_rival = _losses(wide_trial, grid, threads)
    arrays = {"by_rival": by_rival.astype(np.float16, order="C"), "by_hand": by_rival.max(axis=1)}
    return store.Entry(arrays, {"by_octagon_cap": by_octagon_cap})


def _losses(wide_trial: tuple[Side, Side], grid: Grid, threads: int) -> Array:
    """`[hand, rival's hand]`: the win probability that the wide trial's player loses when capped to `grid`."""
    own, rival = wide_trial
    capped_trial = own.on(grid, rival.grid, threads), rival.on(rival.grid, grid, threads)
    with progress("Measuring what the caps cost") as on_progress:
        iterate(*capped_trial, threads, on_progress, tolerance=_TRIAL_TOLERANCE)
    waiting, moving = (
        np.abs(wide.after - capped.on(wide.grid, wide.other, threads).after) / 2
        for wide, capped in zip(wide_trial, capped_trial, strict=True)
    )
    # These are `[rival's line, hand, 0]` and `[line, rival's hand, circles]`.
    losses: Array = np.maximum(waiting[:, :, 0].T, moving.transpose(0, 2, 1).reshape(own.grid.size, -1))
    return losses
