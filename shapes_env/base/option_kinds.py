"""The kinds of value that an option can take.

Each kind can `check` a Python value, `read` one that was written as text, put it into `words`, `encode` it as one
int32 for compiled code, and give the `form` of its input field.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from shapes_env.base.errors import InputError, one_of, whole_number

BITS_AN_ITEM = 4
"""In the encoding of `Several`, where the first item takes the lowest bits."""


def like(default: Any, name: str, written: Any) -> Any:
    """A value that may be text, with the type of `default`. `name` starts the error message."""
    from shapes_env.base.schema import converted  # pydantic would slow down `import shapes_env`

    return converted(type(default), name, written)


def key_values(assignments: Iterable[str]) -> dict[str, str]:
    """`KEY=VALUE` texts as a dict."""
    pairs: dict[str, str] = {}
    for assignment in assignments:
        key, equals, value = (piece.strip() for piece in assignment.partition("="))
        if not key or not equals:
            raise InputError(f"Write KEY=VALUE, not {assignment!r}.")
        if key.lower() in map(str.lower, pairs):
            raise InputError(f"{key} is given twice.")
        pairs[key] = value
    return pairs


@dataclass(frozen=True)
class Count:
    low: int
    high: int

    def check(self, name: str, value: Any) -> int:
        return whole_number(name, value, self.low, self.high)

    def read(self, name: str, written: Any) -> int:
        with suppress(InputError):  # `check` says more: the range
            written = like(0, name, written)
        return self.check(name, written)

    def words(self, value: int) -> str:
        return str(value)

    def encode(self, value: int) -> int:
        return value

    def form(self) -> dict[str, Any]:
        return {"min": self.low, "max": self.high}


@dataclass(frozen=True)
class Choice:
    meanings: Mapping[str, str]
    """Each choice, with a few words on it."""

    def check(self, name: str, value: Any) -> str:
        return one_of(name, value, self.meanings)

    read = check

    def words(self, value: str) -> str:
        return value

    def encode(self, value: str) -> int:
        return list(self.meanings).index(value)

    def form(self) -> dict[str, Any]:
        return {"choices": list(self.meanings.items())}


@dataclass(frozen=True)
class Switch:
    off: str
    on: str

    def check(self, name: str, value: Any) -> bool:
        if not isinstance(value, bool):
            raise InputError(f"{name} must be true or false, not {value!r}.")
        return value

    def read(self, name: str, written: Any) -> bool:
        return bool(like(False, name, written))

    def words(self, value: bool) -> str:
        return str(value).lower()

    def encode(self, value: bool) -> int:
        return int(value)

    def form(self) -> dict[str, Any]:
        return {"choices": [(False, self.off), (True, self.on)]}


@dataclass(frozen=True)
class Several:
    """One item for each of `places`: as a list, as text with commas, or by one of the names in `named`."""

    item: Count | Choice
    places: Sequence[str]
    named: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)

    def check(self, name: str, value: Any) -> tuple[Any, ...]:
        if isinstance(value, str):
            return self.read(name, value)
        return tuple(self.item.check(label, item) for label, item in self._labelled(name, value, value))

    def read(self, name: str, written: Any) -> tuple[Any, ...]:
        items = written
        if isinstance(written, str):
            if written.strip().lower() in self.named:
                return self.named[written.strip().lower()]
            items = [item.strip(" '\"") for item in written.strip().strip("[]()").split(",")]
        return tuple(self.item.read(label, item) for label, item in self._labelled(name, items, written))

    def _labelled(self, name: str, given: Any, shown: Any) -> Iterable[tuple[str, Any]]:
        is_list = isinstance(given, Sequence) or getattr(given, "ndim", 0) == 1
        if not is_list or isinstance(given, bytes) or len(given) != len(self.places):
            if isinstance(self.item, Count):
                each = f"whole numbers from {self.item.low} to {self.item.high}"
            else:
                each = f"of {', '.join(self.item.meanings)}"
            names = f"{' or '.join(self.named)}, or " if self.named else ""
            raise InputError(
                f"{name} must be {names}a list of {len(self.places)} {each} "
                f"(for {', '.join(self.places)}), not {shown!r:.200}."
            )
        return zip((f"{name} for {place}" for place in self.places), given, strict=True)

    def words(self, value: tuple[Any, ...]) -> str:
        listed = ",".join(map(str, value))
        return next((name for name, items in self.named.items() if items == value), listed)

    def encode(self, value: tuple[Any, ...]) -> int:
        item: Any = self.item
        return sum(item.encode(each) << BITS_AN_ITEM * place for place, each in enumerate(value))

    def form(self) -> dict[str, Any]:
        return {"item": self.item.form(), "places": list(self.places), "named": dict(self.named)}


Kind = Count | Choice | Switch | Several
