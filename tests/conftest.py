import errno
import gc
import io
import os
import signal
import subprocess
import sys
import tempfile
import warnings
from contextlib import ExitStack, chdir, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

import pytest
from hypothesis import settings

# The tests run side by side, one process to a core.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

# Importing torch and compiling kernels make millions of objects, which the collector would search again and again.
gc.set_threshold(100_000)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

SHAPES = (sys.executable, "-P", "-m", "shapes_app")
LONG_TIME_LIMIT = 900
"""Seconds, for the tests that `make test` leaves out. The others have the limit in pyproject.toml."""


def pytest_configure(config):
    """Each run solves afresh, in a folder that its workers inherit, so that no old solution hides a fault.

    Its games go to a folder of their own too, and never to the user's.
    """
    if not hasattr(config, "workerinput"):
        folder = tempfile.TemporaryDirectory(prefix="shapes-solutions-", ignore_cleanup_errors=True)
        config.add_cleanup(folder.cleanup)
        os.environ["SHAPES_CACHE_DIR"] = folder.name
        games = tempfile.TemporaryDirectory(prefix="shapes-games-", ignore_cleanup_errors=True)
        config.add_cleanup(games.cleanup)
        os.environ["SHAPES_GAMES_DIR"] = games.name


def pytest_collection_modifyitems(items):
    for item in items:
        marks = {mark.name for mark in item.iter_markers()}
        if marks & {"browser", "integration", "slow"} and "timeout" not in marks:
            item.add_marker(pytest.mark.timeout(LONG_TIME_LIMIT))


@pytest.fixture
def games(tmp_path, monkeypatch):
    """The folder of this test's games."""
    monkeypatch.setenv("SHAPES_GAMES_DIR", str(tmp_path / "games"))
    return tmp_path / "games"


@pytest.fixture
def fill_disk():
    """Within `with fill_disk():`, this process cannot flush a file to the disk."""

    def no_space(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    @contextmanager
    def full():
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(os, "fsync", no_space)
            yield

    return full


@pytest.fixture
def shapes(tmp_path, shapes_process):
    """Runs the command in this process, in a temporary folder, and checks its exit status.

    It returns what `subprocess.run` would. Options that need a process, such as `env`, get one.
    """
    from shapes_app.cli import main

    def run(*arguments, status=0, input="", cwd=tmp_path, **options):
        if options:
            return shapes_process(*arguments, status=status, input=input, cwd=cwd, **options)
        command, returncode = ["shapes", *map(str, arguments)], 0
        stdout = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
        stderr = io.TextIOWrapper(io.BytesIO(), "utf-8", "backslashreplace", write_through=True)
        with as_a_new_process(command, input, cwd), redirect_stdout(stdout), redirect_stderr(stderr):
            try:
                main()
            except SystemExit as stop:
                returncode = stop.code or 0
        texts = (stream.buffer.getvalue().decode() for stream in (stdout, stderr))
        return checked(subprocess.CompletedProcess(command, returncode, *texts), status)

    return run


@pytest.fixture
def shapes_process(tmp_path):
    """As `shapes`, in a real process: for limits, the environment, start-up, and output from below Python."""

    def run(*arguments, status=0, **options):
        options = {"cwd": tmp_path, "input": ""} | options
        command = [*SHAPES, *map(str, arguments)]
        return checked(subprocess.run(command, capture_output=True, text=True, **options), status)

    return run


@pytest.fixture
def start_process(tmp_path):
    """Starts a process in a temporary folder, with pipes of text. It is killed when the test ends.

    `with Popen(...)` would wait for the process, even after the test's time limit has passed.
    """
    with ExitStack() as stack:

        def start(*command, **options):
            pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
            options = {"cwd": tmp_path, "text": True, "preexec_fn": heed_ctrl_c} | pipes | options
            process = stack.enter_context(subprocess.Popen(list(map(str, command)), **options))
            stack.callback(process.kill)
            return process

        yield start


@pytest.fixture
def start_shapes(start_process):
    """`start_process` for the command: for signals, servers and sweeps."""
    return lambda *arguments, **options: start_process(*SHAPES, *arguments, **options)


def heed_ctrl_c():
    """A test run in the background would hand down its deafness to Ctrl-C."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def checked(result, status):
    assert result.returncode == status, result.stderr
    assert "Traceback" not in result.stderr
    return result


@contextmanager
def as_a_new_process(command, typed, folder):
    """A process's arguments, input, folder and warning filters. Modules from the folder are forgotten afterwards."""
    known = set(sys.modules)
    with (
        tempfile.TemporaryFile("w+", encoding="utf-8") as stdin,
        pytest.MonkeyPatch.context() as patch,
        warnings.catch_warnings(),
        chdir(folder),
    ):
        stdin.write(typed)
        stdin.seek(0)
        patch.setattr(sys, "argv", command)
        patch.setattr(sys, "stdin", stdin)
        warnings.resetwarnings()
        for hidden in (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning):
            warnings.simplefilter("ignore", hidden)
        here = Path.cwd()
        try:
            yield
        finally:
            for name in set(sys.modules) - known:
                if str(here) not in sys.path and is_from(here, name):
                    del sys.modules[name]


def is_from(folder, name):
    """Whether a module was imported with `folder` on the path."""
    spec = getattr(sys.modules[name], "__dict__", {}).get("__spec__")
    if spec is None:
        return False
    place = folder.joinpath(*name.split("."))
    if spec.origin is None:  # a folder without __init__.py
        return place.is_dir()
    return spec.origin in (f"{place}.py", str(place / "__init__.py"))
