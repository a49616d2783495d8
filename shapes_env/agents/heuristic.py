"""A player of a few rules, with thresholds to set."""

from dataclasses import dataclass

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError, whole_number
from shapes_env.game.encoding import MAX_COUNT, hands_of
from shapes_env.rule_options import Rules
from shapes_env.rules import (
    EXCHANGE_CIRCLES,
    EXCHANGE_SQUARES,
    EXCHANGE_TRIANGLES,
    GIVE,
    ROLL,
    SQUARE,
    TRIANGLE,
)

NEVER = 0


@dataclass(frozen=True)
class Heuristic:
    """Always takes a win, and gives a gift to the player with the fewest squares. 0 turns a rule off."""

    rules: Rules
    triangles: int | None = None
    """Exchange triangles when holding this many. By default that is as soon as it can."""
    circles: int = NEVER
    """Exchange circles when holding this many."""
    squares: int = NEVER
    """Buy a first octagon when holding this many squares."""
    endgame: int = 1
    """Within this many squares of the goal, exchange circles for the triangle that completes a set."""

    __name__ = "heuristic"

    def __post_init__(self) -> None:
        thresholds = self.thresholds
        for name, threshold in thresholds.items():
            whole_number(f"The heuristic's {name}", threshold, NEVER, MAX_COUNT)
        for name, price in zip(("circles", "triangles", "squares"), self.rules.prices, strict=True):
            if NEVER < thresholds[name] < price:
                raise InputError(f"The heuristic's {name} must be at least {price}, or 0 for never.")

    @property
    def thresholds(self) -> dict[str, int]:
        triangles = self.rules.prices[TRIANGLE] if self.triangles is None else self.triangles
        return {"triangles": triangles, "circles": self.circles, "squares": self.squares, "endgame": self.endgame}

    def __call__(self, observations: Array, masks: Array) -> Array:
        def holds(count: Array, threshold: int) -> Array:
            return (count >= threshold) & (threshold != NEVER)

        hands = hands_of(observations)
        circles, triangles, squares, octagons = hands[:, 0].T
        missing = self.rules.goal - squares
        poorest = hands[:, 1:, SQUARE].argmin(axis=1)
        one_short = triangles == self.rules.prices[TRIANGLE] - 1
        choices = [
            (missing == 1, EXCHANGE_TRIANGLES),
            (holds(squares, self.squares) & (octagons == 0), EXCHANGE_SQUARES),
            (holds(triangles, self.thresholds["triangles"]), EXCHANGE_TRIANGLES),
            (holds(circles, self.circles), EXCHANGE_CIRCLES),
            ((missing <= self.endgame) & one_short, EXCHANGE_CIRCLES),
        ]
        conditions = [wanted & (masks[:, action] != 0) for wanted, action in choices]
        on_turn = np.select(conditions, [action for _, action in choices], ROLL)
        return np.where(masks[:, ROLL] == 0, GIVE + 1 + poorest, on_turn)
