"""What a game designer asks of a solution: how perfect players play, and how simple ones fare against them.

The figures come from a fixed number of turns, so that they take about a second under any rules.
"""

from dataclasses import dataclass

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.base.display import Block, Displayed, Table, interval_text
from shapes_env.base.intervals import Mean, margins
from shapes_env.engine.built_ins import BuiltIn
from shapes_env.engine.playouts import affordable_games, play_games
from shapes_env.engine.runner import Moves
from shapes_env.exact.quick import games_against_optimal, grade_games
from shapes_env.game.messages import COMPILED, action_name
from shapes_env.rules import EXCHANGE_SQUARES
from shapes_env.solver.core.results import QuickGrade
from shapes_env.solver.two.solution import Solution

_PERFECT_TURNS = 500_000
_TURNS_A_BUILT_IN = 200_000
_MAX_CYCLES = 1_000_000
"""A perfectly played game ends, and cutting a long one short would bias the figures."""


@dataclass(frozen=True)
class Estimate:
    mean: float
    interval: tuple[float, float]
    """At 95%."""


@dataclass(frozen=True)
class PerfectPlay(Displayed):
    games: int
    turns: Estimate
    """Of both players, in a game."""
    actions: dict[str, Estimate]
    """By name, how many times one player plays each action in a game."""
    octagon_buyers: Estimate
    """The share of games in which a given player buys at least one octagon."""

    def describe(self) -> list[Block]:
        figures = [
            ("turns, of both players", self.turns, 1),
            *((f"times a player chooses to {name}", count, 2) for name, count in self.actions.items()),
            ("share of players who buy an octagon", self.octagon_buyers, 4),
        ]
        rows = [
            [name, f"{each.mean:.{digits}f}", interval_text(each.interval, digits)] for name, each, digits in figures
        ]
        return [Table(f"Perfect play, from {self.games:,} games.", ["in a game", "mean", "95% interval"], rows)]


def perfect_play(solution: Solution, turns: int = _PERFECT_TURNS) -> PerfectPlay:
    """From about so many turns between two players who play perfectly."""
    rules, lineup = solution.rules, [solution.policy] * 2

    def count_actions(moves: Moves, seats: Array) -> Array:
        shape = len(seats), 2, rules.num_actions
        cells = np.ravel_multi_index((moves.games, moves.seats, moves.actions), shape)
        return np.bincount(cells, minlength=np.prod(shape)).reshape(shape)

    games = affordable_games(rules, lineup, turns)
    waves = play_games(rules, lineup, games, 0, count_actions, _MAX_CYCLES, light=True)
    counts = np.concatenate([wave.measured for wave in waves])
    # The two players of a game are not independent, so their mean is one sample.
    by_action = counts.mean(axis=1).T
    return PerfectPlay(
        games=games,
        turns=_estimate(counts.sum(axis=(1, 2))),
        actions={action_name(action): _estimate(samples) for action, samples in enumerate(by_action)},
        octagon_buyers=_estimate((counts[:, :, EXCHANGE_SQUARES] > 0).mean(axis=1)),
    )


def built_in_scores(solution: Solution, turns: int = _TURNS_A_BUILT_IN, seed: int = 0) -> dict[str, QuickGrade]:
    """Each built-in player's quick grade, from about so many turns."""
    scores = {}
    for name in COMPILED:
        player = BuiltIn(name, solution.rules)
        games = affordable_games(solution.rules, [player, solution.policy], turns)
        scores[name] = grade_games(games_against_optimal(player, solution, games, seed, light=True), solution)
    return scores


def _estimate(samples: Array) -> Estimate:
    """Counts have no upper limit, so the largest one seen, or 1, stands in for it."""
    mean = Mean()
    mean.add(samples)
    below, above = margins(mean, lowest=0.0, highest=max(1.0, float(samples.max())))
    return Estimate(mean.value, (max(0.0, mean.value - below), mean.value + above))
