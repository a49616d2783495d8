"""A trained agent: plain weights, played on the CPU."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from shapes_env.agents.network.by_hand import compile_by_hand
from shapes_env.agents.network.forward import DEFINITIONS, Forward, Layer, best_legal, compile_network
from shapes_env.agents.network.general import GeneralNetwork
from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError
from shapes_env.game.mix import GameMix
from shapes_env.game.policies import check_fits
from shapes_env.rule_options import Rules

_STACKS = ("actor", "critic")
_GENERAL_STACKS = (*_STACKS, "actor_reader", "critic_reader")


@dataclass(frozen=True, eq=False)
class Agent:
    """A policy that plays its most likely legal action or, with `sample`, returns its probabilities."""

    rules: Rules
    """The game whose observations it takes."""
    features: Layer = field(repr=False)
    """Its outputs are clipped to lie from 0 to 1."""
    actor: tuple[Layer, ...] = field(repr=False)
    critic: tuple[Layer, ...] = field(repr=False)
    """It ends in one value for each player, starting with the mover."""
    activation: str
    provenance: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The config, steps and version that made it."""
    sample: bool = False
    """Whether a call gives `(n, num_actions)` probabilities, and not `(n,)` actions."""
    name: str = "agent"
    threaded: bool = True
    """Whether a large batch is shared among the cores."""
    critic_gives_logits: bool = field(default=False, repr=False)
    """Whether the critic ends in logits of the players' win probabilities, and not in their expected rewards."""
    general: GeneralNetwork | None = field(default=None, repr=False)
    """The network for every table that these layers were folded from, if any."""
    trained_for: GameMix | None = field(default=None, repr=False)
    """The games that it learned. None means just `rules`."""

    @property
    def __name__(self) -> str:
        return self.name

    def under(self, rules: Rules) -> Self:
        """The same player under other `rules`. An ordinary network needs the same observations and actions."""
        if rules == self.rules:
            return self
        moved = replace(self, rules=rules, trained_for=self.trained_for or GameMix.of(self.rules))
        if self.general is None:
            check_fits(self, rules)
            return moved
        features, actor, critic = self.general.folded(rules)
        return replace(moved, features=features, actor=actor, critic=critic)

    def __call__(self, observations: Array, masks: Array) -> Array:
        outputs = self._compiled(self._actor, observations)
        if not self.sample:
            actions = np.empty(len(outputs), np.int64)
            legal = np.empty(outputs.shape, np.bool_)
            legal[:] = masks
            best_legal(outputs, legal, actions)
            return actions
        logits: Array = np.where(masks, outputs, np.float32(-np.inf))
        weights = np.exp(logits - np.maximum.reduce(logits.T.copy())[:, None])
        return np.asarray(weights / np.add.reduce(weights.T.copy())[:, None])

    def for_tabulating(self, largest: Array) -> Self:
        """The same player for hands with no count above those of `largest`, as the grader wants it."""
        twin = replace(self, threaded=False)
        if self.general is not None and len(self.actor) > 2:
            by_hand = compile_by_hand(self.rules, self.features, self.actor, self.activation, largest)
            vars(twin)["_actor"] = by_hand or self._actor
        return twin

    def values(self, observations: Array) -> Array:
        """The critic's `(n, players)` expected rewards: the mover's, then in playing order. A win pays 1."""
        return self._compiled(self._critic, observations)

    def forward(self, observations: Array) -> tuple[Array, Array]:
        """The actor's unmasked logits and the critic's values, in plain NumPy.

        This is the definition. Play uses the compiled form in `forward.py`, which tests hold equal to it.
        """
        weight, bias = self.features
        features = np.clip(observations @ weight.T + bias, 0, 1)

        def through(layers: tuple[Layer, ...]) -> Array:
            outputs: Array = features
            for weight, bias in layers[:-1]:
                outputs = DEFINITIONS[self.activation](outputs @ weight.T + bias)
            weight, bias = layers[-1]
            return np.asarray(outputs @ weight.T + bias)

        logits, values = through(self.actor), through(self.critic)
        if self.critic_gives_logits:
            weights, players = np.exp(values - values.max(axis=1, keepdims=True)), self.rules.num_players
            values = (players * weights / weights.sum(axis=1, keepdims=True) - 1) / (players - 1)
        return logits, values

    def tensors(self) -> dict[str, Array]:
        """All weights, under the names that they have in an agent file."""
        source = self.general or self
        layers = {"features": source.features}
        for network in _GENERAL_STACKS if self.general else _STACKS:
            layers |= {f"{network}.{depth}": layer for depth, layer in enumerate(getattr(source, network))}
        return {
            f"{name}.{part}": array
            for name, layer in layers.items()
            for part, array in zip(("weight", "bias"), layer, strict=True)
        }

    def with_tensors(self, tensors: Mapping[str, Array]) -> Self:
        """An agent of the same kind and rules, with the weights in `tensors`."""
        if self.general is None:
            return self.from_tensors(tensors, self.rules, self.activation, critic_gives_logits=self.critic_gives_logits)
        general = general_of(tensors)
        return self.from_general(general, self.rules, self.activation, trained_for=self.trained_for)

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Array], rules: Rules, activation: str, **others: Any) -> Self:
        """An agent for `rules` from the `tensors` of an ordinary network. `activation` and `others` are fields."""
        actor, critic = (_stack(tensors, network) for network in _STACKS)
        return cls(rules, _layer(tensors, "features"), actor, critic, activation, **others)

    @classmethod
    def from_general(cls, general: GeneralNetwork, rules: Rules, activation: str, **others: Any) -> Self:
        """An agent that is `general`, folded for `rules`. `activation` and `others` are fields."""
        return cls(rules, *general.folded(rules), activation, critic_gives_logits=True, general=general, **others)

    @cached_property
    def _actor(self) -> Forward:
        return compile_network(self.features, self.actor, self.activation)

    @cached_property
    def _critic(self) -> Forward:
        return compile_network(self.features, self.critic, self.activation, self.critic_gives_logits)

    def _compiled(self, network: Forward, observations: Array) -> Array:
        inputs = np.require(observations, np.float32, ["C", "W"])
        if inputs.shape[1:] != (self.rules.observation_size,):
            raise InputError(
                f"{self.name} was made for {self.rules.num_players} players and takes observations of shape "
                f"(n, {self.rules.observation_size}), not {inputs.shape}."
            )
        return network(inputs, self.threaded)


def general_of(tensors: Mapping[str, Array]) -> GeneralNetwork:
    """From what `Agent.tensors` gave."""
    return GeneralNetwork(_layer(tensors, "features"), *(_stack(tensors, network) for network in _GENERAL_STACKS))


def _layer(tensors: Mapping[str, Array], name: str) -> Layer:
    return tensors[f"{name}.weight"], tensors[f"{name}.bias"]


def _stack(tensors: Mapping[str, Array], network: str) -> tuple[Layer, ...]:
    depth = sum(name.startswith(f"{network}.") for name in tensors) // 2
    return tuple(_layer(tensors, f"{network}.{index}") for index in range(depth))
