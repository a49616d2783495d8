"""An upper bound on any response to a mixture, from a responder who is told the member as late as it safely can be.

Let all members draw their moves from shared random numbers. Then they play an action together with the least of their
probabilities for it, and while they do, nothing can be learned. This responder is told the member as soon as they part,
so it knows at least what a real one does. Until then it must play one action against all. It falls short of a
responder who is told at the start by the costs of those moves, and value iteration finds their least expected sum.

Every simplification tells it sooner, and so keeps the bound: it is also told at the caps, when someone buys an octagon,
and after the last iteration.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.game.encoding import masks_of, observations_of
from shapes_env.game.policies import ask, probabilities
from shapes_env.rules import CIRCLE, EXCHANGE_SQUARES, TRIANGLE
from shapes_env.solver.core.costs import action_costs
from shapes_env.solver.core.grader import POSITIONS_A_CALL
from shapes_env.solver.core.grid import Grid
from shapes_env.solver.core.kernels import two as kernels
from shapes_env.solver.two.tables import PairingOfTwo, Side, cells_of

_MOST_POSITIONS = 1.5e6
"""In a larger game it is told at fewer circles, so that the iterations take seconds."""

_ITERATIONS_A_SQUARE = 7


def cost_of_waiting(told: Sequence[PairingOfTwo], prior: Array) -> float:
    """The win probability that every response loses, at the least, by not being told the member at the start.

    `told` has the best response's game against each member, and `prior` how often that is drawn.
    """
    member_grid, own_grid = (_shared([pairing.grids[place] for pairing in told]) for place in range(2))
    while own_grid.size * member_grid.size > _MOST_POSITIONS and own_grid.circles > 0:
        own_grid, member_grid = (replace(grid, circles=own_grid.circles - 1) for grid in (own_grid, member_grid))
    # Here a side's `after` holds the costs that are still to come.
    own, member = Side.new(own_grid, member_grid), Side.new(member_grid, own_grid)
    own_turns, member_turns = _below_the_caps(own), _below_the_caps(member)
    if len(own_turns) == 0:
        return 0.0

    costs = sum(
        share * pairing.per_reward * action_costs(pairing.sides[1].action_values(own_turns))
        for pairing, share in zip(told, prior, strict=True)
    )
    pieces = np.split(member_turns, range(POSITIONS_A_CALL, len(member_turns), POSITIONS_A_CALL))
    together = np.concatenate([_played_together(told, piece) for piece in pieces])
    goes_on = together.any(axis=1)
    member_turns, together = member_turns[goes_on], together[goes_on]

    after_own, after_member = _look_ahead(own, own_turns), _look_ahead(member, member_turns)
    own_cells, member_cells = (
        cells_of(own_turns, 1, member_grid, own_grid),
        cells_of(member_turns, 1, own_grid, member_grid),
    )
    for _ in range(_ITERATIONS_A_SQUARE * own_grid.rules.goal):
        member.after.put(own_cells, np.fmin.reduce((costs + after_own()).T))
        own.after.put(member_cells, np.nansum(together * after_member(), axis=1))
    return (own.opening + member.opening) / 2


def _shared(grids: Sequence[Grid]) -> Grid:
    """The hands without an octagon that all of the grids have."""
    triangles = np.min([grid.with_octagons(0).triangles for grid in grids], axis=0)
    return replace(grids[0].with_triangles(triangles), circles=min(grid.circles for grid in grids))


def _below_the_caps(side: Side) -> Array:
    """The side's observations in which both hands have room for another circle and another triangle."""
    more = np.eye(4, dtype=np.float32)[[CIRCLE, TRIANGLE]].sum(axis=0)
    own, other = (grid.hands[grid.covers(grid.hands + more)] for grid in (side.grid, side.other))
    return observations_of(side.grid.rules, np.repeat(own, len(other), axis=0), np.tile(other, (len(own), 1)))


def _played_together(told: Sequence[PairingOfTwo], observations: Array) -> Array:
    rules = told[0].rules
    masks = masks_of(rules, observations)
    answers = (probabilities(ask(pairing.policy_at(0), rules, observations, masks), rules) for pairing in told)
    return np.asarray(reduce(np.minimum, answers))


def _look_ahead(side: Side, observations: Array) -> Callable[[], Array]:
    """A function that gives, by action, the mean of what `side.after` then holds. It must hold zeros now."""
    cells = cells_of(observations, 0, side.grid, side.other)

    def with_wins() -> Array:
        values = np.full((len(cells), 4), np.nan)
        kernels.fill_action_values(side.after, side.grid.transitions, side.other.given, cells, values)
        values[:, EXCHANGE_SQUARES] *= 0  # where it is illegal, NaN stays
        return values

    wins = with_wins()
    return lambda: with_wins() - wins
