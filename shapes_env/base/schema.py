"""What the schemas of user-written files share: their value types, and errors that name a file and line."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, FiniteFloat, TypeAdapter, ValidationError, model_validator

from shapes_env.base.documents import KeyPath, lowered
from shapes_env.base.errors import InputError, suggestion

_NUMBER = "must be a number, written like 0.5, 2000 or 2e3"
_CAUSES = {
    "bool_parsing": "must be true or false",
    "bool_type": "must be true or false",
    "dict_type": "must hold keys and values",
    "model_type": "must hold keys and values",
    "float_parsing": _NUMBER,
    "float_type": _NUMBER,
    "int_from_float": "must be a whole number",
    "int_parsing": "must be a whole number, written like 2000, 2_000 or 2e3",
    "int_type": "must be a whole number",
    "list_type": "must be a list",
    "tuple_type": "must be a list",
    "string_type": "must be text",
}
"""By pydantic's type of error, where its own words speak of Python."""


def _not_a_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise InputError(f"must be a number, not {value}")
    return value


def _count(value: Any) -> Any:
    """To pydantic, `1e6` is no integer and `2.000` is 2."""
    if isinstance(value, str) and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", value.strip()):
        raise InputError(f"the point in {value!r} is ambiguous: write thousands as 1_000")
    if isinstance(value, str) and "e" in value.lower():
        with suppress(ValueError):
            return float(value)
    return _not_a_switch(value)


Count = Annotated[int, BeforeValidator(_count)]
Number = Annotated[FiniteFloat, BeforeValidator(_not_a_switch)]
Switch = Annotated[bool, BeforeValidator(lowered)]
AnyCase = BeforeValidator(lowered)
OneOrMore = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])

_ADAPTERS: dict[type, TypeAdapter[Any]] = {
    int: TypeAdapter(Count),
    float: TypeAdapter(Number),
    bool: TypeAdapter(Switch),
}


class Section(BaseModel):
    """Keys in any letter case, and none that is unknown. It may be given as any mapping, or left empty."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _know_every_key(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return {} if given is None else given
        values, known = {}, cls.model_fields
        for key, value in given.items():
            name = lowered(str(key))
            if name not in known:
                raise BadKeyError(str(key), f"unknown key. {cls._hint(name)}")
            if name in values:
                raise BadKeyError(name, f"{name!r} is given twice")
            values[name] = value
        return values

    @classmethod
    def _hint(cls, key: str) -> str:
        if homes := [f"'{name}.{key}'" for name, inner in cls.sections().items() if key in inner.model_fields]:
            return f"Did you mean {' or '.join(homes)}?"
        return suggestion(key, cls.model_fields)

    @classmethod
    def sections(cls) -> dict[str, type["Section"]]:
        """The keys that hold further sections."""
        kinds = {name: field.annotation for name, field in cls.model_fields.items()}
        return {name: kind for name, kind in kinds.items() if isinstance(kind, type) and issubclass(kind, Section)}


class BadKeyError(InputError):
    def __init__(self, key: str, cause: str) -> None:
        super().__init__(cause)
        self.key = key


class ConflictError(InputError):
    """The `keys` disagree. Each is dotted, and may be a whole section."""

    def __init__(self, message: str, *keys: str) -> None:
        super().__init__(message)
        self.paths = [tuple(key.split(".")) for key in keys]

    def last_of(self, written: Sequence[KeyPath]) -> KeyPath:
        """The key to blame: of those in conflict, the one that was written last."""
        involved = [path for path in written if any(path[: len(own)] == own for own in self.paths)]
        return involved[-1] if involved else ()


Model = TypeVar("Model", bound=Section)


def validated(model: type[Model], data: Any, where: Callable[[KeyPath], str], written: Sequence[KeyPath] = ()) -> Model:
    """The checked model, or an InputError about the first fault.

    `where` finds a key's file and line, and `written` has the keys in the order in which they were set.
    """
    try:
        return model.model_validate(data)
    except ValidationError as error:
        fault = error.errors()[0]
    path: KeyPath = tuple(step for step in fault["loc"] if step != "[key]")
    own, cause = fault.get("ctx", {}).get("error"), _cause(fault)
    if isinstance(own, BadKeyError):
        path = (*path, own.key)
    place, key = where(own.last_of(written) if isinstance(own, ConflictError) else path), ".".join(map(str, path))
    if key and place != f"--set {key}":
        place += f": {key}"
    raise InputError(f"{place}: {cause}{'' if cause.endswith(('.', '?')) else '.'}")


def converted(kind: type, name: str, written: Any) -> Any:
    """One value as an int, a float or a bool. For any other `kind` it stays as it is. `name` starts the error."""
    try:
        return _ADAPTERS[kind].validate_python(written) if kind in _ADAPTERS else written
    except ValidationError as error:
        raise InputError(f"{name}: {_cause(error.errors()[0])}.") from None


def _cause(fault: Mapping[str, Any]) -> str:
    if own := fault.get("ctx", {}).get("error"):
        return str(own)
    if fault["type"] == "missing":
        return "is missing"
    if fault["input"] is None:
        return "needs a value"
    if fault["type"] == "too_long":
        return f"has {len(fault['input']):,} items, which is more than the limit of {fault['ctx']['max_length']:,}"
    wanted = _CAUSES.get(fault["type"]) or re.sub(r"^\w+ should", "must", fault["msg"])
    return f"{wanted}, not {fault['input']!r:.60}"
