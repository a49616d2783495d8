"""The table's size, the readings of the rules, and the house rules that a game is played under.

The config's `game` section, `--rule`, the browser's form and the kernels' settings are all made from `OPTIONS`.
"""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

from shapes_env.base.errors import InputError, suggestion
from shapes_env.base.option_kinds import Choice, Count, Kind, Several, Switch

MAX_PLAYERS = 6
MAX_GOAL = 30
MAX_PRICE = 6

GIFTS = Choice({"choose": "the giver's choice", "next": "the next seat", "random": "a random player"})
SHORTFALLS = Choice({"spill": "takes card for card", "whole": "takes one shape only"})
PRICES = Several(Count(1, MAX_PRICE), ("a triangle", "a square", "an octagon"))
COSTS = Choice(
    {
        "give_circle": "give a circle",
        "give_triangle": "give a triangle",
        "give_square": "give a square",
        "lose_circles": "lose circles",
        "lose_shape": "lose a shape",
        "lose_squares": "lose squares",
        "nothing": "nothing",
    }
)
DOUBLES = Several(
    COSTS,
    ("1-1", "2-2", "3-3", "4-4", "5-5", "6-6"),
    named={
        "standard": ("give_circle", "give_triangle", "give_square", "lose_circles", "lose_shape", "lose_squares"),
        "perilous": ("lose_squares", "lose_squares", "give_square", "lose_squares", "lose_shape", "lose_squares"),
    },
)


class Option(NamedTuple):
    kind: Kind
    label: str


def _option(kind: Kind, label: str) -> dict[str, Option]:
    return {"option": Option(kind, label)}


@dataclass(frozen=True)
class Rules:
    """The table's size and the rule options. The defaults are the standard game for two.

    Wherever a function takes `**rule_options`, it takes these fields. `doubles` and `prices` become tuples, however
    they are given.
    """

    num_players: int = field(default=2, metadata=_option(Count(2, MAX_PLAYERS), "Players"))
    """How many play, from 2 to 6."""
    goal: int = field(default=9, metadata=_option(Count(1, MAX_GOAL), "Squares to win"))
    """How many squares win, from 1 to 30."""
    gift: Literal["choose", "next", "random"] = field(default="choose", metadata=_option(GIFTS, "A gift goes to"))
    """Who receives a gift when three or more play."""
    shortfall: Literal["spill", "whole"] = field(
        default="spill", metadata=_option(SHORTFALLS, "A loss of too many squares")
    )
    """How `lose_squares` is paid with too few squares."""
    octagon_spent: bool = field(
        default=False, metadata=_option(Switch("stays", "is spent"), "An octagon that stops a loss")
    )
    """Whether an octagon is used up by the `lose_squares` that it stops."""
    doubles: tuple[str, ...] = field(default=DOUBLES.named["standard"], metadata=_option(DOUBLES, "What doubles cost"))
    """The cost of each double from 1-1 to 6-6, or `standard` or `perilous`."""
    prices: tuple[int, ...] = field(default=(3, 3, 3), metadata=_option(PRICES, "How many cards buy"))
    """How many circles buy a triangle, how many triangles a square, and how many squares an octagon."""

    def __post_init__(self) -> None:
        for name, option in OPTIONS.items():
            object.__setattr__(self, name, option.kind.check(name, getattr(self, name)))

    @classmethod
    def of(cls, /, **options: Any) -> Self:
        """Like the constructor, with a helpful error for an unknown option.

        Args:
            **options: Any of the fields.
        """
        for name in options:
            option_named(name)
        return cls(**options)

    def as_dict(self) -> dict[str, Any]:
        """The keyword arguments that ask any environment, loader or solver for these rules."""
        return {name: getattr(self, name) for name in OPTIONS}

    @cached_property
    def gifts_are_chosen(self) -> bool:
        """Whether giving a card is a decision. With two players there is nobody to choose between."""
        return self.gift == "choose" and self.num_players > 2

    @cached_property
    def gifts_are_random(self) -> bool:
        """Whether chance picks who receives a gift. Never with two players."""
        return self.gift == "random" and self.num_players > 2

    @cached_property
    def num_actions(self) -> int:
        """A roll, three exchanges and, where gifts are chosen, one action for each other player."""
        return 4 + (self.num_players - 1) * self.gifts_are_chosen

    @cached_property
    def observation_size(self) -> int:
        """Four counts a hand and, where gifts are chosen, three flags for the waiting card."""
        return 4 * self.num_players + 3 * self.gifts_are_chosen


OPTIONS: dict[str, Option] = {each.name: each.metadata["option"] for each in fields(Rules)}

STANDARD = Rules()
"""The standard game for two."""


def option_named(name: str) -> Option:
    if name == "rules":
        raise InputError("Unknown rule option 'rules'. This takes the options of one game, as in **rules.as_dict().")
    if name not in OPTIONS:
        raise InputError(f"Unknown rule option {name!r}. {suggestion(name, OPTIONS)}")
    return OPTIONS[name]
