"""Starting and resuming training runs: check, build, loop, report. No file is written until all input is checked."""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from shapes_env.base.errors import InputError
from shapes_env.base.garbage import collection_paused
from shapes_env.base.helper import Helper
from shapes_env.base.shell import command_line
from shapes_training.config.files import ConfigSource, load_config
from shapes_training.config.settings import Config
from shapes_training.results.run_folder import (
    UNDESCRIBED,
    Row,
    Run,
    holds_seeds,
    locked,
    require_unused,
    start_from_advice,
    unused_folder,
    write_about,
    write_config,
)
from shapes_training.runs.ahead import compile_ahead, import_the_report, start_helper, wait_for
from shapes_training.runs.opponents import load_agents
from shapes_training.runs.stopping import resumable

if TYPE_CHECKING:
    from stable_baselines3.common.type_aliases import MaybeCallback

    from shapes_env.agents.network import Agent
    from shapes_training.evaluation.matches import Match
    from shapes_training.runs.hooks import Hooks
    from shapes_training.runs.session import Session

OnRow: TypeAlias = Callable[[Row], object]
OnAgent: TypeAlias = Callable[[Row, "Agent"], object]
GivenHooks: TypeAlias = tuple[OnRow | None, OnAgent | None, "MaybeCallback"]

CHANGEABLE = ("total_steps", "checkpoint_seconds", "report", "device", "threads", "monitor")
"""The settings that a resumed run may change."""


def train(
    config: ConfigSource = "default",
    out: str | os.PathLike[str] | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    progress: bool = True,
    on_row: OnRow | None = None,
    on_agent: OnAgent | None = None,
    callback: "MaybeCallback" = None,
) -> Run:
    """Train an agent. A run that ends early is saved, and can be resumed.

    Args:
        config: A preset's name, a YAML file, a dict of the same form, or a `Config`.
        out: A new or empty folder. None makes one in `runs/`, named after the config.
        overrides: Values by dotted key, such as `{"game.goal": 3}`.
        progress: Whether to show progress on standard error.
        on_row: Called with each row of metrics. If it returns True, the run ends there.
        on_agent: Likewise, with the row and the agent that it measured.
        callback: Stable-Baselines3 callbacks. If one returns False, the run ends after that update.

    Returns:
        The run's folder, which serves wherever an agent is named.
    """
    with training(config, out, overrides, progress, (on_row, on_agent, callback)) as run:
        return run


@contextmanager
def training(
    config: ConfigSource,
    out: str | os.PathLike[str] | None,
    overrides: Mapping[str, Any] | None,
    progress: bool = True,
    given: GivenHooks = (None, None, None),
) -> Iterator[Run]:
    """As `train`. The block runs once the agent is trained, while the report is being written."""
    settings = load_config(config, overrides)
    run = Run(new_folder(config, out))
    with start_helper(settings, given) as helper:
        session, hooks = checked_session(settings, run, helper), _hooks(given)
        run.path.mkdir(parents=True, exist_ok=True)
        with locked(run):
            require_unused(run.path)  # another run may have taken it meanwhile
            undescribed = {UNDESCRIBED: ["callback"]} if hooks.may_change_learning else {}
            write_about(run, {"fingerprints": session.fingerprints()} | undescribed)
            write_config(run, session.config)
            with _finishing(session, progress, hooks, helper):
                yield run


def resume(
    folder: str | os.PathLike[str],
    *,
    overrides: Mapping[str, Any] | None = None,
    progress: bool = True,
    on_row: OnRow | None = None,
    on_agent: OnAgent | None = None,
    callback: "MaybeCallback" = None,
) -> Run:
    """Do a run's remaining steps, from its last checkpoint. The other arguments are those of `train`.

    Args:
        overrides: New values for `total_steps`, `checkpoint_seconds`, `report`, `device`, `threads` or `monitor`. A
            larger `total_steps` extends the run, with its schedules held at their ends.
    """
    run = Run.open(folder)
    with locked(run):
        stored = run.config
        settings = changed_config(stored, overrides, run.path)
        given = on_row, on_agent, callback
        with start_helper(settings, given) as helper:
            session, hooks = checked_session(settings, run, helper), _hooks(given)
            if session.config != stored:
                write_config(run, session.config)
            with _finishing(session, progress, hooks, helper):
                return run


def changed_config(stored: Config, overrides: Mapping[str, Any] | None, folder: Path) -> Config:
    """The config with which the run in `folder` goes on."""
    settings = load_config(stored, overrides)
    for key in Config.model_fields:
        if key not in CHANGEABLE and getattr(settings, key) != getattr(stored, key):
            source = folder / "seed-N" if holds_seeds(folder) else folder
            raise InputError(
                f"A resumed run cannot change {key}, only {', '.join(CHANGEABLE)}. "
                f"Start a new run with {command_line(f'start_from={source}')} instead."
            )
    if settings.total_steps != stored.total_steps:
        return settings.model_copy(update={"schedule_steps": stored.schedule_steps or stored.total_steps})
    return settings


def new_folder(config: ConfigSource, out: str | os.PathLike[str] | None) -> Path:
    """`out`, if it is unused, or else a new path named after the preset or file."""
    if out is None:
        return unused_folder(Path(config).stem if isinstance(config, str | os.PathLike) else "run")
    path = Path(os.path.expanduser(out))  # noqa: PTH111
    require_unused(path)
    return path


def checked_session(config: Config, run: Run, helper: Helper | None = None) -> "Session":
    """The run's next stretch, if nothing speaks against it. Nothing is written."""
    if run.agent_file.exists() and not run.checkpoint_file.exists():
        raise InputError(
            f"{run.checkpoint_file} is missing, so the run cannot resume, and starting over would replace its agent. "
            f"{start_from_advice(run)}"
        )
    helper = helper or Helper(wanted=False)
    compiling = compile_ahead(helper, config.game.rules)
    agents, initial_agent = load_agents(config), None
    if config.start_from is not None and not run.checkpoint_file.exists():
        from shapes_training.runs.start_from import starting_point  # numba loads only once the config has proved sound

        config, initial_agent = starting_point(config)
    with collection_paused():
        from shapes_training.runs.session import Session  # torch loads only once the input has proved sound

    wait_for(compiling, config.game.rules)
    return Session(config, run, agents, initial_agent, helper)


def _hooks(given: GivenHooks) -> "Hooks":
    from shapes_training.runs.hooks import Hooks

    return Hooks(*given)


@contextmanager
def _finishing(session: "Session", progress: bool, hooks: "Hooks", helper: Helper) -> Iterator[None]:
    with resumable(session.run.path):
        if session.config.report:
            import_the_report(helper)
        session.learn(progress, hooks)
        report = None
        if session.config.report and not hooks.stopped:
            from shapes_training.results.report_matches import report_matches

            # Only games against `random` read the half of the solution with octagons, so one process plays them all.
            matches = report_matches(session.run, session.config.has_quick_grade)
            report = helper.submit(write_run_report, session.run, matches)
        yield
        if report is not None:
            report.result()


def write_run_report(run: Run, matches: "dict[str, Match] | None" = None) -> None:
    """Another page in the report's place stays, and does not fail a run whose training is done."""
    from shapes_training.results.report import is_report, write_report  # matplotlib loads only when needed

    if run.report_file.exists() and not is_report(run.report_file):
        warnings.warn(f"{run.report_file} is not a report, so it stays and none is written.", stacklevel=1)
    else:
        write_report(run, run.report_file, matches=matches)
