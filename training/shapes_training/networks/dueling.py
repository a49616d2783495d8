"""A dueling Q-network (Wang et al., 2016) that knows the legal actions.

Its two streams are an agent's actor and critic. So its agent file, its luck adjustment and its ONNX export are those of
any other agent.
"""

from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import Schedule
from stable_baselines3.dqn.policies import DQNPolicy

from shapes_env.game.encoding import masks_of
from shapes_training.networks.policy import ILLEGAL, ShapesPolicy

TEMPERATURE = 0.01
"""The reward that one unit of the actor's output stands for. Most decisions are worth a few units."""


class DuelingQNetwork(BasePolicy):
    """An illegal action's Q-value is far below any other, so neither play nor the targets' maximum takes one."""

    def __init__(self, streams: ShapesPolicy) -> None:
        super().__init__(streams.observation_space, streams.action_space)
        self.streams = streams

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        masks = torch.from_numpy(masks_of(self.streams.rules, observations.numpy(force=True))).to(observations.device)
        logits, values = self.streams.outputs(self.streams.rules, observations)
        logits = logits.masked_fill(masks == 0, ILLEGAL)
        return values[:, :1] + TEMPERATURE * (logits - logits.max(dim=1, keepdim=True).values)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return {"streams": self.streams}

    def _predict(self, observation: Any, deterministic: bool = True) -> torch.Tensor:
        return self.forward(observation).argmax(dim=1)


class DuelingPolicy(DQNPolicy):
    def __init__(
        self, observation_space: spaces.Space[Any], action_space: Any, lr_schedule: Schedule, **streams: Any
    ) -> None:
        """`streams` are the arguments of `ShapesPolicy`."""
        self._arguments = observation_space, action_space, lr_schedule
        self._streams = streams
        super().__init__(observation_space, action_space, lr_schedule)
        self.optimizer = self.network.optimizer

    def make_q_net(self) -> Any:
        return DuelingQNetwork(ShapesPolicy(*self._arguments, **self._streams))

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return self.network._get_constructor_parameters()

    @property
    def network(self) -> ShapesPolicy:
        assert isinstance(self.q_net.streams, ShapesPolicy)
        return self.q_net.streams
