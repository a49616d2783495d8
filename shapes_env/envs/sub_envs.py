"""The games of a batch, seen as the single environments that `call`, `get_attr` and `set_attr` expect."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces

from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError
from shapes_env.envs.environment import FIXED, fixed_setting
from shapes_env.envs.learner_seat import LearnerSeat
from shapes_env.envs.opponents import ChosenOpponents
from shapes_env.game import encoding
from shapes_env.game.arguments import RENDER_FPS, check_render_mode
from shapes_env.rendering import frame

_METHODS = ("action_masks", "render")


class SubEnvs:
    """What the games do not have, each for itself or all alike, is looked up on `owner`, the vector environment."""

    def __init__(self, owner: object, learners: LearnerSeat, render_mode: str | None) -> None:
        self.render_mode = check_render_mode(render_mode)
        if self.render_mode == "human":
            raise InputError("The vector environment renders as 'ansi' or 'rgb_array', not as 'human'.")
        self.metadata: dict[str, Any] = {"render_modes": ["ansi", "rgb_array"], "render_fps": RENDER_FPS}
        self.observation_space = encoding.observation_space(learners.games.listed, learners.illegal_action)
        self.action_space: spaces.Space[Any] = spaces.Discrete(learners.rules.num_actions)
        self._owner, self._learners = owner, learners
        self._shared = {
            "action_space": self.action_space,
            "max_cycles": learners.games.max_cycles,
            "metadata": self.metadata,
            "observation_space": self.observation_space,
            "render_mode": self.render_mode,
        }
        self._users_own: dict[tuple[str, int], Any] = {}

    def action_masks(self, game: int) -> Array:
        self._learners.check_started()
        return np.array(self._learners.masks[game])

    def render(self, game: int) -> str | Array | None:
        if self.render_mode is None:
            return None
        return frame(self.render_mode, self._learners.games.rules_of(game), self._learners.games.position(game))

    def get(self, name: str, games: Sequence[int]) -> list[Any]:
        return [self._attribute(name, game) for game in games]

    def set(self, name: str, games: Sequence[int], values: Sequence[Any]) -> None:
        if name == "opponent" and isinstance(self._learners, ChosenOpponents):
            self._learners.set_opponents(games, values)
        elif name == "np_random":
            raise AttributeError("The games share one generator: set np_random on the vector environment itself.")
        elif name in (*_METHODS, "opponent", *FIXED, *self._shared) or hasattr(self._learners.rules, name):
            raise fixed_setting(name)
        else:
            self._users_own |= {(name, game): value for game, value in zip(games, values, strict=True)}

    def call(self, name: str, games: Sequence[int], /, *args: Any, **kwargs: Any) -> list[Any]:
        """Each game's result of a method, or its value of any other attribute."""
        if name == "get_wrapper_attr":
            return self._get_wrapper_attr(games, *args, **kwargs)
        if name == "set_wrapper_attr":
            return self._set_wrapper_attr(games, *args, **kwargs)
        values = self.get(name, games)
        if name == "opponent":  # a policy is callable, and yet no method
            return values
        return [value(*args, **kwargs) if callable(value) else value for value in values]

    def _get_wrapper_attr(self, games: Sequence[int], name: str) -> list[Any]:
        return self.get(name, games)

    def _set_wrapper_attr(self, games: Sequence[int], name: str, value: Any) -> list[bool]:
        self.set(name, games, [value] * len(games))
        return [True] * len(games)

    def _attribute(self, name: str, game: int) -> Any:
        if name in _METHODS:
            return partial(getattr(self, name), game)
        if name == "rules":
            return self._learners.games.rules_of(game)
        if name == "seat":
            return int(self._learners.seats[game])
        if name == "opponent" and isinstance(self._learners, ChosenOpponents):
            return self._learners.opponents[game]
        if name in self._shared:
            return self._shared[name]
        if (name, game) in self._users_own:
            return self._users_own[name, game]
        # The owner's methods act on all games at once, so they cannot stand in for one game's.
        if hasattr(self._owner, name) and not callable(value := getattr(self._owner, name)):
            return value
        raise AttributeError(f"The games of a {type(self._owner).__name__} have no {name!r} of their own.")
