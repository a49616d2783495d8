"""`shapes compare` and `shapes report`."""

from pathlib import Path
from typing import Annotated

import typer

from shapes_app import options
from shapes_app.destinations import expanded, output_file, with_folder
from shapes_app.output import say, show, show_json
from shapes_env.base.errors import InputError
from shapes_env.base.files import write_atomically
from shapes_env.base.shell import command_line


def compare(
    folders: Annotated[
        list[Path],
        typer.Argument(metavar="FOLDER", help="Runs, folders from a Recorder, or folders that hold those."),
    ],
    csv: Annotated[Path | None, typer.Option(metavar="FILE.csv", help="Write every measurement, one to a row.")] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Draw the curves, by steps and by seconds.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write the tables and the curves as one page.")
    ] = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Rank learners over their seeds, from the metrics in their folders."""
    csv = csv and output_file("--csv", csv, ".csv", overwrite)
    plot = plot and output_file("--plot", plot, ".png", overwrite)
    out = out and output_file("--out", out, ".html", overwrite)
    from shapes_training.results import comparison as standings

    comparison = standings.compare([expanded(folder) for folder in folders])
    written = []
    if csv is not None:
        write_atomically(with_folder(csv), comparison.as_csv())
        written.append(f"The measurements are in {csv}.")
    if plot is not None:
        from shapes_training.results.report import draw_curves  # matplotlib loads only when needed

        draw_curves(comparison.groups, with_folder(plot))
        written.append(f"The curves are in {plot}.")
    if out is not None:
        from shapes_training.results.report import write_comparison

        write_comparison(comparison, with_folder(out))
        written.append(f"The page is in {out}.")
    if json:
        show_json(comparison.document())
        return
    show(comparison)
    for line in written:
        say(line)


def report(
    folders: Annotated[list[Path], typer.Argument(metavar="RUN", help="One run folder.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="By default the run's own report.html, which is remade.")
    ] = None,
    curve: Annotated[
        Path | None,
        typer.Option(metavar="FILE.png", help="Draw the learning curve. The page is then written only with --out."),
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Remake a run's report."""
    from shapes_training.results.histories import Group, history_of
    from shapes_training.results.report import draw_curves, is_report, write_report
    from shapes_training.results.run_folder import Run, find_runs

    folder = expanded(folders[0])
    runs = find_runs(folder) or [Run.open(folder)]  # opening it says what is missing
    if len(folders) > 1 or len(runs) > 1:
        instead = command_line("shapes", "compare", *folders, "--out", "comparison.html")
        raise InputError(f"A report is of one run. To set several side by side: {instead}")
    (run,) = runs
    if out is None and curve is None:
        out = run.report_file
        overwrite = overwrite or (out.is_file() and is_report(out))
    out = out and output_file("--out", out, ".html", overwrite)
    curve = curve and output_file("--curve", curve, ".png", overwrite)
    if out is not None:
        write_report(run, with_folder(out), may_solve=True)
        say(f"The report is in {out}.")
    if curve is not None:
        draw_curves([Group(run.path.name, [history_of(run)])], with_folder(curve))
        say(f"The learning curve is in {curve}.")


COMMANDS = (compare, report)
