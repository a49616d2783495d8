"""Self-contained pages: the report of one run, and a comparison of several learners."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from shapes_env import __version__, exact
from shapes_env.base.display import interval_text, render
from shapes_env.base.errors import InputError
from shapes_env.base.files import write_atomically
from shapes_env.game.messages import action_name
from shapes_env.game.policies import Policy
from shapes_env.rendering.text import rules_text
from shapes_env.rule_options import Rules
from shapes_env.solver.solving import solvability
from shapes_training.config.settings import Config
from shapes_training.evaluation.matches import Match, matches_table
from shapes_training.results.charts import (
    COLOURS,
    COSTLY,
    HALF_WIDTH,
    drawable,
    image,
    maps_figure,
    stages,
    write_chart,
)
from shapes_training.results.comparison import Comparison
from shapes_training.results.histories import EXPLOITABILITY, Group, flat, history_of, used_settings
from shapes_training.results.learning_curves import CLOCKS, landmarks_for, learning_figure, learning_notes
from shapes_training.results.report_matches import report_games, report_matches
from shapes_training.results.run_folder import Row, Run
from shapes_training.results.sampled_grade import SampledGrade, sampled_grade

_TEMPLATES = Path(__file__).with_name("templates")
_FORMAT = b'<!doctype html><html lang="en" data-format="shapes-report">'
"""How `page.html` begins."""

_GRADING_FACTOR = 10
"""A good agent's costliest mistakes arise once in 10,000 games, so the grade has this many times a match's games."""
_MAPS_IN_A_CHART = 3


class _Chart(NamedTuple):
    svg: bytes
    description: str


class _Tile(NamedTuple):
    """A figure at the top of a report."""

    name: str
    value: str
    interval: str = ""
    scale: str = ""
    """What to hold the figure against."""


def write_report(run: Run, path: Path, *, may_solve: bool = False, matches: dict[str, Match] | None = None) -> None:
    """Measure the run's agent in a few seconds of games, and write the page.

    The game is solved only if the run itself did so, or if `may_solve` is set and solving is quick. The `matches` may
    have been played already.
    """
    history, config, agent = history_of(run), run.config, run.agent
    rules, name = config.game.rules, run.path.resolve().name
    solved = config.has_quick_grade or (may_solve and rules.num_players == 2 and solvability(rules).is_quick)
    matches = matches or report_matches(run, solved)
    solution = exact.solve(**rules.as_dict()) if solved else None
    grading = None if solution is None else sampled_grade(agent, solution, _GRADING_FACTOR * report_games(run))
    _write_page(
        path,
        "report.html",
        [Group(name, [history])] if history.rows else [],
        title=name,
        game=_games_text(config),
        players=rules.num_players,
        tiles=_tiles(run, grading, matches["trader"]),
        results=matches_table(list(matches.values())),
        grading=grading,
        maps=_maps(agent, rules, solution),
        colours={action_name(action): colour for action, colour in COLOURS.items()},
        costly_points=f"{100 * COSTLY:g}",
        settings=dict(flat(used_settings(config))),
    )


def write_comparison(comparison: Comparison, path: Path) -> None:
    """What `shapes compare` prints, with the learning curves."""
    names = ", ".join(group.name for group in comparison.groups)
    _write_page(path, "comparison.html", comparison.groups, title="Learners compared", names=names, result=comparison)


def draw_curves(groups: Sequence[Group], path: Path) -> None:
    if not all(history.rows for group in groups for history in group.histories):
        raise InputError("There is no curve to draw: the run has not measured itself yet.")
    write_chart(path, learning_figure(groups, landmarks_for(groups), spelled=drawable))


def is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_FORMAT)) == _FORMAT


def _write_page(path: Path, template: str, groups: Sequence[Group], **values: Any) -> None:
    curves = []
    if groups:
        landmarks = landmarks_for(groups)
        for clock in CLOCKS:
            figure = learning_figure(groups, landmarks, [clock])
            curves.append(_Chart(image(figure, "svg"), f"Learning curves by {clock}"))
    page = render(_TEMPLATES / template, curves=curves, notes=learning_notes(groups), version=__version__, **values)
    write_atomically(path, page.encode(errors="replace"))


def _games_text(config: Config) -> str:
    """The game that a run is measured on, and all that it was trained on if those are more."""
    measured, mix = rules_text(config.game.rules), config.game.mix
    varied = [mix.words(option) for option, values in mix.lists().items() if set(values) != {getattr(mix.main, option)}]
    return f"{measured} (trained on a mix: {', '.join(varied)})" if varied else measured


def _tiles(run: Run, grading: SampledGrade | None, trader: Match) -> list[_Tile]:
    rows = run.metrics
    last: Row = rows[-1] if rows else {}
    tiles = [_Tile("algorithm", run.config.algorithm.upper())]
    # A run that was stopped has saved an agent that is later than its last row.
    if EXPLOITABILITY in last and last["steps"] == run.agent_steps:
        tiles.append(_Tile("exploitability", f"{last[EXPLOITABILITY]:.5f}", scale="0 is perfect"))
    if grading is not None:
        score, interval = grading.grade.score_vs_optimal, grading.grade.interval
        tiles.append(_Tile("score against optimal", f"{score:.5f}", interval_text(interval, 5), "0.5 is perfect"))
    even = f"an even share is {1 / trader.rules.num_players:.3g}"
    tiles.append(_Tile("score against trader", f"{trader.score:.4f}", interval_text(trader.interval), even))
    if last:
        tiles += [_Tile("steps", f"{last['steps']:,.0f}"), _Tile("seconds of training", f"{last['seconds']:,.1f}")]
    return tiles


def _maps(agent: Policy, rules: Rules, solution: exact.Solution | None) -> list[_Chart]:
    rows = {"agent": stages(agent, rules)}
    if solution is not None:
        rows["optimal"] = stages(solution.policy, rules)
    charts = []
    for start in range(0, len(rows["agent"]), _MAPS_IN_A_CHART):
        part = {name: panels[start : start + _MAPS_IN_A_CHART] for name, panels in rows.items()}
        figure = maps_figure(rules, part, solution, HALF_WIDTH, has_legend=False)
        titles = "; ".join(panel.title.replace("\n", ", ") for panel in part["agent"])
        charts.append(_Chart(image(figure, "svg"), f"Maps of the policy at {titles}"))
    return charts
