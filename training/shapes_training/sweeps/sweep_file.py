"""From a sweep file or preset to a checked `Plan`. Swept values get their types by being tried in the config."""

import math
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import chdir
from itertools import permutations
from pathlib import Path
from typing import Any

from pydantic import Field, field_validator

from shapes_env.agents.specs import Spec
from shapes_env.base.documents import KeyPath, lowered, read_document
from shapes_env.base.errors import InputError, check_version
from shapes_env.base.schema import Count, Section, converted, validated
from shapes_training.config.files import ConfigSource, build_config, find_file, presets_folder
from shapes_training.config.settings import ALGORITHMS, PAST, SELF, Config
from shapes_training.migrations import FORMER_KEYS, former_preset
from shapes_training.runs.opponents import load_agents
from shapes_training.runs.start_from import starting_point
from shapes_training.sweeps.plan import MAX_TRIALS, Dimension, Options, Plan, Range, Seed, with_measurements

FORMAT_VERSION = 2

MAX_KEYS = 200

_OPPONENTS = "league.opponents"
_WEIGHTS = (_OPPONENTS, "league.starts")
"""Under `set`, such a mapping replaces the config's as a whole."""


def load_plan(source: str | os.PathLike[str]) -> Plan:
    """Read and check a sweep file, or the preset `"ppo"` or `"smoke"`. This needs no Ray.

    Every point of the grid is checked, and each choice and end of the search.
    """
    return _Planner(find_file(source, presets_folder() / "sweeps")).plan()


class SweepFile(Options):
    version: Count | None = None
    config: str = Field("default", min_length=1)
    """The preset or file that every trial starts from."""
    set: dict[str, Any] | None = None
    seeds: Any = 1
    """How many, counting up from the config's seed, or a list of them."""
    grid: dict[str, Any] | None = None
    search: dict[str, Any] | None = None

    @field_validator("version")
    @classmethod
    def _is_readable(cls, version: int) -> int:
        check_version("this sweep", version, FORMAT_VERSION)
        return version

    @field_validator("early_stopping", mode="before")
    @classmethod
    def _from_a_switch(cls, given: Any) -> Any:
        if isinstance(given, str | int):
            return {} if converted(bool, "a switch", given) else None
        return given or None


class _SeedCount(Section):
    seeds: Count = Field(ge=1, le=MAX_TRIALS)


class _SeedList(Section):
    seeds: tuple[Seed, ...] = Field(min_length=1, max_length=MAX_TRIALS)


class _Planner:
    """`fixed`, `grid` and `search` hold those sections' values as written, and `paths` where, by dotted config key."""

    def __init__(self, path: Path) -> None:
        self.name, self.folder = path.stem, path.parent.absolute()
        self.document = read_document(path)
        if self.document.data is None:
            raise InputError(f"{path} must hold keys and values, and holds nothing.")
        self.file = validated(SweepFile, self.document.data, self.document.where)
        self.paths: dict[str, KeyPath] = {}
        self.fixed, self.grid, self.search = self.dotted("set"), self.dotted("grid"), self.dotted("search")

    def refuse(self, path: KeyPath, cause: str) -> InputError:
        return InputError(f"{self.document.where(path)}: {cause}")

    def dotted(self, section: str) -> dict[str, Any]:
        """A section's values by config key, whether the keys were nested or dotted."""
        values = {}
        for key, path, value in self.leaves(getattr(self.file, section) or {}, "", (section,)):
            if key in self.paths:
                raise self.refuse(path, f"{key} is given twice, first under {self.paths[key][0]}.")
            if key == "seed" and section != "set":
                raise self.refuse(path, "list seeds under the top-level key `seeds`.")
            if len(self.paths) == MAX_KEYS:
                raise self.refuse(path, f"more config keys than the limit of {MAX_KEYS}.")
            self.paths[key], values[key] = path, value
        return values

    def leaves(self, mapping: dict[str, Any], prefix: str, path: KeyPath) -> Iterator[tuple[str, KeyPath, Any]]:
        for name, value in mapping.items():
            key, section = self.canonical(prefix + name.strip(), (*path, name)), path[0]
            is_one_value = (section == "set" and key in _WEIGHTS) or (section == "search" and _is_range(value))
            if isinstance(value, dict) and not is_one_value:
                yield from self.leaves(value, f"{key}.", (*path, name))
            elif value is not None or key not in Config.sections():
                yield key, (*path, name), value

    def canonical(self, key: str, path: KeyPath) -> str:
        """In lower case, but for an opponent's spec, whose path is taken from this file."""
        opponent = key[len(_OPPONENTS) + 1 :]
        if not key.lower().startswith(f"{_OPPONENTS}.") or opponent.lower() in (SELF, PAST):
            return key.lower()
        try:
            return f"{_OPPONENTS}.{Spec.parse(opponent).within(self.folder)}"
        except InputError as error:
            raise self.refuse(path, str(error)) from None

    def plan(self) -> Plan:
        for outer, inner in permutations(self.paths, 2):
            if outer not in self.fixed and inner.startswith(f"{outer}."):
                raise self.refuse(self.paths[inner], f"{inner} is part of {outer}, which is swept as a whole.")
        if self.search and "samples" not in self.file.model_fields_set:
            raise self.refuse(("search",), "search: needs `samples`, the number of settings to try.")
        if self.file.samples > 1 and not self.search:
            raise self.refuse(("samples",), "samples: needs a `search` to draw from.")
        if self.file.objective == "match" and "monitor.against" in self.grid | self.search:
            cause = "scores against different opponents cannot be ranked. Put one opponent under `set`."
            raise self.refuse(self.paths["monitor.against"], f"monitor.against: {cause}")
        ranges = {key: self.range(key) for key, value in self.search.items() if _is_range(value)}
        written = {
            key: [ranges[key].low, ranges[key].high] if key in ranges else self.choices(key, value)
            for key, value in (self.grid | self.search).items()
        }
        # Some values are valid only together, as a batch size is with a number of environments.
        companions = [{}, *({key: values[end] for key, values in written.items()} for end in (0, -1))]
        algorithms = ALGORITHMS if self.file.version == 1 else [lowered(name) for name in written.get("algorithm", [])]
        base = self.first_valid(self.base_source(), [self.fixed | swept for swept in companions], algorithms)
        seeds = self.seeds(base)
        trials = math.prod(len(written[key]) for key in self.grid) * self.file.samples * len(seeds)
        if max(trials, sum(map(len, written.values()))) > MAX_TRIALS:
            raise self.refuse((), f"it has more trials or values than the limit of {MAX_TRIALS:,}.")
        typed = {key: self.typed(base, key, values, companions) for key, values in written.items()}
        self.refuse_unused_keys(typed.get("algorithm", (base.algorithm,)))
        search = {key: Dimension(choices=typed[key]) for key in self.search}
        search |= {key: Dimension(range=ranges[key], whole=not isinstance(typed[key][0], float)) for key in ranges}
        plan = Plan(
            **{key: getattr(self.file, key) for key in Options.model_fields},
            name=self.name,
            base=base,
            seeds=seeds,
            grid={key: typed[key] for key in self.grid},
            search=search,
        )
        self.try_out(plan, typed)
        return plan

    def range(self, key: str) -> Range:
        where, path = self.document.where, self.paths[key]
        return validated(Range, self.search[key], lambda inner: f"{where((*path, *inner))}: {key}")

    def choices(self, key: str, value: Any) -> list[Any]:
        if not isinstance(value, list) or not value:
            wanted = "a list of values" + (", or low and high" if key in self.search else "")
            found = "nothing" if value in (None, []) else f"{value!r:.60}"
            raise self.refuse(self.paths[key], f"{key}: needs {wanted}, and has {found}.")
        return value

    def base_source(self) -> ConfigSource:
        name = self.file.config
        try:
            return former_preset(self.file.version, name) or find_file(name, presets_folder(), self.folder)
        except InputError as error:
            raise self.refuse(("config",), f"config: {error}") from None

    def seeds(self, base: Config) -> tuple[int, ...]:
        given, where = {"seeds": self.file.seeds}, self.document.where
        if not isinstance(self.file.seeds, list):
            return tuple(range(base.seed, base.seed + validated(_SeedCount, given, where).seeds))
        seeds = validated(_SeedList, given, where).seeds
        if len(set(seeds)) < len(seeds):
            raise self.refuse(("seeds",), "seeds: a seed is given twice.")
        return seeds

    def typed(self, base: Config, key: str, written: list[Any], companions: list[dict[str, Any]]) -> tuple[Any, ...]:
        """The values as the config's schema reads them."""
        values: dict[str, Any] = {}
        for each in written:
            config = self.first_valid(base, [others | {key: each} for others in companions])
            value = _read_back(config, key, each)
            if repr(value) in values:
                raise self.refuse(self.paths[key], f"{key}: has {value} twice.")
            values[repr(value)] = value
        return tuple(values.values())

    def first_valid(
        self, source: ConfigSource, attempts: list[dict[str, Any]], algorithms: Collection[str] = ALGORITHMS
    ) -> Config:
        """The config from the first overrides that give one. Failing that, the fault of the first."""
        places = {key: self.document.where(path) for key, path in self.paths.items()}
        faults = []
        for overrides in attempts:
            try:
                with chdir(self.folder):
                    return build_config(source, overrides, places, algorithms)
            except InputError as error:
                faults.append(error)
        raise faults[0]

    def refuse_unused_keys(self, algorithms: tuple[str, ...]) -> None:
        """Sweeping a key of another algorithm would train the same agent for each of its values."""
        for key in self.grid | self.search:
            section = key.partition(".")[0]
            if section in ALGORITHMS and section not in algorithms:
                raise self.refuse(self.paths[key], f"{key}: has no effect, since the algorithm is {algorithms[0]}.")

    def try_out(self, plan: Plan, typed: Mapping[str, tuple[Any, ...]]) -> None:
        """Make the config of each grid point and searched value, and load the agents that they name."""
        first = {key: typed[key][0] for key in plan.search}
        points = [plan.grid_point(number) | first for number in range(plan.grid_size)]
        points += [points[0] | {key: value} for key in plan.search for value in typed[key][1:]]
        tried = set()
        for values in points:
            try:
                config = self.first_valid(plan.base, [values])
            except InputError:
                if plan.search:  # it may draw values that do not go together: that setting fails, and the rest go on
                    continue
                raise
            start = config.start_from and (config.start_from, config.network, config.algorithm)
            agents = (config.game, *config.league.opponents, start, config.monitor.against)
            if agents in tried:
                continue
            tried.add(agents)
            try:
                load_agents(with_measurements(config, plan))
                if start:
                    starting_point(config)
            except InputError as error:
                raise self.refuse((), str(error)) from None


def _is_range(value: Any) -> bool:
    return isinstance(value, dict) and any(lowered(key) in Range.model_fields for key in value)


def _read_back(config: Config, key: str, written: Any) -> Any:
    """What the config holds at `key`, in the form in which it was written."""
    if key in FORMER_KEYS:
        return converted(FORMER_KEYS[key], key, written)
    if key.startswith(f"{_OPPONENTS}."):
        return config.league.opponents[key.removeprefix(f"{_OPPONENTS}.")]
    if isinstance(written, dict) and key != _OPPONENTS:
        return {lowered(name): _read_back(config, f"{key}.{lowered(name)}", each) for name, each in written.items()}
    value: Any = config.model_dump(mode="json")
    for step in key.split("."):
        value = value[step]
    is_schedule = isinstance(value, dict) and value.keys() >= {"start", "end"}
    return value["start"] if is_schedule and value["start"] == value["end"] else value
