"""`shapes export` and `shapes sweep`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from shapes_app import options
from shapes_app.destinations import output_file, with_folder
from shapes_app.output import note, results_only, say, show, show_json
from shapes_env.base.errors import InputError, require_extra
from shapes_env.base.shell import command_line
from shapes_env.rendering.text import rules_text

if TYPE_CHECKING:
    from shapes_training.sweeps import Sweep


def export(
    agent: Annotated[str, typer.Argument(metavar="AGENT", help="pretrained, a run folder or an agent file.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="A file that ends in .onnx.")] = Path("agent.onnx"),
    players: options.Players = None,
    rule: options.RuleFlags = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write a trained agent as ONNX, with its features and its action mask inside the graph."""
    rules = options.rules_from(rule, players)
    output_file("--out", out, ".onnx", overwrite)
    require_extra("onnx", "onnx")
    from shapes_agents import load
    from shapes_agents.export import write_onnx
    from shapes_env.agents.network.agent import Agent

    with results_only():
        policy = load(agent, **rules)
    if not isinstance(policy, Agent):
        raise InputError(f"{agent} cannot be exported: only pretrained, a run folder or an agent file can.")
    path = with_folder(output_file("--out", out, ".onnx", overwrite))  # another export may have taken it meanwhile
    write_onnx(policy, path)
    say(f"Wrote {path}, for {rules_text(policy.rules)}.")
    say(f"It takes observations of shape (n, {policy.rules.observation_size}).")


def sweep(
    file: Annotated[
        str | None, typer.Argument(metavar="PRESET_OR_FILE", help="A sweep file, or the preset ppo or smoke.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="A new folder. By default one in sweeps/.")] = None,
    resume: Annotated[Path | None, typer.Option(metavar="DIR", help="Finish a sweep that was stopped.")] = None,
    address: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="A Ray cluster to join, or `auto`. By default a local Ray starts."),
    ] = None,
    dashboard: Annotated[
        bool, typer.Option("--dashboard", help="Start the local Ray's dashboard. Needs the extra `dashboard`.")
    ] = False,
    check: Annotated[bool, typer.Option("--check", help="Only check the file, and print its plan.")] = False,
    json: options.Json = False,
) -> None:
    """Train many seeds, a grid or an Optuna search on Ray Tune, and keep the best config."""
    if resume is not None and (file, out, check) != (None, None, False):
        raise InputError("--resume takes the plan and the folder from the sweep. Give no file, --out or --check.")
    if resume is None and file is None:
        raise InputError("Name a sweep file or a preset, as in `shapes sweep smoke`, or give --resume DIR.")
    from shapes_training import sweeps
    from shapes_training.runs.stopping import Interrupted

    with results_only():
        plan = None if file is None else sweeps.load_plan(file)
    if plan is not None and check:
        if json:
            counts = {"settings": plan.settings, "trials": plan.trials}
            show_json(counts | plan.model_dump(mode="json", exclude={"name"}))
        else:
            say(plan.summary())
        return
    try:
        with results_only():
            if plan is None:
                result = sweeps.resume_sweep(str(resume), address=address, dashboard=dashboard)
            else:
                result = sweeps.run_sweep(plan, out, address=address, dashboard=dashboard)
    except Interrupted as stop:
        again = ["shapes", "sweep", "--resume", str(stop.folder), *(["--address", address] if address else [])]
        note(f"Stopped. Go on with: {command_line(*again)}")
        raise typer.Exit(128 + stop.signal_number) from None
    if json:
        show_json(_document(result))
    else:
        show(result)
    if result.best is None:
        note("Error: No setting finished with all its seeds, so there is no best config.")
        raise typer.Exit(1)


def _document(result: "Sweep") -> dict[str, Any]:
    settings = []
    for setting in result.ranking:
        trials = [asdict(trial) | {"run": str(result.run(setting, trial.seed).path)} for trial in setting.trials]
        settings.append(asdict(setting) | {"status": setting.status, "score": setting.score, "trials": trials})
    best = None if result.best is None else str(result.best_config_file)
    return {"sweep": str(result.path), "objective": result.plan.objective, "best_config": best, "settings": settings}


COMMANDS = (export, sweep)
