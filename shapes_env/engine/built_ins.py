"""The built-in opponents. How they play is part of the environment's version."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError
from shapes_env.engine.kernels.built_ins import choose_all
from shapes_env.engine.kernels.layout import setup_of
from shapes_env.game.messages import COMPILED
from shapes_env.rule_options import Rules


@dataclass(frozen=True)
class BuiltIn:
    name: str
    rules: Rules

    @property
    def __name__(self) -> str:
        return self.name

    @property
    def code(self) -> int:
        return COMPILED.index(self.name)

    @cached_property
    def _setup(self) -> Array:
        return setup_of(self.rules)

    def __call__(self, observations: Array, masks: Array) -> Array:
        if self.name == "random":
            return np.asarray(masks / np.sum(masks, axis=1, keepdims=True))
        observations = np.ascontiguousarray(observations, np.float32)
        if observations.shape[1:] != (self.rules.observation_size,):
            raise InputError(
                f"{self.name} for {self.rules.num_players} players takes observations of shape "
                f"(n, {self.rules.observation_size}), not {observations.shape}."
            )
        return choose_all(self.code, self._setup, observations)
