"""What all the environments share: how they are seeded, copied and pickled, and that their rules are fixed."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from copy import deepcopy
from typing import Any, Self, TypeVar

import numpy as np
from gymnasium import spaces
from gymnasium.utils import seeding

from shapes_env.base.errors import InputError
from shapes_env.game.arguments import check_seed
from shapes_env.rule_options import OPTIONS

Env = TypeVar("Env")

FIXED = frozenset({"rules", "observe_rules", *OPTIONS, "seat", "illegal_action", "max_cycles"})
"""These cannot be set once `rules` is, so a constructor sets `rules` after them. A subclass may redefine one."""


class Environment(ABC):
    """A deep copy is a fork. A pickle finishes its games as the original does, and then counts as never seeded.

    Until a seed is given, each reset draws fresh entropy. Libraries make their workers by pickling one environment,
    and if that kept its stream, all would play the same games.
    """

    # Gymnasium reads these two by name.
    _np_random: np.random.Generator | None = None
    _np_random_seed: int | None = None
    _seeded = False
    _next_seed: int | None = None
    """For the next reset, in the libraries where `reset` takes no seed."""

    @abstractmethod
    def _draw_from(self, rng: np.random.Generator) -> None:
        """Take the dice and all other draws from `rng`, in the games in progress too."""

    @abstractmethod
    def _forget_preset_dice(self) -> None: ...

    def _action_spaces(self) -> Iterable[spaces.Space[Any]]:
        return ()

    def _opponents(self) -> Iterable[object]:
        return ()

    @property
    def np_random(self) -> np.random.Generator:
        """The generator of the dice. Setting it counts as seeding, from the next throw on."""
        if self._np_random is None:
            self._np_random, self._np_random_seed = seeding.np_random()
        return self._np_random

    @np_random.setter
    def np_random(self, rng: np.random.Generator) -> None:
        if not isinstance(rng, np.random.Generator):
            raise InputError(f"np_random must be a generator, such as numpy.random.default_rng(0), not {rng!r:.60}.")
        self._draw_from(rng)
        self._np_random, self._np_random_seed = rng, -1  # Gymnasium's mark of an unknown seed
        self._seeded, self._next_seed = True, None

    def _seed_for_reset(self, seed: int | None) -> bool:
        """Make a new `np_random`, unless a seeded stream goes on. Tells whether it did."""
        seed, self._next_seed = check_seed(seed), None
        if seed is None and self._seeded:
            return False
        self._np_random, self._np_random_seed = seeding.np_random(seed)
        self._seeded = seed is not None
        return True

    def _seed_now_and_at_reset(self, seed: int | None) -> None:
        self.np_random = np.random.default_rng(check_seed(seed))
        self._seeded, self._next_seed = seed is not None, seed

    def _become_fork(self, rng: np.random.Generator) -> None:
        self.np_random = rng
        self._forget_preset_dice()
        for space in self._action_spaces():  # or random playouts would sample the same actions in every fork
            space.seed(int(rng.integers(2**63)))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = object.__new__(type(self))
        shared = {id(opponent): opponent for opponent in self._opponents() if id(opponent) not in memo}
        memo |= shared
        twin.__setstate__(deepcopy(vars(self), memo))
        for key in shared:  # a larger object that is being copied may hold an opponent too, and gets its own
            del memo[key]
        # Spawning gives each fork another stream, and leaves the original's where it is.
        twin._become_fork(self.np_random.spawn(1)[0] if self._seeded else np.random.default_rng())
        twin._seeded = self._seeded
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_seeded": False, "_next_seed": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)


class _Fixed:
    """An attribute that cannot be set once `rules` is. A `__setattr__` would slow every step by a tenth."""

    def __init__(self, name: str) -> None:
        self._name, self._stored_as = name, f"_{name}_as_made"

    def __get__(self, env: Environment | None, owner: type) -> Any:
        if not hasattr(env, self._stored_as):
            raise AttributeError(f"{owner.__name__} has no attribute {self._name!r}")
        return getattr(env, self._stored_as)

    def __set__(self, env: Environment, value: Any) -> None:
        if hasattr(env, "rules"):
            raise fixed_setting(self._name)
        setattr(env, self._stored_as, value)


for _name in FIXED:
    setattr(Environment, _name, _Fixed(_name))


def fixed_setting(name: str) -> AttributeError:
    return AttributeError(f"{name} is fixed when an environment is made. Make a new one, with {name}=...")


def fork(env: Env, seed: int | None = None) -> Env:
    """A copy of an environment in the same position, which throws its own dice. Opponents are shared.

    Without a seed this is `copy.deepcopy(env)`.

    Args:
        env: Any environment of Shapes, or a wrapper that gives one as `unwrapped`.
        seed: Decides the copy's dice and other draws. By default they follow from the original's seed, and are new
            at each call.
    """
    if not isinstance(_inner(env), Environment):
        raise InputError(f"fork takes an environment of Shapes, not {type(_inner(env)).__name__}.")
    seed = check_seed(seed)
    twin = deepcopy(env)
    if seed is not None:
        _inner(twin)._become_fork(np.random.default_rng(seed))
    return twin


def _inner(env: object) -> Any:
    return getattr(env, "unwrapped", env)
