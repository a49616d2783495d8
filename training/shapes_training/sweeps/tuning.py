"""A sweep on Ray Tune: Optuna draws the settings, ASHA stops the poor ones, and Tune places and restarts them.

Tune's own state is thrown away. `Tuner.restore` would unpickle it, and it lacks ASHA's scores and whatever followed
the last snapshot. A resumed sweep tells a new search and a new scheduler what its folder records.
"""

import json
import math
import os
import tempfile
import time
import warnings
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import numpy as np
import optuna
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search import Searcher
from ray.tune.search.optuna import OptunaSearch

from shapes_env.base.progress import OnProgress, ignore, progress
from shapes_training.runs.stopping import Interrupted, deferred_signals
from shapes_training.sweeps.cluster import resources_text
from shapes_training.sweeps.folder import Setting, Sweep, Trial, write_setting
from shapes_training.sweeps.plan import OBJECTIVES, Dimension
from shapes_training.sweeps.trainable import WORST_MERIT, ShapesTrainable

_TUNE_SETTINGS = {
    "RAY_AIR_NEW_OUTPUT": "0",  # the newer output prints a banner even when told to be silent
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",  # each run folder has its metrics and curves already
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
}

_SECONDS_OF_SILENT_WAITING = 60


def tune_all(sweep: Sweep, show_progress: bool) -> None:
    """Do what is left of a sweep, on the Ray that this process is connected to."""
    with (
        deferred_signals() as signals,
        mock.patch.dict(os.environ, _TUNE_SETTINGS),
        tempfile.TemporaryDirectory(prefix="shapes-tune-", ignore_cleanup_errors=True) as scratch,
    ):
        searcher, recorder = SettingSearcher(sweep), _Recorder(sweep, signals)
        tuner = tune.Tuner(
            ShapesTrainable,
            tune_config=tune.TuneConfig(
                search_alg=searcher,
                scheduler=early_stopper(sweep),
                num_samples=len(searcher.jobs),
                max_concurrent_trials=sweep.plan.max_concurrent,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                storage_path=scratch,
                callbacks=[recorder],
                failure_config=tune.FailureConfig(max_failures=sweep.plan.retries),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                verbose=0,
            ),
        )
        with progress("Sweeping", show_progress) as on_progress:
            recorder.on_progress = on_progress  # only now, since a new Tuner pickles its callbacks
            tuner.fit()


def early_stopper(sweep: Sweep) -> ASHAScheduler | None:
    """Tune's ASHA, which has seen the curves of the settings that are done."""
    if (rule := sweep.plan.early_stopping) is None:
        return None
    asha = ASHAScheduler(
        "share", "merit", "max", 1, grace_period=rule.after, reduction_factor=1 / rule.keep, stop_last_trials=False
    )
    merit = OBJECTIVES[sweep.plan.objective].merit
    for setting in sweep.settings:
        if setting.is_done:
            trial = SimpleNamespace(trial_id=setting.number)
            asha.on_trial_add(None, trial)
            for share, score in setting.curve:
                asha.on_trial_result(None, trial, {"share": share, "merit": merit(score)})
    return asha


def _jobs_left(sweep: Sweep) -> Iterator[tuple[int, tuple[int, ...]]]:
    """What Tune calls trials: a setting's number and some seeds. A search and early stopping judge all seeds as one."""
    plan = sweep.plan
    done = {setting.number for setting in sweep.settings if setting.is_done}
    statuses = {(setting.number, trial.seed): trial.status for setting in sweep.settings for trial in setting.trials}
    for number in range(plan.settings):
        if number in done:
            continue
        if plan.search or plan.early_stopping:
            yield number, plan.seeds
        else:
            yield from ((number, (seed,)) for seed in plan.seeds if statuses.get((number, seed)) != "finished")


class SettingSearcher(Searcher):
    """Goes through the grid, with an `OptunaSearch` for each point. A setting is on disk before it trains."""

    def __init__(self, sweep: Sweep) -> None:
        super().__init__("merit", "max")
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self.sweep, self.plan = sweep, sweep.plan
        self.jobs = deque(_jobs_left(sweep))
        self.searches = [self._search(point) for point in range(self.plan.grid_size)] if self.plan.search else []
        self.search_of: dict[str, OptunaSearch] = {}

    def suggest(self, trial_id: str) -> dict[str, Any]:
        number, seeds = self.jobs.popleft()
        values = self.plan.grid_point(number)
        if self.searches:
            self.search_of[trial_id] = search = self.searches[number % self.plan.grid_size]
            drawn = search.suggest(trial_id)
            for place, (key, dimension) in enumerate(self.plan.search.items()):
                values[key] = _value(dimension, drawn[str(place)])
        if number == len(self.sweep.settings):
            self.sweep.settings.append(Setting(number, values, [Trial(seed) for seed in self.plan.seeds]))
        setting = self.sweep.settings[number]
        write_setting(self.sweep, setting)
        return {
            "setting": number,
            "seeds": seeds,
            "values": json.dumps(setting.values),  # Tune would take nested values apart
            "resources": self.plan.resources(setting.values),
            "sweep": str(self.sweep.path.absolute()),
            "working_folder": str(Path.cwd()),
        }

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        if self.searches:
            self.search_of.pop(trial_id).on_trial_complete(trial_id, result or {"merit": WORST_MERIT})

    def save(self, checkpoint_path: str) -> None:
        """Tune expects a file. The state is in the sweep's folder."""
        Path(checkpoint_path).touch()

    def _search(self, point: int) -> OptunaSearch:
        """It knows the scores of the point's settings that are done, and draws its unfinished ones first."""
        plan = self.plan
        earlier = self.sweep.settings[point :: plan.grid_size]
        # With the seed of its first stretch, a resumed search would draw the same settings again.
        seed = int(np.random.SeedSequence([plan.base.seed, point, len(earlier)]).generate_state(1)[0])
        search = OptunaSearch(
            {str(place): _distribution(dimension) for place, dimension in enumerate(plan.search.values())},
            "merit",
            "max",
            points_to_evaluate=[self._parameters(setting) for setting in earlier if not setting.is_done],
            sampler=optuna.samplers.TPESampler(n_startup_trials=min(10, max(2, plan.samples // 3)), seed=seed),
        )
        for setting in earlier:
            if setting.is_done and setting.score is not None:
                search.add_evaluated_point(self._parameters(setting), OBJECTIVES[plan.objective].merit(setting.score))
        return search

    def _parameters(self, setting: Setting) -> dict[str, Any]:
        """Keys and choices go by their places: Tune splits a key at a slash, and Optuna takes no list as a choice."""
        return {
            str(place): dimension.choices.index(setting.values[key]) if dimension.choices else setting.values[key]
            for place, (key, dimension) in enumerate(self.plan.search.items())
        }


def _distribution(dimension: Dimension) -> Any:
    if (span := dimension.range) is None:
        return CategoricalDistribution(range(len(dimension.choices)))
    if dimension.whole:
        return IntDistribution(int(span.low), int(span.high), log=span.log)
    return FloatDistribution(span.low, span.high, log=span.log)


def _value(dimension: Dimension, drawn: Any) -> Any:
    if (span := dimension.range) is None:
        return dimension.choices[drawn]
    if dimension.whole:
        return drawn
    rounded = float(f"{drawn:.4g}")  # finer values would only make the table harder to read
    is_coarse = abs(rounded - drawn) > (span.high - span.low) / 1000
    return drawn if is_coarse or not span.low <= rounded <= span.high else rounded


class _Recorder(tune.Callback):
    """Writes what becomes of each trial to its setting's JSON file, and says what the sweep waits for."""

    def __init__(self, sweep: Sweep, signals: list[int]) -> None:
        self.sweep, self.signals = sweep, signals
        self.on_progress: OnProgress = ignore
        self.waiting_since = time.monotonic()

    def on_step_begin(self, trials: list[Any], **_: Any) -> None:
        if self.signals:
            raise Interrupted(self.sweep.path, self.signals[0])
        pending = [trial for trial in trials if trial.status == "PENDING"]
        if not pending or any(trial.status == "RUNNING" for trial in trials):
            self.waiting_since = time.monotonic()
        elif time.monotonic() - self.waiting_since > _SECONDS_OF_SILENT_WAITING:
            needs = resources_text(pending[0].config["resources"])
            warnings.warn(f"No trial is running. The next waits for a node with {needs} free.", stacklevel=1)
            self.waiting_since = math.inf

    def on_trial_start(self, trial: Any, **_: Any) -> None:
        for each in self._unfinished(trial):
            each.status, each.error = "running", None
        self._write(trial)

    def on_trial_result(self, trial: Any, result: dict[str, Any], **_: Any) -> None:
        if "locked" in result:
            warnings.warn(f"Another process holds the lock of {result['locked']}. Its trial waits.", stacklevel=1)
            return
        for each in self._unfinished(trial):
            if "error" in result:
                each.error = result["error"] if each.seed == result["seed"] else None
                continue
            each.steps, each.curve = result["runs"][trial.config["seeds"].index(each.seed)]
            if each.nodes[-1:] != [result["node"]]:
                each.nodes.append(result["node"])
            if each.curve[-1][0] >= 1:
                each.status = "finished"
        self._write(trial)

    def on_trial_recover(self, trial: Any, **_: Any) -> None:
        for each in self._unfinished(trial):
            each.status, each.restarts = "waiting", each.restarts + 1
        self._write(trial)

    def on_trial_complete(self, trial: Any, **_: Any) -> None:
        for each in self._unfinished(trial):
            each.status = "stopped" if each.error is None else "failed"
        self._write(trial)

    def on_trial_error(self, trial: Any, **_: Any) -> None:
        unfinished = self._unfinished(trial)
        if all(each.error is None for each in unfinished):
            for each in unfinished:
                each.error = "Its process could not start, or was lost."
        self.on_trial_complete(trial)

    def _unfinished(self, job: Any) -> list[Trial]:
        trials = self.sweep.settings[job.config["setting"]].trials
        return [each for each in trials if each.seed in job.config["seeds"] and each.status != "finished"]

    def _write(self, job: Any) -> None:
        sweep, plan = self.sweep, self.sweep.plan
        write_setting(sweep, sweep.settings[job.config["setting"]])
        trials = [each for setting in sweep.settings for each in setting.trials]
        ended = sum(each.status not in ("waiting", "running") for each in trials)
        under_way = sum(each.curve[-1][0] for each in trials if each.curve and each.status == "running")
        note = f"{ended} of {plan.trials} trials ended"
        if (best := sweep.best) is not None:
            note += f", best {OBJECTIVES[plan.objective].text(best.score)}"
        self.on_progress((ended + under_way) / plan.trials, note)
