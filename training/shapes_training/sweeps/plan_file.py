"""From a sweep file or preset to a checked `Plan`."""

import math
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import chdir
from itertools import permutations
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, field_validator

from shapes_agents.specs import Spec
from shapes_env.documents import KeyPath, read_document
from shapes_env.errors import InputError, check_version
from shapes_env.scalars import to_bool
from shapes_training.cast import cast_of
from shapes_training.config import PAST, SELF, Config
from shapes_training.config_files import find_file, load_config, presets_folder
from shapes_training.schema import Count, Section, lowered, validated
from shapes_training.sweeps.plan import MAX_TRIALS, Dimension, Options, Plan, Range, Seed

FORMAT_VERSION = 1

MAX_KEYS = 200

_OPPONENTS = "league.opponents"
_SECTIONS = ("set", "grid", "search", "early_stopping")


class SweepFile(Options):
    version: Count = FORMAT_VERSION
    config: str = Field("default", min_length=1)
    """The preset or file that every trial starts from."""
    set: dict[str, Any] = Field(default_factory=dict)
    seeds: Any = "1"
    """How many, counting up from the config's seed, or a list of them."""
    grid: dict[str, Any] = Field(default_factory=dict)
    search: dict[str, Any] = Field(default_factory=dict)

    @field_validator("version")
    @classmethod
    def _is_readable(cls, version: int) -> int:
        check_version("this sweep", version, FORMAT_VERSION)
        return version

    @field_validator("early_stopping", mode="before")
    @classmethod
    def _from_a_switch(cls, given: Any) -> Any:
        return ({} if to_bool(given) else None) if isinstance(given, str) else given


class _SeedCount(Section):
    seeds: Count = Field(ge=1, le=MAX_TRIALS)


class _SeedList(Section):
    seeds: Annotated[tuple[Seed, ...], Field(min_length=1, max_length=MAX_TRIALS)]


def load_plan(source: str | os.PathLike[str]) -> Plan:
    """The plan of a sweep preset or file. Every point of its grid, and each end of its search, is checked."""
    path = find_file(source, presets_folder() / "sweeps")
    reader = _Reader(path)
    _refuse_decimal_commas(path)
    return reader.plan()


def _refuse_decimal_commas(path: Path) -> None:
    """To YAML, `[1,5, 2,5]` is four numbers. Only the spacing shows that two may have been meant."""
    # Digits and brackets are single bytes in every encoding that is read, once UTF-16's zeros are gone.
    for number, line in enumerate(path.read_bytes().replace(b"\0", b"").splitlines(), 1):
        for listed in re.findall(rb"\[[-+\d.,eE ]*+\]", line.partition(b"#")[0]):
            if b", " in listed and re.search(rb"\d,\d", listed):
                raise InputError(
                    f"{path}, line {number}: the commas in {listed.decode():.60} are ambiguous: "
                    "write decimals with a point, and put a space after each comma."
                )


class _Reader:
    def __init__(self, path: Path) -> None:
        self.name, self.folder = path.stem, path.parent.absolute()
        self.document = document = read_document(path)
        if not isinstance(document.data, dict):
            found = "nothing" if document.data is None else f"{document.data!r:.60}"
            raise InputError(f"{path} must hold keys and values, and holds {found}.")
        data = self.in_lower_case(document.data, ())
        if isinstance(data.get("early_stopping"), dict):
            data["early_stopping"] = self.in_lower_case(data["early_stopping"], ("early_stopping",))
        data = {key: value for key, value in data.items() if key not in _SECTIONS or value not in (None, {})}
        self.file = validated(SweepFile, data, document.where)
        self.has_samples = "samples" in data
        self.places: dict[str, KeyPath] = {}
        """Where each dotted config key was written."""
        self.fixed, self.grid, self.search = (self.dotted(section) for section in ("set", "grid", "search"))

    def refuse(self, path: KeyPath, cause: str) -> InputError:
        return InputError(f"{self.document.where(path)}: {cause}")

    def in_lower_case(self, mapping: dict[str, Any], path: KeyPath) -> dict[str, Any]:
        """The mapping with its keys in lower case, under which their lines can then be found too."""
        result: dict[str, Any] = {}
        lines = self.document.lines
        for key, value in mapping.items():
            if len(result) == MAX_KEYS:
                raise self.refuse((*path, key), f"more keys than the limit of {MAX_KEYS}.")
            if (name := lowered(key)) in result:
                raise self.refuse((*path, key), f"{name!r} is given twice.")
            result[name] = value
            if name != key:
                depth = len(path) + 1
                lines |= {
                    (*path, name, *old[depth:]): line for old, line in lines.items() if old[:depth] == (*path, key)
                }
        return result

    def dotted(self, section: str) -> dict[str, Any]:
        """A section's values by config key, whether the keys were nested or dotted."""
        values = {}
        for key, path, value in self.leaves(getattr(self.file, section), "", (section,)):
            if key in self.places:
                raise self.refuse(path, f"{key} is given twice, first under {self.places[key][0]}.")
            if key == "seed" and section != "set":
                raise self.refuse(path, "list seeds under the top-level key `seeds`.")
            if len(self.places) == MAX_KEYS:
                raise self.refuse(path, f"more config keys than the limit of {MAX_KEYS}.")
            self.places[key], values[key] = path, value
        return values

    def leaves(self, mapping: dict[str, Any], prefix: str, path: KeyPath) -> Iterator[tuple[str, KeyPath, Any]]:
        for name, value in mapping.items():
            key, section = self.canonical(prefix + name.strip(), (*path, name)), path[0]
            is_one_value = (section == "set" and key == _OPPONENTS) or (section == "search" and _is_range(value))
            if isinstance(value, dict) and not is_one_value:
                yield from self.leaves(value, f"{key}.", (*path, name))
            elif value is not None or key not in Config.sections():
                yield key, (*path, name), value

    def canonical(self, key: str, path: KeyPath) -> str:
        """In lower case, but for an opponent's spec, whose path is taken from this file."""
        if not key.lower().startswith(f"{_OPPONENTS}."):
            return key.lower()
        opponent = key[len(_OPPONENTS) + 1 :]
        if opponent.lower() in (SELF, PAST):
            return key.lower()
        try:
            return f"{_OPPONENTS}.{Spec.parse(opponent).within(self.folder)}"
        except InputError as error:
            raise self.refuse(path, str(error)) from None

    def plan(self) -> Plan:
        for outer, inner in permutations(self.places, 2):
            if outer not in self.fixed and inner.startswith(f"{outer}."):
                raise self.refuse(self.places[inner], f"{inner} is part of {outer}, which is swept as a whole.")
        if self.search and not self.has_samples:
            raise self.refuse(("search",), "search: needs `samples`, the number of settings to try.")
        if self.file.samples > 1 and not self.search:
            raise self.refuse(("samples",), "samples: needs a `search` to draw from.")
        written = {key: self.candidates(key, value) for key, value in (self.grid | self.search).items()}
        # Some values are valid only together, as a batch size is with a number of environments.
        ends = [{key: values[end] for key, values in written.items()} for end in (0, -1)]
        base = self.base(ends)
        seeds = self.seeds(base)
        trials = math.prod(len(written[key]) for key in self.grid) * self.file.samples * len(seeds)
        if max(trials, sum(map(len, written.values()))) > MAX_TRIALS:
            raise self.refuse((), f"it has more trials or values than the limit of {MAX_TRIALS:,}.")
        typed = {key: self.typed(base, key, values, ends) for key, values in written.items()}
        plan = Plan(
            **{key: getattr(self.file, key) for key in Options.model_fields},
            name=self.name,
            base=base,
            seeds=seeds,
            grid={key: typed[key] for key in self.grid},
            search={key: self.dimension(key, typed[key]) for key in self.search},
        )
        self.try_out(plan, typed)
        return plan

    def candidates(self, key: str, value: Any) -> list[Any]:
        """A key's choices, or the two ends of its range, as they were written."""
        if key in self.search and _is_range(value):
            self.range(key)
            ends = self.in_lower_case(value, self.places[key])
            return [ends["low"], ends["high"]]
        if not isinstance(value, list) or not value:
            wanted = "a list of values" + (", or low and high" if key in self.search else "")
            found = "nothing" if value in (None, []) else f"{value!r:.60}"
            raise self.refuse(self.places[key], f"{key}: needs {wanted}, and has {found}.")
        return value

    def range(self, key: str) -> Range:
        path = self.places[key]
        data = self.in_lower_case(self.search[key], path)
        return validated(Range, data, lambda inner: f"{self.document.where((*path, *inner))}: {key}")

    def dimension(self, key: str, values: tuple[Any, ...]) -> Dimension:
        if not _is_range(self.search[key]):
            return Dimension(choices=values)
        return Dimension(range=self.range(key), whole=not isinstance(values[0], float))

    def base(self, ends: list[dict[str, Any]]) -> Config:
        try:
            path = find_file(self.file.config, presets_folder(), self.folder)
        except InputError as error:
            raise self.refuse(("config",), f"config: {error}") from None
        return self.first_valid(path, [self.fixed | swept for swept in ({}, *ends)])

    def seeds(self, base: Config) -> tuple[int, ...]:
        given, where = {"seeds": self.file.seeds}, self.document.where
        if not isinstance(self.file.seeds, list):
            return tuple(range(base.seed, base.seed + validated(_SeedCount, given, where).seeds))
        seeds = validated(_SeedList, given, where).seeds
        if len(set(seeds)) < len(seeds):
            raise self.refuse(("seeds",), "seeds: a seed is given twice.")
        return seeds

    def typed(self, base: Config, key: str, written: list[Any], ends: list[dict[str, Any]]) -> tuple[Any, ...]:
        """The values as the config's schema reads them."""
        values: dict[str, Any] = {}
        for each in written:
            config = self.first_valid(base, [others | {key: each} for others in ({}, *ends)])
            value = _read_back(config, key, each)
            if repr(value) in values:
                raise self.refuse(self.places[key], f"{key}: has {value} twice.")
            values[repr(value)] = value
        return tuple(values.values())

    def first_valid(self, source: Path | Config, attempts: list[dict[str, Any]]) -> Config:
        """The config from the first overrides that give one. Failing that, the fault of the first."""
        faults = []
        for overrides in attempts:
            try:
                with chdir(self.folder):
                    return load_config(source, overrides)
            except InputError as error:
                faults.append(error)
        raise self.placed(faults[0])

    def placed(self, error: InputError) -> InputError:
        """`load_config` names an override by its flag. Here it has a line."""
        for key, path in self.places.items():
            if (message := str(error)).startswith(flag := f"--set {key}: "):
                return self.refuse(path, message.removeprefix(flag))
        return InputError(f"{self.document.source}: {error}")

    def try_out(self, plan: Plan, typed: Mapping[str, tuple[Any, ...]]) -> None:
        """Make the config of each grid point and searched value, and load the agents that they name."""
        first = {key: typed[key][0] for key in plan.search}
        points = [plan.grid_point(number) | first for number in range(plan.grid_size)]
        points += [points[0] | {key: value} for key in plan.search for value in typed[key][1:]]
        casts = set()
        for values in points:
            try:
                config = plan.config(values, plan.seeds[-1])
                agents = (config.game.rules, *config.league.opponents, config.start_from, config.monitor.against)
                if agents not in casts:
                    cast_of(config, resuming=False)
                    casts.add(agents)
            except InputError as error:
                # A search may draw values that do not go together. That setting fails, and the rest go on.
                if not plan.search or not str(error).startswith("--set "):
                    raise self.placed(error) from None


def _is_range(value: Any) -> bool:
    return isinstance(value, dict) and any(lowered(key) in Range.model_fields for key in value)


def _read_back(config: Config, key: str, written: Any) -> Any:
    """What the config holds at `key`, in the form in which it was written."""
    if key.startswith(f"{_OPPONENTS}."):
        return config.league.opponents[key.removeprefix(f"{_OPPONENTS}.")]
    if isinstance(written, dict) and key != _OPPONENTS:
        return {lowered(name): _read_back(config, f"{key}.{lowered(name)}", each) for name, each in written.items()}
    value: Any = config.model_dump(mode="json")
    for step in key.split("."):
        value = value[step]
    is_constant_schedule = (
        isinstance(value, dict) and value.keys() >= {"start", "end"} and value["start"] == value["end"]
    )
    return value["start"] if is_constant_schedule else value
