"""Shapes for TorchRL: the one-seat environment on the compiled batch."""

# ruff: noqa: E402
from shapes_env.base.errors import require_extra

require_extra("torchrl", "torchrl")

from typing import Any

import numpy as np
import torch
from tensordict import TensorDict
from torchrl.data import Binary, Bounded, Categorical, Composite, Unbounded
from torchrl.envs import EnvBase

from shapes_env.base.arrays import Array
from shapes_env.envs.many_games import AgainstOpponents
from shapes_env.envs.opponents import ChosenOpponents, Opponents
from shapes_env.game.arguments import MAX_CYCLES
from shapes_env.game.rule_list import GivenRules

__all__ = ["ShapesTorchEnv"]


class ShapesTorchEnv(AgainstOpponents, EnvBase):
    """Many games of the Gymnasium environment as a TorchRL `EnvBase`, in compiled code.

    It takes the arguments of the Gymnasium environment. Games that a `_step` mask leaves out stay as they are.

    Args:
        max_episode_steps: Truncates a game after this many of the learner's steps.
        device: Where the tensors are. The games themselves run on the CPU.

    Attributes:
        observation_spec: `observation` is `(num_envs, features)` counts, and `action_mask` `(num_envs, actions)` bools.
        action_spec: `(num_envs,)` integers.
        reward_spec: `(num_envs, 1)`: 1 for a win, and `-1 / (players - 1)` for a loss.
        done_spec: `done`, `terminated` and `truncated`, each `(num_envs, 1)` bools.
        single_observation_space: The Gymnasium space of one game's observation.
    """

    def __init__(
        self,
        num_envs: int,
        opponent: Opponents = "trader",
        seat: int | None = None,
        num_players: int | None = None,
        max_cycles: int | None = MAX_CYCLES,
        illegal_action: str = "roll",
        *,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        device: torch.device | str = "cpu",
        rules: GivenRules | None = None,
        observe_rules: bool = False,
        **rule_options: Any,
    ) -> None:
        game = {"num_players": num_players, "rules": rules, "observe_rules": observe_rules, **rule_options}
        learners = ChosenOpponents(num_envs, opponent, seat, max_cycles, illegal_action, max_episode_steps, **game)
        actions, count = learners.rules.num_actions, learners.games.count
        super().__init__(device=device, batch_size=[count])
        self._host(learners, render_mode)
        self.single_observation_space = self._sub_envs.observation_space
        high = torch.tensor(self.single_observation_space.high).repeat(count, 1)
        self.observation_spec = Composite(
            observation=Bounded(torch.zeros_like(high), high, high.shape),
            action_mask=Binary(actions, (count, actions), dtype=torch.bool),
            shape=(count,),
        )
        self.action_spec = Categorical(actions, (count,))
        self.reward_spec = Unbounded((count, 1))
        flags = {key: Binary(1, (count, 1), dtype=torch.bool) for key in ("done", "terminated", "truncated")}
        self.done_spec = Composite(flags, shape=(count,))

    def __setattr__(self, name: str, value: Any) -> None:
        # torch would pass over a property's setter, and register a policy that is a Module as a child.
        if name == "opponent":
            self._learners.set_opponent(value)
        else:
            super().__setattr__(name, value)

    def render(self) -> Array | None:
        """One frame for each game, stacked, as `PixelRenderTransform` takes them."""
        if self.render_mode is None:
            return None
        return np.stack(self._sub_envs.call("render", range(self._learners.games.count)))

    def _set_seed(self, seed: int | None) -> None:
        self._seed_now_and_at_reset(seed)

    def _reset(self, tensordict: TensorDict | None = None, options: dict[str, Any] | None = None) -> TensorDict:
        learners = self._learners
        start = learners.read_start(options)
        chosen = None if tensordict is None else tensordict.get("_reset", None)
        if chosen is None or not learners.started:
            learners.reset(self.np_random if self._seed_for_reset(self._next_seed) else None, start)
        else:
            learners.restart(np.flatnonzero(chosen.numpy(force=True)), start)
            learners.play()
        return self._seen()

    def _step(self, tensordict: TensorDict) -> TensorDict:
        stepping = tensordict.get("_step", None)
        paused = None if stepping is None else ~stepping.numpy(force=True).reshape(-1)
        actions = tensordict["action"].numpy(force=True)
        rewards, terminated, truncated, _ = self._learners.step(actions, paused=paused)
        flags = {"terminated": terminated, "truncated": truncated, "done": terminated | truncated}
        if paused is not None:
            for key, flag in flags.items():
                if key in tensordict:  # as in TorchRL's own batches, a paused game keeps the flags that it came with
                    flag[paused] = tensordict[key].numpy(force=True)[paused, 0]
        return self._seen(reward=rewards, **flags)

    def _seen(self, **columns: Array) -> TensorDict:
        arrays = {"observation": self._learners.observations, "action_mask": self._learners.masks != 0}
        arrays |= {key: column[:, None] for key, column in columns.items()}
        return TensorDict({key: torch.tensor(array) for key, array in arrays.items()}, self.batch_size, self.device)
