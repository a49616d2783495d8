"""How many cores this process may use, and sharing work among them."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import proclimits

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


def split_evenly(count: int, threads: int) -> list[tuple[int, int]]:
    """`range(count)` cut into at most `threads` even (start, stop) pieces."""
    pieces = max(1, min(threads, count))
    return [(count * piece // pieces, count * (piece + 1) // pieces) for piece in range(pieces)]


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process: a forked child inherits no threads."""
    return ThreadPoolExecutor(max_workers=256, thread_name_prefix="shapes")
