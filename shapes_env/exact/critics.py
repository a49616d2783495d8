"""A critic's error against the solution, over the positions of real play."""

import math
import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapes_env.agents.loading import AgentSpec, load_all
from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError, whole_number
from shapes_env.engine.outcomes import ValueFunction
from shapes_env.engine.playouts import play_games
from shapes_env.engine.runner import Moves
from shapes_env.game.policies import check_fits, name_of
from shapes_env.rule_options import Rules
from shapes_env.solver.solving import two_player_solution


@dataclass(frozen=True)
class CriticError:
    """A critic's errors in the mover's expected reward, which runs from -1 to 1. Halve them for win probability."""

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
    policy: AgentSpec = "optimal",
    against: AgentSpec = "optimal",
    games: int = 5_000,
    seed: int = 0,
    **rule_options: Any,
) -> CriticError:
    """How far a critic is from the values of perfect play, at every turn of some two-player games.

    Args:
        critic: A trained agent, its name or its path. Or a function from `(n, 8)` observations to expected rewards:
            `(n,)` or `(n, 1)` for the mover, or `(n, 2)` with the mover's first.
        policy: One player of the games: a policy, or an agent's name or path.
        against: The other player.
        **rule_options: Any field of `Rules`, such as `goal=3`. The critic's file supplies those left out.
    """
    games, seed = whole_number("games", games, 1), whole_number("seed", seed, 0)
    values, own_rules = _value_function(critic, rule_options)
    rules, lineup = load_all([policy, against], **own_rules | rule_options)
    solution = two_player_solution(rules)
    check_fits(getattr(values, "__self__", values), rules)
    sums, largest, positions, left_out = np.zeros(3), 0.0, 0, 0

    def compare(moves: Moves, seats: Array) -> Array:
        nonlocal sums, largest, positions, left_out
        observations = moves.observations[solution.is_exact(moves.observations)]
        left_out += len(moves.observations) - len(observations)
        if len(observations) > 0:
            true_values = solution.estimates.values(observations)[:, 0]
            errors = _movers_values(values, observations) - true_values
            sums += errors.sum(), np.abs(errors).sum(), np.square(errors).sum()
            largest, positions = max(largest, float(np.abs(errors).max())), positions + len(errors)
        return np.zeros(1)

    for _ in play_games(rules, lineup, games, seed, compare):
        pass
    bias, mean_absolute, mean_square = (sums / positions).tolist()
    return CriticError(bias, mean_absolute, math.sqrt(mean_square), largest, positions, left_out)


def _value_function(critic: Any, rule_options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The function, and the rules of the agent or solution that it belongs to, if any."""
    if isinstance(critic, str | os.PathLike):
        _, (critic,) = load_all([critic], **rule_options)
        if not hasattr(critic, "values"):
            raise InputError(
                f"{name_of(critic)} has no critic that Shapes can read. Pass a function that gives values."
            )
    values = getattr(critic, "values", critic)
    if not callable(values):
        raise InputError(f"A critic is a trained agent, or a function from observations to values, not {critic!r:.60}.")
    rules = getattr(getattr(values, "__self__", critic), "rules", None)
    return values, rules.as_dict() if isinstance(rules, Rules) else {}


def _movers_values(values: ValueFunction, observations: Array) -> Array:
    answer: Any = values(observations)
    if hasattr(answer, "detach"):  # a torch tensor
        answer = answer.detach().cpu().double()
    array, count = np.asarray(answer), len(observations)
    if array.dtype.kind not in "iuf" or array.shape not in ((count,), (count, 1), (count, 2)):
        raise InputError(
            f"A critic must return numbers of shape ({count},), ({count}, 1) or ({count}, 2), "
            f"not {array.dtype} of shape {array.shape}."
        )
    own: Array = array.reshape(count, -1)[:, 0].astype(np.float64)
    if not np.isfinite(own).all():
        raise InputError("The critic returned a value that is NaN or infinite.")
    return own
