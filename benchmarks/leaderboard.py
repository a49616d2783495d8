"""Presets, classic methods and built-in players against `optimal`, with equal CPU time for each that learns."""

import argparse
import json
import statistics
import sys
import tempfile
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from benchmarks import contestants
from benchmarks.contestants import BUILT_INS, EXAMPLES, PRESETS, Game
from benchmarks.timing import machine, one_core_each, print_table
from shapes_env import exact
from shapes_env.base.files import write_atomically
from shapes_env.rendering.palette import MUTED, OF_SEAT
from shapes_training.results.comparison import Spread, gap_closed

CHART = Path(__file__).parents[1] / "docs" / "images" / "leaderboard.png"
TRIAL_SHARE = 0.1
"""Of the time for learning, how much the trial of a preset's pace takes."""

Result = dict[str, float]
Board = dict[str, list[Result]]
"""Each contestant's results by seed, the best contestant first."""


def measure(games: list[Game], seconds: float, seeds: int, folder: Path) -> dict[Game, Board]:
    for game in games:
        exact.solve(**game._asdict())  # here, where it has every core
    pool = one_core_each()

    def submit(part: str, job: Callable[..., Result], name: str, game: Game, *arguments: Any) -> Future[Result]:
        stem = f"{game.doubles}-goal{game.goal}-{seconds:g}s-{name}-{contestants.fingerprint(name, game)}-{part}"
        return pool.submit(_kept, folder / f"{stem}.json", job, name, game, *arguments)

    try:
        jobs: dict[Game, dict[str, list[Future[Result]]]] = {game: {} for game in games}
        trial = TRIAL_SHARE * seconds
        paces = {
            (game, name): submit("pace", contestants.pace, name, game, trial) for game in games for name in PRESETS
        }
        for game in games:
            for name in BUILT_INS:
                jobs[game][name] = [submit("grade", contestants.built_in_result, name, game)]
            for name in (*EXAMPLES, *PRESETS):
                job, budget = contestants.example_result, seconds
                if name in PRESETS:
                    job, budget = contestants.preset_result, seconds * paces[game, name].result()["pace"]
                jobs[game][name] = [submit(f"seed{seed}", job, name, game, seed, budget) for seed in range(seeds)]
        return {game: _ranked(jobs[game]) for game in games}
    finally:
        pool.shutdown(cancel_futures=True)  # after an error or Ctrl-C, the jobs that wait do not start


def _kept(file: Path, job: Callable[..., Result], *arguments: Any) -> Result:
    if not file.exists():
        write_atomically(file, json.dumps(job(*arguments)).encode())
        print(f"{file.stem}: {file.read_text()}", file=sys.stderr, flush=True)
    return json.loads(file.read_text())


def _ranked(jobs: Mapping[str, list[Future[Result]]]) -> Board:
    board = {name: [job.result() for job in own] for name, own in jobs.items()}
    return dict(sorted(board.items(), key=lambda item: -_scores(item[1]).median))


def _scores(results: list[Result]) -> Spread:
    return Spread.of([result["score"] for result in results])


def _kind(name: str) -> str:
    return "preset" if name in PRESETS else "example" if name in EXAMPLES else "built in"


def _title(game: Game) -> str:
    return f"The {game.doubles} game" + f", to {game.goal} squares" * (game.goal != 9)


def show(game: Game, board: Board) -> None:
    rows = []
    for name, results in board.items():
        scores = _scores(results)
        share = gap_closed(scores.median, board["trader"][0]["score"])
        row = [f"`{name}`", _kind(name), f"{scores.median:.4f}", "" if share is None else f"{share:.1%}"]
        if name in BUILT_INS:
            rows.append([*row, "", "", ""])
            continue
        steps = statistics.median(result["steps"] for result in results)
        seconds = Spread.of([result["seconds"] for result in results])
        spent = f"{seconds.lowest:.1f} to {seconds.highest:.1f}"
        rows.append([*row, f"{scores.lowest:.4f} to {scores.highest:.4f}", f"{steps / 1e6:.2f} M", spent])
    print(f"### {_title(game)}\n")
    print_table(["Player", "Kind", "Score against `optimal`", "Gap closed", "By seed", "Steps", "CPU seconds"], rows)


def draw(boards: Mapping[Game, Board], path: Path) -> None:
    from matplotlib.lines import Line2D

    from shapes_training.results.charts import canvas, write_chart

    colours = {"preset": OF_SEAT[0], "example": OF_SEAT[1], "built in": MUTED}
    with canvas(9.6, 4.2) as figure:
        for axes, (game, board) in zip(figure.subplots(1, len(boards), sharex=True), boards.items(), strict=True):
            for place, (name, results) in enumerate(board.items()):
                scores, colour = _scores(results), colours[_kind(name)]
                best, median, worst = (max(0.5 - each, 1e-6) for each in (scores.highest, scores.median, scores.lowest))
                axes.plot([best, worst], [place, place], color=colour, linewidth=2, alpha=0.5)
                axes.plot(median, place, "o", color=colour, markersize=5)
                if name == "trader":
                    axes.axvline(median, color=MUTED, linewidth=0.8, linestyle=(0, (4, 3)))
            axes.set_yticks(range(len(board)), list(board))
            axes.set(xscale="log", title=_title(game), xlabel="0.5 minus the score against optimal (lower is better)")
            axes.xaxis.set_major_formatter("{x:g}")
            axes.invert_yaxis()
            axes.grid()
        keys = [Line2D([], [], color=colour, marker="o", linestyle="", label=kind) for kind, colour in colours.items()]
        figure.legend(handles=keys, loc="outside lower center", ncols=len(keys))
    write_chart(path, figure)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20, help="CPU seconds of learning for each seed")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--goal", type=int, default=9, help="how many squares win")
    parser.add_argument("--runs", type=Path, metavar="DIR", help="keep the results here, and go on from those there")
    parser.add_argument("--plot", type=Path, default=CHART, metavar="FILE.png", help="by default the manual's chart")
    args = parser.parse_args()
    if args.seconds <= 0 or args.seeds < 1:
        parser.error("--seconds and --seeds must be above 0")

    with tempfile.TemporaryDirectory() as scratch:
        folder = args.runs or Path(scratch)
        for needed in (folder, args.plot.parent):
            needed.mkdir(parents=True, exist_ok=True)
        games = [Game(doubles, args.goal) for doubles in ("standard", "perilous")]
        boards = measure(games, args.seconds, args.seeds, folder)
    print(f"{machine()}. Each of {args.seeds} seeds learns for {args.seconds:g} CPU seconds.\n")
    for game, board in boards.items():
        show(game, board)
    draw(boards, args.plot)
