import math
import os
import subprocess
import sys
import threading
import time
import warnings

import psutil
import pytest

from shapes_env.base import cores, progress
from shapes_env.base.cores import meanwhile, share_out, usable_cores
from shapes_env.base.helper import Helper

needs_two_cores = pytest.mark.skipif(usable_cores() < 2, reason="a helper needs a second core")


@needs_two_cores
def test_a_helper_works_in_another_process_which_ends_with_the_block():
    with Helper(wanted=True) as helper:
        assert helper.submit(print, "this must not get among the answers").wait()
        process = helper.submit(os.getpid).result()
        helper.submit(time.sleep, 600)
    assert process != os.getpid()
    assert not psutil.pid_exists(process)


@needs_two_cores
def test_errors_and_warnings_arise_in_the_caller_and_the_helper_goes_on():
    with Helper(wanted=True) as helper:
        with pytest.raises(ValueError, match=r"math domain error|nonnegative"):
            helper.submit(math.sqrt, -1).result()
        with pytest.warns(UserWarning, match="mind"):
            helper.submit(warnings.warn, "mind").result()
        assert helper.submit(lambda: "no pickle holds this").result() == "no pickle holds this"
        assert helper.submit(os.getpid).result() != os.getpid()


@needs_two_cores
def test_the_caller_does_the_jobs_of_a_helper_that_has_died():
    with Helper(wanted=True) as helper:
        psutil.Process(helper.submit(os.getpid).result()).kill()
        assert [helper.submit(os.getpid).result() for _ in range(2)] == [os.getpid()] * 2


def test_a_worker_with_a_share_of_one_core_starts_no_helper(monkeypatch):
    monkeypatch.setattr(cores, "_share", None)
    cores.take_share(1)
    with Helper(wanted=True) as helper:
        assert helper.submit(os.getpid).result() == os.getpid()


@needs_two_cores
def test_a_busy_helper_ends_when_its_caller_is_killed_and_needs_no_main_guard(tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import os, time\nfrom shapes_env.base.helper import Helper\nhelper = Helper(wanted=True)\n"
        "print(helper.submit(os.getpid).result(), flush=True)\nhelper.submit(time.sleep, 600).result()\n"
    )
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE) as caller:
        helper = psutil.Process(int(caller.stdout.readline()))
        assert helper.ppid() == caller.pid
        caller.kill()
    deadline = time.monotonic() + 60
    with pytest.raises(psutil.NoSuchProcess):  # noqa: PT012
        while helper.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.05)
        raise psutil.NoSuchProcess(helper.pid)


def test_shared_tasks_are_each_done_once_and_an_error_stops_the_rest():
    done = []
    share_out(done.append, range(500), 3, progress.ignore)
    assert sorted(done) == list(range(500))

    def work(task):
        done.append(1 / task)
        time.sleep(0.01)

    done.clear()
    with pytest.raises(ZeroDivisionError):
        share_out(work, range(-5, 5000), 3, progress.ignore)
    assert len(done) < 2500


@pytest.mark.parametrize("threads", [1, 2])
def test_work_beside_a_block_gives_its_result(threads):
    with meanwhile(lambda _: threading.get_ident(), threads) as result:
        assert (result(progress.ignore) == threading.get_ident()) is (threads == 1)


def test_work_beside_a_block_stops_when_it_is_no_longer_wanted():
    stopped = threading.Event()

    def work(on_progress):
        try:
            while True:
                on_progress(0)
                time.sleep(0.001)
        finally:
            stopped.set()

    with meanwhile(work, 2):
        assert not stopped.is_set()
    assert stopped.wait(60)


def test_a_log_gets_a_line_only_once_work_has_taken_seconds(capsys, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: now[0])
    with progress.progress("Asking") as on_progress:
        for now[0] in range(10, 40):
            on_progress((now[0] - 10) / 50)
    assert capsys.readouterr().err == "Asking: 10%, 45 s left.\nAsking: 50%, 25 s left.\n"


def test_a_bar_waits_for_a_slow_step_and_never_hides_the_cursor(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    for delay, is_shown in ((600, False), (0, True)):
        monkeypatch.setattr(progress, "_SECONDS_BEFORE_A_BAR", delay)
        with progress.progress("Asking") as on_progress:
            on_progress(0.5)
        shown = capsys.readouterr().err
        assert ("Asking" in shown) is is_shown
        assert "\x1b[?25l" not in shown
