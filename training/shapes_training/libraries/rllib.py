"""Shapes for RLlib: a multi-agent environment, a module that obeys the mask, and the way back to a policy."""

# ruff: noqa: E402
from shapes_env.base.errors import require_extra

require_extra("rllib", "ray", "tree")

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.env.multi_agent_env import MultiAgentEnv
from torch import nn

from shapes_agents.adapters import TorchPolicy
from shapes_env.base.arrays import Array
from shapes_env.envs.aec import ShapesAECEnv
from shapes_env.game import encoding
from shapes_env.game.policies import Policy
from shapes_env.rule_options import OPTIONS
from shapes_training.libraries.networks import mlp

__all__ = ["MaskedModule", "ShapesMultiAgentEnv", "as_policy"]

# Not minus infinity, which would make the entropy NaN.
_ILLEGAL_LOGIT = -1e9


class ShapesMultiAgentEnv(MultiAgentEnv):
    """Shapes as a turn-based `MultiAgentEnv`. Only the mover observes, until all end together.

    Args:
        config: The arguments of `shapes_env.env`. Here `illegal_action` defaults to `"roll"`.

    Attributes:
        possible_agents: `player_0`, `player_1` and so on, by seat.
        agents: The same.
        observation_spaces: By agent, a `Dict` with the keys of RLlib's own masking example: `observations`, which
            are `(features,)` counts, and a float32 `action_mask`.
        action_spaces: By agent, `Discrete(rules.num_actions)`.
    """

    def __init__(self, config: Mapping[str, Any] | None = None) -> None:
        super().__init__()
        # RLlib's check of an environment samples actions without the mask.
        options: dict[str, Any] = {"illegal_action": "roll", **(config or {})}
        self._turns = turns = ShapesAECEnv(**options)
        self.possible_agents, self.agents = turns.possible_agents.copy(), turns.possible_agents.copy()
        mask = spaces.Box(0, 1, (turns.rules.num_actions,), np.float32)
        view = spaces.Dict(observations=encoding.observation_space(turns.rules), action_mask=mask)
        self.observation_spaces = dict.fromkeys(self.agents, view)
        self.action_spaces = turns.action_spaces

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[dict[str, Any], ...]:
        """Start a new game, and return the mover's observation and empty infos. The options are those of `env`."""
        self._turns.reset(seed, options)
        return self._views([self._turns.agent_selection]), {}

    def step(self, actions: Mapping[str, int]) -> tuple[dict[str, Any], ...]:
        """Play one move, and return observations, rewards, terminations, truncations and infos, each by agent."""
        turns, game = self._turns, self._turns.game
        turns.step(actions[turns.agent_selection])
        agents = self.possible_agents if game.over else [turns.agent_selection]
        return (
            self._views(agents),
            dict(turns.rewards) if game.over else {},
            dict.fromkeys([*agents, "__all__"], game.terminated),
            dict.fromkeys([*agents, "__all__"], game.truncated),
            {agent: dict(turns.infos[agent]) for agent in agents},
        )

    def render(self) -> Any:
        """The table, in the config's `render_mode`."""
        return self._turns.render()

    def _views(self, agents: list[str]) -> dict[str, dict[str, Array]]:
        seen = {agent: self._turns.observe(agent) for agent in agents}
        return {
            agent: {"observations": view["observation"], "action_mask": view["action_mask"].astype(np.float32)}
            for agent, view in seen.items()
        }


class MaskedModule(TorchRLModule, ValueFunctionAPI):
    """An `RLModule` for PPO that obeys the mask. Its `model_config` may set `hidden` and rule options.

    Attributes:
        actor: An `mlp` that gives `(n, actions)` logits.
        critic: An `mlp` that gives `(n, 1)` values.
    """

    def setup(self) -> None:
        """Build the networks. RLlib calls this."""
        settings = {key: self.model_config[key] for key in ("hidden", *OPTIONS) if key in self.model_config}
        self.actor = mlp(self.observation_space["observations"], int(self.action_space.n), **settings)
        self.critic = mlp(self.observation_space["observations"], 1, **settings)

    def _forward(self, batch: dict[str, Any], **_: Any) -> dict[str, torch.Tensor]:
        view = batch[Columns.OBS]
        logits = self.actor(view["observations"]).masked_fill(view["action_mask"] == 0, _ILLEGAL_LOGIT)
        return {Columns.ACTION_DIST_INPUTS: logits}

    def compute_values(self, batch: dict[str, Any], embeddings: Any = None) -> Any:
        """The critic's `(n,)` expected rewards. It shares no layer with the actor, so `embeddings` is unused."""
        return self.critic(batch[Columns.OBS]["observations"]).squeeze(-1)


def as_policy(module: nn.Module, *, sample: bool = False) -> Policy:
    """A policy from a torch `RLModule` that gives logits for the observations of `ShapesMultiAgentEnv`.

    It plays the best action, or with `sample` returns probabilities.
    """
    return TorchPolicy(module, partial(_logits, module), type(module).__name__, sample)


def _logits(module: Any, observations: torch.Tensor, masks: torch.Tensor) -> Any:
    view = {"observations": observations, "action_mask": masks.float()}
    return module.forward_inference({Columns.OBS: view})[Columns.ACTION_DIST_INPUTS]
