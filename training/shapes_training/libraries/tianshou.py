"""Shapes for Tianshou: the mask where it looks for one, networks that read it, and the way back to a policy."""

# ruff: noqa: E402
from shapes_env.base.errors import require_extra

require_extra("tianshou", "tianshou")

from functools import partial
from typing import Any

import gymnasium
import torch
from gymnasium import spaces
from tianshou.data import Batch
from torch import nn

from shapes_agents.adapters import TorchPolicy
from shapes_env.base.arrays import Array
from shapes_env.game.policies import Policy

__all__ = ["Critic", "MaskInObservation", "MaskedActor", "as_policy"]


class MaskInObservation(gymnasium.ObservationWrapper[Any, Any, Array]):
    """Puts the action mask into the observation, where Tianshou looks for it: a `Dict` of `obs` and `mask`."""

    def __init__(self, env: gymnasium.Env[Array, Any]) -> None:
        super().__init__(env)
        self._masks = env.get_wrapper_attr("action_masks")
        assert isinstance(env.action_space, spaces.Discrete)
        mask = spaces.MultiBinary(int(env.action_space.n))
        self.observation_space = spaces.Dict(obs=env.observation_space, mask=mask)

    def observation(self, observation: Array) -> dict[str, Array]:
        """`{"obs": observation, "mask": legal actions}`."""
        return {"obs": observation, "mask": self._masks()}


class Critic(nn.Module):
    """Lets Tianshou use as a critic a plain torch `network`, from `(n, features)` counts to `(n, 1)` values."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, view: Any) -> Any:
        """`(n, 1)` values, for a Tianshou batch with `obs`."""
        return self.network(torch.as_tensor(view.obs, device=next(self.parameters()).device))


class MaskedActor(nn.Module):
    """Lets Tianshou's PPO use a plain torch network as an actor that obeys the mask. Its DQN does so by itself.

    `network` maps `(n, features)` counts to `(n, actions)` logits.
    """

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, view: Any, state: Any = None, info: Any = None) -> tuple[torch.Tensor, Any]:
        """For a batch with `obs` and `mask`: `(n, actions)` logits, minus infinity where illegal, and `state`."""
        logits = self.network(torch.as_tensor(view.obs, device=next(self.parameters()).device))
        return logits.masked_fill(torch.as_tensor(view.mask, device=logits.device) == 0, -torch.inf), state


def as_policy(policy: nn.Module, *, sample: bool = False) -> Policy:
    """A Shapes policy from a Tianshou policy that gives logits or Q-values for `obs` and `mask`.

    It plays the best action, or with `sample` returns probabilities.
    """
    return TorchPolicy(policy, partial(_logits, policy), type(policy).__name__, sample)


def _logits(policy: nn.Module, observations: torch.Tensor, masks: torch.Tensor) -> Any:
    view = Batch(obs=observations.numpy(force=True), mask=masks.numpy(force=True))
    return policy(Batch(obs=view, info=Batch())).logits
