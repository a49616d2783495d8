"""Games with one learner in each, as a Stable-Baselines3 `VecEnv`."""

import warnings
from collections.abc import Iterable, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError, whole_number
from shapes_env.engine.outcomes import ValueFunction
from shapes_env.engine.runner import Moves
from shapes_env.envs.learner_seat import LearnerSeat
from shapes_env.envs.many_games import ManyGames
from shapes_env.game.arguments import check_seed
from shapes_training.self_play.luck import joined, luck_by_seat

Infos = list[dict[str, Any]]


class LearnerSeatVecEnv(ManyGames, VecEnv):
    """The `VecEnv` interface to any `LearnerSeat`, such as a league."""

    def __init__(self, learners: LearnerSeat, render_mode: str | None = None) -> None:
        self._host(learners, render_mode)
        sub_envs = self._sub_envs
        self._moves: list[Moves] = []
        self._next_options: list[dict[str, Any]] = []
        super().__init__(learners.games.count, sub_envs.observation_space, sub_envs.action_space)
        self.metadata = sub_envs.metadata

    def _action_spaces(self) -> Iterable[spaces.Space[Any]]:
        return [self.action_space]

    def watch(self) -> None:
        """From now on, keep what `luck` needs."""
        self._learners.runner.watch(self._note)

    def _note(self, moves: Moves) -> None:
        self._moves.append(moves)

    def luck(self, value: ValueFunction) -> Array:
        """`(num_envs,)`: the learners' luck in all rolls of the last step. Call `watch` before that step."""
        moves, seats = self._last_step
        if not moves:  # every game was already over
            return np.zeros(self.num_envs)
        return luck_by_seat(self._learners.rules, joined(moves), self.num_envs, value)[np.arange(self.num_envs), seats]

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """Seed the whole batch, now and for its next reset, by default from NumPy's global generator."""
        seeds = super().seed(check_seed(seed))
        self._seed_now_and_at_reset(seeds[0])
        return seeds

    def set_options(self, options: list[dict[str, Any]] | dict[str, Any] | None = None) -> None:
        """Set the `hands`, `to_move` and `dice` of the next reset: one dict for all games, or a list with one each."""
        listed = options if isinstance(options, list) else [options or {}]
        if len(listed) not in (0, 1, self.num_envs):
            raise InputError(f"Give one dict of reset options, or {self.num_envs} of them, not {len(listed)}.")
        self._next_options = deepcopy(listed)

    def reset(self) -> Array:
        """Restart all games, and return `(num_envs, features)` float32 counts, the learner's hand first."""
        learners, games = self._learners, self._learners.games
        starts = [learners.read_start(options) for options in self._next_options]
        if self._seed_for_reset(self._next_seed):
            learners.runner.seed(self.np_random)
        learners.restart(games.all, starts[0] if len(starts) == 1 else None)
        if len(starts) > 1:
            for game, start in enumerate(starts):
                games.set_up(np.array([game]), start)
        learners.play()
        self._next_options = []
        self._note_resets(games.all)
        return learners.observations

    def step_async(self, actions: Array) -> None:
        """The first half of `step`. It takes `(num_envs,)` integers."""
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        """The second half of `step`: observations, rewards, dones and infos. A finished game restarts at once."""
        learners = self._learners
        self._moves = []  # those before a learner's first decision belong to no step
        rewards, terminated, truncated, illegal = learners.step(self._actions)
        self._last_step = list(self._moves), learners.seats.copy()
        infos = self._infos(illegal)
        dones = terminated | truncated
        ended = np.flatnonzero(dones)
        if len(ended) > 0:
            for game, last, cut in zip(ended.tolist(), learners.observations[ended], ~terminated[ended], strict=True):
                infos[game] |= {"terminal_observation": last, "TimeLimit.truncated": bool(cut)}
            learners.deal(ended)
            learners.play()
            self._note_resets(ended)
        return learners.observations, rewards, dones, infos

    def _infos(self, illegal: Array) -> Infos:
        """All that `DummyVecEnv` gives for the Gymnasium environment."""
        columns = self.action_masks(), illegal.tolist(), self._learners.seats.tolist()
        infos = [
            {"action_mask": mask, "illegal_action": flag, "seat": seat, "TimeLimit.truncated": False}
            for mask, flag, seat in zip(*columns, strict=True)
        ]
        self._add_extra(infos, self._learners.games.all)
        return infos

    def _note_resets(self, games: Array) -> None:
        masks, seats = self._learners.masks[games], self._learners.seats[games].tolist()
        for game, mask, seat in zip(games.tolist(), masks, seats, strict=True):
            self.reset_infos[game] = {"action_mask": mask, "illegal_action": False, "seat": seat}
        self._add_extra(self.reset_infos, games)

    def _add_extra(self, infos: Infos, games: Array) -> None:
        for key, column in self._learners.extra_info().items():
            for game, value in zip(games.tolist(), column[games].tolist(), strict=True):
                infos[game][key] = value

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        """Each game's result of a method, such as `"action_masks"` or `"render"`."""
        if method_name == "action_masks" and indices is None:  # MaskablePPO asks at every step
            return list(self.action_masks())
        return self._sub_envs.call(method_name, self._games_at(indices), *args, **kwargs)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """Each game's value of an attribute, such as `"seat"`."""
        return self._sub_envs.get(attr_name, self._games_at(indices))

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Set `"opponent"` in a `ShapesVecEnv`, or a name of your own. The other settings are fixed."""
        games = self._games_at(indices)
        self._sub_envs.set(attr_name, games, [value] * len(games))

    def env_is_wrapped(self, wrapper_class: type[Any], indices: VecEnvIndices = None) -> list[bool]:
        """False for each game, since single games have no wrappers."""
        return [False for _ in self._games_at(indices)]

    def get_images(self) -> Sequence[Array | None]:
        """A `(height, width, 3)` uint8 picture of each game. It needs `render_mode="rgb_array"`."""
        if self.render_mode != "rgb_array":
            warnings.warn(f"Images need render_mode='rgb_array', not {self.render_mode!r}.", stacklevel=2)
            return [None] * self.num_envs
        return self.env_method("render")

    def close(self) -> None:
        """There is no process or window to release."""

    def _games_at(self, indices: VecEnvIndices) -> Sequence[int]:
        count = self.num_envs
        if indices is None:
            return range(count)
        listed = indices if isinstance(indices, Iterable) else [indices]
        return [whole_number("An index", index, -count, count - 1) % count for index in listed]
