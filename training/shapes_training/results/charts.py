"""The look that all charts share, and policies as maps. It needs no display, and leaves matplotlib's settings."""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, findSystemFonts, fontManager
from matplotlib.ft2font import FT2Font
from matplotlib.patches import Patch

from shapes_env.base.arrays import Array
from shapes_env.base.files import write_atomically
from shapes_env.exact import Solution
from shapes_env.game.encoding import masks_of, observations_of
from shapes_env.game.messages import action_name
from shapes_env.game.policies import Policy, ask, probabilities
from shapes_env.records.review import VERDICTS
from shapes_env.rendering.palette import HOLLOW, INK, LINE, MUTED, OF_SHAPE
from shapes_env.rule_options import Rules
from shapes_env.rules import CIRCLE, PAID_IN, ROLL, TRIANGLE, Hand
from shapes_env.solver.core.costs import move_costs

HALF_WIDTH = 4.8
"""In inches. Two such charts fill a report's page, and one fills a phone."""

COSTLY = VERDICTS["inaccuracy"]
_SIDE = 10
COLOURS = {ROLL: HOLLOW} | {action: OF_SHAPE[shape] for action, shape in PAID_IN.items()}

_FONT = "DejaVu Sans"
"""It comes with matplotlib."""

_STYLE: dict[Any, Any] = {
    "font.family": _FONT,
    "font.size": 9.5,
    "text.color": INK,
    "text.parse_math": False,  # a run's name may hold dollar signs
    "text.usetex": False,
    "axes.edgecolor": LINE,
    "axes.labelcolor": MUTED,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#eeeae0",
    "xtick.color": LINE,
    "ytick.color": LINE,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "legend.frameon": False,
    "figure.constrained_layout.w_pad": 0.07,
    "figure.constrained_layout.h_pad": 0.07,
    "svg.fonttype": "none",  # the reader's browser sets the text, in whichever script
    "svg.hashsalt": "shapes",
}


@contextmanager
def canvas(width: float, height: float, names: str = "") -> Iterator[Figure]:
    """A figure of this size in inches, to be drawn on inside the block, with fonts for the letters in `names`."""
    fonts = dict.fromkeys([_FONT, *filter(None, map(_font_with, names)), "sans-serif"])
    with rc_context(_STYLE | {"font.family": list(fonts)}):
        yield Figure((width, height), layout="constrained", facecolor="white")


def drawable(text: str) -> str:
    """With an escape for each letter that no installed font has. As boxes, two names would look alike."""
    return "".join(letter if _font_with(letter) else ascii(letter)[1:-1] for letter in text)


@cache
def _font_with(letter: str) -> str | None:
    """The family of a font that has it. The files are searched, since matplotlib's list lacks newly installed ones."""
    if letter.isascii() or FT2Font(findfont(_FONT)).get_char_index(ord(letter)):
        return _FONT
    for file in sorted(findSystemFonts(), key=lambda file: ("Sans" not in file, "Bold" in file, file)):
        with suppress(OSError, RuntimeError):  # a font that matplotlib cannot draw, such as one of bitmaps
            if (font := FT2Font(file)).get_char_index(ord(letter)):
                fontManager.addfont(file)
                return font.family_name
    return None


def image(figure: Figure, kind: Literal["png", "svg"]) -> bytes:
    file = io.BytesIO()
    with rc_context(_STYLE), warnings.catch_warnings():
        if kind == "svg":  # here the fonts only measure the text
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(file, format=kind, dpi=150, metadata={"Date": None} if kind == "svg" else None)
    return file.getvalue()


def write_chart(path: Path, figure: Figure) -> None:
    write_atomically(path, image(figure, "png"))


class Panel(NamedTuple):
    """One map: a policy's move for each number of circles and triangles."""

    title: str
    policy: Policy
    squares: int
    """The mover's, who has no octagon."""
    other: Hand
    """What each other player holds."""


def stages(policy: Policy, rules: Rules) -> list[Panel]:
    """From the opening to the last square, ahead and behind. The others hold 3 circles and a triangle too."""
    last = rules.goal - 1
    early, middle, late = last // 4, last // 2, max(last - 1, 0)
    races = dict.fromkeys([(0, 0), (middle, middle), (late, early), (early, late), (late, late), (last, last)])
    whose = "other's" if rules.num_players == 2 else "others'"
    return [
        Panel(f"own squares: {own}\n{whose} squares: {other}", policy, own, (3, 1, other, 0)) for own, other in races
    ]


def maps_figure(
    rules: Rules,
    rows: Mapping[str, Sequence[Panel]],
    judge: Solution | None = None,
    width: float = 9.6,
    has_legend: bool = True,
) -> Figure:
    """Named rows of maps, `width` inches across. With a `judge`, a dot marks each costly move."""
    columns = max(map(len, rows.values()))
    with canvas(width, 0.65 + 1.7 * len(rows) if has_legend else 0.45 + 1.65 * len(rows)) as figure:
        grid = figure.subplots(len(rows), columns, sharex=True, sharey=True, squeeze=False)
        played: set[int] = set()
        for (name, panels), line in zip(rows.items(), grid, strict=True):
            for panel, axes in zip(panels, line, strict=True):
                played |= _draw_map(axes, rules, panel, judge)
            line[0].set_ylabel("triangles")
            line[0].annotate(
                name, (-1, 0.5), xycoords=line[0].yaxis.label, rotation=90, ha="center", va="center", weight="bold"
            )
        for axes in grid[-1]:
            axes.set_xlabel("circles")
        if has_legend:
            keys = [Patch(color=COLOURS[each], label=action_name(each)) for each in sorted(played)]
            figure.legend(handles=keys, loc="outside lower center", ncols=len(keys))
    return figure


def _draw_map(axes: Axes, rules: Rules, panel: Panel, judge: Solution | None) -> set[int]:
    """Returns the actions that appear on the map."""
    observations = _observations(rules, panel)
    actions = probabilities(ask(panel.policy, rules, observations, masks_of(rules, observations)), rules).argmax(axis=1)
    edges = np.arange(_SIDE + 1) - 0.5
    colours = ListedColormap(list(COLOURS.values()))
    axes.pcolormesh(edges, edges, actions.reshape(_SIDE, _SIDE), cmap=colours, vmin=0, vmax=3, ec="white", lw=0.5)
    if judge is not None:
        costly = move_costs(judge, observations, actions) > COSTLY
        axes.plot(observations[costly, CIRCLE], observations[costly, TRIANGLE], ".", color=INK, markersize=4)
    axes.set(aspect="equal", xticks=range(0, _SIDE, 3), yticks=range(0, _SIDE, 3))
    axes.set_title(panel.title, fontsize=9, loc="center")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return set(actions.tolist())


def _observations(rules: Rules, panel: Panel) -> Array:
    own = [(circles, triangles, panel.squares, 0) for triangles in range(_SIDE) for circles in range(_SIDE)]
    return observations_of(rules, own, *[panel.other] * (rules.num_players - 1))
