"""Progress on standard error: a bar on a terminal, and a plain line now and then in a pipe or a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

_SECONDS_BEFORE_A_BAR = 0.5
_SECONDS_BEFORE_A_LINE = 5
_SECONDS_BETWEEN_LINES = 20


class OnProgress(Protocol):
    def __call__(self, done: float, note: str = "") -> None:
        """Tell the share of the work that is done, from 0 to 1."""


def ignore(done: float, note: str = "") -> None:
    """A `OnProgress` that shows nothing."""


@contextmanager
def progress(title: str, shown: bool = True) -> Iterator[OnProgress]:
    if not shown:
        yield ignore
    elif sys.stderr.isatty():
        with _bar(title) as on_progress:
            yield on_progress
    else:
        yield _lines(title)


@contextmanager
def _bar(title: str) -> Iterator[OnProgress]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    class KeepsTheCursor(Console):
        """A process that is killed could not show it again."""

        def show_cursor(self, show: bool = True) -> bool:
            return False

    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=20),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.fields[note]}", markup=False),
        console=KeepsTheCursor(stderr=True),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
    )
    task, started = bar.add_task(title, total=1, note=""), time.monotonic()

    def on_progress(done: float, note: str = "") -> None:
        bar.update(task, completed=done, note=note)
        if time.monotonic() - started >= _SECONDS_BEFORE_A_BAR:
            bar.start()

    try:
        yield on_progress
    finally:
        bar.live.stop()  # `bar.stop` would print an empty line on a dumb terminal


def _lines(title: str) -> OnProgress:
    next_line = 0.0
    first: tuple[float, float] | None = None

    def on_progress(done: float, note: str = "") -> None:
        nonlocal first, next_line
        now = time.monotonic()
        if first is None:
            first, next_line = (now, done), now + _SECONDS_BEFORE_A_LINE
        if now >= next_line and done > first[1]:
            next_line = now + _SECONDS_BETWEEN_LINES
            left = (now - first[0]) * (1 - done) / (done - first[1])
            print(f"{title}: {done:.0%}, {left:.0f} s left. {note}".rstrip(), file=sys.stderr, flush=True)

    return on_progress
