"""How many cores this process may use, and sharing work among them."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import proclimits

from shapes_env.base.progress import OnProgress, ignore

Task = TypeVar("Task")
Result = TypeVar("Result")

_cpu_limit = cache(proclimits.get_cpu_limit)  # it reads several files, and networks ask at every call


_share: int | None = None


def usable_cores() -> int:
    """Those that the process may run on, or fewer where its container or job has a quota, or it has taken a share."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, math.ceil(_cpu_limit() or cores), _share or cores)


def take_share(cores: int) -> None:
    """From now on this process, which is one of several workers, starts no more threads or helpers than fill these."""
    global _share
    _share = cores


def in_threads(work: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    """Run each task in a thread of its own, the first in the caller's.

    Plain threads, unlike numba's `parallel`, survive a fork and may be used from several threads at once.
    """
    pending = [_pool(os.getpid()).submit(work, task) for task in tasks[1:]]
    try:
        first = work(tasks[0])
    finally:
        rest = [future.result() for future in pending]
    return [first, *rest]


def share_out(work: Callable[[Task], object], tasks: Sequence[Task], threads: int, on_progress: OnProgress) -> None:
    """Each of some threads takes the next task until none is left. An error, or Ctrl-C, stops them all."""
    waiting = deque(tasks)

    def take_tasks(thread: int) -> None:
        try:
            while True:
                try:
                    task = waiting.popleft()
                except IndexError:
                    return
                work(task)
                if thread == 0:
                    on_progress(1 - len(waiting) / len(tasks))
        finally:
            waiting.clear()

    in_threads(take_tasks, range(threads))


@contextmanager
def meanwhile(work: Callable[[OnProgress], Result], threads: int) -> Iterator[Callable[[OnProgress], Result]]:
    """Run `work` beside the block, which gets a function that waits for its result. With one thread, that does it.

    If the block ends without the result, the work stops at its next report of progress.
    """
    if threads == 1:
        yield work
        return
    listener: OnProgress = ignore
    is_wanted = True

    def report(done: float, note: str = "") -> None:
        if not is_wanted:
            raise CancelledError
        listener(done, note)

    def result(on_progress: OnProgress) -> Result:
        nonlocal listener
        listener = on_progress
        return pending.result()

    pending = _pool(os.getpid()).submit(work, report)
    try:
        yield result
    finally:
        is_wanted = False


def split_evenly(count: int, threads: int) -> list[tuple[int, int]]:
    """`range(count)` cut into at most `threads` even (start, stop) pieces."""
    pieces = max(1, min(threads, count))
    return [(count * piece // pieces, count * (piece + 1) // pieces) for piece in range(pieces)]


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process: a forked child inherits no threads."""
    return ThreadPoolExecutor(max_workers=256, thread_name_prefix="shapes")
