"""What a sweep is to try. A setting gives each swept key a value, and a trial trains a setting from one seed."""

import json
import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from shapes_env.base.errors import InputError
from shapes_env.base.schema import AnyCase, Count, Number, Section, Switch
from shapes_training.config.files import build_config
from shapes_training.config.settings import Config

MAX_TRIALS = 10_000

Seed = Annotated[Count, Field(ge=0, lt=2**63)]


class Objective(NamedTuple):
    column: str
    """Its key in a row of metrics."""
    words: str
    lower_is_better: bool = False
    digits: int = 4

    def merit(self, score: float) -> float:
        """The score, turned so that higher is better."""
        return -score if self.lower_is_better else score

    def text(self, score: float | None) -> str:
        return "-" if score is None else f"{score:.{self.digits}f}"


OBJECTIVES = {
    "quick_grade": Objective("score_vs_optimal", "the quick grade"),
    "match": Objective("score", "the score in the monitor's match"),
    "exploitability": Objective("exploitability", "exploitability (lower is better)", lower_is_better=True, digits=5),
}


class Range(Section):
    low: Number
    high: Number
    log: Switch = False
    """Whether to draw evenly from the logarithm."""

    @model_validator(mode="after")
    def _can_be_drawn_from(self) -> Self:
        if self.low >= self.high:
            raise InputError(f"low ({self.low:g}) must be below high ({self.high:g})")
        if self.log and self.low <= 0:
            raise InputError("with log, low must be above 0")
        return self


class Dimension(Section):
    """One searched key: either choices, or a range."""

    choices: tuple[Any, ...] = ()
    range: Range | None = None
    whole: bool = False

    def __str__(self) -> str:
        if self.range is None:
            return ", ".join(map(value_text, self.choices))
        text = f"{self.range.low:g} to {self.range.high:g}"
        if self.whole:
            text += ", whole"
        return f"{text}, log" if self.range.log else text


class EarlyStopping(Section):
    after: Number = Field(0.25, ge=0.01, lt=1)
    """The share of its steps that a trial has done when it is first compared."""
    keep: Number = Field(0.5, ge=0.05, le=0.95)
    """The share of settings that go on at each comparison."""

    @property
    def rungs(self) -> list[float]:
        """The shares of the steps at which settings are compared."""
        shares = [self.after]
        while (share := shares[-1] / self.keep) < 1 - 1e-9:
            shares.append(share)
        return shares


class Options(Section):
    """What a sweep file and its plan have in common."""

    objective: Annotated[Literal["quick_grade", "match", "exploitability"], AnyCase] = "quick_grade"
    """The score against `optimal`, the score in the config's `monitor` match, or the exact exploitability."""
    samples: Count = Field(1, ge=1, le=MAX_TRIALS)
    """How many settings the search tries at each point of the grid."""
    early_stopping: EarlyStopping | None = None
    """When settings are compared (`after`), and the share that go on (`keep`). Empty means that all finish."""
    max_concurrent: Annotated[Count, Field(ge=1, le=MAX_TRIALS)] | None = None
    """How many trials run at once. Empty means as many as there are CPUs and GPUs for."""
    retries: Count = Field(3, ge=0, le=100)
    """How often a trial starts again after an error or a lost node."""


class Plan(Options):
    """A checked sweep file. Its values have their types, and its paths are absolute."""

    name: str
    """That of the preset or file."""
    base: Config
    """The config that every trial starts from."""
    seeds: tuple[Seed, ...] = Field(min_length=1)
    """Each setting trains once from each of these."""
    grid: dict[str, tuple[Any, ...]]
    """By dotted config key, the values to combine."""
    search: dict[str, Dimension]
    """By dotted config key, the choices or the range to draw from."""

    @property
    def grid_size(self) -> int:
        """How many points the grid has."""
        return math.prod(map(len, self.grid.values()))

    @property
    def settings(self) -> int:
        """How many settings are tried: `samples` at each point of the grid."""
        return self.grid_size * self.samples

    @property
    def trials(self) -> int:
        """How many runs are trained: one for each setting and seed."""
        return self.settings * len(self.seeds)

    def grid_point(self, setting: int) -> dict[str, Any]:
        """A setting's values on the grid. Settings go through it with the last key fastest, and then again."""
        point = {}
        for key, values in reversed(self.grid.items()):
            setting, place = divmod(setting, len(values))
            point[key] = values[place]
        return dict(reversed(point.items()))

    def resources(self, values: Mapping[str, Any]) -> dict[str, int]:
        """What a trial with these values, by dotted config key, asks of Ray."""
        on_gpu = values.get("device", self.base.device).startswith("cuda")
        return {"CPU": int(values.get("threads", self.base.threads)), "GPU": int(on_gpu)}

    def config(self, values: Mapping[str, Any], seed: int) -> Config:
        """A trial's config, from its values by dotted key. It measures itself as the sweep needs."""
        config = build_config(self.base, {**values, "seed": seed}, places=dict.fromkeys(values, "The setting"))
        return with_measurements(config, self)

    def summary(self) -> str:
        """The plan in words, a line for each swept key."""
        lines = [
            f"Trials: {self.trials:,}. Settings: {self.settings:,}. Seeds: {', '.join(map(str, self.seeds))}.",
            f"Objective: {OBJECTIVES[self.objective].words}.",
        ]
        if "total_steps" not in self.grid | self.search:
            lines.append(f"Steps in a trial: {self.base.total_steps:,}.")
        if (rule := self.early_stopping) is not None:
            rungs = ", ".join(f"{rung:.0%}" for rung in rule.rungs)
            lines.append(f"The best {rule.keep:.0%} go on at {rungs} of the steps.")
        lines += [f"Grid {key}: {', '.join(map(value_text, values))}" for key, values in self.grid.items()]
        lines += [f"Search {key}: {dimension}" for key, dimension in self.search.items()]
        return "\n".join(lines)


def with_measurements(config: Config, options: Options) -> Config:
    """The config, measuring itself as the objective and the early stopping need."""
    monitor: dict[str, Any] = {}
    if options.objective == "quick_grade":
        if config.game.rules.num_players != 2:
            raise InputError("The objective quick_grade is for two players. Write `objective: match`.")
        monitor["quick_grade"] = True
    if options.objective == "exploitability":
        if config.game.rules.num_players > 3:
            raise InputError("The objective exploitability is for two or three players. Write `objective: match`.")
        monitor["exploitability"] = True
    if options.early_stopping is not None:
        monitor["every"] = min(config.monitor.every, math.ceil(config.total_steps * options.early_stopping.after))
    return config.model_copy(update={"monitor": config.monitor.model_copy(update=monitor)})


def value_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
