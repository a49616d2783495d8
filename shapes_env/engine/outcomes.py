"""The outcomes of rolls and other moves on batches of observations, and the luck in a roll."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError
from shapes_env.engine.kernels.layout import setup_of
from shapes_env.engine.kernels.outcomes import add_weighted, expand, for_last_movers
from shapes_env.engine.throws import Throws, all_throws, sampled_throws
from shapes_env.game.encoding import checked_observations, flags_of, masks_of
from shapes_env.rule_options import Rules
from shapes_env.rules import ROLL

ValueFunction: TypeAlias = Callable[[Array], Array]
"""From movers' observations to `(n, players)` expected rewards: the mover's, then in playing order."""

_NO_THROWS = np.zeros((0, 4), np.int32)
_setup_of = cache(setup_of)


class Outcomes(NamedTuple):
    """Where some moves can lead, one distinct outcome a row."""

    observations: Array
    """`(m, features)`: what the next mover sees."""
    parents: Array
    """`(m,)`: the row of the position that the move was made in, in rising order."""
    probabilities: Array
    """`(m,)`. They add up to 1 for each parent."""
    turn_passed: Array
    """`(m,)` bools: false where the same player moves again, to choose who receives a gift."""


def roll_outcomes(observations: ArrayLike, num_players: int = 2, **rule_options: Any) -> Outcomes:
    """Every outcome of a roll by the mover of each observation, with its probability.

    `observations` are `(n, features)` counts, the mover's hand first.
    """
    rules = Rules.of(num_players=num_players, **rule_options)
    positions = checked_observations(rules, observations)
    if flags_of(positions).any():
        raise InputError("A player who owes a gift cannot roll.")
    return outcomes_of(rules, positions, np.full(len(positions), ROLL))


def outcomes_of(rules: Rules, observations: Array, actions: Array) -> Outcomes:
    """Those of one legal action in each observation. An exchange or a gift has just one."""
    return _expanded(rules, observations, actions, all_throws(rules))[0]


def after_moves(rules: Rules, observations: Array, actions: Array, throws: Array) -> tuple[Array, Array]:
    """What the next mover sees after each legal action, and whether the turn has passed. A roll takes its throw."""
    dice, lines, probabilities = all_throws(rules)
    # With no throws to list, each row's one outcome is that of its own throw.
    outcomes, _ = _expanded(rules, observations, actions, Throws(dice, lines, probabilities[:0]), throws)
    return outcomes.observations, outcomes.turn_passed


def _expanded(
    rules: Rules, observations: Array, actions: Array, over: Throws, thrown: Array = _NO_THROWS
) -> tuple[Outcomes, Array]:
    """The outcomes, and the row among them that each row of `thrown` gave."""
    most = len(over.probabilities) + (len(thrown) > 0)
    room = len(actions) + (most - 1) * int(np.count_nonzero(actions == ROLL))
    after = np.empty((room, observations.shape[1]), np.float32)
    columns = after, np.empty(room, np.int64), np.empty(room), np.empty(room, np.bool_)
    happened, effects = np.empty(len(thrown), np.int64), np.empty(most, np.int64)
    moves = (
        np.ascontiguousarray(observations),
        np.ascontiguousarray(actions, np.int64),
        np.ascontiguousarray(thrown, np.int32),
    )
    count = expand(_setup_of(rules), over, *moves, columns, happened, effects)
    return Outcomes(*(column[:count] for column in columns)), happened


def values_after(rules: Rules, outcomes: Outcomes, value: ValueFunction) -> Array:
    """`(outcomes, players)` values, starting with the player who made the move. A win has its true reward."""
    reached = outcomes.observations
    if len(reached) == 0:
        return np.zeros((0, rules.num_players))
    values = np.ascontiguousarray(value(reached), np.float64)
    if values.shape != (len(reached), rules.num_players):
        raise InputError(
            f"A value function must return the shape {len(reached), rules.num_players}, not {values.shape}."
        )
    turned = np.empty_like(values)
    for_last_movers(rules.goal, reached, outcomes.turn_passed, values, turned)
    return turned


def _means(outcomes: Outcomes, values: Array, count: int) -> Array:
    sums = np.zeros((count, values.shape[1]))
    add_weighted(outcomes.parents, outcomes.probabilities, values, sums)
    return sums


def move_values(rules: Rules, observations: Array, actions: Array, value: ValueFunction) -> Array:
    """`(n, players)`, starting with the mover: the mean value of where each legal action leads."""
    outcomes = outcomes_of(rules, observations, actions)
    return _means(outcomes, values_after(rules, outcomes, value), len(actions))


def action_values(rules: Rules, observations: Array, value: ValueFunction, masks: Array | None = None) -> Array:
    """One step of look-ahead: `(n, actions, players)` mean values of where each action leads, the mover's first.

    They are NaN for illegal actions, and for any others that `masks` leave out.
    """
    rows, actions = np.nonzero(masks_of(rules, observations) if masks is None else masks)
    values = np.full((len(observations), rules.num_actions, rules.num_players), np.nan)
    values[rows, actions] = move_values(rules, observations.take(rows, axis=0), actions, value)
    return values


def compile_look_ahead(rules: Rules) -> None:
    """Have this module's kernels compiled, and so in the cache for other processes."""
    opening = np.zeros((1, rules.observation_size), np.float32)
    action_values(rules, opening, lambda reached: np.zeros((len(reached), rules.num_players)))


def judge_rolls(
    rules: Rules, observations: Array, throws: Array, value: ValueFunction, sample: np.random.Generator | None = None
) -> tuple[Array, Array]:
    """Each roll's mean value, and its luck: the value reached less that mean. Both are `(n, players)`,
    starting with the roller. Luck has mean zero whatever the value function is.

    With `sample`, a few drawn doubles stand for all of them: means are then unbiased, though not exact.
    """
    over = all_throws(rules) if sample is None else sampled_throws(rules, len(observations), sample)
    outcomes, happened = _expanded(rules, observations, np.full(len(observations), ROLL), over, throws)
    values = values_after(rules, outcomes, value)
    means = _means(outcomes, values, len(observations))
    return means, values[happened] - means
