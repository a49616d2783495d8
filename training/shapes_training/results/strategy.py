"""How to play well: charts and figures drawn from the solution."""

from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from shapes_env.base.arrays import Array
from shapes_env.base.progress import progress
from shapes_env.engine.playouts import play_games
from shapes_env.engine.runner import Moves
from shapes_env.exact import Solution, quick_grade
from shapes_env.exact.design import perfect_play
from shapes_env.game.encoding import hand_column, hands_of, observations_of
from shapes_env.game.messages import shape_name
from shapes_env.rendering.palette import INK, MUTED, OF_SEAT, OF_SHAPE, PAPER
from shapes_env.rules import (
    EXCHANGE_CIRCLES,
    EXCHANGE_SQUARES,
    EXCHANGE_TRIANGLES,
    OCTAGON,
    PAID_IN,
    SQUARE,
    TRIANGLE,
    Shape,
)
from shapes_env.solver.core.kernels.common import TIE
from shapes_training.results.charts import Panel, canvas, maps_figure, write_chart

CHARTS = ("strategy-exchanges.png", "strategy-maps.png", "strategy-values.png")
_GAMES = 60_000
_FEWEST_SAMPLES = 30
_OPEN = 0.1
"""A game is open while each side has at least this win probability."""


class _Play(NamedTuple):
    """Every decision of some games between perfect players."""

    observations: Array
    actions: Array


class _Octagons(NamedTuple):
    """What buying one gains over the best other move, by the buyer's squares. -inf where there is no such position."""

    anywhere: Array
    in_open_games: Array
    positions: int
    positions_where_best: int


def draw_strategy(solution: Solution, folder: Path) -> dict[str, float]:
    """Write the charts into `folder`, and return the findings. Worths and gains are win probabilities."""
    folder.mkdir(parents=True, exist_ok=True)
    play, octagons = _decisions(solution), _search_octagons(solution)
    figures = _exchanges_figure(solution, play), _maps_figure(solution, octagons), _values_figure(solution, octagons)
    for name, figure in zip(CHARTS, figures, strict=True):
        write_chart(folder / name, figure)

    first, summary = solution.first_player_win_probability, perfect_play(solution)
    findings = {
        "worth_of_moving_first": 2 * first - 1,
        "worth_of_a_circle_at_the_start": solution.win_probability((1, 0, 0, 0), (0, 0, 0, 0)) - first,
        "worth_of_a_triangle_at_the_start": solution.win_probability((0, 1, 0, 0), (0, 0, 0, 0)) - first,
        "worth_of_a_square_at_the_start": solution.win_probability((0, 0, 1, 0), (0, 0, 0, 0)) - first,
        "worth_of_an_octagon_at_the_start": solution.win_probability((0, 0, 0, 1), (0, 0, 0, 0)) - first,
        "turns_in_a_game": summary.turns.mean,
        "circle_exchanges_by_a_player_in_a_game": summary.actions["exchange circles"].mean,
        "triangle_exchanges_by_a_player_in_a_game": summary.actions["exchange triangles"].mean,
        "octagons_bought_by_a_player_in_a_game": summary.actions["exchange squares"].mean,
        "score_seeing_none_of_the_other_hand": _score_seeing(solution, []),
        "score_seeing_its_squares": _score_seeing(solution, [SQUARE]),
        "score_seeing_its_squares_and_triangles": _score_seeing(solution, [SQUARE, TRIANGLE]),
        "positions_where_an_octagon_can_be_bought": octagons.positions,
        "positions_where_an_octagon_is_best": octagons.positions_where_best,
        "largest_gain_from_an_octagon": octagons.anywhere.max(),
        "largest_gain_from_an_octagon_in_an_open_game": octagons.in_open_games.max(),
    }
    return {name: float(value) for name, value in findings.items() if np.isfinite(value)}


def _decisions(solution: Solution) -> _Play:
    seen: list[_Play] = []

    def note(moves: Moves, seats: Array) -> Array:
        seen.append(_Play(moves.observations.astype(np.uint8), moves.actions.astype(np.uint8)))
        return np.zeros(1)

    for _ in play_games(solution.rules, [solution.policy] * 2, _GAMES, 0, note):
        pass
    return _Play(*map(np.concatenate, zip(*seen, strict=True)))


def _score_seeing(solution: Solution, visible: list[Shape]) -> float:
    """Against `optimal`, of a perfect player who takes the unseen part of the other hand to be like their own."""
    hidden = np.array([shape for shape in Shape if shape not in visible])

    def half_blind(observations: Array, masks: Array) -> Array:
        guessed = observations.copy()
        hands_of(guessed)[:, 1, hidden] = hands_of(observations)[:, 0, hidden]
        return solution.policy(guessed, masks)

    return quick_grade(half_blind, games=_GAMES, **solution.rules.as_dict()).score_vs_optimal


def _search_octagons(solution: Solution) -> _Octagons:
    """Look at every position that the solution tells apart."""
    hands = solution.side.grid.hands
    buyers = hands[hands[:, SQUARE] >= solution.rules.prices[SQUARE]]
    anywhere, in_open_games = np.full((2, len(buyers)), -np.inf)
    observations, wins = observations_of(solution.rules, buyers), 0
    with progress("Looking for an octagon that pays") as on_progress:
        for done, other in enumerate(hands):
            hands_of(observations)[:, 1] = other
            values = solution.estimates.action_win_probabilities(observations).T
            rival = np.fmax(np.fmax(values[0], values[EXCHANGE_CIRCLES]), values[EXCHANGE_TRIANGLES])
            gains = values[EXCHANGE_SQUARES] - rival
            np.maximum(anywhere, gains, out=anywhere)
            np.maximum(in_open_games, gains, out=in_open_games, where=(rival >= _OPEN) & (rival <= 1 - _OPEN))
            wins += int(np.count_nonzero(gains > TIE))
            on_progress(done / len(hands))
    by_squares = np.full((2, solution.rules.goal), -np.inf)
    for largest, found in zip(by_squares, (anywhere, in_open_games), strict=True):
        np.maximum.at(largest, buyers[:, SQUARE].astype(int), found)
    return _Octagons(by_squares[0], by_squares[1], len(buyers) * len(hands), wins)


def _exchanges_figure(solution: Solution, play: _Play) -> Figure:
    """How often perfect play makes each exchange when it can. Octagons have a row only where it buys some."""
    goal = solution.rules.goal
    actions = [EXCHANGE_TRIANGLES, EXCHANGE_CIRCLES]
    if np.count_nonzero(play.actions == EXCHANGE_SQUARES) >= _FEWEST_SAMPLES:
        actions.append(EXCHANGE_SQUARES)
    triangles = max(13, int(np.percentile(play.observations[:, TRIANGLE], 95)) + 1)
    across = {"the other's squares": (hand_column(1, SQUARE), goal), "own triangles": (TRIANGLE, triangles)}
    with canvas(9.6 * (9 + triangles) / 22, 3.7 * len(actions)) as figure:
        rows = figure.subplots(len(actions), 2, width_ratios=(9, triangles))
        for action, row in zip(actions, rows, strict=True):
            shape = PAID_IN[action]
            can_pay = play.observations[:, shape] >= solution.rules.prices[shape]
            for (label, (column, size)), axes in zip(across.items(), row, strict=True):
                able = can_pay & (play.observations[:, column] < size)
                cells = play.observations[able, SQUARE].astype(int) * size + play.observations[able, column]
                could, did = (np.bincount(cells, each, goal * size) for each in (None, play.actions[able] == action))
                shares = np.where(could >= _FEWEST_SAMPLES, did / np.maximum(could, 1), np.nan)
                _heat_map(axes, shares.reshape(goal, size), OF_SHAPE[shape], label)
            row[0].set_title(f"Exchanges {shape_name(shape)}s, % of the times it can")
    return figure


def _maps_figure(solution: Solution, octagons: _Octagons) -> Figure:
    last = solution.rules.goal - 1
    buying = {solution.rules.prices[SQUARE]} if octagons.positions_where_best > 0 else set()
    owns = sorted({last // 4, last // 2, max(last - 2, 0), last} | buying, reverse=True)
    others = sorted({0, last // 4, last // 2, max(last - 2, 0), max(last - 1, 0), last})
    rows = {
        f"own squares: {own}": [Panel(f"other's: {other}", solution.policy, own, (3, 1, other, 0)) for other in others]
        for own in owns
    }
    return maps_figure(solution.rules, rows)


def _values_figure(solution: Solution, octagons: _Octagons) -> Figure:
    """What a lead is worth, and how near an octagon comes to paying."""
    goal = solution.rules.goal
    observations = np.zeros((goal**2, solution.rules.observation_size), np.float32)
    hands_of(observations)[:, :, SQUARE] = list(product(range(goal), repeat=2))
    with canvas(9.6, 4.2) as figure:
        race, buying = figure.subplots(1, 2)
        _heat_map(
            race,
            solution.estimates.win_probabilities(observations).reshape(goal, goal),
            OF_SEAT[0],
            "the other's squares",
        )
        race.set_title("The mover's win probability in %, with no other cards")
        (squares,) = np.nonzero(np.isfinite(octagons.in_open_games))
        bars = buying.bar(squares, 100 * octagons.in_open_games[squares], color=OF_SHAPE[OCTAGON], width=0.7)
        buying.bar_label(bars, fmt="%.1f", padding=3, color=MUTED)
        buying.axhline(0, color=INK, linewidth=0.8)
        buying.xaxis.set_major_locator(MaxNLocator(integer=True))
        buying.margins(y=0.1)
        buying.set(xlabel="own squares", ylabel="points of win probability")
        buying.set_title("The most that an octagon gains in an open game")
    return figure


def _heat_map(axes: Axes, shares: Array, colour: str, across: str) -> None:
    """`shares[own squares, column]`, blank where NaN."""
    shades = LinearSegmentedColormap.from_list("", [PAPER, colour])
    rows, columns = (np.arange(size) for size in shares.shape)
    edges = (np.arange(size + 1) - 0.5 for size in shares.shape[::-1])
    axes.pcolormesh(*edges, shares, cmap=shades, vmin=0, vmax=1, ec="white", lw=1)
    for (row, column), share in np.ndenumerate(shares):
        if np.isfinite(share):
            ink = "white" if share > 0.7 and colour != OF_SHAPE[TRIANGLE] else INK
            axes.text(column, row, f"{100 * share:.0f}", ha="center", va="center", fontsize=8, color=ink)
    axes.set(xticks=columns, yticks=rows, xlabel=across, ylabel="own squares")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
