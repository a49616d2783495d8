"""A critic's error against the true values, over the positions of real play."""

import math
import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapes_env.agents.loading import AgentSpec, load_for
from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError, whole_number
from shapes_env.engine.outcomes import ValueFunction
from shapes_env.engine.playouts import play_games
from shapes_env.engine.runner import Moves
from shapes_env.game.policies import check_fits, name_of
from shapes_env.rule_options import Rules
from shapes_env.solver.core.solution import OPTIMAL, Solved
from shapes_env.solver.core.truth import PolicyValues


@dataclass(frozen=True)
class CriticError:
    """A critic's errors in the mover's expected reward. With two players, halve them for win probability."""

    bias: float
    """The mean of the critic's value minus the true one."""
    mean_absolute: float
    """The mean size of that difference."""
    root_mean_square: float
    """Its root mean square."""
    largest: float
    """Its largest size."""
    positions: int
    """How many positions were compared. One that recurs counts each time."""
    left_out: int
    """How many more were met, whose values are not exact."""


def critic_error(
    critic: ValueFunction | AgentSpec,
    *,
    truth: PolicyValues | Solved | None = None,
    policy: AgentSpec | None = None,
    against: AgentSpec | None = None,
    games: int = 5_000,
    seed: int = 0,
    **rule_options: Any,
) -> CriticError:
    """How far a critic is from the true values, over the positions of some games.

    Args:
        critic: A trained agent, its name or its path. Or a function from `(n, features)` observations to expected
            rewards: `(n,)` or `(n, 1)` for the mover, or `(n, players)` with the mover's first.
        truth: What the critic should have learned, which must be given. With the result of `policy_values`, the first
            player's turns are compared. With that of `solve`, every turn is compared with perfect play.
        policy: The first player of the games: a policy, or an agent's name or path. By default the truth's.
        against: The other players. By default the truth's.
        **rule_options: The game is the truth's, and any that are given must agree with it.
    """
    games, seed = whole_number("games", games, 1), whole_number("seed", seed, 0)
    if not isinstance(truth, PolicyValues | Solved):
        options = [f"{name}={value!r}" for name, value in rule_options.items()]
        wrong = "" if truth is None else f"The truth cannot be of the type {type(truth).__name__}. "
        raise InputError(
            f"{wrong}Say which values the critic should have. For those of a policy against its opponent, add "
            f"truth=exact.policy_values({', '.join(['policy', 'against', *options])}). "
            f"For those of perfect play, add truth=exact.solve({', '.join(options)})."
        )
    rules, asked = truth.rules, Rules.of(**truth.rules.as_dict() | rule_options)
    if differing := [name for name, value in asked.as_dict().items() if value != getattr(rules, name)]:
        raise InputError(f"`truth` was computed under other rules: it differs in {', '.join(differing)}.")
    usual = (truth.policy, truth.against) if isinstance(truth, PolicyValues) else (OPTIMAL, OPTIMAL)
    own = load_for(usual[0] if policy is None else policy, rules)
    other = load_for(usual[1] if against is None else against, rules)
    values, true_values = _value_function(critic, rules), truth.values
    sums, largest, positions, left_out = np.zeros(3), 0.0, 0, 0

    def compare(moves: Moves, seats: Array) -> Array:
        nonlocal sums, largest, positions, left_out
        observations = (moves.by(seats) if isinstance(truth, PolicyValues) else moves).observations
        true = true_values(observations)[:, 0]
        is_exact = ~np.isnan(true)
        left_out += int((~is_exact).sum())
        if is_exact.any():
            errors = _movers_values(values, observations[is_exact], rules.num_players) - true[is_exact]
            sums += errors.sum(), np.abs(errors).sum(), np.square(errors).sum()
            largest, positions = max(largest, float(np.abs(errors).max())), positions + len(errors)
        return np.zeros(1)

    for _ in play_games(rules, [own, *[other] * (rules.num_players - 1)], games, seed, compare):
        pass
    if positions == 0:
        raise InputError(f"None of the {left_out} positions had an exact value. Give the truth higher caps=.")
    bias, mean_absolute, mean_square = (sums / positions).tolist()
    return CriticError(bias, mean_absolute, math.sqrt(mean_square), largest, positions, left_out)


def _value_function(critic: Any, rules: Rules) -> Any:
    if isinstance(critic, str | os.PathLike):
        critic = load_for(critic, rules)
        if not hasattr(critic, "values"):
            raise InputError(
                f"{name_of(critic)} has no critic that Shapes can read. Pass a function that gives values."
            )
    values = getattr(critic, "values", critic)
    if not callable(values):
        raise InputError(f"A critic is a trained agent, or a function from observations to values, not {critic!r:.60}.")
    check_fits(getattr(values, "__self__", values), rules)
    return values


def _movers_values(values: ValueFunction, observations: Array, players: int) -> Array:
    answer: Any = values(observations)
    if hasattr(answer, "detach"):  # a torch tensor
        answer = answer.detach().cpu().double()
    array, count = np.asarray(answer), len(observations)
    if array.dtype.kind not in "iuf" or array.shape not in ((count,), (count, 1), (count, players)):
        raise InputError(
            f"A critic must return numbers of shape ({count},), ({count}, 1) or ({count}, {players}), "
            f"not {array.dtype} of shape {array.shape}."
        )
    own: Array = array.reshape(count, -1)[:, 0].astype(np.float64)
    if not np.isfinite(own).all():
        raise InputError("The critic returned a value that is NaN or infinite.")
    return own
