"""One step of the game's tree, for a batch of observations."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError
from shapes_env.engine.outcomes import outcomes_of
from shapes_env.game.encoding import as_numbers, checked_observations, hands_of, masks_of, position_of
from shapes_env.game.messages import refusal
from shapes_env.game.policies import as_actions
from shapes_env.rule_options import Rules
from shapes_env.rules import SQUARE


class Successors(NamedTuple):
    """One row for each distinct outcome of each action, in the order of `parents` and then of `actions`."""

    observations: Array
    """`(m, features)`: what the next mover sees."""
    masks: Array
    """`(m, actions)`: the next mover's legal actions. They mean nothing once the game is won."""
    parents: Array
    """`(m,)`: the row of the observation that the action was played in."""
    actions: Array
    """`(m,)`: the action that was played there."""
    probabilities: Array
    """`(m,)`. They add up to 1 for each action of each parent."""
    turn_passed: Array
    """`(m,)` bools: false where the same player moves again, to choose who receives a gift."""
    winners: Array
    """`(m,)`: 0 if the player who acted has won, `k` if the player `k` seats on has, and -1 if the game goes on."""


def successors(
    observations: ArrayLike, actions: ArrayLike | None = None, num_players: int = 2, **rule_options: Any
) -> Successors:
    """The game's transition model: every distinct outcome of some actions, with its probability.

    Args:
        observations: `(n, features)` counts, the mover's hand first. A finished game is refused.
        actions: `(n,)` legal actions, or one for all rows. By default every legal action of every row.
    """
    rules = Rules.of(num_players=num_players, **rule_options)
    before = checked_observations(rules, observations)
    if (finished := _has_won(rules, before).any(axis=1)).any():
        raise InputError(f"Observation {finished.argmax()} is of a finished game: {rules.goal} squares have won.")
    masks = masks_of(rules, before)
    if actions is None:
        rows, played = np.nonzero(masks)
    else:
        rows, played = np.arange(len(before)), _legal_actions(rules, before, masks, actions)

    outcomes = outcomes_of(rules, before[rows], played)
    has_won = _has_won(rules, outcomes.observations)
    winners = (has_won.argmax(axis=1) + outcomes.turn_passed) % rules.num_players
    return Successors(
        observations=outcomes.observations,
        masks=masks_of(rules, outcomes.observations),
        parents=rows[outcomes.parents],
        actions=played[outcomes.parents],
        probabilities=outcomes.probabilities,
        turn_passed=outcomes.turn_passed,
        winners=np.where(has_won.any(axis=1), winners, -1),
    )


def _has_won(rules: Rules, observations: Array) -> Array:
    """`(n, players)`, starting with the observer."""
    return np.asarray(hands_of(observations)[:, :, SQUARE] >= rules.goal)


def _legal_actions(rules: Rules, observations: Array, masks: Array, given: ArrayLike) -> Array:
    numbers = as_numbers(given, "Actions")
    if numbers.shape not in ((), (len(observations),)):
        raise InputError(f"Give one action, or one for each of {len(observations)} observations, not {numbers.shape}.")
    actions = as_actions(np.broadcast_to(numbers, len(observations)), rules, "successors was given")
    if not (legal := masks[np.arange(len(actions)), actions]).all():
        row = int(legal.argmin())
        position = position_of(rules, observations[row])
        raise InputError(refusal(rules, position, int(actions[row]), f"The mover of observation {row}"))
    return actions
