"""A policy's mistakes, and the tables in which the command, a notebook and a run's report all show them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from shapes_env.base.display import Block, Displayed, Styled, Table
from shapes_env.game.messages import action_name, shape_name
from shapes_env.rendering.notebook import hand_cell, hands_png
from shapes_env.rules import GIVE, Hand, Position, Shape

UNIT = (
    "A move's cost is the win probability that it gives away, in percentage points. "
    "A loss of 1 point a game lowers the score by 0.01."
)
POSITIONS_SHOWN = 10

_MOST_DECIMALS = 6


@dataclass(frozen=True)
class Mistake:
    """One wrong move in one position. In a notebook it shows itself as a picture.

    A hand is `(circles, triangles, squares, octagons)`. Costs are probabilities from 0 to 1 here, and percentage
    points in print.

    Attributes:
        me: The hand of the graded policy, which is to move.
        other: The hand that moves next.
        played: The action that the policy takes.
        best: The action that perfect play takes.
        cost: The mover's win probability after `best` minus that after `played`, with perfect play from there on.
        frequency: How many times the move is played here in an average game against `optimal`.
        loss: `cost * frequency`, which is this mistake's part of `Losses.total`.
        last: At a table of three, the hand that moves after `other`.
        gift: The card that was given to the wrong player, if that is the mistake.
    """

    me: Hand
    other: Hand
    played: int
    best: int
    cost: float
    frequency: float
    loss: float
    last: Hand | None = None
    gift: Shape | None = None

    def __str__(self) -> str:
        me, *others = _hands(self)
        return " ".join([f"The policy holds {me} against {' and '.join(map(str, others))}.", *self._sentences()])

    def _repr_png_(self) -> bytes:
        names = ["the policy", "the other player"] if self.last is None else ["the policy", "next", "last"]
        return hands_png(Position(_hands(self), 0, self.gift), names, self._sentences())

    def _sentences(self) -> list[str]:
        played, best = _moves(self)
        return [
            f"Played: {played}. Best: {best}.",
            f"It costs {points(self.cost)} percentage points of win probability.",
            f"It happens once in {_games_between(self)}.",
        ]


@dataclass(frozen=True)
class Losses(Displayed):
    """The win probability that a policy gives away in an average game against `optimal`.

    Losses are probabilities from 0 to 1 here, and percentage points in print.

    Attributes:
        total: The whole loss. With two players it is 0.5 minus the score against `optimal`.
        by_kind: The total split under names such as `"roll instead of exchange circles"`, the largest part first.
        by_stage: The total split by the number of squares in the leading hand, from 0 to the goal minus 1.
        costliest: Up to 20 mistakes, the largest `loss` first.
    """

    total: float
    by_kind: dict[str, float]
    by_stage: list[float]
    costliest: list[Mistake]

    def describe(self) -> list[Block]:
        """The unit, the two splits of the loss, and the costliest positions."""
        if not self.costliest:
            return ["It makes no mistakes against optimal."]
        stages = {str(squares): loss for squares, loss in enumerate(self.by_stage)}
        title = "The costliest positions, by loss a game. A hand is circles, triangles, squares, octagons."
        return [
            UNIT,
            kinds_table(self),
            _split_table("The loss by stage of the race.", "leader's squares", stages, self.total),
            mistakes_table(title, self.costliest[:POSITIONS_SHOWN]),
        ]


def kinds_table(losses: Losses) -> Table:
    title = f"It loses {points(losses.total)} points a game against optimal."
    return _split_table(title, "mistake", losses.by_kind, losses.total)


def mistakes_table(title: str, mistakes: Sequence[Mistake]) -> Table:
    others = ["other hand"] if mistakes[0].last is None else ["next hand", "last hand"]
    least_cost, least_loss = min(each.cost for each in mistakes), min(each.loss for each in mistakes)
    rows: list[list[str | Styled]] = [
        [
            *map(hand_cell, _hands(each)),
            *_moves(each),
            points(each.cost, like=least_cost),
            _games_between(each),
            points(each.loss, like=least_loss),
        ]
        for each in mistakes
    ]
    words = ["hand", *others, "played", "best"]
    return Table(title, [*words, "cost (points)", "once in", "loss a game (points)"], rows, text_columns=len(words))


def points(probability: float, like: float | None = None) -> str:
    """In percentage points. A column has one number of decimals: those that give `like` two digits, and at least 2."""
    shown = 100 * (probability if like is None else like)
    decimals = 1 - math.floor(math.log10(shown)) if shown > 0 else 2
    return f"{100 * probability:.{min(max(decimals, 2), _MOST_DECIMALS)}f}"


def _split_table(title: str, heading: str, parts: Mapping[str, float], total: float) -> Table:
    """Parts that would be printed as 0 are left out."""
    rows = [[name, points(loss, like=total / 10), f"{loss / total:.0%}"] for name, loss in parts.items()]
    return Table(title, [heading, "loss a game (points)", "share"], [row for row in rows if float(row[1]) > 0])


def _hands(mistake: Mistake) -> tuple[Hand, ...]:
    return tuple(hand for hand in (mistake.me, mistake.other, mistake.last) if hand is not None)


def _moves(mistake: Mistake) -> list[str]:
    """The move played and the best one."""
    actions = mistake.played, mistake.best
    if mistake.gift is None:
        return [action_name(action) for action in actions]
    return [f"{shape_name(mistake.gift)} to {'next' if action == GIVE + 1 else 'last'}" for action in actions]


def _games_between(mistake: Mistake) -> str:
    games = float(f"{1 / mistake.frequency:.2g}")
    return f"{games:,.0f} games" if games >= 10 else f"{games:.1f} games"
