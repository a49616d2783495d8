"""Starting and resuming sweeps. The plan is checked, and Ray is up, before any file is written."""

import os
from contextlib import AbstractContextManager
from pathlib import Path

from shapes_env.base.errors import InputError, require_extra
from shapes_env.base.shell import command_line
from shapes_training.results.run_folder import Run, locked, unused_folder
from shapes_training.sweeps.folder import PLAN_FILE, Sweep, write_best, write_plan
from shapes_training.sweeps.plan import Plan
from shapes_training.sweeps.sweep_file import load_plan


def run_sweep(
    source: str | os.PathLike[str] | Plan,
    out: str | os.PathLike[str] | None = None,
    *,
    address: str | None = None,
    dashboard: bool = False,
    progress: bool = True,
) -> Sweep:
    """Run a sweep to its end.

    Args:
        source: A sweep file, the preset `"ppo"` or `"smoke"`, or a `Plan`.
        out: A new folder. By default one in `sweeps/`.
        address: `HOST:PORT` of a Ray cluster to join, or `"auto"`. By default a new local Ray starts.
        dashboard: Whether the local Ray has its dashboard.
        progress: Whether to show progress on standard error.
    """
    plan = source if isinstance(source, Plan) else load_plan(source)
    path = unused_folder(plan.name, "sweeps") if out is None else Path(os.path.expanduser(out))  # noqa: PTH111
    _require_unused(path)
    sweep = Sweep(path, plan)
    with _on_ray(plan, address, dashboard):
        path.mkdir(parents=True, exist_ok=True)
        with locked(Run(path)):
            _require_unused(path)  # another sweep may have taken it meanwhile
            write_plan(sweep)
            _tune(sweep, progress)
            write_best(sweep)
    return sweep


def resume_sweep(
    folder: str | os.PathLike[str], *, address: str | None = None, dashboard: bool = False, progress: bool = True
) -> Sweep:
    """Do what is left of a sweep, and try its failed trials again. Each trial goes on from its checkpoint.

    The options are those of `run_sweep`.
    """
    with locked(Run(Sweep.open(folder).path)):
        sweep = Sweep.open(folder)  # again, now that no other sweep can be writing
        if sum(setting.is_done for setting in sweep.settings) < sweep.plan.settings:
            with _on_ray(sweep.plan, address, dashboard):
                _tune(sweep, progress)
        write_best(sweep)
    return sweep


def _require_unused(path: Path) -> None:
    names = {entry.name for entry in path.iterdir()} if path.is_dir() else set()
    if path.is_file() or names - {".lock", f".{PLAN_FILE}.partial"}:
        again = command_line("shapes", "sweep", "--resume", path)
        advice = f", or go on with `{again}`" if PLAN_FILE in names else ""
        raise InputError(f"{path} already exists, and a sweep overwrites nothing. Choose another folder{advice}.")


def _on_ray(plan: Plan, address: str | None, dashboard: bool) -> AbstractContextManager[None]:
    if dashboard and address is not None:
        raise InputError("The dashboard of a cluster is started with its head node. Ask for it only with a local Ray.")
    require_extra("tune", "ray", "optuna", "pandas", "pyarrow")
    from shapes_training.sweeps.cluster import ray_for

    return ray_for(plan, address, dashboard)


def _tune(sweep: Sweep, progress: bool) -> None:
    from shapes_training.sweeps.tuning import tune_all

    tune_all(sweep, progress)
