"""The hands that a table of values covers, and the moves between them.

A *stage* is all hands with the same squares and octagons. Hands are numbered stage by stage, and within a
stage by triangles, then circles. Tables are indexed `[other's stage, own hand, other's place in that stage]`,
so that one own hand against a whole stage of other hands is a contiguous row.
"""

from dataclasses import astuple, dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from shapes_env.chance import after_choices, after_rolls
from shapes_env.encoding import Array
from shapes_env.errors import InputError, whole_number
from shapes_env.kernels.backups import ILLEGAL, WINS
from shapes_env.kernels.layout import NO_GIFT
from shapes_env.options import Rules
from shapes_env.rules import PAID_IN, PRICE, SQUARE


def two_player_rules(rules: Rules) -> Rules:
    if rules.num_players != 2:
        raise InputError(
            f"Exact results are for two players, not {rules.num_players}. "
            "Measure a larger table with `shapes evaluate`."
        )
    return rules


@dataclass(frozen=True)
class Caps:
    """The largest counts that a table tells apart. A hand with more is treated as if it had this many."""

    circles: int
    triangles: int
    octagons: int

    def __post_init__(self) -> None:
        whole_number("The cap on circles", self.circles, PRICE, 250)
        whole_number("The cap on triangles", self.triangles, PRICE, 250)
        whole_number("The cap on octagons", self.octagons, 0, 9)

    @classmethod
    def for_rules(cls, rules: Rules) -> Self:
        """Caps that perfect play seldom passes, and where one more card hardly matters when it does."""
        goal = rules.goal
        triangles = max(min(3 * goal + 6, 21), 2 * goal + 3)
        return cls(min(6 * goal + 9, 24), triangles, 2 if rules.octagon_spent else 1)


class Moveset(NamedTuple):
    """Where each hand's moves lead. A hand is a number, or WINS, or ILLEGAL."""

    starts: Array
    """The outcomes of a roll from hand `h` are the rows `starts[h]` to `starts[h + 1]` of the next three."""
    hands: Array
    probabilities: Array
    gifts: Array
    exchanges: Array
    """`(hands, 3)`."""


@dataclass(frozen=True)
class Grid:
    rules: Rules
    caps: Caps

    @property
    def stage_size(self) -> int:
        return (self.caps.circles + 1) * (self.caps.triangles + 1)

    @property
    def stages(self) -> int:
        return self.rules.goal * (self.caps.octagons + 1)

    @property
    def size(self) -> int:
        return self.stages * self.stage_size

    @cached_property
    def limits(self) -> Array:
        """The largest count of each shape."""
        circles, triangles, octagons = astuple(self.caps)
        return np.array([circles, triangles, self.rules.goal - 1, octagons], np.int64)

    @cached_property
    def hands(self) -> Array:
        """`(size, 4)` float32 counts."""

        counts = np.indices(self.limits[::-1] + 1, np.float32).reshape(4, -1)
        return np.ascontiguousarray(counts[::-1].T)

    def table_shape(self, other: "Grid") -> tuple[int, int, int]:
        return other.stages, self.size, other.stage_size

    @cached_property
    def moves(self) -> Moveset:
        views = np.hstack((self.hands, np.zeros_like(self.hands)))
        rolled, _ = after_rolls(self.rules, views)
        received = rolled.observations[:, :4]
        exchanges = np.full((self.size, 3), ILLEGAL, np.int64)
        for action, shape in PAID_IN.items():
            able = self.hands[:, shape] >= PRICE
            after = after_choices(self.rules, views[able], np.full(able.sum(), action)).observations
            exchanges[able, shape] = self._numbers(after[:, 4:])
        return Moveset(
            np.searchsorted(rolled.parents, np.arange(self.size + 1)),
            self._numbers(rolled.observations[:, 4:]),
            rolled.probabilities.astype(np.float32),
            np.where(received.any(axis=1), received.argmax(axis=1), NO_GIFT),
            exchanges,
        )

    def _numbers(self, hands: Array) -> Array:
        counts = tuple(hands.T[::-1].astype(np.int64))
        numbers = np.ravel_multi_index(counts, tuple(self.limits[::-1] + 1), mode="clip")
        return np.where(hands[:, SQUARE] >= self.rules.goal, WINS, numbers)
