"""Learning curves: a line for a single run, and the median with a band for several seeds."""

import math
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Final, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, NullLocator
from rich.cells import cell_len

from shapes_env import exact
from shapes_env.agents.loading import load
from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError
from shapes_env.rendering.palette import MUTED, OF_SEAT
from shapes_env.rendering.text import printable
from shapes_training.results.charts import HALF_WIDTH, canvas
from shapes_training.results.histories import EXPLOITABILITY, GRADE, SCORE, Group, History
from shapes_training.results.run_folder import Row

CLOCKS = {"steps": "steps", "seconds": "seconds of training"}
"""The keys of the metrics that a curve can run along, with their axes' labels."""

Landmarks = dict[str, dict[str, float]]
"""Simple players' figures, which give a curve its scale: by the figure's key in the metrics, and then by player."""

_LANDMARK_GAMES = 1000
"""Enough to place a line on a log axis."""
_FLOOR = 1e-6
"""A log scale has no place for perfect play, so smaller distances are drawn here."""
_DASHES: Final = ("-", "--", ":", "-.")
_FEW_POINTS = 15
_LETTERS_IN_A_PANEL = 54
_TITLES = {
    EXPLOITABILITY: "Exploitability (lower is better)",
    GRADE: "0.5 minus the score against optimal (lower is better)",
}


class Curve(NamedTuple):
    places: Array
    """Steps or seconds, rising."""
    heights: Array


class Band(NamedTuple):
    places: Array
    lowest: Array
    median: Array
    highest: Array


class _Measure(NamedTuple):
    """What a row of panels shows."""

    key: str
    against: str | None = None
    """Scores against different opponents never share a panel."""

    @property
    def is_log(self) -> bool:
        return self.key != SCORE

    @property
    def title(self) -> str:
        return _TITLES.get(self.key) or f"Score against {printable(str(self.against), 60)} (higher is better)"

    def rows_of(self, history: History) -> list[Row]:
        rows = zip(history.rows, history.opponents, strict=True)
        return [row for row, opponent in rows if self.key in row and self.against in (None, opponent.name)]

    def curve(self, rows: Sequence[Row], clock: str, suffix: str = "") -> Curve:
        places = np.array([row[clock] for row in rows], float)
        return Curve(places, self.heights([row[self.key + suffix] for row in rows]))

    def heights(self, values: Sequence[float]) -> Array:
        heights = 0.5 - np.array(values, float) if self.key == GRADE else np.array(values, float)
        return np.maximum(heights, _FLOOR) if self.is_log else heights


def landmarks_for(groups: Sequence[Group]) -> Landmarks:
    """For the exact figures that the groups have. Only `trader` gets an exploitability, since each takes seconds."""
    options = groups[0].histories[0].rules.as_dict()
    keys = {key for group in groups for history in group.counted for row in history.rows for key in row}
    found: Landmarks = {}
    with suppress(InputError):  # the runs may come from a larger machine
        if GRADE in keys:
            found[GRADE] = {
                name: exact.quick_grade(load(name, **options), games=_LANDMARK_GAMES, **options).score_vs_optimal
                for name in ("trader", "heuristic")
            }
        if EXPLOITABILITY in keys:
            found[EXPLOITABILITY] = {"trader": exact.exploitability("trader", **options).exploitability}
    return found


def learning_notes(groups: Sequence[Group]) -> Iterator[str]:
    """Sentences on how to read `learning_figure`."""
    graded = [GRADE in history.rows[-1] for group in groups for history in group.counted]
    if any(graded):
        yield "0.5 minus the score against optimal is the distance from perfect play, so lower is better."
        yield "It is estimated from a small sample of games at each point."
    if any(len(group.counted) > 1 for group in groups):
        yield "Seeds of one learner are drawn as their median, with a band from the lowest to the highest."
    if any(len(group.counted) == 1 for group in groups):
        yield "A band around a single run's score is the 95% interval of each measurement."
    if not all(graded):
        yield "The distance from perfect play is logged only by a two-player run with monitor.quick_grade set to true."


def learning_figure(
    groups: Sequence[Group],
    landmarks: Landmarks,
    clocks: Sequence[str] = tuple(CLOCKS),
    spelled: Callable[[str], str] = str,
) -> Figure:
    """A row of panels for each figure in the metrics, and a column for each of the `clocks`.

    The names of learners and opponents pass through `spelled`.
    """
    measures = _measures([history for group in groups for history in group.counted])
    letters = _LETTERS_IN_A_PANEL * len(clocks)
    names = [_wrapped(spelled(_legend_name(group)), letters) for group in groups]
    titles = [_wrapped(spelled(measure.title), letters) for measure in measures]
    columns = min(3, max(1, letters // (max(map(cell_len, names)) + 8)))
    has_legend = len(groups) > 1 or len(groups[0].histories) > 1
    name_lines = sum(len(name.splitlines()) for name in names)
    legend_lines = math.ceil(name_lines / columns) if has_legend else 0
    with canvas(HALF_WIDTH * len(clocks), 3.6 * len(measures) + 0.25 * legend_lines, "".join(names + titles)) as figure:
        styles: list[dict[str, Any]] = [
            {"color": OF_SEAT[place % len(OF_SEAT)], "linestyle": _DASHES[place // len(OF_SEAT) % len(_DASHES)]}
            for place in range(len(groups))
        ]
        grid = figure.subplots(len(measures), len(clocks), sharey="row", squeeze=False)
        for measure, title, panels in zip(measures, titles, grid, strict=True):
            known = landmarks.get(measure.key, {})
            heights = dict(zip(known, measure.heights(list(known.values())).tolist(), strict=True))
            for axes, clock in zip(panels, clocks, strict=True):
                for group, style in zip(groups, styles, strict=True):
                    draw = _draw_run if len(group.counted) == 1 else _draw_seeds
                    draw(axes, group.counted, measure, clock, style)
                if clock == "steps":
                    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
                axes.set_xlabel(CLOCKS[clock])
                axes.grid()
            for axes in panels:  # only now are the shared limits known
                if measure.is_log:
                    _scale_as_distance(axes, heights)
                axes.set_xlim(0, None)
            _name_landmarks(panels[-1], heights)
            panels[0].set_title(title)
        if has_legend:
            figure.legend([Line2D([], [], **style) for style in styles], names, loc="outside lower left", ncols=columns)
    return figure


def _measures(histories: Sequence[History]) -> list[_Measure]:
    """The exact figures that any run has, and the plain scores unless all have a grade."""
    measures = [_Measure(key) for key in (EXPLOITABILITY, GRADE) if any(map(_Measure(key).rows_of, histories))]
    if not all(map(_Measure(GRADE).rows_of, histories)):
        measures += dict.fromkeys(_Measure(SCORE, each.name) for history in histories for each in history.opponents)
    return measures


def _wrapped(text: str, letters: int) -> str:
    """A Chinese character takes the room of two letters."""
    return textwrap.fill(text, letters * len(text) // max(cell_len(text), 1))


def _legend_name(group: Group) -> str:
    name = printable(group.name, 200)
    return f"{name}, {group.seeds_text} seeds" if len(group.histories) > 1 else name


def _draw_run(axes: Axes, only: Sequence[History], measure: _Measure, clock: str, style: dict[str, Any]) -> None:
    """Its band is the interval of each measurement."""
    rows = measure.rows_of(only[0])
    _draw_line(axes, measure.curve(rows, clock), len(rows) < _FEW_POINTS, style)
    if banded := [row for row in rows if f"{measure.key}_low" in row]:
        low, high = (measure.curve(banded, clock, end) for end in ("_low", "_high"))
        axes.fill_between(low.places, low.heights, high.heights, color=style["color"], alpha=0.15, linewidth=0)


def _draw_seeds(axes: Axes, seeds: Sequence[History], measure: _Measure, clock: str, style: dict[str, Any]) -> None:
    """Their band is their range. Where only some of them have been measured, each of those is a thin line."""
    curves = [measure.curve(measure.rows_of(history), clock) for history in seeds]
    band = band_of(curves, measure.is_log)
    # A dot marks a measurement, so places that lie between some seed's own have none.
    is_measured = all(np.isin(band.places, curve.places).all() for curve in curves)
    has_dots = len(band.places) == 1 or (is_measured and len(band.places) < _FEW_POINTS)
    _draw_line(axes, Curve(band.places, band.median), has_dots, style)
    axes.fill_between(band.places, band.lowest, band.highest, color=style["color"], alpha=0.18, linewidth=0)
    for curve in curves:
        if len(outside := np.flatnonzero(~np.isin(curve.places, band.places))) > 0:
            # The neighbours are drawn too, so that the thin line leads into the band.
            is_shown = np.isin(np.arange(len(curve.places)), [outside - 1, outside, outside + 1])
            marker = "." if len(curve.places) == 1 else ""
            heights = np.where(is_shown, curve.heights, np.nan)
            axes.plot(curve.places, heights, linewidth=0.6, alpha=0.7, marker=marker, **style)


def band_of(curves: Sequence[Curve], log: bool) -> Band:
    """It spans only what every curve covers, so it may be empty: a median of changing seeds would jump.

    Between its own measurements a curve is the straight line that a chart would show, on a `log` axis or a plain one.
    """
    places = np.unique(np.concatenate([curve.places for curve in curves]))
    for curve in curves:
        places = places[(places >= curve.places.min(initial=np.inf)) & (places <= curve.places.max(initial=-np.inf))]
    if len(places) == 0:
        return Band(places, places, places, places)
    heights = np.array([_heights_at(places, curve, log) for curve in curves])
    return Band(places, heights.min(axis=0), np.median(heights, axis=0), heights.max(axis=0))


def _heights_at(places: Array, curve: Curve, log: bool) -> Array:
    heights: Array = np.interp(places, curve.places, np.log(curve.heights) if log else curve.heights)
    return np.exp(heights) if log else heights


def _draw_line(axes: Axes, curve: Curve, has_dots: bool, style: dict[str, Any]) -> None:
    axes.plot(*curve, linewidth=1.8, marker="o" if has_dots else "", markersize=3.5, **style)


def _name_landmarks(axes: Axes, heights: Mapping[str, float]) -> None:
    """Beside the panel, where no curve can cross a name. Two can lie close, so those reach away from each other."""
    sides = ["center"] if len(heights) == 1 else ["top", "bottom"]
    where: dict[str, Any] = {"xycoords": axes.get_yaxis_transform(), "textcoords": "offset points"}
    for name, side in zip(sorted(heights, key=heights.__getitem__), sides, strict=False):
        axes.annotate(name, (1, heights[name]), (4, 0), va=side, color=MUTED, **where)


def _scale_as_distance(axes: Axes, landmarks: Mapping[str, float]) -> None:
    axes.set_yscale("log")
    for height in landmarks.values():
        axes.axhline(height, color=MUTED, linewidth=0.8, linestyle=(0, (4, 3)))
    axes.margins(y=0.1)
    low, high = axes.get_ylim()
    if high > 30 * low:
        multiples = [1, 3]
    elif high > 5 * low:
        multiples = [1, 2, 5]
    else:
        multiples = list(range(1, 10))
    axes.yaxis.set_major_locator(LogLocator(subs=multiples))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.7f}".rstrip("0").rstrip(".")))
    axes.yaxis.set_minor_locator(NullLocator())  # each tick takes a millisecond to make and to lay out
