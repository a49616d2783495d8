"""The network inside Stable-Baselines3, and its passage to and from an `Agent`."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.type_aliases import Schedule
from torch import nn

from shapes_agents.features import feature_layer
from shapes_env.agents.network.agent import Agent
from shapes_env.agents.network.forward import Layer
from shapes_env.base.errors import InputError
from shapes_env.game.encoding import HAND_SIZE
from shapes_env.game.rule_list import MOST_OF_RULES
from shapes_env.game.stamp import Stamp
from shapes_env.rule_options import OPTIONS, Rules
from shapes_training.config.settings import NetworkConfig
from shapes_training.networks.backprop import evaluate_by_hand
from shapes_training.networks.soap import Soap

ACTIVATIONS = {"silu": nn.SiLU, "relu": nn.ReLU, "tanh": nn.Tanh}
OPTIMIZERS: dict[str, type[torch.optim.Optimizer]] = {"soap": Soap, "adam": torch.optim.Adam}
ILLEGAL = -1e8
"""The logit of an illegal action, as in sb3-contrib."""

Games = Sequence[tuple[Rules, torch.Tensor]]
"""Each with its observations in a batch. All have as many."""
Evaluation = tuple[torch.Tensor, torch.Tensor, torch.Tensor]
"""Every seat's values, flat, the log probabilities of the actions played, and the entropies."""


class ShapesFeatures(BaseFeaturesExtractor):
    """An SB3 features extractor, and a plain torch module: the thermometer encoding of every count.

    Args:
        observation_space: That of a Shapes environment, without the action mask. Any rules in it are encoded too.
        goal: The squares that win.
        **settings: The keys of a config's `network.features`, and any rule options. Of those, only `prices` matters.

    Attributes:
        weight: `(features_dim, observation_size)`. It is fixed, and not learned.
        bias: `(features_dim,)`, likewise.
    """

    weight: torch.Tensor
    bias: torch.Tensor

    def __init__(self, observation_space: spaces.Space[Any], goal: int = 9, **settings: Any) -> None:
        shape = observation_space.shape or (0,)
        stamp = Stamp.on(observation_space, "The observation space")
        most_of_rules = MOST_OF_RULES if stamp and stamp.games.observed else ()
        players, flags = divmod(shape[0] - len(most_of_rules), HAND_SIZE)
        if len(shape) != 1 or players < 2 or flags not in (0, 3):
            raise InputError(f"ShapesFeatures takes the observation vector of Shapes, not {observation_space}.")
        options = {name: settings.pop(name) for name in OPTIONS if name in settings}
        rules = Rules.of(**options | {"num_players": players, "goal": goal, "gift": "choose" if flags else "next"})
        weight, bias = feature_layer(rules, **settings)
        if most_of_rules:
            steps = np.eye(shape[0], dtype=np.float32)[rules.observation_size :].repeat(most_of_rules, axis=0)
            weight = np.vstack((np.pad(weight, ((0, 0), (0, len(most_of_rules)))), steps))
            bias = np.concatenate([bias, *(-np.arange(most, dtype=np.float32) for most in most_of_rules)])
        super().__init__(observation_space, len(bias))
        self.register_buffer("weight", torch.from_numpy(weight))
        self.register_buffer("bias", torch.from_numpy(bias))

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        """From `(n, observation_size)` counts, not scaled, to `(n, features_dim)` numbers from 0 to 1."""
        return nn.functional.linear(observations, self.weight, self.bias).clamp_(0, 1)


class EverySeatPolicy(MaskableActorCriticPolicy):
    """An actor, and a critic that has a value for every seat.

    `MaskablePPO.train` flattens values and returns before it compares them, so its own loss trains the whole critic.
    It only passes observations and masks on, so they may be lists, with an entry for each game of a mix.
    """

    arguments: dict[str, Any]
    """The constructor's, after the spaces and the schedule."""

    def _get_constructor_parameters(self) -> dict[str, Any]:
        """What `save` stores for `load`."""
        shape = {"observation_space": self.observation_space, "action_space": self.action_space}
        return shape | {"lr_schedule": self._dummy_schedule} | self.arguments

    @abstractmethod
    def outputs(self, rules: Rules, observations: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The actor's unmasked logits, and `(n, players)` values that start with the mover's."""

    @abstractmethod
    def to_agent(self) -> Agent:
        """A copy of the present weights, for the main game."""

    @abstractmethod
    def take_weights(self, agent: Agent) -> None:
        """Go on from an agent that has the same network."""

    def evaluate_actions(
        self, obs: Any, actions: torch.Tensor, action_masks: Any = None
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor | None]:
        """Values, log probabilities and entropies. A stock buffer's batch gets the mover's values only."""
        if isinstance(obs, torch.Tensor):
            return super().evaluate_actions(obs, actions, action_masks)
        return self.evaluate_games(obs, actions, action_masks)

    def evaluate_games(self, games: Games, actions: torch.Tensor, masks: Sequence[torch.Tensor]) -> Evaluation:
        """The same for a batch of `EverySeatBuffer`. An ordinary network has one game."""
        ((rules, observations),) = games
        return evaluation_of(*self.outputs(rules, observations), actions, masks[0])


def evaluation_of(logits: torch.Tensor, values: torch.Tensor, actions: torch.Tensor, masks: torch.Tensor) -> Evaluation:
    # Actions go first, since torch is slow along a short last axis.
    log_probs = logits.T.contiguous().masked_fill(masks.T == 0, ILLEGAL).log_softmax(dim=0)
    return values.flatten(), log_probs.gather(0, actions[None])[0], -(log_probs.exp() * log_probs).sum(dim=0)


class ShapesPolicy(EverySeatPolicy):
    """The stock actor-critic, with one more head: how the others share what the mover does not get."""

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        lr_schedule: Schedule,
        rules: Rules,
        network: NetworkConfig,
        optimizer: str = "soap",
    ) -> None:
        self.rules, self.network = rules, network
        self.arguments = {"rules": rules, "network": network, "optimizer": optimizer}
        super().__init__(
            observation_space,
            action_space,
            lr_schedule,
            net_arch={"pi": list(network.actor), "vf": list(network.critic)},
            activation_fn=ACTIVATIONS[network.activation],
            features_extractor_class=ShapesFeatures,
            features_extractor_kwargs={**rules.as_dict(), **network.features.model_dump()},
            optimizer_class=OPTIMIZERS[optimizer],
        )

    def _build_mlp_extractor(self) -> None:
        """SB3's documented hook for a custom policy's layers."""
        super()._build_mlp_extractor()
        self.seat_net = nn.Linear(self.mlp_extractor.latent_dim_vf, self.rules.num_players - 1)
        for head in (self.seat_net.weight, self.seat_net.bias):
            nn.init.zeros_(head)

    def _value_head(self) -> tuple[torch.Tensor, torch.Tensor]:
        """The weight and bias that give every seat's value. The values add up to zero, as rewards do."""
        if self.rules.num_players == 2:  # the general case gives the same, and an optimiser's work for nothing
            weight, bias = (torch.cat((own, -own)) for own in self.value_net.parameters())
            return weight, bias
        weight, bias = (
            torch.cat((own, others - others.mean(dim=0) - own / len(others)))
            for own, others in zip(self.value_net.parameters(), self.seat_net.parameters(), strict=True)
        )
        return weight, bias

    def outputs(self, rules: Rules, observations: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        for_actor, for_critic = self.mlp_extractor(self.features_extractor(observations))
        return self.action_net(for_actor), nn.functional.linear(for_critic, *self._value_head())

    def evaluate_games(self, games: Games, actions: torch.Tensor, masks: Sequence[torch.Tensor]) -> Evaluation:
        ((_, observations),) = games
        if not observations.is_cpu:
            return super().evaluate_games(games, actions, masks)
        (features,), actor, critic = self._stacks()
        critic.append(self._value_head())
        return evaluate_by_hand(observations, actions, masks[0], features, actor, critic, self.network.activation)

    def _stacks(self) -> list[list[tuple[torch.Tensor, torch.Tensor]]]:
        """The feature layer, the actor's layers, and the critic's hidden layers."""
        modules: list[list[Any]] = [
            [self.features_extractor],
            [*list(self.mlp_extractor.policy_net)[::2], self.action_net],
            list(self.mlp_extractor.value_net)[::2],
        ]
        return [[(module.weight, module.bias) for module in stack] for stack in modules]

    @torch.no_grad()
    def to_agent(self) -> Agent:
        features, actor, critic = self._stacks()
        critic.append(self._value_head())
        return Agent(self.rules, copied(features)[0], copied(actor), copied(critic), self.network.activation)

    @torch.no_grad()
    def take_weights(self, agent: Agent) -> None:
        weight, bias = agent.critic[-1]
        layers = [
            agent.features,
            *agent.actor,
            *agent.critic[:-1],
            (weight[:1], bias[:1]),
            (weight[1:], bias[1:]),
        ]
        heads = [(head.weight, head.bias) for head in (self.value_net, self.seat_net)]
        take_layers([*(layer for stack in self._stacks() for layer in stack), *heads], layers)


def copied(stack: Sequence[tuple[torch.Tensor, torch.Tensor]]) -> tuple[Layer, ...]:
    return tuple((np.array(weight.numpy(force=True)), np.array(bias.numpy(force=True))) for weight, bias in stack)


@torch.no_grad()
def take_layers(targets: Sequence[tuple[torch.Tensor, torch.Tensor]], layers: Sequence[Layer]) -> None:
    for target, source in zip(targets, layers, strict=True):
        for parameter, array in zip(target, source, strict=True):
            parameter.copy_(torch.tensor(array))
