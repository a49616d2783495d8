"""Shapes for Tianshou: the mask where it looks for one, networks that read it, and the way back to a policy."""

# ruff: noqa: E402
from shapes_env.base.errors import require_extra

require_extra("tianshou", "tianshou")

from copy import copy
from dataclasses import dataclass
from typing import Any, Literal

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from tianshou.algorithm.algorithm_base import Policy as TianshouPolicy
from tianshou.data import Batch, to_numpy
from tianshou.utils import RunningMeanStd
from torch import nn

from shapes_env.agents.foreign.fit import OWN_FUNCTION, RECURRENT, TABLES, ForeignModel, check_masking, probes
from shapes_env.agents.foreign.many_rules import as_stamped
from shapes_env.agents.foreign.torch_policy import TorchPolicy, running
from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError
from shapes_env.game.encoding import observation_space
from shapes_env.game.policies import Policy
from shapes_env.game.rule_list import RuleList
from shapes_env.game.stamp import Stamp

__all__ = ["Critic", "MaskInObservation", "MaskedActor", "as_policy"]

_SCALING = "obs_rms=False for plain counts, or obs_rms=envs.get_obs_rms() behind VectorEnvNormObs."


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


def as_policy(
    policy: nn.Module,
    *,
    sample: bool = False,
    illegal_action: str | None = None,
    obs_rms: RunningMeanStd | Literal[False] | None = None,
) -> Policy:
    """A Shapes policy that plays as a Tianshou policy does. It knows its game if that has an `observation_space`.

    Args:
        sample: Whether it returns the probabilities of the policy's distribution. Otherwise it plays the best action.
        illegal_action: `"mask"` if it learned with masks, and `"roll"` if not. Needed unless the policy shows which.
        obs_rms: The statistics of its `VectorEnvNormObs`, or False for none. Needed if it observed a plain vector.
    """
    name, illegal_action = type(policy).__name__, check_masking(illegal_action)
    if not isinstance(policy, TianshouPolicy):
        raise InputError(f"as_policy takes a Tianshou policy, such as algorithm.policy, not a {name}.")
    if obs_rms is not None and obs_rms is not False and not isinstance(obs_rms, RunningMeanStd):
        raise InputError(f"obs_rms must be envs.get_obs_rms() or False, not {obs_rms!r:.60}.")
    space = policy.observation_space
    stamp = None if space is None else Stamp.on(space, name)
    games, players = _players(policy, obs_rms or None, [stamp.games] if stamp else _tables(policy))
    positions = probes(games.first, games.observed)
    if isinstance(space, spaces.Dict):
        players = players[:1]
    if len(players) > 1 and illegal_action is None:
        raise InputError(
            f"{name} plays with masks or without, and does not record how it learned. Add illegal_action='mask' if "
            f"that was in MaskInObservation or PettingZooEnv. If not, add illegal_action='roll', and {_SCALING}"
        )
    player = players[-1 if illegal_action == "roll" else 0]
    if not player.sees_mask and obs_rms is None:
        raise InputError(f"{name} does not record whether its observations were scaled. Add {_SCALING}")

    with running(policy):
        answer = player.answer(*positions)
    if (state := answer.get("state")) is not None and len(state) > 0:
        raise InputError(f"{name} {RECURRENT}")
    if "dist" not in answer and (sample or (illegal_action == "mask" and not player.sees_mask)):
        raise InputError(f"{name} gives actions and no probabilities, so it cannot {'sample' if sample else 'mask'}.")
    if illegal_action is None and stamp and stamp.illegal_action == "roll":
        illegal_action = "roll"
    TorchPolicy(policy, player.scores, name, illegal_action="roll").check_against(player.actions, positions)
    return as_stamped(
        _Model(policy, player.scores, name, sample, illegal_action, games.first if stamp else None), stamp
    )


class _Model(TorchPolicy, ForeignModel):
    """Without a stamp on its space, it plays only in a game that the user names."""


@dataclass(frozen=True)
class _Player:
    """A policy that is called as Tianshou's collector calls it."""

    policy: Any
    sees_mask: bool
    obs_rms: RunningMeanStd | None

    def answer(self, observations: Array, masks: Array) -> Any:
        evaluating = copy(self.policy)
        evaluating.deterministic_eval, evaluating.is_within_training_step = True, False
        seen = observations if self.obs_rms is None else np.float32(self.obs_rms.norm(observations))
        view = Batch(obs=seen, mask=masks) if self.sees_mask else seen
        return evaluating(Batch(obs=view, info=Batch(action_mask=masks)), None)

    def actions(self, observations: Array, masks: Array) -> Any:
        return self.policy.map_action(to_numpy(self.answer(observations, masks).act))

    def scores(self, observations: torch.Tensor, masks: torch.Tensor) -> Any:
        answer = self.answer(observations.numpy(force=True), masks.numpy(force=True))
        if "dist" in answer:
            return answer.dist.probs.log()
        return nn.functional.one_hot(torch.as_tensor(answer.act, device=masks.device), masks.shape[1])


def _tables(policy: Any) -> list[RuleList]:
    """Those whose spaces fit a policy that has no stamp."""
    space = policy.observation_space
    entries = list(space.values()) if isinstance(space, spaces.Dict) else [space]
    tables = [RuleList((table,)) for table in TABLES if policy.action_space == spaces.Discrete(table.num_actions)]
    return [table for table in tables if space is None or observation_space(table) in entries]


def _players(policy: Any, obs_rms: RunningMeanStd | None, tables: list[RuleList]) -> tuple[RuleList, list[_Player]]:
    """A table at which the policy runs, and each way to call it there: with a mask in the observation first."""
    cause = f"It has the spaces {policy.observation_space} and {policy.action_space}"
    for games in tables:
        players = []
        for player in (_Player(policy, True, obs_rms), _Player(policy, False, obs_rms)):
            try:
                with running(policy):
                    player.answer(*probes(games.first, games.observed))
                players.append(player)
            except Exception as error:  # whatever the user's network raises
                cause = f"{type(error).__name__}: {error}"
        if players:
            return games, players
    cause = " ".join(cause.split())
    raise InputError(f"{type(policy).__name__} does not take the observations of Shapes. {cause:.300}. {OWN_FUNCTION}")
