"""From presets, files and overrides to one checked `Config`."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from shapes_env.agents.specs import Spec
from shapes_env.base.documents import Document, KeyPath, lowered, parse_document, read_document, yaml_text
from shapes_env.base.errors import InputError, suggestion
from shapes_env.base.schema import Section, validated
from shapes_training.config.settings import ALGORITHMS, PAST, SELF, Config, Schedule
from shapes_training.migrations import is_first_version, old_base, upgrade_config

ConfigSource: TypeAlias = str | os.PathLike[str] | Config | Mapping[str, Any]

MAX_EXTENDS = 20

_OPPONENTS = ("league", "opponents")
_STARTS = ("league", "starts")
_AGENT_KEYS = (("start_from",), ("monitor", "against"))


def presets_folder() -> Path:
    """Inside the package once installed, and the top-level `configs` in a checkout."""
    here = Path(__file__).parents[1]
    return here / "presets" if (here / "presets").is_dir() else here.parent.parent / "configs"


def find_file(name: str | os.PathLike[str], presets: Path, folder: Path = Path()) -> Path:
    """The preset of that name, or else the file at that path from `folder`."""
    known = {path.stem: path for path in sorted(presets.glob("*.yaml"))}
    if isinstance(name, str) and lowered(name) in known:
        return known[lowered(name)]
    path = folder / os.path.expanduser(name)  # noqa: PTH111 (Path.expanduser raises on an unknown user)
    if os.path.exists(path):  # noqa: PTH110
        return path
    if path.suffix or len(Path(name).parts) > 1:
        raise InputError(f"There is no file {path}.")
    raise InputError(f"Unknown preset {str(name)!r}, and no such file. {suggestion(name, known)}")


def load_config(source: ConfigSource = "default", overrides: Mapping[str, Any] | None = None) -> Config:
    """Read and check a config. An error names the key, and in a file its line.

    Args:
        source: A preset's name, a YAML or JSON file, a mapping of the same form, or a `Config`.
        overrides: Values by dotted key, such as `{"ppo.gamma": 0.99}`. They apply last.
    """
    return build_config(source, overrides or {}, places={}, algorithms=())


def build_config(
    source: ConfigSource,
    overrides: Mapping[str, Any],
    places: Mapping[str, str],
    algorithms: Collection[str] = ALGORITHMS,
) -> Config:
    """`load_config`, for one of a sweep's configs.

    `places` says by dotted key where an override was written, if not after `--set`: such as `sweep.yaml, line 3`.
    Keys may be set for any of the `algorithms`, besides the config's own.
    """
    draft = _Draft()
    if isinstance(source, Config):
        draft.extend(Document("The config", source.model_dump()), Path(), ())
        given = source.model_dump(exclude_unset=True, include=set(ALGORITHMS))
        draft.layers.append(dict.fromkeys([("algorithm",), *((name, key) for name in given for key in given[name])]))
    elif isinstance(source, Mapping):
        draft.layers.append(draft.extend(Document("The config", _plain(source)), Path(), ()))
    else:
        draft.add_file(find_file(source, presets_folder()), ())
    overridden = []
    for key, value in _plain(overrides).items():
        overridden += draft.override(key, value, places.get(key, f"--set {key}"))
    draft.upgrade("--set")
    config = validated(Config, draft.data, draft.where, list(draft.origins))
    for path in (*_meant_to_apply(draft.layers, overridden), *overridden):
        if path[0] in ALGORITHMS and path[0] not in (config.algorithm, *algorithms):
            raise InputError(f"{draft.where(path)}: {_idle_key_text(path, config)}")
    return config


def _meant_to_apply(layers: Sequence[Mapping[KeyPath, Any]], overridden: Sequence[KeyPath]) -> Iterator[KeyPath]:
    """The layers' keys, but for those that are there in case another algorithm is chosen.

    They are if their layer leaves the choice open and each algorithm has keys, or if they fill their section, as in a
    run's `config.yaml`. Version 1 allowed any.
    """
    if any(is_first_version(layer.get(("version",))) for layer in layers):
        return
    each_has_keys = {path[0] for paths in (*layers, overridden) for path in paths} >= set(ALGORITHMS)
    for layer in layers:
        if ("algorithm",) in layer or not each_has_keys:
            stated, sections = {path[:2] for path in layer}, Config.sections()
            whole = [name for name in ALGORITHMS if all((name, key) in stated for key in sections[name].model_fields)]
            yield from (path for path in layer if path[0] not in whole)


def _idle_key_text(path: KeyPath, config: Config) -> str:
    key, own = (".".join(map(str, each)) for each in (path, (config.algorithm, *path[1:])))
    has_counterpart = len(path) > 1 and path[1] in type(config.learning).model_fields
    advice = f"Write {own}" if has_counterpart else "Leave it out"
    return f"{key} has no effect, since the algorithm is {config.algorithm}. {advice}, or set algorithm={path[0]}."


def _plain(value: Any) -> Any:
    """A copy in dicts and lists, of mappings and sequences of any class, such as OmegaConf's."""
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, Sequence) and not isinstance(value, str | bytes | range):
        return [_plain(each) for each in value]
    return value


def config_text(config: Config) -> str:
    """A file that `load_config` reads back as the same config."""
    return yaml_text(config.model_dump(mode="json"))


class _Draft:
    """Layers of settings merged into one, remembering where each value was written."""

    def __init__(self) -> None:
        self.data: dict[str, Any] = Config().model_dump()
        self.origins: dict[KeyPath, str] = {}
        self.layers: list[dict[KeyPath, Any]] = []
        """What each of the user's own files and mappings states."""

    def where(self, path: KeyPath) -> str:
        """Where the value at `path` was written: the latest place, if it is a section."""
        while not (places := [place for key, place in self.origins.items() if key[: len(path)] == path]):
            if not path:
                return "The config"
            path = path[:-1]
        return places[-1]

    def add_file(self, path: Path, chain: tuple[Path, ...]) -> None:
        if path.resolve() in chain:
            raise InputError(f"Configs extend each other in a circle: {' > '.join(map(str, (*chain, path)))}.")
        if len(chain) > MAX_EXTENDS:
            raise InputError(f"{chain[0]} starts a chain of `extends` longer than the limit of {MAX_EXTENDS}.")
        stated = self.extend(read_document(path), path.parent, (*chain, path.resolve()))
        if path.parent != presets_folder():
            self.layers.append(stated)

    def extend(self, document: Document, folder: Path, chain: tuple[Path, ...]) -> dict[KeyPath, Any]:
        if not isinstance(document.data, dict):
            found = "nothing" if document.data is None else f"{document.data!r:.60}"
            raise InputError(f"{document.source} must hold keys and values, and holds {found}.")
        values = list(_leaves(document, document.data, (), (), Config))
        stated = {path: value for path, value, _ in values}
        layers = old_base(stated.get(("version",)), stated.get(("extends",)))
        for layer in layers:
            self.extend(Document(document.source, layer), folder, chain)
        for path, value, place in values:
            if path == ("extends",) and not layers:
                if not value or not isinstance(value, str | os.PathLike):
                    raise InputError(f"{place}: extends: must be one preset or file, not {value!r:.60}.")
                try:
                    base = find_file(value, presets_folder(), folder)
                except InputError as error:
                    raise InputError(f"{place}: extends: {error}") from None
                self.add_file(base, chain)
        for path, value, place in values:
            if path != ("extends",):
                self._set(path, value, place, folder)
        self.upgrade(document.source)
        return stated

    def upgrade(self, source: str) -> None:
        try:
            self.data = upgrade_config(self.data)
        except InputError as error:
            raise InputError(f"{source}: {error}") from None

    def override(self, key: str, value: Any, place: str) -> list[KeyPath]:
        if isinstance(value, str) and lowered(value)[:1] in ("[", "{"):
            value = parse_document(os.fsencode(value), place).data
        elif lowered(value) in ("", "null"):
            value = None
        *parents, last = key.split(".", len(_OPPONENTS) if lowered(key).startswith("league.opponents.") else -1)
        section = tuple(map(lowered, parents))
        if section in (_OPPONENTS, _STARTS):
            # One weight changes, where a whole mapping would replace them all.
            name = _anchored(last, Path(), place) if section == _OPPONENTS else lowered(last)
            others = self.data["league"][section[-1]] if isinstance(self.data["league"], dict) else None
            self._set(section, (others if isinstance(others, dict) else {}) | {name: value}, place, Path())
            return [section]
        nested = {last: value}
        for parent in reversed(parents):
            nested = {parent: nested}
        leaves = list(_leaves(Document(place), nested, (), (), Config))
        for path, leaf, _ in leaves:
            self._set(path, leaf, place, Path())
        return [path for path, _, _ in leaves]

    def _set(self, path: KeyPath, value: Any, place: str, folder: Path) -> None:
        if path in _AGENT_KEYS and isinstance(value, str | os.PathLike):
            value = _anchored(value, folder, place)
        elif path == _OPPONENTS and isinstance(value, str | list):
            names = [value] if isinstance(value, str) else value
            value = _league(names, [1] * len(names), folder, place)
        elif path == _OPPONENTS and isinstance(value, dict):
            value = _league(list(value), list(value.values()), folder, place)
        section: Any = self.data
        for step in path[:-1]:
            if not isinstance(section[step], dict):  # a schedule that was one number
                section[step] = {"start": section[step], "end": section[step]}
            section = section[step]
        section[path[-1]] = value
        self.origins.pop(path, None)
        self.origins[path] = place


def _leaves(
    document: Document, data: dict[Any, Any], written: KeyPath, path: KeyPath, schema: type[Section]
) -> Iterator[tuple[KeyPath, Any, str]]:
    """The values outside any further section: their keys in lower case, themselves, and their places."""
    seen = set()
    for key, value in data.items():
        name, place = lowered(key), document.where((*written, key))
        if name in seen:
            raise InputError(f"{place}: {name!r} is given twice.")
        seen.add(name)
        inner = schema.sections().get(name)
        if inner is not None and isinstance(value, dict):
            yield from _leaves(document, value, (*written, key), (*path, name), inner)
        elif value is not None or (inner in (None, Schedule) and (*path, name) != _OPPONENTS):
            yield (*path, name), value, place


def _anchored(spec: Any, folder: Path, place: str) -> str:
    if lowered(spec) in (SELF, PAST):
        return str(lowered(spec))
    try:
        parsed = Spec.parse(spec)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    # A bare word that is no file is more likely a mistyped name, and the loader's error should say so.
    mistyped = parsed.path is not None and str(spec).isidentifier() and not (folder / parsed.path).exists()
    return str(parsed if mistyped else parsed.within(folder))


def _league(names: list[Any], weights: list[Any], folder: Path, place: str) -> dict[str, Any]:
    specs = [_anchored(name, folder, place) for name in names]
    for spec in specs:
        if specs.count(spec) > 1:
            raise InputError(f"{place}: the opponent {spec!r} is given twice.")
    return dict(zip(specs, weights, strict=True))
