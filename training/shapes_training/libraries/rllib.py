"""Shapes for RLlib: a multi-agent environment, a module that obeys the mask, and the way back to a policy."""

# ruff: noqa: E402
from shapes_env.base.errors import require_extra

require_extra("rllib", "ray", "tree")

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from ray.rllib.connectors.module_to_env import GetActions
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.env.multi_agent_env import MultiAgentEnv
from ray.rllib.env.single_agent_episode import SingleAgentEpisode
from torch import nn

from shapes_env.agents.foreign.fit import OWN_FUNCTION, RECURRENT, TABLES, ForeignModel, check_masking, probes
from shapes_env.agents.foreign.many_rules import as_stamped
from shapes_env.agents.foreign.torch_policy import TorchPolicy
from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError
from shapes_env.envs.aec import ShapesAECEnv
from shapes_env.game import encoding
from shapes_env.game.policies import Policy
from shapes_env.game.rule_list import RuleList
from shapes_env.game.stamp import Stamp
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
        view = _view_space(turns.listed, options["illegal_action"])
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


def _view_space(games: RuleList, illegal_action: str = "roll") -> spaces.Dict:
    mask = spaces.Box(0, 1, (games.first.num_actions,), np.float32)
    return spaces.Dict(observations=encoding.observation_space(games, illegal_action), action_mask=mask)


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


def as_policy(module: nn.Module, *, sample: bool = False, illegal_action: str | None = None) -> Policy:
    """A policy that plays as a torch `RLModule` does in `ShapesMultiAgentEnv`, or in the Gymnasium environment.

    Args:
        sample: Whether it returns the probabilities with which the module explores. Otherwise it plays the best action.
        illegal_action: `"roll"` turns an illegal choice into the first legal action, and `"mask"` into the best.
            Needed only if the module makes such choices, and its environment did not roll for them.
    """
    name, illegal_action = type(module).__name__, check_masking(illegal_action)
    if not isinstance(module, TorchRLModule):
        raise InputError(f"as_policy takes a torch RLModule, such as algorithm.get_module(name), not a {name}.")
    if module.is_stateful():
        raise InputError(f"{name} {RECURRENT}")
    space = module.observation_space
    stamp = Stamp.on(space, name)
    for games in [stamp.games] if stamp else [RuleList((table,)) for table in TABLES]:
        view, rules = _view_space(games), games.first
        if space in (view, view["observations"]) and module.action_space == spaces.Discrete(rules.num_actions):
            break
    else:
        own = " ".join(f"{space} and {module.action_space}".split())
        raise InputError(f"{name} has the spaces {own}, so a wrapper or a connector changed the game's. {OWN_FUNCTION}")
    if illegal_action is None and stamp and stamp.illegal_action == "roll":
        illegal_action = "roll"
    best, positions = _Player(module, explore=False), probes(rules, games.observed)
    TorchPolicy(module, best.scores, name, illegal_action="roll").check_against(best.actions, positions)
    if (sample or illegal_action == "mask") and Columns.ACTIONS in best.forward(*map(torch.tensor, positions)):
        raise InputError(f"{name} gives actions and no probabilities, so it can neither sample nor be given masks.")
    model = _Model(module, _Player(module, sample).scores, name, sample, illegal_action, rules if stamp else None)
    return as_stamped(model, stamp)


class _Model(TorchPolicy, ForeignModel):
    """Without a stamp on its space, it plays only in a game that the user names."""


@dataclass(frozen=True)
class _Player:
    """A module that is called as RLlib's env runners call it."""

    module: Any
    explore: bool

    def forward(self, observations: torch.Tensor, masks: torch.Tensor) -> Any:
        device = next(self.module.parameters(), observations).device
        view = {"observations": observations.to(device), "action_mask": masks.float().to(device)}
        batch = {Columns.OBS: view if isinstance(self.module.observation_space, spaces.Dict) else view["observations"]}
        return self.module.forward_exploration(batch) if self.explore else self.module.forward_inference(batch)

    def actions(self, observations: Array, masks: Array) -> Any:
        outputs = self.forward(torch.tensor(observations), torch.tensor(masks))
        chosen = GetActions()(rl_module=self.module, batch=outputs, episodes=[SingleAgentEpisode()], explore=False)
        return chosen[Columns.ACTIONS]

    def scores(self, observations: torch.Tensor, masks: torch.Tensor) -> Any:
        module, outputs, (rows, actions) = self.module, self.forward(observations, masks), masks.shape
        if Columns.ACTIONS in outputs:
            return nn.functional.one_hot(outputs[Columns.ACTIONS], actions)
        kind = module.get_exploration_action_dist_cls() if self.explore else module.get_inference_action_dist_cls()
        every_action = torch.arange(actions, device=masks.device)[:, None].expand(actions, rows)
        return kind.from_logits(outputs[Columns.ACTION_DIST_INPUTS]).logp(every_action).T
