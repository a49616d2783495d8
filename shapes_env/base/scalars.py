from typing import Any

from shapes_env.base.option_kinds import key_values, like

__all__ = ["key_values", "like", "to_bool"]


def to_bool(value: Any) -> bool:
    return bool(like(False, "the value", value))
