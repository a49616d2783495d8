"""Several runs at once, in the standard library's pool of processes.

A pool can only kill its workers, and outlives a parent that is killed. Here they are asked to stop, so that they save.
"""

import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any, TypeAlias

from shapes_env.base.progress import progress
from shapes_training.runs.stopping import Interrupted, deferred_signals

Job: TypeAlias = Callable[..., object]
"""It takes the arguments `progress` and `callback` of `train`, and can be pickled."""

# In a worker, what it shares with the process that started it.
_stop: Any = None
_shares_done: Any = None
_at_work = threading.Lock()


def run_side_by_side(jobs: Sequence[Job], processes: int, folder: Path) -> None:
    """A signal, or an error in one run, makes all the others save and stop."""
    # Torch's threads do not survive a fork.
    context = multiprocessing.get_context("spawn")
    stop, shares_done = context.RawValue("b", 0), context.RawArray("d", len(jobs))
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(processes, context, _begin_worker, (stop, shares_done))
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


def _begin_worker(stop: Any, shares_done: Any) -> None:
    global _stop, _shares_done
    _stop, _shares_done = stop, shares_done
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
