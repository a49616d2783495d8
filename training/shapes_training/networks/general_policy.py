"""The general network inside Stable-Baselines3. `shapes_env.agents.network.general` describes it."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.type_aliases import Schedule
from torch import nn

from shapes_env.agents.network.agent import Agent
from shapes_env.agents.network.general import (
    ACTOR_OUTPUTS,
    GeneralNetwork,
    action_outputs,
    general_features,
    seat_sums,
    views,
)
from shapes_env.game.mix import GameMix
from shapes_env.rule_options import Rules
from shapes_training.config.settings import NetworkConfig
from shapes_training.networks.policy import ACTIVATIONS, OPTIMIZERS, EverySeatPolicy, copied, take_layers


class _SeatLayers(nn.Module):
    """From `(players, n, features)` to `(players, n, outputs)`."""

    def __init__(self, features: int, widths: Sequence[int], activation: str) -> None:
        super().__init__()
        later = [nn.Linear(3 * inputs, outputs) for inputs, outputs in pairwise(widths)]
        self.layers = nn.ModuleList([nn.Linear(features, widths[0]), *later])
        self.activation = ACTIVATIONS[activation]()
        with torch.no_grad():  # at first all actions are alike, and all positions even
            for parameter in self.layers[-1].parameters():
                parameter.mul_(0.01)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        players, rows, _ = features.shape
        sums = torch.from_numpy(seat_sums(players)).to(features.device).transpose(0, 1).flatten(1)
        (weight, bias), *later = self.stack()
        units = nn.functional.linear(features, weight, bias)
        for weight, bias in later:
            # What each seat passes to itself, to those after it and to those before it. Summing last is quicker.
            passed = self.activation(units).flatten(0, 1) @ weight.view(len(bias), 3, -1).permute(1, 2, 0).contiguous()
            units = (sums @ passed.view(3 * players, -1)).view(players, rows, -1) + bias
        return units

    def stack(self) -> list[tuple[torch.Tensor, torch.Tensor]]:
        layers: list[Any] = list(self.layers)
        return [(layer.weight, layer.bias) for layer in layers]


class _Networks(nn.Module):
    """In the place of SB3's `MlpExtractor`, where it plays the main game."""

    weight: torch.Tensor
    bias: torch.Tensor

    def __init__(self, main: Rules, network: NetworkConfig) -> None:
        super().__init__()
        self.main = main
        weight, bias = general_features(main, **network.features.model_dump())
        self.register_buffer("weight", torch.from_numpy(weight))
        self.register_buffer("bias", torch.from_numpy(bias))
        self.actor = _SeatLayers(len(bias), (*network.actor, ACTOR_OUTPUTS), network.activation)
        self.critic = _SeatLayers(len(bias), (*network.critic, 1), network.activation)

    def logits_and_values(self, rules: Rules, observations: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        picks, constants = (torch.from_numpy(each).to(observations.device) for each in views(rules))
        seen = observations @ picks.transpose(1, 2) + constants[:, None]
        features = nn.functional.linear(seen, self.weight, self.bias).clamp_(0, 1)
        logits = self.actor(features).transpose(1, 2).flatten(0, 1)[action_outputs(rules)]
        winning = self.critic(features)[:, :, 0].softmax(dim=0).T
        return logits.T, (rules.num_players * winning - 1) / (rules.num_players - 1)

    def forward(self, observations: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        logits, values = self.logits_and_values(self.main, observations)
        return logits, values[:, :1]

    def forward_actor(self, observations: torch.Tensor) -> torch.Tensor:
        return self.forward(observations)[0]

    def forward_critic(self, observations: torch.Tensor) -> torch.Tensor:
        return self.forward(observations)[1]


class GeneralPolicy(EverySeatPolicy):
    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        lr_schedule: Schedule,
        games: GameMix,
        network: NetworkConfig,
        optimizer: str = "soap",
    ) -> None:
        self.games, self.network = games, network
        self.arguments = {"games": games, "network": network, "optimizer": optimizer}
        super().__init__(observation_space, action_space, lr_schedule, optimizer_class=OPTIMIZERS[optimizer])

    def _build(self, lr_schedule: Schedule) -> None:
        networks: Any = _Networks(self.games.main, self.network)
        heads: Any = nn.Identity()
        self.mlp_extractor, self.action_net, self.value_net = networks, heads, heads
        optimizer: Any = self.optimizer_class
        self.optimizer = optimizer(self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs)

    @property
    def _networks(self) -> _Networks:
        networks: Any = self.mlp_extractor
        assert isinstance(networks, _Networks)
        return networks

    def outputs(self, rules: Rules, observations: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return self._networks.logits_and_values(rules, observations)

    def to_agent(self) -> Agent:
        own = self._networks
        (features,) = copied([(own.weight, own.bias)])
        general = GeneralNetwork(features, copied(own.actor.stack()), copied(own.critic.stack()))
        return Agent.from_general(general, self.games.main, self.network.activation, trained_for=self.games)

    def take_weights(self, agent: Agent) -> None:
        own, given = self._networks, agent.general
        assert given is not None
        targets = [(own.weight, own.bias), *own.actor.stack(), *own.critic.stack()]
        take_layers(targets, [given.features, *given.actor, *given.critic])
