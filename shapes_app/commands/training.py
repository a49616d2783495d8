"""`shapes train`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from shapes_app import options
from shapes_app.destinations import expanded
from shapes_app.output import note, results_only, say, show, show_json
from shapes_env.base.cores import usable_cores
from shapes_env.base.display import Table
from shapes_env.base.errors import InputError, require_installed, whole_number
from shapes_env.base.option_kinds import key_values
from shapes_env.base.shell import command_line


def train(
    config: Annotated[
        str | None,
        typer.Argument(metavar="PRESET_OR_FILE", help="A preset, or a YAML or JSON config. By default `default`."),
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a config key, as in ppo.gamma=0.99. Repeatable."),
    ] = None,
    rule: options.RuleFlags = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new folder for the run. By default in runs/.")
    ] = None,
    resume: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Do the remaining steps of a run, or of a folder of seeds.")
    ] = None,
    seeds: Annotated[int | None, typer.Option(metavar="N", help="Train N seeds, and give their spread.")] = None,
    json: options.Json = False,
    jobs: Annotated[
        int | None, typer.Option(metavar="N", help="How many seeds train at once. By default one for each core.")
    ] = None,
    players: Annotated[int | None, typer.Option(metavar="N", help="Short for --set game.num_players=N.")] = None,
) -> None:
    """Train an agent, and show its scores against the built-in opponents."""
    rule_flags = [*(rule or []), *([] if players is None else [f"num_players={players}"])]
    overrides = key_values([*(settings or []), *(f"game.{flag}" for flag in rule_flags)])
    if resume is not None and (config, out, seeds) != (None, None, None):
        raise InputError("--resume takes the config and the folder from the run. Give only --set with it.")
    require_installed("torch")
    from shapes_training.results.run_folder import Run, holds_seeds
    from shapes_training.runs import start
    from shapes_training.runs.seeds import resume_seeds, train_seeds
    from shapes_training.runs.stopping import Interrupted
    from shapes_training.runs.summary import summarise

    resume = resume and expanded(resume)
    several = seeds is not None or (resume is not None and holds_seeds(resume))
    if jobs is not None and not several:
        raise InputError(
            "--jobs is how many seeds train at once. Give it with --seeds, or to resume a folder of seeds."
        )
    at_once = usable_cores() if jobs is None else whole_number("--jobs", jobs, 1, 1000)
    try:
        with results_only():
            if resume is not None and several:
                results = list(map(summarise, resume_seeds(resume, overrides, at_once)))
            elif resume is not None:
                steps_before = Run.open(resume).agent_steps
                run = start.resume(resume, overrides=overrides)
                if run.agent_steps == steps_before:
                    note("The run had no steps left. To train on, raise them with --set total_steps=N.")
                results = [summarise(run)]
            elif seeds is not None:
                results = list(map(summarise, train_seeds(config or "default", seeds, out, overrides, at_once)))
            else:
                with start.training(config or "default", out, overrides) as run:
                    results = [summarise(run)]
    except Interrupted as stop:
        stopped = "Stopped and saved" if stop.saved else "Stopped"
        note(f"{stopped}. Go on with: {command_line('shapes', 'train', '--resume', stop.folder)}")
        raise typer.Exit(128 + stop.signal_number) from None
    _show_runs(results, several, json)


def _show_runs(results: list[dict[str, Any]], with_spread: bool, as_json: bool) -> None:
    from shapes_training.evaluation.matches import matches_table
    from shapes_training.runs.summary import spread

    if as_json:
        show_json({"runs": results, "spread": spread(results)} if with_spread else results[0])
        return
    for result in results:
        show(matches_table(result["matches"]))
        if "score_vs_optimal" in result:
            say(f"Quick grade: {result['score_vs_optimal']:.5f} against optimal, where perfect play scores 0.5.")
        if "exploitability" in result:
            say(f"Exploitability: {result['exploitability']:.5f}, where perfect play has 0.")
        say(f"Trained {result['steps']:,} steps in {result['seconds']:.0f} s. The run is in {result['run']}.\n")
    if with_spread:
        rows = [[name, *(f"{value:.5f}" for value in each.values())] for name, each in spread(results).items()]
        show(Table(f"The spread of {len(results)} seeds.", ["score", "lowest", "median", "highest"], rows))


COMMANDS = (train,)
