"""What an environment writes on its observation space, so that a model which keeps the space knows its game.

It is plain data, so a file that holds it opens without Shapes. Spaces compare equal whatever their stamps. A wrapper
that makes a new space drops the stamp, so its absence says that something may have stood in between.
"""

from typing import Any, NamedTuple, Self

from gymnasium import spaces

from shapes_env.base.errors import InputError, check_version
from shapes_env.game.rule_list import RuleList
from shapes_env.migrations import STAMP_VERSION, check_options_known, upgrade_stamp

_ATTRIBUTE = "shapes_stamp"


class Stamp(NamedTuple):
    games: RuleList
    illegal_action: str
    """The environment's: "raise", "roll" or "lose"."""

    def put_on(self, space: spaces.Box) -> None:
        games = {"rules": [rules.as_dict() for rules in self.games.each], "observe_rules": bool(self.games.observed)}
        setattr(space, _ATTRIBUTE, {"version": STAMP_VERSION, **games, "illegal_action": self.illegal_action})

    @classmethod
    def on(cls, space: spaces.Space[Any], owner: str) -> Self | None:
        """The stamp on a space, or on an entry of a `Dict`. `owner` starts an error's message."""
        if isinstance(space, spaces.Dict):
            return next(filter(None, (cls.on(entry, owner) for entry in space.values())), None)
        if (stored := getattr(space, _ATTRIBUTE, None)) is None:
            return None
        damaged = InputError(f"{owner} is damaged: the stamp on its observation space does not give its rules.")
        if not isinstance(stored, dict):
            raise damaged
        check_version(f"The stamp of {owner}", stored.get("version"), STAMP_VERSION)
        stored = upgrade_stamp(stored)
        if not isinstance(listed := stored.get("rules"), list):
            raise damaged
        for rules in listed:
            check_options_known(owner, rules)
        try:
            return cls(RuleList.read(listed, stored["observe_rules"], {}), stored["illegal_action"])
        except (ValueError, LookupError, TypeError):
            raise damaged from None
