"""The folder that a training run writes."""

import json
import os
import platform
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from importlib import metadata
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from shapes_env.agents.identity import Identity
from shapes_env.agents.loading import AGENT_FILE, load
from shapes_env.base.documents import read_document
from shapes_env.base.errors import InputError, check_version
from shapes_env.base.files import write_atomically, write_new
from shapes_env.base.shell import command_line
from shapes_env.base.version import __version__
from shapes_env.game.policies import Policy
from shapes_training.config.files import config_text, load_config
from shapes_training.config.settings import Config
from shapes_training.migrations import RECORDING_VERSION, RUN_VERSION, upgrade_recording, upgrade_run

SEEDS_FILE, SEEDS_VERSION = "seeds.json", 1
RECORDING_FILE = "recording.json"
"""It marks the folder of a learner from elsewhere, which has metrics as a run has, and no config."""

_LOCK = ".lock"
_LIBRARIES = ("torch", "stable-baselines3", "sb3-contrib", "gymnasium", "numba", "numpy")
_IN_A_RECORDING: dict[str, tuple[type, ...]] = {
    "label": (str, type(None)),
    "settings": (dict,),
    "seed": (int, type(None)),
    "rules": (dict,),
    "max_cycles": (int,),
}

OPPONENT_KEYS = ("against", "against_fingerprint")
"""A stored row names its opponent under these. In Python a row is numbers alone, as trackers take it."""

UNDESCRIBED = "undescribed"
"""Among a learner's settings, the list of its parts that those do not describe."""

Row = dict[str, float]


@dataclass(frozen=True)
class Run:
    """A run folder. It is a path, so `load(run)` and `evaluate(run)` take its agent."""

    path: Path
    """The folder."""

    def __fspath__(self) -> str:
        """The folder, for whatever takes a path."""
        return str(self.path)

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        """The run in a folder that `train` wrote. Any other folder is refused."""
        run = cls(Path(os.path.expanduser(path)))  # noqa: PTH111
        if not os.path.isfile(run.config_file) or not run._about.is_file():  # noqa: PTH113
            raise InputError(f"{run.path} is not a run folder: it needs a config.yaml and a run.json.")
        about = read_json(run._about)
        check_version(str(run._about), about.get("version"), RUN_VERSION)
        return run

    @property
    def config(self) -> Config:
        """The run's config, with every key filled in."""
        return load_config(self.config_file)

    @property
    def agent(self) -> Policy:
        """The agent at the last checkpoint."""
        return load(self.path)

    @property
    def agent_steps(self) -> int | None:
        """How many steps the stored agent has had. None if it is missing or damaged."""
        from shapes_env.agents.network.agent_file import read_agent  # numba loads only when needed

        try:
            return int(read_agent(self.agent_file).provenance.get("steps", 0))
        except InputError:
            return None

    @property
    def metrics(self) -> list[Row]:
        """One row for each time that the run measured itself: `steps`, `seconds`, `score` and so on."""
        return list(map(numbers_in, self._lines))

    @property
    def opponents(self) -> list[Identity]:
        """Whom each row's `score` was measured against: a `name`, and for a file or a function a `fingerprint`."""
        return opponents_in(self, self._lines)

    @property
    def config_file(self) -> Path:
        """The path of `config.yaml`."""
        return self.path / "config.yaml"

    @property
    def agent_file(self) -> Path:
        """The path of `agent.safetensors`."""
        return self.path / AGENT_FILE

    @property
    def best_agent_file(self) -> Path:
        """The path of `best.safetensors`, where `monitor.keep_best` puts the agent of the best row of metrics."""
        return self.path / "best.safetensors"

    @property
    def checkpoint_file(self) -> Path:
        """The path of `checkpoint.safetensors`, which holds all that resuming needs."""
        return self.path / "checkpoint.safetensors"

    def kept_agent_file(self, steps: float) -> Path:
        """Where `monitor.keep_agents` puts the agent of the row of metrics that has these `steps`."""
        return self.path / "agents" / f"steps-{int(steps)}.safetensors"

    @property
    def report_file(self) -> Path:
        """The path of `report.html`."""
        return self.path / "report.html"

    @property
    def _about(self) -> Path:
        return self.path / "run.json"

    @property
    def _metrics(self) -> Path:
        return self.path / "metrics.jsonl"

    @property
    def _lines(self) -> list[dict[str, Any]]:
        lines = self._metrics.read_bytes().splitlines() if self._metrics.exists() else []
        return [_parsed(self._metrics, line) for line in lines]


def stored_rows(rows: Sequence[Row], opponents: Sequence[Identity]) -> list[dict[str, Any]]:
    """Each row with its opponent, as `metrics.jsonl` and a checkpoint hold it."""
    return [
        row | {key: text for key, text in zip(OPPONENT_KEYS, opponent, strict=True) if text is not None}
        for row, opponent in zip(rows, opponents, strict=True)
    ]


def numbers_in(stored: Mapping[str, Any]) -> Row:
    return {key: value for key, value in stored.items() if not (key in OPPONENT_KEYS and isinstance(value, str))}


def opponents_in(run: Run, stored: Sequence[Mapping[str, Any]]) -> list[Identity]:
    opponents = [Identity(row.get("against", ""), row.get("against_fingerprint")) for row in stored]

    def is_sound(opponent: Identity) -> bool:
        return bool(opponent.name) and isinstance(opponent.name, str) and isinstance(opponent.fingerprint, str | None)

    if all(map(is_sound, opponents)):
        return opponents
    # An upgraded folder says once whom its earlier rows met.
    about = read_recording(run.path) if is_recording(run.path) else read_about(run)
    earlier = about.get("against")
    if not isinstance(earlier, dict) or earlier.keys() != set(Identity._fields) or not is_sound(Identity(**earlier)):
        raise InputError(f"The metrics of {run.path} are damaged: a row does not name its opponent.")
    return [opponent if is_sound(opponent) else Identity(**earlier) for opponent in opponents]


def read_about(run: Run) -> dict[str, Any]:
    """`run.json`, at the newest version."""
    about = read_json(run._about)
    if about.get("version") == 1:
        config = run.config
        about = upgrade_run(about, config.monitor.against, config.game.max_cycles, read_document(run.config_file).data)
    if not isinstance(about.get("learner"), dict):
        raise InputError(f"{run._about} is damaged: its 'learner' is missing, or of the wrong type.")
    return about


def is_recording(folder: Path) -> bool:
    return (folder / RECORDING_FILE).exists()


def read_recording(folder: Path) -> dict[str, Any]:
    """`recording.json`, at the newest version."""
    file = folder / RECORDING_FILE
    about = read_json(file)
    check_version(str(file), about.get("version"), RECORDING_VERSION)
    is_old = about["version"] == 1
    for key, kinds in (_IN_A_RECORDING | ({"against": (str,)} if is_old else {})).items():
        if key not in about or type(about[key]) not in kinds:
            raise InputError(f"{file} is damaged: its {key!r} is missing, or of the wrong type.")
    return upgrade_recording(about) if is_old else about


def read_json(path: Path) -> dict[str, Any]:
    return _parsed(path, path.read_bytes())


def _parsed(path: Path, content: bytes) -> dict[str, Any]:
    try:
        found = json.loads(content)
    except (ValueError, RecursionError):
        found = None
    if not isinstance(found, dict):
        raise InputError(f"{path} is damaged: it is not the JSON that a run writes.")
    return found


def find_learners(folder: Path) -> list[Path]:
    """The folders of runs and recordings at any depth, each once. Seeds that were asked for count, begun or not."""
    seen: set[Path] = set()

    def search(place: Path) -> Iterator[Path]:
        if not place.is_dir() or place.resolve() in seen:  # links can form a circle
            return
        seen.add(place.resolve())
        if (place / "run.json").exists() or is_recording(place):
            yield place
            return
        inner = [path for path in place.iterdir() if not path.name.startswith(".")]
        for path in sorted(inner, key=lambda path: (len(path.name), path.name)):  # so that seed-10 follows seed-9
            yield from search(path)
        if (place / SEEDS_FILE).exists():
            yield from (place / f"seed-{seed}" for seed in read_seeds(place)["seeds"])

    return list(dict.fromkeys(search(folder)))


def read_seeds(folder: Path) -> dict[str, Any]:
    file = folder / SEEDS_FILE
    stored = read_json(file)
    check_version(str(file), stored.get("version"), SEEDS_VERSION)
    seeds = stored.get("seeds")
    if not isinstance(seeds, list) or {type(seed) for seed in seeds} != {int}:
        raise InputError(f"{file} is damaged: it needs a list of seeds.")
    return stored


def find_runs(folder: Path) -> list[Run]:
    """Those of `find_learners` that are runs, and have begun."""
    return [Run.open(path) for path in find_learners(folder) if (path / "run.json").exists()]


def runs_below(path: Path) -> list[Run]:
    """The runs that a path stands for where an agent is wanted. A file has none, nor has a folder with an agent."""
    if not os.path.isdir(path) or (path / AGENT_FILE).exists():  # noqa: PTH112 (Path.is_dir raises on a long name)
        return []
    return [run for run in find_runs(path) if run.path != path]


def seeds_in(folder: Path) -> list[int]:
    """The seeds that have a `seed-N` folder with a run begun in it, in order."""
    names = (about.parent.name for about in folder.glob("seed-*/run.json"))
    return sorted(int(found[1]) for name in names if (found := re.fullmatch(r"seed-(0|[1-9][0-9]*)", name)))


def holds_seeds(folder: Path) -> bool:
    """Whether this is the folder of several seeds, and not that of one run."""
    return not (folder / "run.json").exists() and ((folder / SEEDS_FILE).exists() or bool(seeds_in(folder)))


def unused_folder(label: str, parent: str = "runs") -> Path:
    """A path under `parent`, named after the label and the time."""
    stem = f"{label}-{datetime.now():%Y%m%d-%H%M%S}"
    path, copies = Path(parent, stem), 1
    while path.exists():
        copies += 1
        path = Path(parent, f"{stem}-{copies}")
    return path


def require_unused(path: Path) -> None:
    """A folder is unused while it has only what a run that died before writing its config left behind."""
    leftovers = {_LOCK, "run.json", ".run.json.partial", ".config.yaml.partial", f".{SEEDS_FILE}.partial"}
    names = {entry.name for entry in path.iterdir()} if path.is_dir() else set()
    if path.is_file() or not names <= (leftovers if _LOCK in names else set()):
        again = command_line("shapes", "train", "--resume", path)
        advice = f", or go on with `{again}`" if "run.json" in names or holds_seeds(path) else ""
        raise InputError(f"{path} already exists, and training overwrites nothing. Choose another folder{advice}.")


def start_from_advice(run: Run) -> str:
    """How to go on from a run that cannot be resumed. Empty if it has no agent to go on from."""
    command = command_line("shapes", "train", run.config_file, "--set", f"start_from={run.path}")
    return f"To train its agent further, begin a new run: {command}" if run.agent_file.exists() else ""


@contextmanager
def locked(run: Run) -> Iterator[None]:
    """Be the folder's only writer. The lock goes with the process, however that ends."""
    lock = FileLock(run.path / _LOCK, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another run is writing to {run.path}.") from None
    try:
        yield
    finally:
        lock.release()


def library_versions() -> dict[str, str]:
    """Of those that are installed."""
    versions = {"python": platform.python_version(), "shapes-env": __version__}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def write_about(run: Run, learner: Mapping[str, Any]) -> None:
    """`learner` is what decides the learning besides the config."""
    about = {"format": "run", "version": RUN_VERSION, "learner": learner, "libraries": library_versions()}
    write_atomically(run._about, json.dumps(about, indent=2).encode())


def write_config(run: Run, config: Config) -> None:
    if run.config_file.exists():  # an old folder is upgraded from the config that is about to go
        write_atomically(run._about, json.dumps(read_about(run), indent=2).encode())
    write_atomically(run.config_file, config_text(config).encode())


def write_metrics(run: Run, rows: Sequence[Row], opponents: Sequence[Identity]) -> None:
    write_atomically(run._metrics, "".join(f"{json.dumps(row)}\n" for row in stored_rows(rows, opponents)).encode())


def set_metrics_aside(run: Run) -> None:
    """Keep the rows of an attempt that left no checkpoint, under a new name."""
    if run._metrics.exists() and (rows := run._metrics.read_bytes()):
        write_new(run.path / "metrics-before-restart.jsonl", rows)
