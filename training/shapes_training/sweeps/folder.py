"""The folder that a sweep writes: its plan and results as JSON, which is all that resuming needs, and its runs."""

import json
import os
import re
import statistics
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from pydantic import TypeAdapter

from shapes_env.base.display import Block, Displayed, Table
from shapes_env.base.errors import InputError, check_version
from shapes_env.base.files import write_atomically
from shapes_env.base.shell import command_line
from shapes_training.config.files import config_text, load_config
from shapes_training.results.run_folder import Run, read_json
from shapes_training.sweeps.plan import OBJECTIVES, Plan, value_text

FORMAT_VERSION = 2

PLAN_FILE = "sweep.json"
_RECORD_FILE = "setting.json"

Status = Literal["waiting", "running", "finished", "stopped", "failed"]
Stored = TypeVar("Stored")


@dataclass
class Trial:
    """One setting, trained from one seed."""

    seed: int
    """The seed of its run."""
    status: Status = "waiting"
    """`waiting`, `running`, `finished`, `failed`, or `stopped`: by early stopping, or since another seed failed."""
    steps: int = 0
    """How many steps it has trained."""
    curve: list[tuple[float, float]] = field(default_factory=list)
    """The share of the steps done, and the objective, at each measurement."""
    nodes: list[str] = field(default_factory=list)
    """The Ray nodes that it reported from, in order, each by the start of its id."""
    restarts: int = 0
    """How often it started again after an error or a lost node."""
    error: str | None = None
    """Why it failed, if it did."""


@dataclass
class Setting:
    """A value for each swept key, and the trials that train it."""

    number: int
    """From 0, in the order in which the settings were drawn."""
    values: dict[str, Any]
    """By dotted config key."""
    trials: list[Trial]
    """One for each seed."""

    @property
    def status(self) -> Status:
        """Finished only when all its trials are."""
        order: tuple[Status, ...] = ("running", "waiting", "failed", "stopped", "finished")
        return min((trial.status for trial in self.trials), key=order.index)

    @property
    def is_done(self) -> bool:
        """Whether a resumed sweep leaves it as it is."""
        return self.status in ("finished", "stopped")

    @property
    def scores(self) -> list[float]:
        """The latest value of the objective in each trial that has one."""
        return [trial.curve[-1][1] for trial in self.trials if trial.curve]

    @property
    def score(self) -> float | None:
        """The mean of `scores`, or None before the first."""
        return statistics.fmean(self.scores) if self.scores else None

    @property
    def curve(self) -> list[tuple[float, float]]:
        """The mean of the curves of the trials that have begun, as far as all of them go."""
        measurements = zip(*(trial.curve for trial in self.trials if trial.curve), strict=False)
        return [(points[0][0], statistics.fmean(score for _, score in points)) for points in measurements]


@dataclass
class Sweep(Displayed):
    """A sweep's folder, and its results so far."""

    path: Path
    """The folder."""
    plan: Plan = field(repr=False)
    """What the sweep is to try."""
    settings: list[Setting] = field(default_factory=list, repr=False)
    """The settings that have been drawn so far, by number."""

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        """The sweep in a folder that `run_sweep` wrote. This needs no Ray."""
        folder = Path(os.path.expanduser(path))  # noqa: PTH111
        if not os.path.isfile(folder / PLAN_FILE):  # noqa: PTH113
            raise InputError(f"{folder} is not a sweep folder: it has no {PLAN_FILE}.")
        plan = read_plan(folder)
        homes = [_setting_folder(folder, number) for number in range(plan.settings)]
        read_setting, settings = TypeAdapter(Setting).validate_python, []
        for number, home in enumerate(homes):
            if not (record := home / _RECORD_FILE).exists():
                # Drawn again, the setting might get other values than those its runs were trained with.
                if any(home.glob("seed-*")) or any(later.exists() for later in homes[number + 1 :]):
                    raise InputError(f"{folder} is damaged: {record} is missing.")
                break
            setting = _read(record, "setting", read_setting)
            seeds = tuple(trial.seed for trial in setting.trials)
            if (setting.number, set(setting.values), seeds) != (number, {*plan.grid, *plan.search}, plan.seeds):
                raise InputError(f"{record} does not belong to the sweep in {folder}.")
            settings.append(setting)
        return cls(folder, plan, settings)

    @property
    def ranking(self) -> list[Setting]:
        """The finished settings from best to worst, then the others."""
        merit = OBJECTIVES[self.plan.objective].merit
        return sorted(
            self.settings, key=lambda each: (each.status != "finished", each.score is None, -merit(each.score or 0))
        )

    @property
    def best(self) -> Setting | None:
        """The finished setting with the best mean score over its seeds."""
        return next((each for each in self.ranking if each.status == "finished"), None)

    @property
    def best_config_file(self) -> Path:
        """The path of `best.yaml`, the best setting's config, which `train` takes."""
        return self.path / "best.yaml"

    def run(self, setting: Setting, seed: int) -> Run:
        """A trial's run folder."""
        return trial_run(self.path, setting.number, seed)

    def describe(self) -> list[Block]:
        """The ranking, the failures and the best setting."""
        objective = OBJECTIVES[self.plan.objective]
        rows = [self._row(setting) for setting in self.ranking]
        title = f"Settings by {objective.words}, the finished ones first."
        blocks: list[Block] = [Table(title, list(rows[0]), [list(row.values()) for row in rows])] if rows else []
        for setting in self.settings:
            failed = [trial for trial in setting.trials if trial.status == "failed"]
            blocks += [f"Setting {setting.number}, seed {trial.seed} failed: {trial.error}" for trial in failed]
        if (best := self.best) is not None:
            blocks.append(f"Setting {best.number} is best. Its runs are in {_setting_folder(self.path, best.number)}.")
            blocks.append(f"Train it again with: {command_line('shapes', 'train', self.best_config_file)}")
        return blocks

    def _row(self, setting: Setting) -> dict[str, str]:
        objective, scores = OBJECTIVES[self.plan.objective], setting.scores
        row = {"setting": str(setting.number)} | {key: value_text(value) for key, value in setting.values.items()}
        row["exploitability" if objective.lower_is_better else "score"] = objective.text(setting.score)
        if len(self.plan.seeds) > 1:
            row["by seed"] = f"{objective.text(min(scores))} to {objective.text(max(scores))}" if scores else "-"
        row["steps"] = f"{sum(trial.steps for trial in setting.trials):,}"
        statuses = Counter(trial.status for trial in setting.trials)
        row["trials"] = ", ".join(f"{count} {status}" for status, count in statuses.items())
        return row


def trial_run(folder: Path, setting: int, seed: int) -> Run:
    return Run(_setting_folder(folder, setting) / f"seed-{seed}")


def _setting_folder(folder: Path, number: int) -> Path:
    return folder / f"setting-{number:03}"


def read_plan(folder: Path) -> Plan:
    def plan_of(stored: dict[str, Any]) -> Plan:
        # The base config states its own version, and `load_config` upgrades it.
        return Plan.model_validate(stored | {"base": load_config(dict(stored["base"]))})

    return _read(folder / PLAN_FILE, "sweep", plan_of)


def _read(path: Path, kind: str, parse: Callable[[Any], Stored]) -> Stored:
    stored = read_json(path)
    check_version(str(path), stored.get("version"), FORMAT_VERSION)
    try:
        return parse(stored[kind])
    except (ValueError, LookupError, TypeError):
        raise InputError(f"{path} is damaged: it is not the JSON that a sweep writes.") from None


def _write(path: Path, kind: str, content: dict[str, Any]) -> None:
    write_atomically(path, json.dumps({"format": kind, "version": FORMAT_VERSION, kind: content}, indent=2).encode())


def write_plan(sweep: Sweep) -> None:
    _write(sweep.path / PLAN_FILE, "sweep", sweep.plan.model_dump(mode="json"))


def write_setting(sweep: Sweep, setting: Setting) -> None:
    home = _setting_folder(sweep.path, setting.number)
    home.mkdir(exist_ok=True)
    _write(home / _RECORD_FILE, "setting", asdict(setting))


def write_best(sweep: Sweep) -> None:
    """A file that someone has edited stays as it is."""
    if (best := sweep.best) is None:
        return
    path, seed = sweep.best_config_file, sweep.plan.seeds[0]
    others = [setting for setting in sweep.ranking[1:] if setting.status == "finished"]
    if not path.exists() or any(_wrote_best_file(sweep, each) for each in others):
        write_atomically(path, (_title(sweep, best) + config_text(sweep.plan.config(best.values, seed))).encode())
    elif not _wrote_best_file(sweep, best):
        own = sweep.run(best, seed).config_file
        warnings.warn(f"{path} has been edited, so it stays. The best setting's own config is {own}.", stacklevel=1)


def _title(sweep: Sweep, setting: Setting) -> str:
    figure = "an exploitability" if sweep.plan.objective == "exploitability" else "a score"
    return f"# Setting {setting.number}, the best of its sweep, with {figure} of {setting.score:.5f}.\n"


def _wrote_best_file(sweep: Sweep, setting: Setting) -> bool:
    """Whether best.yaml holds this setting's title and config, and no further comment."""
    content, title = sweep.best_config_file.read_bytes(), _title(sweep, setting).encode()
    if not content.startswith(title) or re.search(rb"\s#", content):
        return False
    try:
        return load_config(sweep.best_config_file) == sweep.plan.config(setting.values, sweep.plan.seeds[0])
    except InputError:
        return False
