"""The metrics of runs and recordings, and which of them are seeds of one learner."""

import json
import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any

from shapes_env.agents.identity import UNKNOWN, Identity, identity_of_spec, shareable_config
from shapes_env.base.errors import InputError
from shapes_env.migrations import check_options_known
from shapes_env.rule_options import OPTIONS, Rules
from shapes_training.config.settings import ALGORITHMS, PAST, SELF, Config
from shapes_training.results.run_folder import (
    RECORDING_FILE,
    UNDESCRIBED,
    Row,
    Run,
    find_learners,
    is_recording,
    read_about,
    read_recording,
)

EXPLOITABILITY, GRADE, SCORE = "exploitability", "score_vs_optimal", "score"

_MOST_KEYS_IN_A_NAME = 3
_NOT_ABOUT_LEARNING = {"version", "seed", "monitor", "report", "checkpoint_seconds"}


@dataclass(frozen=True)
class History:
    """The rows of metrics of one run or recording."""

    path: Path
    shown_path: str
    """For files that people share: it leaves out the folders above the one that was asked for."""
    label: str | None
    """A recording's own name for its learner."""
    settings: dict[str, str]
    """By dotted key, all that decides the learning but the seed and the rules."""
    is_described: bool
    """Whether the label and the settings tell this learner from any other."""
    seed: int | None
    rules: Rules
    """Of a mix, the main game."""
    is_mixed: bool
    max_cycles: int
    total_steps: int | None
    """A recording does not say where it is meant to end."""
    rows: list[Row]
    opponents: list[Identity]
    """Whom each row's `score` was measured against."""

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

    @cached_property
    def counted(self) -> list[History]:
        """The finished seeds, if there are any: one that stopped early would pass for one that learned badly.

        A seed that was run again, with the same figures, counts once.
        """
        finished = [each for each in self.histories if not each.is_unfinished]
        distinct: dict[object, History] = {}
        for each in finished or self.histories:
            figures = tuple(row.get(key) for row in each.rows for key in ("steps", SCORE, GRADE, EXPLOITABILITY))
            distinct.setdefault(each.path if each.seed is None else (each.seed, figures), each)
        return list(distinct.values())

    @property
    def seeds_text(self) -> str:
        """Such as `3`, or `2 of 3`."""
        counted, seeds = len(self.counted), len(self.histories)
        return f"{counted} of {seeds}" if counted < seeds else str(seeds)


def find_histories(folders: Sequence[Path]) -> tuple[list[History], list[str]]:
    """Each run and recording in the folders that has a row, once. Also a note on everything that is left out."""
    found: dict[Path, tuple[Path, str]] = {}
    notes = []
    for given in folders:
        if not os.path.exists(given):  # noqa: PTH110 (Path.exists raises on a name that is too long)
            raise InputError(f"There is no folder {given}.")
        inside = find_learners(given)
        if not inside:  # no error, since `runs/*` also names the files and the other folders that lie there
            notes.append(f"{_shown(given, given)} is left out: it holds no run and no recording.")
        for folder in inside:
            found.setdefault(folder.resolve(), (folder, _shown(folder, given)))

    histories = []
    for folder, shown in found.values():
        if not Run(folder).metrics:
            notes.append(f"{shown} is left out: it has no row of metrics yet.")
        elif is_recording(folder):
            histories.append(_recorded_history(folder, shown))
        else:
            histories.append(_trained_history(Run.open(folder), shown))
    if not histories:
        raise InputError(" ".join(["There is nothing to compare.", *notes[:3]]))
    return _with_distinct_opponents(histories), notes


def history_of(run: Run) -> History:
    return _with_distinct_opponents([_trained_history(run, run.path.name)])[0]


def _shown(folder: Path, given: Path) -> str:
    if not given.is_absolute() and ".." not in given.parts:
        return str(folder)
    return os.path.relpath(folder, _home(given).parent)


def _with_distinct_opponents(histories: Sequence[History]) -> list[History]:
    """Opponents that share a name get the start of their fingerprints added to it."""
    uses = Counter(each.name for each in {opponent for history in histories for opponent in history.opponents})

    def renamed(opponent: Identity) -> Identity:
        if uses[opponent.name] == 1 or opponent.fingerprint is None:
            return opponent
        return opponent._replace(name=f"{opponent.name} #{opponent.fingerprint[:7]}")

    return [replace(history, opponents=list(map(renamed, history.opponents))) for history in histories]


def _trained_history(run: Run, shown_path: str) -> History:
    config, about = run.config, read_about(run)
    learner, mix = about["learner"], config.game.mix
    settings = {key: value for key, value in used_settings(config).items() if key not in _NOT_ABOUT_LEARNING}
    settings["game"] = {"max_cycles": config.game.max_cycles} | {name: mix.values_drawn(name) for name in OPTIONS}
    if config.schedule_steps == config.total_steps:
        settings["schedule_steps"] = None  # which means the same
    undescribed = learner.pop(UNDESCRIBED, None)
    # Each file or function that it learned from needs a fingerprint, since its name may stand for anything.
    specs = [spec for spec in (*config.league.opponents, config.start_from) if spec not in (SELF, PAST, None)]
    files = [spec for spec in specs if identity_of_spec(str(spec)).fingerprint == UNKNOWN]
    known = [value for key, value in flat(learner) if key.startswith("fingerprints.") and value != UNKNOWN]
    return History(
        path=run.path,
        shown_path=shown_path,
        label=None,
        settings=dict(flat(settings | learner)),
        is_described=not undescribed and len(known) == len(files),
        seed=config.seed,
        rules=config.game.rules,
        is_mixed=config.game.is_mixed,
        max_cycles=about.get("max_cycles", config.game.match_cycles),
        total_steps=config.total_steps,
        rows=_checked_rows(run),
        opponents=run.opponents,
    )


def _recorded_history(folder: Path, shown_path: str) -> History:
    file, about = folder / RECORDING_FILE, read_recording(folder)
    check_options_known(str(file), about["rules"])
    try:
        rules = Rules.of(**about["rules"])
    except InputError as error:
        raise InputError(f"{file} is damaged. {error}") from None
    undescribed = about["settings"].pop(UNDESCRIBED, None)
    settings = dict(flat(about["settings"]))
    return History(
        path=folder,
        shown_path=shown_path,
        label=about["label"],
        settings=settings | {"game.max_cycles": str(about["max_cycles"])},
        is_described=not undescribed and bool(about["label"] or settings),
        seed=about["seed"],
        rules=rules,
        is_mixed=False,
        max_cycles=about["max_cycles"],
        total_steps=None,
        rows=_checked_rows(Run(folder)),
        opponents=Run(folder).opponents,
    )


def used_settings(config: Config) -> dict[str, Any]:
    """The config without the algorithm that it does not use, and without the folders of the agents that it names."""
    return shareable_config(config.model_dump(mode="json", exclude=set(ALGORITHMS) - {config.algorithm}))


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


def grouped(histories: Sequence[History]) -> tuple[list[Group], list[str]]:
    """Groups in the order of their first members, each with a name of its own. Also notes on those kept apart."""
    alike: dict[object, list[History]] = defaultdict(list)
    for history in histories:
        alike[history.label, history.rules, frozenset(history.settings.items())].append(history)
    members, notes = [], []
    for lookalikes in alike.values():
        by_home: dict[Path, list[History]] = defaultdict(list)
        for history in lookalikes:
            is_other_number = history.path.name.isdigit() and history.path.name != str(history.seed)  # such as a width
            by_home[history.path if is_other_number else history.home].append(history)
        if len(by_home) == 1 or all(each.is_described for each in lookalikes):
            members.append(lookalikes)
            continue
        for home, seeds in by_home.items():
            members.append([replace(each, settings=each.settings | {"folder": home.name}) for each in seeds])
        notes.append(
            f"{', '.join(home.name for home in by_home)} are kept apart: their settings agree, but do not describe "
            "all of the learner. If they are seeds of one, name them seed-0, seed-1 and so on, in one folder."
        )
    plain_names = [_plain_name(each) for each in members]

    groups, uses = [], Counter[str]()
    for plain_name, own in zip(plain_names, members, strict=True):
        namesakes = [each[0] for name, each in zip(plain_names, members, strict=True) if name == plain_name]
        name = plain_name + _differences(own[0], namesakes)
        uses[name] += 1
        groups.append(Group(name if uses[name] == 1 else f"{name} #{uses[name]}", own))
    return groups, notes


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
