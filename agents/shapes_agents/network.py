"""A trained agent: plain weights, played on the CPU."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import torch
from torch.nn import functional

from shapes_env.encoding import Array
from shapes_env.errors import InputError
from shapes_env.options import Rules

ACTIVATIONS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "silu": partial(functional.silu, inplace=True),
    "relu": torch.relu_,
    "tanh": torch.tanh_,
}

# More rows than this at once no longer fit in the processor's cache.
_ROWS_A_THREAD = 1024

Layer = tuple[Array, Array]
"""A weight, `(outputs, inputs)`, and a bias."""


@dataclass(frozen=True, eq=False)
class Agent:
    """A policy that plays its most likely legal action or, with `sample`, returns its probabilities."""

    rules: Rules
    features: Layer = field(repr=False)
    """Its outputs are clipped to lie from 0 to 1."""
    actor: tuple[Layer, ...] = field(repr=False)
    critic: tuple[Layer, ...] = field(repr=False)
    """It ends in one value for each player, starting with the mover."""
    activation: str
    provenance: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The config, steps and version that made it."""
    sample: bool = False
    name: str = "agent"

    @property
    def __name__(self) -> str:
        return self.name

    def under(self, rules: Rules) -> Self:
        """The same weights, for rules with the same observations and actions."""
        return self if rules == self.rules else replace(self, rules=rules)

    def __call__(self, observations: Array, masks: Array) -> Array:
        logits = np.where(masks, self._forward("actor", observations), np.float32(-np.inf))
        if not self.sample:
            return logits.argmax(axis=1)
        return torch.from_numpy(logits).softmax(dim=1).numpy()

    def values(self, observations: Array) -> Array:
        """The critic's `(n, players)` expected rewards: the mover's, then in playing order."""
        return self._forward("critic", observations)

    def tensors(self) -> dict[str, Array]:
        """All weights, under the names that they have in an agent file."""
        layers = {"features": self.features}
        for network, stack in (("actor", self.actor), ("critic", self.critic)):
            layers |= {f"{network}.{depth}": layer for depth, layer in enumerate(stack)}
        return {
            f"{name}.{part}": array
            for name, layer in layers.items()
            for part, array in zip(("weight", "bias"), layer, strict=True)
        }

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Array], rules: Rules, activation: str, **others: Any) -> Self:
        def layer(name: str) -> Layer:
            return tensors[f"{name}.weight"], tensors[f"{name}.bias"]

        def stack(network: str) -> tuple[Layer, ...]:
            depth = sum(name.startswith(f"{network}.") for name in tensors) // 2
            return tuple(layer(f"{network}.{index}") for index in range(depth))

        return cls(rules, layer("features"), stack("actor"), stack("critic"), activation, **others)

    @cached_property
    def _layers(self) -> dict[str, list[tuple[torch.Tensor, torch.Tensor]]]:
        return {
            network: [(torch.tensor(bias), torch.tensor(weight.T.copy())) for weight, bias in (self.features, *stack)]
            for network, stack in (("actor", self.actor), ("critic", self.critic))
        }

    def _forward(self, network: str, observations: Array) -> Array:
        inputs = torch.from_numpy(np.require(observations, np.float32, ["C", "W"]))
        if inputs.shape[1:] != (self.rules.observation_size,):
            raise InputError(
                f"{self.name} was made for {self.rules.num_players} players and takes observations of shape "
                f"(n, {self.rules.observation_size}), not {tuple(inputs.shape)}."
            )
        features, *hidden, last = self._layers[network]
        activate, outputs = ACTIVATIONS[self.activation], []
        for rows in inputs.split(_ROWS_A_THREAD * torch.get_num_threads()):  # type: ignore[no-untyped-call]
            rows = torch.addmm(features[0], rows, features[1]).clamp_(0, 1)
            for bias, weight in hidden:
                rows = activate(torch.addmm(bias, rows, weight))
            outputs.append(torch.addmm(last[0], rows, last[1]))
        return torch.cat(outputs).numpy()
