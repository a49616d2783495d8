"""The cost of a move, which is the win probability that it gives away, and which move to advise."""

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.game.messages import action_name
from shapes_env.rules import EXCHANGE_TRIANGLES, GIVE
from shapes_env.solver.core.kernels.common import TIE
from shapes_env.solver.core.solution import Solved


def action_costs(win_probabilities: Array) -> Array:
    """From the mover's win probability after each action, along the last axis, to how far each is below the best.

    An illegal action is NaN in both.
    """
    best = np.fmax.reduce(np.moveaxis(win_probabilities, -1, 0))
    costs: Array = best[..., None] - win_probabilities
    return costs


def move_costs(solution: Solved, observations: Array, actions: Array) -> Array:
    """The cost of one legal action in each of the movers' observations, with perfect play afterwards."""
    costs: Array = action_costs(solution.estimates.action_win_probabilities(observations))
    return costs[np.arange(len(actions)), actions]


def mistake_kind(played: int, best: int) -> str:
    if played > GIVE:
        return "give to the wrong player"
    return f"{action_name(played)} instead of {action_name(best)}"


def best_actions(win_probabilities: Array) -> Array:
    """The action to advise, from the mover's win probability after each one along the last axis.

    Moves tie once a game is as good as won or lost, and then the choice is for progress: a square if that costs
    nothing, and else the lowest-numbered action that does, which is a roll before any other exchange.
    """
    is_free = action_costs(win_probabilities) <= TIE
    return np.where(is_free[..., EXCHANGE_TRIANGLES], EXCHANGE_TRIANGLES, is_free.argmax(axis=-1))
