"""How far a table on capped hands is from the real game, found by playing the real game.

The true value of the opening, less the table's, is the expected sum of the table's Bellman residuals along a
real game. Inside the caps no residual exceeds the last sweep's change. Outside them, each is worked out.
"""

from collections.abc import Sequence

import numpy as np

from shapes_env.chance import move_values
from shapes_env.encoding import Array, masks_of
from shapes_env.estimates import Mean
from shapes_env.exact.sweeps import TOLERANCE, Side
from shapes_env.playouts import play_games
from shapes_env.policies import Policy, ask, probabilities
from shapes_env.table import Moves

_GAMES = 30_720
_ROUNDING = 3e-8
"""Half a step of float32, which each backup may add."""


def error_estimate(sides: Sequence[Side], policies: Sequence[Policy], change: float) -> float:
    """In win probability: the mean sum of absolute residuals, plus three standard errors."""
    rules = sides[0].grid.rules

    def measure(moves: Moves, seats: Array) -> Array:
        by_first = moves.seats == seats[moves.games]
        totals = np.zeros(len(seats))
        for index, rows in enumerate((by_first, ~by_first)):
            mover, other = sides[index], sides[1 - index]
            limits = np.concatenate((mover.grid.limits, other.grid.limits)).astype(np.float32)
            outside = moves.where(np.flatnonzero(rows & (moves.observations > limits).any(axis=1)))
            if len(outside.games) > 0:
                residuals = _residuals(mover, other, policies[index], outside.observations)
                totals += np.bincount(outside.games, np.abs(residuals), len(seats))
        return totals

    error = Mean()
    for wave in play_games(rules, policies, _GAMES, 0, measure):
        # Where the sweeps were cut short, nothing is known about a game that outlasts the playout.
        unknown = wave.truncated * (change > TOLERANCE)
        error.add((wave.measured + wave.turns * (change + _ROUNDING)) / 2 + unknown / 2)
    return min(0.5, error.value + 3 * error.standard_error)


def _residuals(mover: Side, other: Side, policy: Policy, observations: Array) -> Array:
    rules = mover.grid.rules
    masks = masks_of(rules, observations)
    rows, actions = np.nonzero(masks)
    values = np.full(masks.shape, -1.0)
    values[rows, actions] = move_values(rules, observations[rows], actions, mover.values_to_other)[:, 0]
    if len(mover.shares) == 0:
        backed_up = values.max(axis=1)
    else:
        backed_up = (values * probabilities(ask(policy, rules, observations, masks), rules)).sum(axis=1)
    residuals: Array = backed_up - other.values_to_other(observations)[:, 0]
    return residuals
