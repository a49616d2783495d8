"""Policies from the user's own Python files and modules."""

import importlib
import importlib.util
import inspect
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import xxhash

from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError, suggestion
from shapes_env.game.mix import GameMix
from shapes_env.game.policies import Adaptable, Policy, name_of, rules_of, under
from shapes_env.rule_options import Rules


class UserPolicy:
    """Stands in for a policy whose code another process could not find by its name. Unpickling imports it first."""

    def __init__(self, policy: Policy, folder: Path, source: Path | str, attribute: str) -> None:
        vars(self).update(__wrapped__=policy, _address=(folder, source, attribute))

    def __call__(self, observations: Array, masks: Array) -> Any:
        return self.__wrapped__(observations, masks)

    @property
    def rules(self) -> Rules | None:
        return rules_of(self.__wrapped__)

    @property
    def trained_for(self) -> GameMix | None:
        return self.__wrapped__.trained_for if isinstance(self.__wrapped__, Adaptable) else None

    def under(self, rules: Rules) -> "UserPolicy":
        policy = under(self.__wrapped__, rules)
        return self if policy is self.__wrapped__ else UserPolicy(policy, *self._address)

    def __getattr__(self, name: str) -> Any:
        if name == "__name__":
            return name_of(self.__wrapped__)
        if name.startswith("__"):  # copying and pickling are this class's business
            raise AttributeError(name)
        return getattr(self.__wrapped__, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.__wrapped__, name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        """An object may have changed since its import, so it goes along. It is unpickled after the import."""
        policy = self.__wrapped__
        return _import_again, self._address, None if inspect.isfunction(policy) else {"__wrapped__": policy}


def import_policy(source: Path | str, attribute: str) -> Policy:
    """An attribute of a file, or of a module that is installed or lies in the working folder."""
    if isinstance(source, Path) and not source.is_file():
        raise InputError(f"There is no file {source}.")
    folder = source.resolve().parent if isinstance(source, Path) else Path.cwd()
    policy = _policy_in(_import(folder, source), source, attribute)
    on_the_path = isinstance(source, str) and any(Path(entry).absolute() == folder for entry in sys.path)
    # Our own policies hold none of the user's code, and matches and hints recognise them by their class.
    home = type(policy).__module__
    if on_the_path or (home.startswith("shapes_env.") and not home.startswith("shapes_env.agents.foreign.")):
        return policy
    return UserPolicy(policy, folder, source.resolve() if isinstance(source, Path) else source, attribute)


def _import_again(folder: Path, source: Path | str, attribute: str) -> UserPolicy:
    imported = sys.modules.get(_module_name(source)) if isinstance(source, Path) else None
    return UserPolicy(_policy_in(imported or _import(folder, source), source, attribute), folder, source, attribute)


def _import(folder: Path, source: Path | str) -> ModuleType:
    try:
        with _importable(folder):
            return _run_file(source) if isinstance(source, Path) else importlib.import_module(source)
    except Exception as error:
        raise InputError(f"Cannot import {source}: {type(error).__name__}: {error}") from error


def _policy_in(module: ModuleType, source: Path | str, attribute: str) -> Policy:
    found: Any = module
    for name in attribute.split("."):
        if not hasattr(found, name):
            public = [each for each in dir(found) if not each.startswith("_")]
            raise InputError(f"{source} has no {attribute!r}. {suggestion(name, public)}")
        found = getattr(found, name)
    if isinstance(found, type) or not callable(found):
        kind = "class: name an instance of it" if isinstance(found, type) else type(found).__name__
        raise InputError(f"{source}:{attribute} must be a policy(observations, masks), not a {kind}.")
    policy: Policy = found
    return policy


@contextmanager
def _importable(folder: Path) -> Iterator[None]:
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path.remove(str(folder))


def _module_name(path: Path) -> str:
    """Named after its place, so that it hides no module and two files of one name stay apart."""
    return f"{path.stem}_{xxhash.xxh32_hexdigest(bytes(path.resolve()))}"


def _run_file(path: Path) -> ModuleType:
    name = _module_name(path)
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    assert spec.loader is not None
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
