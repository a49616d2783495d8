"""What a solved game answers, at either table size."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError, whole_number
from shapes_env.base.tensor_file import write_tensors
from shapes_env.engine.outcomes import action_values
from shapes_env.game.encoding import MAX_COUNT, hands_of, masks_of, observations_of
from shapes_env.game.messages import shape_name
from shapes_env.migrations import AGENT_VERSION
from shapes_env.rule_options import Rules
from shapes_env.rules import SQUARE, Shape
from shapes_env.solver.core.grid import Caps, Grid

OPTIMAL = "optimal"


def win_probability(rewards: Array, players: int) -> Array:
    """From expected rewards, where the losers share the winner's 1. An endless game, with 0, is an even share."""
    return np.asarray((1 + (players - 1) * np.asarray(rewards, np.float64)) / players).clip(0, 1)


@dataclass(frozen=True, eq=False)
class TabularPolicy(ABC):
    """A policy that looks its action up. A hand beyond the caps plays as the capped hand does."""

    name: str
    grids: tuple[Grid, ...]
    """From the mover on."""
    codes: Array

    layout: ClassVar[str]  # what an agent file calls this order of codes

    @property
    def __name__(self) -> str:
        return self.name

    @property
    def rules(self) -> Rules:
        return self.grids[0].rules

    def __call__(self, observations: Array, masks: Array) -> Array:
        return self._look_up(as_counts(self.rules, observations))

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write an agent file, whose path then names this policy. The name must end in `.safetensors`."""
        file = Path(path).expanduser()
        if file.suffix != ".safetensors":
            raise InputError(f"An agent file's name ends in .safetensors, and {file} does not.")
        if file.exists() and not overwrite:
            raise InputError(f"{file} exists. Choose another name, or pass overwrite=True.")
        if not file.parent.is_dir():
            raise InputError(f"There is no folder {file.parent} to save {file.name} in.")
        grids = [{"circles": grid.circles, "triangles": grid.triangles} for grid in self.grids]
        details = {"rules": self.rules.as_dict(), "table": self.layout, "grids": grids}
        write_tensors(file, "agent", AGENT_VERSION, {"codes": self.codes}, details)

    @abstractmethod
    def fits(self) -> bool:
        """Whether the codes have the shape and the type that the grids call for."""

    @abstractmethod
    def _look_up(self, observations: Array) -> Array: ...


class Solved(ABC):
    """The base of `Solution` and `Equilibrium`. Observations are `(n, features)` counts, the mover's hand first."""

    source: ClassVar[str]  # what matches and reviews call these values
    _checked: "Solved"

    def __init__(self, table: TabularPolicy, caps: Caps, error_estimate: float, reopen: Callable[[], "Solved"]) -> None:
        self.rules, self.caps, self.error_estimate = table.rules, caps, error_estimate
        self._table, self._reopen, self._gives_estimates = table, reopen, False

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy in another process maps the same file, and does not carry the arrays.
        return (getattr, (self._checked, "estimates")) if self._gives_estimates else (self._reopen, ())

    @cached_property
    def estimates(self) -> Self:
        """The same solution, but where a value is not exact it gives that of the capped hands, and not NaN."""
        if self._gives_estimates:
            return self
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        twin._gives_estimates, twin._checked = True, self
        return twin

    @property
    def first_player_win_probability(self) -> float:
        """The value of the game: the probability that the player who starts wins."""
        return float(self.estimates.win_probabilities(np.zeros((1, self.rules.observation_size)))[0])

    def values(self, observations: Array) -> Array:
        """`(n, players)` expected rewards, the mover's first. NaN where they are not exact."""
        observations = as_counts(self.rules, observations)
        values, have_won = self._look_up(observations), self._have_won(observations)
        # NumPy is slow along a short last axis, so this goes by seat.
        for seats_on in reversed(range(self.rules.num_players)):
            won = np.flatnonzero(have_won[seats_on])
            values[won] = -1 / (self.rules.num_players - 1)
            values[won, seats_on] = 1
        if not self._gives_estimates:
            values[~self.is_exact(observations)] = np.nan
        return values

    def win_probabilities(self, observations: Array) -> Array:
        """`(n,)` probabilities that the mover wins. NaN where they are not exact."""
        return win_probability(self.values(observations)[:, 0], self.rules.num_players)

    def action_win_probabilities(self, observations: Array) -> Array:
        """`(n, actions)` Q-values, as the mover's win probabilities. NaN for illegal actions.

        A whole row is NaN in a finished game, and where `actions_are_exact` is false.
        """
        observations = as_counts(self.rules, observations)
        probabilities = win_probability(self._action_rewards(observations), self.rules.num_players)
        probabilities[self._is_over(observations)] = np.nan
        if not self._gives_estimates:
            probabilities[~self.actions_are_exact(observations)] = np.nan
        return probabilities

    def policy(self, observations: Array, masks: Array) -> Array:
        """`(n,)` actions of the built-in `optimal`."""
        return self._table(observations, masks)

    @abstractmethod
    def is_exact(self, observations: Array) -> Array:
        """`(n,)` bools: false where the caps may have moved the position's value."""

    def actions_are_exact(self, observations: Array) -> Array:
        """`(n,)` bools: the same as `is_exact`, for all the Q-values of unfinished games."""
        return self.is_exact(observations)

    @abstractmethod
    def _look_up(self, observations: Array) -> Array:
        """A new array of what `values` gives where the game goes on."""

    def _action_rewards(self, observations: Array) -> Array:
        return action_values(self.rules, observations, self.estimates.values)[:, :, 0]

    def _have_won(self, observations: Array) -> list[Array]:
        """`(n,)` bools for each player, from the mover on."""
        return [squares >= self.rules.goal for squares in hands_of(observations)[:, :, SQUARE].T]

    def _is_over(self, observations: Array) -> Array:
        return np.asarray(np.any(self._have_won(observations), axis=0))

    def _win_probability_of(self, *hands: Sequence[int]) -> float:
        return float(self.win_probabilities(_observation_of(self.rules, hands))[0])

    def _action_values_of(self, *hands: Sequence[int]) -> dict[int, float]:
        observation = _observation_of(self.rules, hands)
        (legal,) = np.nonzero(masks_of(self.rules, observation)[0] & ~self._is_over(observation))
        return dict(zip(legal.tolist(), self.action_win_probabilities(observation)[0, legal].tolist(), strict=True))


def as_counts(rules: Rules, observations: Array) -> Array:
    array = np.ascontiguousarray(observations, np.float32)
    if array.shape[1:] != (rules.observation_size,):
        table = f"{rules.num_players} players" + (f" with gift={rules.gift!r}" if rules.num_players > 2 else "")
        raise InputError(f"Observations of {table} have the shape (n, {rules.observation_size}), not {array.shape}.")
    if not array.min(initial=0) >= 0:  # NaN fails this too
        raise InputError(f"Observations are plain counts of cards, not {array.min()}. Were they normalised?")
    if (fractions := array != np.floor(array)).any():
        raise InputError(f"Observations are plain counts of cards, not {array[fractions][0]:g}. Were they normalised?")
    return array


def _observation_of(rules: Rules, hands: Sequence[Sequence[int]]) -> Array:
    """A batch of one observation, from hands that a user gave."""
    counts = []
    for hand in hands:
        if not hasattr(hand, "__len__") or len(hand) != len(Shape):
            raise InputError(f"A hand is (circles, triangles, squares, octagons), not {hand!r}.")
        for shape in Shape:
            count = hand[shape]
            if isinstance(count, float | np.floating) and float(count).is_integer():
                count = int(count)  # from an observation
            counts.append(min(whole_number(f"The number of {shape_name(shape)}s", count, 0), MAX_COUNT))
    if sum(hand[SQUARE] >= rules.goal for hand in hands) > 1:
        raise InputError(f"{'Both' if len(hands) == 2 else 'Two'} hands cannot hold {rules.goal} squares.")
    return observations_of(rules, *np.reshape(counts, (len(hands), -1)))
