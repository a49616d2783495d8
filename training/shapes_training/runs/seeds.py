"""One config trained from several seeds, each into `seed-N` under one folder."""

import json
import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from shapes_env.base.cores import take_share, usable_cores
from shapes_env.base.errors import InputError, whole_number
from shapes_env.base.files import write_atomically
from shapes_env.base.progress import progress
from shapes_training.config.files import ConfigSource, load_config
from shapes_training.config.settings import Config
from shapes_training.results.run_folder import (
    SEEDS_FILE,
    SEEDS_VERSION,
    Run,
    locked,
    read_seeds,
    require_unused,
    seeds_in,
    write_config,
)
from shapes_training.runs.start import changed_config, checked_session, new_folder, resume, train, write_run_report
from shapes_training.runs.stopping import Interrupted, deferred_signals, resumable

MAX_SEEDS = 1000

Job: TypeAlias = Callable[..., object]
"""It takes the arguments `progress` and `callback` of `train`, and can be pickled."""

# In a worker, what it shares with the process that started it.
_stop: Any = None
_shares_done: Any = None
_at_work = threading.Lock()


class _Seeds(NamedTuple):
    folder: Path
    seeds: list[int]
    config: Config
    """For the seeds that have not begun. The others have their own."""

    @property
    def runs(self) -> list[Run]:
        return [Run(self.folder / f"seed-{seed}") for seed in self.seeds]


def train_seeds(
    config: ConfigSource, count: int, out: str | os.PathLike[str] | None, overrides: Mapping[str, Any], jobs: int = 1
) -> list[Run]:
    """Train the config's seed and the next `count - 1`, `jobs` at a time, under one new folder."""
    whole_number("--seeds", count, 1, MAX_SEEDS)
    settings = load_config(config, overrides)
    plan = _Seeds(new_folder(config, out), list(range(settings.seed, settings.seed + count)), settings)
    checked_session(load_config(settings, {"seed": plan.seeds[-1]}), plan.runs[-1])
    plan.folder.mkdir(parents=True, exist_ok=True)
    with locked(Run(plan.folder)):
        require_unused(plan.folder)  # another run may have taken it meanwhile
        _write(plan)
        return _finish(plan, jobs)


def resume_seeds(folder: Path, overrides: Mapping[str, Any], jobs: int = 1) -> list[Run]:
    """Finish every seed. `overrides` apply to all of them, or to none if one refuses."""
    with locked(Run(folder)):
        is_listed = (folder / SEEDS_FILE).exists()
        plan = _read(folder) if is_listed else _inferred(folder)
        if overrides:
            plan = plan._replace(config=changed_config(plan.config, overrides, folder))
            _change_begun_runs(plan, overrides)
            if is_listed:
                _write(plan)
        return _finish(plan, jobs)


def _change_begun_runs(plan: _Seeds, overrides: Mapping[str, Any]) -> None:
    """All are changed before any trains, so that the change outlasts another stop."""
    begun = [Run.open(run) for run in plan.runs if run.config_file.exists()]
    configs = {run: changed_config(run.config, overrides, run.path) for run in begun}
    for run, config in configs.items():
        if config.total_steps != run.config.total_steps or not _is_finished(run):
            checked_session(config, run)
    for run, config in configs.items():
        with locked(run):
            write_config(run, config)


def _finish(plan: _Seeds, at_once: int) -> list[Run]:
    with resumable(plan.folder):
        jobs: list[Job] = []
        for seed, run in zip(plan.seeds, plan.runs, strict=True):
            if not run.config_file.exists():
                jobs.append(partial(train, plan.config.model_dump(), run, overrides={"seed": seed}))
            elif not _is_finished(Run.open(run)):
                jobs.append(partial(resume, run))
            elif run.config.report and not run.report_file.exists():
                write_run_report(run)
        if (processes := min(at_once, len(jobs))) > 1:
            _run_side_by_side(jobs, processes, plan.folder)
        else:
            for job in jobs:
                job()
    return plan.runs


def _is_finished(run: Run) -> bool:
    last_row = run.metrics[-1]["steps"] if run.metrics else 0
    return min(last_row, run.agent_steps or 0) >= run.config.total_steps


def _write(plan: _Seeds) -> None:
    stored = {"seeds": plan.seeds, "config": plan.config.model_dump(mode="json")}
    text = json.dumps({"format": "seeds", "version": SEEDS_VERSION} | stored, indent=2)
    write_atomically(plan.folder / SEEDS_FILE, text.encode())


def _read(folder: Path) -> _Seeds:
    stored = read_seeds(folder)
    try:
        return _Seeds(folder, stored["seeds"], load_config(dict(stored["config"])))
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{folder / SEEDS_FILE} is damaged: it needs a config. {error}") from None


def _inferred(folder: Path) -> _Seeds:
    """The first release stored no list, so only the seeds that it began are known."""
    seeds = seeds_in(folder)
    runs = [Run(folder / f"seed-{seed}") for seed in seeds]
    first = Run.open(next((run for run in runs if run.config_file.exists()), runs[0]))
    warnings.warn(
        f"{folder} has no {SEEDS_FILE} to say how many seeds were asked for. "
        f"Only those that were begun are finished: {', '.join(map(str, seeds))}.",
        stacklevel=1,
    )
    return _Seeds(folder, seeds, first.config)


def _run_side_by_side(jobs: Sequence[Job], processes: int, folder: Path) -> None:
    """A signal, or an error in one run, makes all the others save and stop.

    By itself a pool could only kill its workers, and they would outlive a parent that is killed.
    """
    # Torch's threads do not survive a fork.
    context = multiprocessing.get_context("spawn")
    stop, shares_done = context.RawValue("b", 0), context.RawArray("d", len(jobs))
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(
        processes, context, _begin_worker, (stop, shares_done, max(1, usable_cores() // processes))
    )
    try:
        with deferred_signals() as signals, progress(f"Training {len(jobs)} seeds") as on_progress:
            futures = [pool.submit(_work, job, number) for number, job in enumerate(jobs)]
            while wait(futures, timeout=0.2).not_done:
                if signals:
                    stop.value = 1
                on_progress(sum(shares_done) / len(jobs))
    except BaseException:  # as from a second Ctrl-C
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()
        raise
    finally:
        pool.shutdown()
    errors = [error for future in futures if (error := future.exception()) is not None]
    if signals:
        raise Interrupted(folder, signals[0], all(isinstance(error, Interrupted) and error.saved for error in errors))
    if errors and isinstance(errors[0], BrokenProcessPool):
        raise ChildProcessError(0, "A seed's process died, perhaps for lack of memory, which fewer --jobs would spare")
    if errors and isinstance(errors[0], SystemExit):  # from a user's policy; it would pass for success
        raise RuntimeError("A seed's process was told to exit.") from errors[0]
    for future in futures:
        for message in future.result():  # this raises a worker's error
            warnings.warn(message, stacklevel=1)


def _begin_worker(stop: Any, shares_done: Any, cores: int) -> None:
    global _stop, _shares_done
    _stop, _shares_done = stop, shares_done
    take_share(cores)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # between runs; the parent gets Ctrl-C too, and says stop
    sys.stdout = sys.stderr  # only the parent has results to print
    threading.Thread(target=_end_with_the_parent, daemon=True).start()


def _end_with_the_parent() -> None:
    """If it is killed, this process would train on, and then wait for ever for its next job."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    _stop.value = 1
    with _at_work:
        os._exit(1)


def _work(job: Job, number: int) -> list[str]:
    """Returns the warnings, for the parent to show."""

    def goes_on(seen: dict[str, Any], _: Any) -> bool:
        _shares_done[number] = min(seen["self"].num_timesteps / seen["total_timesteps"], 1)
        return not _stop.value

    with _at_work, warnings.catch_warnings(record=True) as caught:
        try:
            if not _stop.value:
                job(progress=False, callback=goes_on)
        except BaseException:
            _stop.value = 1  # before this process can take the next job
            raise
    return [str(warning.message) for warning in caught]
