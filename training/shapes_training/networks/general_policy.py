"""The general network inside Stable-Baselines3. `shapes_env.agents.network.general` describes it."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, groupby, pairwise
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.type_aliases import Schedule
from torch import nn

from shapes_env.agents.network.agent import Agent
from shapes_env.agents.network.general import ACTOR_OUTPUTS, GeneralNetwork, action_outputs
from shapes_env.agents.network.views import general_features, rule_features, views
from shapes_env.base.arrays import Array
from shapes_env.game.mix import GameMix
from shapes_env.rule_options import STANDARD, Rules
from shapes_training.config.settings import NetworkConfig
from shapes_training.networks.policy import (
    ACTIVATIONS,
    OPTIMIZERS,
    Evaluation,
    EverySeatPolicy,
    Games,
    copied,
    evaluation_of,
    take_layers,
)

_READER_WIDTH = 64


class _SeatLayers(nn.Module):
    """From `(players, games, n, features)` to `(players, games, n, outputs)`."""

    def __init__(self, features: int, widths: Sequence[int], activation: str, reads_rules: bool) -> None:
        super().__init__()
        later = [nn.Linear(3 * inputs, outputs) for inputs, outputs in pairwise(widths)]
        self.layers = nn.ModuleList([nn.Linear(features, widths[0]), *later])
        self.activation = ACTIVATIONS[activation]()
        self._widths = [2 * width for width in widths[:-1]]
        sizes = (len(rule_features(STANDARD)), _READER_WIDTH, sum(self._widths)) if reads_rules else ()
        self.reader = nn.ModuleList([nn.Linear(inputs, outputs) for inputs, outputs in pairwise(sizes)])
        with torch.no_grad():  # at first all actions are alike, all positions even, and all rules the same
            for parameter in (*self.layers[-1].parameters(), *self.reader[-1:].parameters()):
                parameter.mul_(0.01)

    def forward(self, features: torch.Tensor, rules: torch.Tensor) -> torch.Tensor:
        """`rules` has the `rule_features` of each game."""
        (weight, bias), *later = _stack(self.layers)
        units = nn.functional.linear(features, weight, bias)
        read = self.reader[1](self.reader[0](rules).tanh())[:, None].split(self._widths, dim=2) if self.reader else ()
        for depth, (weight, bias) in enumerate(later):
            if read:
                scales, shifts = read[depth].chunk(2, dim=2)
                units = torch.addcmul(shifts, units, 1 + scales)
            seats = self.activation(units).flatten(1, 2).unbind()
            units = _across_seats(seats, weight, bias).view(*features.shape[:3], -1)
        return units


def _across_seats(seats: Sequence[torch.Tensor], weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    """One layer, from each seat's own units and their sums over the seats before it and after it."""
    for_own, for_before, for_after = weight.T.chunk(3)
    outputs = [torch.addmm(bias, own, for_own) for own in seats]
    for place, before in enumerate(accumulate(seats[:-1]), start=1):
        outputs[place].addmm_(before, for_before)
    for place, after in enumerate(accumulate(seats[:0:-1]), start=2):
        outputs[-place].addmm_(after, for_after)
    return torch.stack(outputs)


def _stack(layers: Iterable[Any]) -> list[tuple[torch.Tensor, torch.Tensor]]:
    return [(layer.weight, layer.bias) for layer in layers]


class _Networks(nn.Module):
    """In the place of SB3's `MlpExtractor`, where it plays the main game."""

    weight: torch.Tensor
    bias: torch.Tensor

    def __init__(self, main: Rules, network: NetworkConfig, reads_rules: bool) -> None:
        super().__init__()
        self.main, self.reads_rules = main, reads_rules
        weight, bias = general_features(None if reads_rules else main, **network.features.model_dump())
        self.register_buffer("weight", torch.from_numpy(weight))
        self.register_buffer("bias", torch.from_numpy(bias))
        self.actor = _SeatLayers(len(bias), (*network.actor, ACTOR_OUTPUTS), network.activation, reads_rules)
        self.critic = _SeatLayers(len(bias), (*network.critic, 1), network.activation, reads_rules)

    def logits_and_values(self, games: Games) -> tuple[torch.Tensor, torch.Tensor]:
        """For games whose observations are alike. The results have their rows one after the other."""
        each, observations = [rules for rules, _ in games], torch.stack([seen for _, seen in games])

        def joined(arrays: Iterable[Array], axis: int) -> torch.Tensor:
            return torch.from_numpy(np.stack(list(arrays), axis)).to(observations.device)

        picks, constants = (
            joined(part, 1) for part in zip(*(views(rules, self.reads_rules) for rules in each), strict=True)
        )
        seen = observations @ picks.transpose(2, 3) + constants[:, :, None]
        features = nn.functional.linear(seen, self.weight, self.bias).clamp_(0, 1)
        read, players = joined(map(rule_features, each), 0), each[0].num_players
        logits = self.actor(features, read).flatten(1, 2).transpose(1, 2).flatten(0, 1)[action_outputs(each[0])]
        winning = self.critic(features, read).flatten(1).softmax(dim=0).T
        return logits.T, (players * winning - 1) / (players - 1)

    def stacks(self) -> list[list[tuple[torch.Tensor, torch.Tensor]]]:
        """In the order of the fields of `GeneralNetwork`."""
        parts: Sequence[Iterable[Any]] = (
            [self],
            self.actor.layers,
            self.critic.layers,
            self.actor.reader,
            self.critic.reader,
        )
        return list(map(_stack, parts))

    def forward(self, observations: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        logits, values = self.logits_and_values([(self.main, observations)])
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
        reads_rules: bool = False,
    ) -> None:
        self.games, self.network, self.reads_rules = games, network, reads_rules
        self.arguments = {"games": games, "network": network, "optimizer": optimizer, "reads_rules": reads_rules}
        super().__init__(observation_space, action_space, lr_schedule, optimizer_class=OPTIMIZERS[optimizer])

    def _build(self, lr_schedule: Schedule) -> None:
        networks: Any = _Networks(self.games.main, self.network, self.reads_rules)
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
        return self._networks.logits_and_values([(rules, observations)])

    def evaluate_games(self, games: Games, actions: torch.Tensor, masks: Sequence[torch.Tensor]) -> Evaluation:
        by_game, parts = actions.chunk(len(games)), []
        for _, neighbours in groupby(range(len(games)), lambda game: games[game][0].observation_size):
            alike = list(neighbours)
            outputs = self._networks.logits_and_values([games[game] for game in alike])
            played, legal = (torch.cat([each[game] for game in alike]) for each in (by_game, masks))
            parts.append(evaluation_of(*outputs, played, legal))
        values, log_probs, entropies = map(torch.cat, zip(*parts, strict=True))
        return values, log_probs, entropies

    def to_agent(self) -> Agent:
        (features,), *stacks = map(copied, self._networks.stacks())
        general = GeneralNetwork(features, *stacks)
        return Agent.from_general(general, self.games.main, self.network.activation, trained_for=self.games)

    def take_weights(self, agent: Agent) -> None:
        given = agent.general
        assert given is not None
        layers = [given.features, *given.actor, *given.critic, *given.actor_reader, *given.critic_reader]
        take_layers([layer for stack in self._networks.stacks() for layer in stack], layers)
