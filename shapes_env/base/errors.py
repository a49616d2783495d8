"""The error for a caller's mistake, and the checks that raise it."""

import difflib
import importlib.util
import operator
import unicodedata
from collections.abc import Iterable
from typing import Any

from shapes_env.base.installation import how_to_install


class InputError(ValueError):
    """Something given to Shapes is wrong. The message names the cause."""


class UntrainedRulesWarning(UserWarning):
    """An agent plays under rules that it was not trained for. Its moves are legal, but they may be poor."""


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
