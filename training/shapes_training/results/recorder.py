"""Measuring rows of metrics, for a run and for a learner from any library."""

import hashlib
import importlib.util
import json
import math
import numbers
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from shapes_env import exact
from shapes_env.agents.identity import Identity, identify
from shapes_env.agents.loading import AgentSpec, load_all
from shapes_env.base.errors import InputError, whole_number
from shapes_env.base.files import write_atomically
from shapes_env.base.schema import validated
from shapes_env.engine.playouts import max_cycles_for
from shapes_env.game.policies import Policy
from shapes_env.rule_options import Rules
from shapes_env.solver.solving import solvability
from shapes_training.config.settings import MonitorConfig
from shapes_training.evaluation.matches import evaluate
from shapes_training.migrations import RECORDING_VERSION
from shapes_training.results.run_folder import (
    OPPONENT_KEYS,
    RECORDING_FILE,
    Row,
    Run,
    is_recording,
    library_versions,
    locked,
    read_recording,
    require_unused,
    set_metrics_aside,
    write_metrics,
)

_ELSEWHERE = "To record this learner, choose another folder."


class Monitor:
    """What a row says about a policy. Nothing here feeds back into training."""

    def __init__(self, settings: MonitorConfig, rules: Rules, max_cycles: int | None, opponent: Policy) -> None:
        self._settings, self._rules, self._max_cycles, self._opponent = settings, rules, max_cycles, opponent
        if settings.quick_grade and rules.num_players != 2:
            raise InputError(f"The quick grade is for two players, not {rules.num_players}.")
        if settings.exploitability and rules.num_players > 2 and (refusal := solvability(rules).refusal):
            raise InputError(refusal)
        self.needs_solution = rules.num_players == 2 and (settings.quick_grade or settings.exploitability)
        """Solving first refuses a game that is too large before any learning."""

    def measure(self, policy: Policy) -> Row:
        """The seed is fixed and no row depends on another, so curves show the policy's change and nothing else."""
        settings, options = self._settings, self._rules.as_dict()
        match = evaluate(
            policy, self._opponent, settings.games, luck_adjustment=False, max_cycles=self._max_cycles, **options
        )
        row = {"score": match.score}
        row["score_low"], row["score_high"] = match.interval
        if settings.quick_grade:
            grade = exact.quick_grade(policy, games=max(settings.games, 2), **options)
            row["score_vs_optimal"] = grade.score_vs_optimal
            row["score_vs_optimal_low"], row["score_vs_optimal_high"] = grade.interval
        if settings.exploitability:
            found = exact.exploitability(policy, progress=False, **options)
            row["exploitability"], row["exploitability_error"] = found.exploitability, found.error_estimate
        return row


class Recorder:
    """Grades a policy as it learns, and writes `metrics.jsonl`. Where TensorBoard is installed, its events too.

    Args:
        out: A new folder, or the one to resume. With None nothing is written, and `rows` is all.
        label: The learner's name in tables and charts.
        settings: Whatever describes the learner, apart from its seed. `shapes compare` groups seeds by these.
        seed: The learner's seed. It is only stored.
        against: The opponent in each row's match.
        games: The size of that match.
        quick_grade: Whether rows have the quick grade. None means wherever solving takes seconds.
        exploitability: Whether rows have the exact exploitability. None means wherever that takes seconds.
        max_cycles: The number of rounds after which a game of the match is truncated. By default it suits the rules.
        resume: What `bookmark` gave when the learner was saved. The recording in `out` goes on from there, and any
            later rows are set aside.
        **rule_options: Fields of `Rules`, such as `goal=3`.

    Attributes:
        path: `out` as an absolute path, or None.
        rules: The game that is measured.
        rows: The rows so far.
    """

    def __init__(
        self,
        out: str | os.PathLike[str] | None,
        *,
        label: str | None = None,
        settings: Mapping[str, Any] | None = None,
        seed: int | None = None,
        against: AgentSpec = "trader",
        games: int = 10_000,
        quick_grade: bool | None = None,
        exploitability: bool | None = None,
        max_cycles: int | None = None,
        resume: Mapping[str, Any] | None = None,
        **rule_options: Any,
    ) -> None:
        self.path = None if out is None else Path(os.path.expanduser(out)).absolute()  # noqa: PTH111
        if self.path is not None and resume is None:
            require_unused(self.path)
        self.rules, (opponent,) = load_all([against], **rule_options)
        max_cycles = max_cycles_for(self.rules) if max_cycles is None else max_cycles
        if quick_grade is None:
            quick_grade = self.rules.num_players == 2 and solvability(self.rules).is_quick
        if exploitability is None:
            exploitability = solvability(self.rules).is_quick
        wanted = {"games": games, "quick_grade": quick_grade, "exploitability": exploitability}
        self._monitor = Monitor(
            validated(MonitorConfig, wanted, lambda _: "Recorder"), self.rules, max_cycles, opponent
        )
        if self._monitor.needs_solution:
            exact.solve(**self.rules.as_dict())
        about = {
            "format": "recording",
            "version": RECORDING_VERSION,
            "label": None if label is None else str(label),
            "settings": dict(settings or {}),
            "seed": None if seed is None else whole_number("seed", seed, 0),
            "rules": self.rules.as_dict(),
            "max_cycles": max_cycles,
            "libraries": library_versions(),
        }
        about = json.loads(json.dumps(about, default=_as_json))
        self._against = identify(against, opponent, self.rules)
        self.rows: list[Row] = []
        self._seconds = 0.0
        if resume is not None:
            self._resume(about, resume)
        elif self.path is not None:
            _begin(self.path, about)
        self._digest, self._learning_since = _digest(self.rows), time.perf_counter()

    def _resume(self, about: dict[str, Any], bookmark: Mapping[str, Any]) -> None:
        if self.path is None or not is_recording(self.path):
            raise InputError(f"There is no recording to resume in {self.path}.")
        if not isinstance(bookmark, Mapping) or bookmark.keys() != {"steps", "seconds", "rows", "digest"}:
            raise InputError(f"resume takes what Recorder.bookmark gave, not {bookmark!r:.60}.")
        with locked(run := Run(self.path)):
            stored, rows = read_recording(self.path), run.metrics
            for key in ("label", "seed", "rules", "max_cycles"):
                if stored[key] != about[key]:
                    raise InputError(f"{self.path} has the {key} {stored[key]!r}, not {about[key]!r}. {_ELSEWHERE}")
            self.rows, self._seconds = rows[: bookmark["rows"]], bookmark["seconds"]
            if _digest(self.rows) != bookmark["digest"]:
                raise InputError(f"The rows in {self.path} are not those of this learner. {_ELSEWHERE}")
            if len(rows) > len(self.rows):
                set_metrics_aside(run)
            settings = _with_change(stored["settings"], about["settings"], bookmark["steps"])
            _store(run, about | {"settings": settings}, self.rows, run.opponents[: len(self.rows)])

    def bookmark(self, steps: int) -> dict[str, Any]:
        """Where the recording stands at these steps, as JSON. Save it with the learner, and pass it as `resume`."""
        seconds = self._seconds + time.perf_counter() - self._learning_since
        return {"steps": int(steps), "seconds": seconds, "rows": len(self.rows), "digest": self._digest}

    def record(self, policy: AgentSpec, steps: int, **statistics: float) -> Row:
        """Measure a policy, and add the row.

        Args:
            policy: A `policy(observations, masks)`, or an agent's name or path.
            steps: The steps that it has learned from. They must rise from row to row.
            **statistics: Finite numbers of your own, such as a loss.

        Returns:
            The row. Its `seconds` are those since the recorder was made, minus the time spent in these calls.
        """
        self._seconds += time.perf_counter() - self._learning_since
        try:
            steps = whole_number("steps", steps, 0)
            if self.rows and steps <= self.rows[-1]["steps"]:
                raise InputError(f"steps must rise from row to row: {steps:,} follows {self.rows[-1]['steps']:,}.")
            own = {name: _number(name, value) for name, value in statistics.items()}
            _, (player,) = load_all([policy], **self.rules.as_dict())
            row = {"steps": steps, "seconds": round(self._seconds, 3)} | self._monitor.measure(player)
            if taken := sorted(own.keys() & {*row, *OPPONENT_KEYS}):
                raise InputError(f"A row has its own {taken[0]!r}. Give yours another name.")
            if self.path is not None:
                _add(Run(self.path), self._digest, row | own, self._against)
            self.rows.append(row | own)
            self._digest = _digest(self.rows)
            return dict(self.rows[-1])
        finally:
            self._learning_since = time.perf_counter()

    def restart_clock(self) -> None:
        """Leave the time since the last row, or since the recorder was made, out of `seconds`."""
        self._learning_since = time.perf_counter()


def _as_json(setting: Any) -> Any:
    """`str` would cut a long array short, and keep a path's folders."""
    if isinstance(setting, os.PathLike):
        path = Path(setting).absolute()
        return f"{path.name} #{hashlib.sha256(os.fsencode(path)).hexdigest()[:7]}"
    return setting.tolist() if hasattr(setting, "tolist") else str(setting)


def _digest(rows: list[Row]) -> str:
    return hashlib.sha256(json.dumps(rows).encode()).hexdigest()


def _with_change(stored: dict[str, Any], settings: dict[str, Any], steps: int) -> dict[str, Any]:
    """A learner whose settings changed on the way is another learner, so `from_step` keeps each change."""
    first = {key: value for key, value in stored.items() if key != "from_step"}
    changes = {step: later for step, later in stored.get("from_step", {}).items() if int(step) < steps}
    if settings != [first, *changes.values()][-1]:
        changes[str(steps)] = settings
    return first | {"from_step": changes} if changes else first


def _begin(path: Path, about: dict[str, Any]) -> None:
    path.mkdir(parents=True, exist_ok=True)
    with locked(Run(path)):
        require_unused(path)  # another learner may have taken it meanwhile
        _store(Run(path), about, [], [])


def _store(run: Run, about: dict[str, Any], rows: list[Row], opponents: list[Identity]) -> None:
    write_atomically(run.path / RECORDING_FILE, json.dumps(about, indent=2).encode())
    write_metrics(run, rows, opponents)
    if importlib.util.find_spec("tensorboard"):
        from shapes_training.results.tensorboard_events import rewrite_curves

        rewrite_curves(run, rows)


def _add(run: Run, digest: str, row: Row, against: Identity) -> None:
    with locked(run):
        if _digest(rows := run.metrics) != digest:
            raise InputError(f"Another learner has gone on with the recording in {run.path}. {_ELSEWHERE}")
        write_metrics(run, [*rows, row], [*run.opponents, against])
    if importlib.util.find_spec("tensorboard"):
        from shapes_training.results.tensorboard_events import add_to_curves

        add_to_curves(run, row)


def _number(name: str, value: Any) -> float:
    """NumPy's and torch's scalars count too. JSON has no NaN."""
    number = value.item() if getattr(value, "shape", None) == () else value
    if not isinstance(number, numbers.Real) or not math.isfinite(number):
        raise InputError(f"The statistic {name!r} must be one finite number, not {value!r:.60}.")
    return float(number)
