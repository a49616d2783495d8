"""How an agent is spelled: a name, a path or an address, then any `,key=value` settings."""

import os
import re
from pathlib import Path
from typing import NamedTuple, Self

from shapes_env.base.errors import InputError
from shapes_env.base.option_kinds import key_values, like
from shapes_env.game.messages import NAMES as BUILT_INS

NAMES = (*BUILT_INS, "heuristic", "lookahead", "pretrained")

_SETTINGS = re.compile(r"(?:,\s*\w+\s*=[^,=/\\]*)+$")
# The one setting whose value is a path, and so may hold any character.
_STATISTICS = re.compile(r",\s*vecnormalize\s*=", re.IGNORECASE)
_IN_FILE = re.compile(r"(.+\.py):([\w.]+)")
_IN_MODULE = re.compile(r"([A-Za-z_][\w.]*):([\w.]+)")


class Spec(NamedTuple):
    """Exactly one of `name`, `path` and `module` is set."""

    settings: dict[str, str]
    name: str | None = None
    path: Path | None = None
    module: str | None = None
    attribute: str | None = None

    @classmethod
    def parse(cls, text: str | os.PathLike[str]) -> Self:
        """A name wins over a folder that is called the same: write `./trader` for the folder."""
        if isinstance(text, os.PathLike):
            return cls({}, path=Path(os.path.expanduser(text)))  # noqa: PTH111
        if not isinstance(text, str) or not text.strip() or "\0" in text or len(text) > 4096:
            raise InputError(
                f"An agent is a name, a path or a policy, not {text!r:.100}. "
                "For a model or a bot of another library, use its adapter: from_sb3, from_torch or as_policy. "
                "Weights by agent go into Mixture(...), and a table of actions into mdp.policy(...)."
            )
        target, assignments = (text.strip(), []) if os.path.exists(text.strip()) else _split(text.strip())  # noqa: PTH110
        settings = {key.lower(): value for key, value in key_values(assignments).items()}
        if target.lower() in NAMES:
            return cls(settings, name=target.lower())
        if match := _IN_FILE.fullmatch(target):
            return cls.parse(Path(match[1]))._replace(settings=settings, attribute=match[2])
        if match := _IN_MODULE.fullmatch(target):
            return cls(settings, module=match[1], attribute=match[2])
        return cls.parse(Path(target))._replace(settings=settings)

    @property
    def vecnormalize(self) -> Path | bool | None:
        """The file of statistics that the setting names, False if it is off, or None if it is not given."""
        if "vecnormalize" not in self.settings:
            return None
        value = self.settings["vecnormalize"]
        try:
            switched_on = like(False, "vecnormalize", value or True)
        except InputError:
            return Path(os.path.expanduser(value))  # noqa: PTH111
        if switched_on:
            raise InputError(f"vecnormalize in {self} must be the file that VecNormalize.save wrote, or false.")
        return False

    def within(self, folder: Path) -> Self:
        """The same spec, with relative paths taken from `folder`."""
        if self.path is None:
            return self
        settings = dict(self.settings)
        if isinstance(statistics := self.vecnormalize, Path):
            settings["vecnormalize"] = str((folder / statistics).resolve())
        return self._replace(path=(folder / self.path).resolve(), settings=settings)

    def __str__(self) -> str:
        target = str(self.name or self.path or self.module) + (f":{self.attribute}" if self.attribute else "")
        return ",".join([target, *(f"{key}={value}" for key, value in self.settings.items())])


def _split(text: str) -> tuple[str, list[str]]:
    """What comes before the settings, and each `key=value`."""
    before, *after = _STATISTICS.split(text)
    target, assignments = _split_tail(before)
    for file, others in map(_split_tail, after):
        assignments += [f"vecnormalize={file}", *others]
    return target, assignments


def _split_tail(text: str) -> tuple[str, list[str]]:
    tail = _SETTINGS.search(text)
    return (text[: tail.start()].strip(), tail[0].split(",")[1:]) if tail else (text.strip(), [])
