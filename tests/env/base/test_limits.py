"""The cores and memory of a container or a job, read from cgroup files that are set up in a temporary folder."""

import os
import sys

import proclimits
import pytest
from proclimits import _cgroup

from shapes_env import InputError, Rules, exact
from shapes_env.base import cores
from shapes_env.solver.core.machine import require_memory, thread_count

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="cgroups are Linux's")

MB = 10**6


def version_2(cores=None, limit=None, used=0, droppable=0):
    return {
        "cgroup.controllers": "cpu memory",
        "cpu.max": f"{int(cores * 100_000) if cores else 'max'} 100000",
        "memory.max": limit or "max",
        "memory.current": used,
        "memory.stat": f"inactive_file {droppable}",
    }


def version_1(cores=None, limit=None, used=0, droppable=0):
    return {
        "cpu.cfs_quota_us": int(cores * 100_000) if cores else -1,
        "cpu.cfs_period_us": 100_000,
        "memory.limit_in_bytes": limit or 2**63 - 4096,
        "memory.usage_in_bytes": used,
        "memory.stat": f"total_inactive_file {droppable}",
    }


@pytest.fixture(params=[version_1, version_2])
def confine(request, tmp_path, monkeypatch):
    """Shows this process a machine of 64 cores and 256 GB, on which it is in the cgroup `job/step`."""
    root, files_of = tmp_path / "cgroup", request.param
    is_2 = files_of is version_2
    system = {
        "_PROC_SELF_CGROUP": "0::/job/step" if is_2 else "1:cpu,memory:/job/step",
        "_PROC_SELF_MOUNTINFO": f"2 1 0:1 / {root} rw - {'cgroup2 none rw' if is_2 else 'cgroup none rw,cpu,memory'}",
        "_PROC_MEMINFO": "MemTotal: 256000000 kB",
        "_SYS_CPU_ONLINE": "0-63",
    }
    for name, content in system.items():
        (tmp_path / name).write_text(f"{content}\n")
        monkeypatch.setattr(_cgroup, name, tmp_path / name)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))

    def forget():
        proclimits.clear_cache()
        cores._cpu_limit.cache_clear()

    def set_up(job, step):
        for folder, limits in [(root, {}), (root / "job", job), (root / "job" / "step", step)]:
            folder.mkdir()
            for name, content in files_of(**limits).items():
                (folder / name).write_text(f"{content}\n")
        forget()

    yield set_up
    forget()


@pytest.mark.parametrize(
    ("job", "step", "usable"), [(None, None, 64), (None, 2, 2), (2, None, 2), (2, 16, 2), (None, 0.5, 1), (2.5, 4, 3)]
)
def test_the_tightest_quota_above_the_process_bounds_its_cores(confine, job, step, usable):
    confine({"cores": job}, {"cores": step})
    assert (cores.usable_cores(), thread_count(None)) == (usable, min(usable, 8))


def test_a_quota_adds_no_cores_to_those_that_the_process_may_run_on(confine, monkeypatch):
    confine({"cores": 8}, {})
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2})
    assert cores.usable_cores() == 3


def test_twenty_seeds_on_two_of_64_cores_train_two_at_a_time(confine, shapes, monkeypatch):
    def count(jobs, processes, folder):
        raise InputError(f"{len(jobs)} seeds in {processes} processes")

    confine({"cores": 2}, {})
    monkeypatch.setattr("shapes_training.runs.seeds._run_side_by_side", count)
    assert "20 seeds in 2 processes" in shapes("train", "smoke", "--seeds", 20, status=2).stderr


def test_what_a_job_has_in_use_is_not_free_but_its_file_cache_is(confine):
    confine({"limit": 1000 * MB, "used": 900 * MB, "droppable": 200 * MB}, {"limit": 2000 * MB, "used": 100 * MB})
    require_memory(Rules(), 300 * MB)
    with pytest.raises(InputError, match=r"0\.3 GB are free"):
        require_memory(Rules(), 301 * MB)


def test_a_solve_that_does_not_fit_a_job_of_1_gb_is_refused(confine):
    confine({"limit": 1000 * MB, "used": 200 * MB}, {})
    with pytest.raises(InputError, match=r"0\.8 GB are free"):
        exact.solve(goal=14)
