"""The metrics of runs and recordings, and which of them are seeds of one learner."""

import json
import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

from shapes_env.base.errors import InputError, check_version
from shapes_env.migrations import check_options_known
from shapes_env.rule_options import Rules
from shapes_training.config.settings import Config
from shapes_training.results.run_folder import RECORDING_FILE, RECORDING_VERSION, Row, Run, find_learners, read_json

EXPLOITABILITY, GRADE, SCORE = "exploitability", "score_vs_optimal", "score"

_MOST_KEYS_IN_A_NAME = 3
_NOT_ABOUT_LEARNING = {"version", "seed", "monitor", "report", "checkpoint_seconds"}
_IN_A_RECORDING: dict[str, tuple[type, ...]] = {
    "label": (str, type(None)),
    "settings": (dict,),
    "seed": (int, type(None)),
    "rules": (dict,),
    "max_cycles": (int,),
    "against": (str,),
}


@dataclass(frozen=True)
class History:
    """The rows of metrics of one run or recording."""

    path: Path
    label: str | None
    """A recording's own name for its learner."""
    settings: dict[str, str]
    """By dotted key, all that decides the learning but the seed and the rules."""
    seed: int | None
    rules: Rules
    max_cycles: int
    against: str
    """The opponent in each row's `score`."""
    total_steps: int | None
    """A recording does not say where it is meant to end."""
    rows: list[Row]

    @property
    def is_unfinished(self) -> bool:
        return not self.rows or self.rows[-1]["steps"] < (self.total_steps or 0)

    @property
    def home(self) -> Path:
        """The folder that is named for the learner."""
        return _home(self.path)


@dataclass(frozen=True)
class Group:
    """The seeds of one learner."""

    name: str
    histories: list[History]

    @property
    def counted(self) -> list[History]:
        """The finished seeds, if there are any: one that stopped early would pass for one that learned badly."""
        finished = [each for each in self.histories if not each.is_unfinished]
        return finished or self.histories

    @property
    def seeds_text(self) -> str:
        """Such as `3`, or `2 of 3`."""
        counted, seeds = len(self.counted), len(self.histories)
        return f"{counted} of {seeds}" if counted < seeds else str(seeds)


def find_histories(folders: Sequence[Path]) -> tuple[list[History], list[str]]:
    """Each run and recording in the folders that has a row, once. Also a note on everything that is left out."""
    found: dict[Path, Path] = {}
    notes = []
    for given in folders:
        if not os.path.exists(given):  # noqa: PTH110 (Path.exists raises on a name that is too long)
            raise InputError(f"There is no folder {given}.")
        inside = find_learners(given)
        if not inside:  # no error, since `runs/*` also names the files and the other folders that lie there
            notes.append(f"{given} is left out: it holds no run and no recording.")
        for folder in inside:
            found.setdefault(folder.resolve(), folder)

    histories = []
    for folder in found.values():
        if not Run(folder).metrics:
            notes.append(f"{folder} is left out: it has no row of metrics yet.")
        elif (folder / RECORDING_FILE).exists():
            histories.append(_recorded_history(folder))
        else:
            histories.append(history_of(Run.open(folder)))
    if not histories:
        raise InputError(" ".join(["There is nothing to compare.", *notes[:3]]))
    return histories, notes


def history_of(run: Run) -> History:
    config = run.config
    settings = {key: value for key, value in used_settings(config).items() if key not in _NOT_ABOUT_LEARNING}
    settings["game"] = {"max_cycles": config.game.max_cycles} | config.game.mix.lists()
    if config.schedule_steps == config.total_steps:
        settings["schedule_steps"] = None  # which means the same
    return History(
        path=run.path,
        label=None,
        settings=dict(flat(settings)),
        seed=config.seed,
        rules=config.game.rules,
        max_cycles=config.game.max_cycles,
        against=config.monitor.against,
        total_steps=config.total_steps,
        rows=_checked_rows(run),
    )


def _recorded_history(folder: Path) -> History:
    file = folder / RECORDING_FILE
    about = read_json(file)
    check_version(str(file), about.get("version"), RECORDING_VERSION)
    for key, kinds in _IN_A_RECORDING.items():
        if key not in about or type(about[key]) not in kinds:
            raise InputError(f"{file} is damaged: its {key!r} is missing, or of the wrong type.")
    check_options_known(str(file), about["rules"])
    try:
        rules = Rules.of(**about["rules"])
    except InputError as error:
        raise InputError(f"{file} is damaged. {error}") from None
    settings = dict(flat(about["settings"]))
    if about["label"] is None and not settings:
        settings["folder"] = str(_home(folder).resolve())  # nothing else tells this learner from another
    return History(
        path=folder,
        label=about["label"],
        settings=settings | {"game.max_cycles": str(about["max_cycles"])},
        seed=about["seed"],
        rules=rules,
        max_cycles=about["max_cycles"],
        against=about["against"],
        total_steps=None,
        rows=_checked_rows(Run(folder)),
    )


def used_settings(config: Config) -> dict[str, Any]:
    """The config without the section of the algorithm that it does not use."""
    return config.model_dump(mode="json", exclude={"ppo", "dqn"} - {config.algorithm})


def flat(section: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each dotted key, with its value as text."""
    for key, value in section.items():
        if isinstance(value, dict):
            yield from flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _home(folder: Path) -> Path:
    path = Path(os.path.abspath(folder))  # noqa: PTH100 (links keep their own names)
    return path.parent if re.fullmatch(r"(seed[-_]?)?\d+", path.name) else path


def _checked_rows(run: Run) -> list[Row]:
    rows = run.metrics
    for line, row in enumerate(rows, 1):
        damaged = f"The metrics of {run.path} are damaged: line {line}"
        for key in _expected_numbers(row):
            if type(row.get(key)) not in (int, float) or not math.isfinite(row[key]):
                raise InputError(f"{damaged} has no number for {key!r}.")
        for clock in ("steps", "seconds"):
            if line > 1 and row[clock] < rows[line - 2][clock]:
                raise InputError(f"{damaged} has fewer {clock} than the line before it.")
    return rows


def _expected_numbers(row: Row) -> list[str]:
    """A row may have no exact figures, and older runs logged no intervals."""
    keys = ["steps", "seconds", SCORE]
    keys += [key for key in (GRADE, EXPLOITABILITY, "exploitability_error") if key in row]
    for score in (SCORE, GRADE):
        if f"{score}_low" in row or f"{score}_high" in row:
            keys += [f"{score}_low", f"{score}_high"]
    return keys


def grouped(histories: Sequence[History]) -> list[Group]:
    """In the order of their first members. No two have the same name."""
    by_learner: dict[object, list[History]] = defaultdict(list)
    for history in histories:
        by_learner[history.label, history.rules, frozenset(history.settings.items())].append(history)
    members = list(by_learner.values())
    plain_names = [_plain_name(each) for each in members]

    groups, uses = [], Counter[str]()
    for plain_name, own in zip(plain_names, members, strict=True):
        namesakes = [each[0] for name, each in zip(plain_names, members, strict=True) if name == plain_name]
        name = plain_name + _differences(own[0], namesakes)
        uses[name] += 1
        groups.append(Group(name if uses[name] == 1 else f"{name} #{uses[name]}", own))
    return groups


def _plain_name(seeds: Sequence[History]) -> str:
    """The label, or else the words that the folders' names begin with."""
    if seeds[0].label:
        return seeds[0].label
    names = list(dict.fromkeys(each.home.name for each in seeds))
    if len(names) == 1:
        return names[0]
    pieces = zip(*(re.split(r"([-_. ])", name) for name in names), strict=False)
    shared = "".join(same[0] for same in takewhile(lambda each: len(set(each)) == 1, pieces)).strip("-_. ")
    if shared:
        return shared
    return " + ".join(names if len(names) == 2 else [*names[:2], "..."])


def _differences(own: History, namesakes: Sequence[History]) -> str:
    """Its values for the keys that differ. Of many such keys, only those that are needed to tell all apart."""

    def kinds(keys: Sequence[str]) -> int:
        return len({tuple(each.settings.get(key) for key in keys) for each in namesakes})

    all_keys = dict.fromkeys(key for each in namesakes for key in each.settings)
    shown = differing = [key for key in all_keys if kinds([key]) > 1]
    if len(differing) > _MOST_KEYS_IN_A_NAME:
        shown = []
        for key in differing:
            if kinds([*shown, key]) > kinds(shown):
                shown.append(key)
    parts = [f"{key}={own.settings[key]}" for key in shown if key in own.settings]
    if parts and len(shown) < len(differing):
        parts.append("...")
    return f" ({', '.join(parts)})" if parts else ""
