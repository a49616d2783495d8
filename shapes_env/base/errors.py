"""The errors for a caller's mistake and for a missing library, and the checks that raise them."""

import difflib
import importlib.util
import operator
import unicodedata
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any


class InputError(ValueError):
    """Something given to Shapes is wrong. The message names the cause."""


class UntrainedRulesWarning(UserWarning):
    """An agent plays under rules that it was not trained for. Its moves are legal, but they may be poor."""


@contextmanager
def without_rule_warnings() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UntrainedRulesWarning)
        yield


def suggestion(word: object, known: Iterable[str]) -> str:
    """A sentence with the nearest known word, or with all of them when none is near."""
    spellings = {each.lower(): each for each in known}
    typed = unicodedata.normalize("NFKC", str(word)).lower()  # full-width letters become plain ones
    # At this cutoff one swap in four letters is near. difflib's own takes `threads` for `reward`.
    nearest = difflib.get_close_matches(typed, spellings, n=1, cutoff=0.75)
    if nearest:
        return f"Did you mean {spellings[nearest[0]]!r}?"
    return f"Known: {', '.join(spellings.values()) or 'none'}."


def whole_number(name: str, value: Any, low: int, high: int | None = None) -> int:
    """`value` as an int, if it is a Python or NumPy integer from `low` to `high`."""
    try:
        number = None if isinstance(value, bool) else operator.index(value)
    except TypeError:
        number = None
    if number is None or number < low or (high is not None and number > high):
        span = f"of at least {low:,}" if high is None else f"from {low:,} to {high:,}"
        raise InputError(f"{name} must be a whole number {span}, not {value!r}.")
    return number


def one_of(name: str, value: Any, choices: Iterable[str]) -> str:
    """The choice that `value` spells, in any letter case."""
    choices = list(choices)
    if not isinstance(value, str) or value.strip().lower() not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
    return value.strip().lower()


def check_version(source: str, found: Any, newest: int) -> None:
    """Refuse a stored format that this release cannot read."""
    if type(found) is not int or found < 1:
        raise InputError(f"{source} is damaged: {found!r:.40} is not a format version.")
    if found > newest:
        raise InputError(
            f"{source} has format version {found}, from a newer release. "
            f"This one reads up to version {newest}: upgrade shapes-env."
        )


def require_extra(extra: str, *modules: str) -> None:
    """Say how to install an extra, if any of its modules is missing."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise InputError(f"This needs {module}. {how_to_install(extra)}")


_FOR_TRAINING = ("sb3_contrib", "stable_baselines3", "tensorboard", "torch")


class MissingLibraryError(ModuleNotFoundError):
    """A library that the whole installation has is missing. The message says how to install it."""


def require_installed(library: str) -> None:
    """Say how to install the libraries for training, if this one is missing."""
    if importlib.util.find_spec(library) is None:
        raise _missing(library)


@contextmanager
def explaining_missing_libraries() -> Iterator[None]:
    """Turn a failed import of a library for training into a `MissingLibraryError`."""
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name not in _FOR_TRAINING:
            raise
        raise _missing(error.name) from None


def how_to_install(extra: str) -> str:
    """A sentence that ends in the command which adds an extra's libraries to this installation."""
    from importlib import metadata  # slow to import

    try:
        requirements = metadata.requires("shapes-env-light") or []
    except metadata.PackageNotFoundError:
        if extra == "train":
            return "To install all of Shapes, in a clone run: pip install ."
        return f'Install Shapes with its extra `{extra}`. In a clone: pip install ".[{extra}]"'

    # Those commands would put shapes-env over shapes-env-light, which owns the same files.
    marker = f"; extra == '{extra}'"
    libraries = " ".join(f'"{each.removesuffix(marker)}"' for each in requirements if each.endswith(marker))
    return f"Add the libraries of the extra `{extra}`: pip install {libraries}"


def _missing(library: str) -> MissingLibraryError:
    return MissingLibraryError(f"This needs {library}. {how_to_install('train')}", name=library)
