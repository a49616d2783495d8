"""How many cores this process may use, and sharing work among them."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


Task = TypeVar("Task")


Result = TypeVar("Result")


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
