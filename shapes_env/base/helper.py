"""A second Python process, for work that holds the GIL: compiling, playing matches, drawing.

It only saves time. Whatever it cannot do, the caller does itself, so errors and warnings arise where they always do.
`multiprocessing` would import the caller's script again, which scripts without a main guard do not survive.
"""

import os
import pickle
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, Generic, Self, TypeVar

from shapes_env.base.cores import take_share, usable_cores

Result = TypeVar("Result")

_SERVE = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); from shapes_env.base.helper import serve; serve()"
)


class Job(Generic[Result]):
    def __init__(self, work: Callable[[], Result], answer: "Future[Result] | None" = None) -> None:
        """Without an `answer` to wait for, the work is the caller's."""
        self._work, self._answer = work, answer

    @property
    def is_under_way(self) -> bool:
        return self._answer is not None and not self._answer.done()

    def wait(self) -> bool:
        """Whether the helper has done it."""
        return self._answer is not None and self._answer.exception() is None

    def result(self) -> Result:
        return self._answer.result() if self._answer is not None and self.wait() else self._work()


class Helper:
    """It does its jobs in order, and ends with the `with` block, or with this process.

    Unless it is `wanted` and there is a second core, no process starts, and each job waits for its `result` call.
    """

    def __init__(self, wanted: bool) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._courier = ThreadPoolExecutor(1, "shapes-helper")
        is_python = bool(sys.executable) and not getattr(sys, "frozen", False)
        if wanted and is_python and usable_cores() > 1:
            with suppress(OSError):
                # In a session of its own, Ctrl-C leaves it to finish what the caller still needs.
                pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
                command = [sys.executable, "-P", "-c", _SERVE]
                self._process = subprocess.Popen(command, **pipes, stderr=subprocess.DEVNULL, start_new_session=True)
                self._courier.submit(self._send, sys.path)

    @property
    def is_there(self) -> bool:
        return self._process is not None

    def submit(self, function: Callable[..., Result], *arguments: Any) -> Job[Result]:
        """The function and its arguments are pickled, so they must be this project's own, and stay as they are."""
        work = partial(function, *arguments)
        return Job(work, None if self._process is None else self._courier.submit(self._ask, work))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._process is not None:
            with suppress(OSError), self._process:  # which closes the pipes
                self._process.kill()
                self._courier.shutdown(cancel_futures=True)

    def _send(self, message: object) -> None:
        assert self._process is not None
        assert self._process.stdin is not None
        self._process.stdin.write(pickle.dumps(message))
        self._process.stdin.flush()

    def _ask(self, work: Callable[[], Any]) -> Any:
        assert self._process is not None
        assert self._process.stdout is not None
        self._send(work)
        is_done, result = pickle.load(self._process.stdout)
        if not is_done:
            raise ChildProcessError
        return result


def serve() -> None:
    """The helper's side."""
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # nothing that is printed may get among them
    take_share(max(1, usable_cores() - 1))
    jobs: SimpleQueue[Callable[[], object]] = SimpleQueue()
    threading.Thread(target=_take_jobs, args=(jobs,), daemon=True).start()
    while True:
        work = jobs.get()
        try:
            with warnings.catch_warnings(record=True) as caught:
                result = work()
            answer = pickle.dumps((not caught, result))
        except Exception:
            answer = pickle.dumps((False, None))
        answers.write(answer)
        answers.flush()


def _take_jobs(jobs: SimpleQueue[Callable[[], object]]) -> None:
    """The input ends when the caller does, even by a kill. This process then stops in the middle of any job."""
    try:
        while True:
            jobs.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)
