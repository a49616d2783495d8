"""Whether the wrappers of a live Stable-Baselines3 model let it see the game, and act in it, as it is.

A wrapper may reuse the stamped space. So a copy of each is put around probe positions, which it must pass on unchanged.
"""

import copy
import re
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnv, VecEnvWrapper

from shapes_env.agents.foreign.fit import OWN_FUNCTION
from shapes_env.agents.foreign.normalization import VECTOR, View, vector_of
from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError

_HARMLESS = {
    *("ShapesEnv", "OrderEnforcing", "PassiveEnvChecker", "TimeLimit", "RecordVideo"),
    *("Monitor", "VecMonitor", "VecVideoRecorder", "SB3VecEnvWrapper", "LuckAdjustment"),
}
"""These change neither observations nor actions. Several write files, so no copy of them may run."""


def view_in(space: spaces.Space[Any], observations: Array, masks: Array) -> View:
    return {VECTOR: observations, "action_mask": masks} if isinstance(space, spaces.Dict) else observations


def check_wrappers(name: str, env: VecEnv, normalizer: object, positions: tuple[Array, Array]) -> list[str]:
    """Refuse a wrapper that changes the game, other than `normalizer`. Returns those that could not be checked."""
    unchecked = []
    if isinstance(env.unwrapped, SubprocVecEnv):  # its wrappers live in other processes, and only their names come over
        names = re.findall(r"<(\w+)(?=<| instance)", env.unwrapped.env_method("__str__", indices=0)[0])
        unchecked = [each for each in names if each not in _HARMLESS and not each.startswith("Shapes")]
    for wrapper in _wrappers(env):
        kind = type(wrapper).__name__
        if kind in _HARMLESS or wrapper is normalizer:
            continue
        try:
            changed = _changed_by(wrapper, positions)
        except Exception:  # it cannot be copied, or it needs more of the game than positions
            unchecked.append(kind)
            continue
        if changed is not None:
            raise InputError(f"{name} plays through {kind}, which changes its {changed}. {OWN_FUNCTION}")
    return unchecked


def _wrappers(env: Any) -> Iterator[Any]:
    """The innermost first."""
    if isinstance(env, DummyVecEnv):
        yield from _wrappers(env.envs[0])
    elif isinstance(env, VecEnvWrapper | gymnasium.Wrapper):
        yield from _wrappers(env.venv if isinstance(env, VecEnvWrapper) else env.env)
        yield env


def _changed_by(wrapper: Any, positions: tuple[Array, Array]) -> str | None:
    is_vector = isinstance(wrapper, VecEnvWrapper)
    inner = wrapper.venv if is_vector else wrapper.env
    if _vector_shape(wrapper.observation_space) != _vector_shape(inner.observation_space):
        return "observations"
    games = (_ProbeGames if is_vector else _ProbeGame)(inner, positions)
    twin = object.__new__(type(wrapper))
    own = {key: value for key, value in vars(wrapper).items() if key != "class_attributes"}
    vars(twin).update(copy.deepcopy(own, {id(inner): games}), class_attributes={})
    twin.reset()
    for rows in games.turns:
        actions = rows % games.masks.shape[1]
        seen = vector_of(twin.step(actions.copy())[0])
        if not np.array_equal(seen, games.observations[rows]):
            return "observations"
        if not np.array_equal(games.actions, actions):
            return "actions"
        if hasattr(type(twin), "action_masks") and not np.array_equal(twin.action_masks(), games.masks[rows]):
            return "masks"
    return None


def _vector_shape(space: spaces.Space[Any]) -> tuple[int, ...] | None:
    return (space[VECTOR] if isinstance(space, spaces.Dict) else space).shape


class _ProbeGame:
    """Stands in for an environment. Each step shows the next probe position, and notes the action."""

    def __init__(self, env: Any, positions: tuple[Array, Array]) -> None:
        self.rules, self.unwrapped = getattr(env.unwrapped, "rules", None), self
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self.observations, self.masks = positions
        self.turns = np.arange(len(self.masks))
        """For each step, the probe to show."""
        self._turn = -1

    def action_masks(self) -> Array:
        return np.array(self.masks[self.turns[self._turn]])

    def _view(self) -> View:
        return view_in(self.observation_space, self.observations[self.turns[self._turn]].copy(), self.action_masks())

    def _play(self, actions: Any) -> None:
        self.actions, self._turn = actions, self._turn + 1

    def reset(self, **_: Any) -> Any:
        return self._view(), _info(self.action_masks())

    def step(self, action: Any) -> Any:
        self._play(action)
        return self._view(), 0.0, False, False, _info(self.action_masks())


class _ProbeGames(_ProbeGame):
    """The same for a `VecEnv`."""

    def __init__(self, env: Any, positions: tuple[Array, Array]) -> None:
        super().__init__(env, positions)
        self.num_envs = env.num_envs
        self.turns = np.resize(self.turns, (len(self.turns) // env.num_envs + 2, env.num_envs))

    def reset(self, **_: Any) -> Any:
        return self._view()

    def step_async(self, actions: Array) -> None:
        self._play(actions)

    def step_wait(self) -> Any:
        infos = [_info(mask) for mask in self.action_masks()]
        return self._view(), np.zeros(self.num_envs, np.float32), np.zeros(self.num_envs, np.bool_), infos


def _info(mask: Array) -> dict[str, Any]:
    return {"action_mask": mask, "illegal_action": False, "seat": 0}
