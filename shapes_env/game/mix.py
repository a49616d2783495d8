"""Mixes of games: those that an agent learns, how one is drawn, and the split into training and test games."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement, groupby, product
from typing import Any, Literal, Self

import numpy as np

from shapes_env.base.errors import InputError
from shapes_env.base.option_kinds import Several
from shapes_env.rule_options import COSTS, DOUBLES, MAX_PRICE, OPTIONS, STANDARD, Rules
from shapes_env.rules import CIRCLE, TRIANGLE

TABLE_OPTIONS = ("num_players", "goal", "gift")
HOUSE_RULES = tuple(name for name in OPTIONS if name not in TABLE_OPTIONS)

RANDOM = "random"
DRAWABLE = ("doubles", "prices")
"""For these options, `RANDOM` stands for any value."""

MAX_LISTED = 100

Split = Literal["train", "test"]

_ALL_DOUBLES = list(combinations_with_replacement(COSTS.meanings, len(DOUBLES.places)))
"""One order of each."""
_MOST_NAMED = 2


def split_of(rules: Rules) -> Split:
    """`"train"` or `"test"`: a game's side of the split that `draw_rules` draws from. It never changes."""
    # Only what makes another game at every goal and table counts. So no test game is a training game in disguise, as
    # with another price for an octagon that nobody can afford.
    of_doubles = zlib.crc32(",".join(sorted(rules.doubles)).encode())
    return "test" if (of_doubles + rules.prices[CIRCLE] + 2 * rules.prices[TRIANGLE]) % 5 == 0 else "train"


def is_random(option: str, value: object) -> bool:
    return option in DRAWABLE and isinstance(value, str) and value.strip().lower() == RANDOM


def read_values(option: str, written: Any) -> tuple[Any, ...]:
    """The checked values of an option that a user gave as one value or several, in text or in a list."""
    kind = OPTIONS[option].kind
    items = written.split(",") if isinstance(written, str) else written
    if not isinstance(items, list | tuple | range):
        items = [written]
    elif isinstance(kind, Several) and not any(_is_whole_value(option, kind, item) for item in items):
        items = [written]  # such as the three prices of one game
    if not 1 <= len(items) <= MAX_LISTED:
        raise InputError(f"{option} takes one value or a list of up to {MAX_LISTED}, not a list of {len(items):,}.")
    items = [item.strip() if isinstance(item, str) else item for item in items]
    return tuple(RANDOM if is_random(option, item) else kind.read(option, item) for item in items)


def _is_whole_value(option: str, kind: Several, item: object) -> bool:
    if isinstance(item, str):
        return "," in item or item.strip().lower() in kind.named or is_random(option, item)
    return isinstance(item, Sequence | np.ndarray)


@dataclass(frozen=True)
class GameMix:
    """Every combination of some values of each rule option. A value that is listed twice is drawn twice as often."""

    main: Rules
    """The game that is meant where none is named."""
    num_players: tuple[int, ...]
    goal: tuple[int, ...]
    gift: tuple[str, ...]
    house_rules: tuple[tuple[str, tuple[Any, ...]], ...] = ()
    """Those that vary, each with its values. The others are the main game's."""

    @classmethod
    def of(cls, main: Rules, **lists: Any) -> Self:
        """An option that has no list has the main game's value."""
        values: dict[str, Any] = {name: (getattr(main, name),) for name in OPTIONS}
        for name, listed in lists.items():
            values[name] = tuple(
                each if is_random(name, each) else OPTIONS[name].kind.check(name, each) for each in listed
            )
        varied = tuple((name, values[name]) for name in HOUSE_RULES if set(values[name]) != {getattr(main, name)})
        return cls(main, values["num_players"], values["goal"], values["gift"], varied)

    @classmethod
    def over(cls, **lists: Sequence[Any]) -> Self:
        """The main game has each option's standard value if that is among those listed, and else the first."""
        main = {}
        for name, values in lists.items():
            has_standard = getattr(STANDARD, name) in values or any(is_random(name, each) for each in values)
            main[name] = getattr(STANDARD, name) if has_standard else values[0]
        return cls.of(Rules(**main), **lists)

    def lists(self) -> dict[str, tuple[Any, ...]]:
        """The table's options, and the house rules that vary."""
        return {name: getattr(self, name) for name in TABLE_OPTIONS} | dict(self.house_rules)

    def tables(self) -> list[Rules]:
        """All combinations of the table's options, under the main house rules. Two players need no gift rule."""
        gifts: Any = self.gift
        return [
            replace(self.main, num_players=players, goal=goal, gift=gift if players > 2 else self.main.gift)
            for players, goal, gift in product(self.num_players, self.goal, gifts)
        ]

    def draw(self, rng: np.random.Generator, split: Split = "train") -> Rules:
        """One of the games. What is `RANDOM` is drawn evenly from the values that make it a game of `split`."""
        options: dict[str, Any] = {name: values[rng.integers(len(values))] for name, values in self.lists().items()}
        if options["num_players"] == 2:
            options["gift"] = self.main.gift
        random = [name for name in options if is_random(name, options[name])]
        while True:
            options |= {name: _any_value(name, rng) for name in random}
            rules = replace(self.main, **options)
            if not random or split_of(rules) == split:
                return rules

    def values_drawn(self, option: str) -> tuple[Any, ...]:
        """As they were listed."""
        return self.lists().get(option, (getattr(self.main, option),))

    def values_of(self, option: str) -> list[Any]:
        values = self.values_drawn(option)
        return [RANDOM] if any(is_random(option, each) for each in values) else sorted(set(values))

    def lacks(self, rules: Rules) -> list[str]:
        """The options in which these rules are none of the games. `RANDOM` covers the test games too."""

        def has(option: str) -> bool:
            own, values = getattr(rules, option), self.values_of(option)
            if is_random(option, values[0]) or (option == "gift" and rules.num_players == 2):
                return True
            return sorted(own) in map(sorted, values) if option == "doubles" else own in values

        return [option for option in OPTIONS if not has(option)]

    def words(self, option: str) -> str:
        """Such as `goal=1 to 4 or 9`."""
        kind: Any = OPTIONS[option].kind
        values = self.values_of(option)
        if is_random(option, values[0]):
            return f"{option}={RANDOM}"
        if option not in ("num_players", "goal"):
            others = [f"{len(values) - _MOST_NAMED} more"] if len(values) > _MOST_NAMED else []
            return f"{option}={' or '.join([*map(kind.words, values[:_MOST_NAMED]), *others])}"
        runs = [[value for _, value in run] for _, run in groupby(enumerate(values), lambda at: at[1] - at[0])]
        return f"{option}={' or '.join(str(run[0]) if len(run) == 1 else f'{run[0]} to {run[-1]}' for run in runs)}"


def _any_value(option: str, rng: np.random.Generator) -> tuple[Any, ...]:
    if option == "prices":
        return tuple(rng.integers(1, MAX_PRICE + 1, len(STANDARD.prices)).tolist())
    return tuple(rng.permutation(_ALL_DOUBLES[rng.integers(len(_ALL_DOUBLES))]).tolist())
