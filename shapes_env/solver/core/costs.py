"""The cost of a move, which is the win probability that it gives away, and which move to advise."""

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.engine.outcomes import move_values
from shapes_env.game.messages import action_name
from shapes_env.game.policies import Policy
from shapes_env.rules import EXCHANGE_TRIANGLES, GIVE
from shapes_env.solver.core.solution import Solved, win_probability

TIE = 1.5e-6
"""A move this near the best costs nothing: `optimal` takes any within 1e-6, and float32 adds its rounding."""


def action_costs(win_probabilities: Array) -> Array:
    """From the mover's win probability after each action, along the last axis, to how far each is below the best.

    An illegal action is NaN in both.
    """
    best = np.fmax.reduce(np.moveaxis(win_probabilities, -1, 0))
    costs: Array = best[..., None] - win_probabilities
    return costs


def move_costs(solution: Solved, observations: Array, actions: Array) -> Array:
    """The cost of one legal action in each of the movers' observations, with perfect play afterwards."""
    costs: Array = action_costs(solution.action_win_probabilities(observations))[np.arange(len(actions)), actions]
    return costs


def mistake_kind(played: int, best: int) -> str:
    if played > GIVE:
        return "give to the wrong player"
    return f"{action_name(played)} instead of {action_name(best)}"


def best_actions(win_probabilities: Array) -> Array:
    """The action to advise, from the mover's win probability after each one along the last axis.

    It is the lowest-numbered that costs nothing, unless exchanging triangles wins for certain.
    """
    lowest = np.argmax(action_costs(win_probabilities) <= TIE, axis=-1)
    return np.where(win_probabilities[..., EXCHANGE_TRIANGLES] >= 1 - TIE, EXCHANGE_TRIANGLES, lowest)


def finishing_policy(solution: Solved) -> Policy:
    """Perfect play as a person would want it shown: `optimal` is in no hurry, and this finishes a sure win."""
    rules = solution.rules

    def finishing(observations: Array, masks: Array) -> Array:
        actions = solution.policy(observations, masks)
        able = np.flatnonzero(masks[:, EXCHANGE_TRIANGLES] & (actions != EXCHANGE_TRIANGLES))
        # Unlike the solution's Q-values, this needs no kernel that solving does not.
        rewards = move_values(rules, observations[able], np.full(len(able), EXCHANGE_TRIANGLES), solution.values)
        wins = win_probability(rewards[:, 0], rules.num_players) >= 1 - TIE
        actions[able[wins]] = EXCHANGE_TRIANGLES
        return actions

    return finishing
