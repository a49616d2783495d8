"""What the grader returns. An *even share* is 1/2 of the games at a table of two, and 1/3 at a table of three."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NoReturn, TypeAlias

from shapes_env.base.display import Block, Displayed, Table, interval_text
from shapes_env.base.errors import InputError
from shapes_env.rule_options import STANDARD
from shapes_env.solver.core.mistakes import Losses
from shapes_env.solver.core.solution import TabularPolicy

_SEATS = ("first", "second", "third")

_MOST_DECIMALS = 6


def decimals_for(error: float) -> int:
    """As many as reach the error's first digit."""
    return min(-int(f"{error:.0e}".partition("e")[2]), _MOST_DECIMALS) if error > 0 else _MOST_DECIMALS


def figure_text(value: float, error: float) -> str:
    return f"{value:.{decimals_for(error)}f}"


@dataclass(frozen=True)
class Score(Displayed):
    """One policy's exact result against another, which takes every other seat.

    Attributes:
        score: The first policy's share of games won, from 0 to 1. Seats rotate, and an endless game counts as an
            even share: 1/2 with two players, and 1/3 with three.
        by_seat: That score in each seat, from the one that moves first.
        error_estimate: An estimate of how far `score` is from the true one, on the same scale.
    """

    score: float
    by_seat: tuple[float, ...]
    error_estimate: float

    def describe(self) -> list[Block]:
        cells = self._cells()
        seats = " ".join(f"Moving {seat}: {cells[f'moving {seat}']}." for seat in _SEATS[: len(self.by_seat)])
        even = f"An even share is {1 / len(self.by_seat):.3g}."
        return [f"Score {cells['score']} (error {cells['error']}). {even} {seats}"]

    def _cells(self) -> dict[str, str]:
        seats = {
            f"moving {seat}": figure_text(score, self.error_estimate)
            for seat, score in zip(_SEATS, self.by_seat, strict=False)
        }
        return {"score": figure_text(self.score, self.error_estimate), **seats, "error": f"{self.error_estimate:.0e}"}


@dataclass(frozen=True)
class Exploitability(Displayed):
    """How much the best response to a policy gains.

    Attributes:
        exploitability: The best response's share of games won minus an even share, with the policy in every other
            seat. It is 0 for perfect play, and at most 0.5 with two players.
        error_estimate: An estimate of how far that is from the true figure, on the same scale.
        best_response: The policy that gains it.
    """

    exploitability: float
    error_estimate: float
    best_response: TabularPolicy = field(repr=False)
    _start: Any = field(default=None, repr=False, compare=False)
    """The values behind it, from which the next call can start."""

    @property
    def bounds(self) -> tuple[float, float]:
        """The figure minus and plus its error estimate, and never below 0."""
        return max(0.0, self.exploitability - self.error_estimate), self.exploitability + self.error_estimate

    def describe(self) -> list[Block]:
        figure, error = self._cells().values()
        return [
            f"Exploitability {figure} (error {error}). "
            "That is what the best response wins above an even share, so 0 is perfect."
        ]

    def _cells(self) -> dict[str, str]:
        return {
            "exploitability": figure_text(self.exploitability, self.error_estimate),
            "error": f"{self.error_estimate:.0e}",
        }


class NoSingleFigureError(InputError, AttributeError):
    """To `hasattr`, the figure is simply not there."""


@dataclass(frozen=True)
class ExploitabilityBounds(Displayed):
    """How much the best response to a `Mixture` gains. A response can learn during a game which member it faces.

    Attributes:
        bounds: The low and high end of the best response's share of games won minus an even share. That response
            knows the members and their weights, and remembers every move of the game. The errors are inside them.
        best_response: The best response without memory that was found.
        response_gain: Its exact score minus an even share. It lies below `bounds` where memory helps.
    """

    bounds: tuple[float, float]
    best_response: TabularPolicy = field(repr=False)
    response_gain: float

    @property
    def exploitability(self) -> NoReturn:
        """Refuses, since only the bounds are known."""
        raise NoSingleFigureError(
            "A Mixture's exploitability has no single figure: exact.exploitability gives .bounds."
        )

    def describe(self) -> list[Block]:
        low, high = self.bounds
        decimals = max(4, decimals_for((high - low) / 2))
        outwards = math.floor(low * 10**decimals) / 10**decimals, math.ceil(high * 10**decimals) / 10**decimals
        return [
            f"Exploitability {interval_text(outwards, decimals)}. "
            "That is what the best response wins above an even share, so 0 is perfect. "
            f"The best one found without memory wins {self.response_gain:.{decimals}f} above it."
        ]


@dataclass(frozen=True)
class Grade(Displayed):
    """A policy's exact grade. `print` and a notebook show it with its costliest mistakes.

    Attributes:
        score_vs_optimal: The policy's share of games won against `optimal`, from 0 to 1, with seats rotating.
            Perfect play scores 0.5 with two players.
        exploitability: The best response's share of games won minus an even share, with the policy in every other
            seat. It is 0 for perfect play.
        error_estimate: The largest estimated error of those two figures and of the losses' total, on their scale.
        losses: Which moves give away the score.
        best_response: The policy that wins the most against this one.
    """

    score_vs_optimal: float
    exploitability: float
    error_estimate: float
    losses: Losses = field(repr=False)
    best_response: TabularPolicy = field(repr=False)

    def describe(self) -> list[Block]:
        players = getattr(self.best_response, "rules", STANDARD).num_players
        best = "0.5 is perfect" if players == 2 else f"an even share is {1 / players:.6f}"
        rows = [
            ["score against optimal", figure_text(self.score_vs_optimal, self.error_estimate), best],
            ["exploitability", figure_text(self.exploitability, self.error_estimate), "0 is perfect"],
            ["error estimate", f"{self.error_estimate:.0e}", ""],
        ]
        return [Table("The exact grade.", ["figure", "value", ""], rows), *self.losses.describe()]

    def _cells(self) -> dict[str, str]:
        kinds = self.losses.by_kind
        return {
            "score against optimal": figure_text(self.score_vs_optimal, self.error_estimate),
            "exploitability": figure_text(self.exploitability, self.error_estimate),
            "error": f"{self.error_estimate:.0e}",
            "most is lost by": max(kinds, key=kinds.__getitem__) if self.losses.costliest else "no mistake",
        }


@dataclass(frozen=True)
class QuickGrade(Displayed):
    """A policy's score against `optimal`, estimated from a sample of games.

    Attributes:
        score_vs_optimal: The policy's share of games won, from 0 to 0.5, which is perfect. Seats alternate.
        interval: The low and high end of its 95% interval. That allows for a costly slip that the sample missed, so it
            reaches further down than up.
    """

    score_vs_optimal: float
    interval: tuple[float, float]

    def describe(self) -> list[Block]:
        score, interval = self._cells().values()
        return [f"Score against optimal {score}, where 0.5 is perfect. The 95% interval is {interval}."]

    def _cells(self) -> dict[str, str]:
        decimals = decimals_for((self.interval[1] - self.interval[0]) / 2)
        score = f"{self.score_vs_optimal:.{decimals}f}"
        return {"score against optimal": score, "95% interval": interval_text(self.interval, decimals)}


Result: TypeAlias = Score | Exploitability | Grade | QuickGrade


def grades_table(title: str, results: Iterable[tuple[str, Result]]) -> Table:
    """A row for each agent's name and result. The results are of one kind."""
    rows = [{"agent": name} | result._cells() for name, result in results]
    return Table(title, list(rows[0]), [list(row.values()) for row in rows])
