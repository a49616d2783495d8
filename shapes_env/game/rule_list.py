"""The rules that one environment draws its games from, and how an observation shows them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self, TypeAlias

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError
from shapes_env.game.mix import GameMix
from shapes_env.rule_options import COSTS, DOUBLES, MAX_GOAL, MAX_PRICE, OPTIONS, Rules

GivenRules: TypeAlias = Rules | Mapping[str, Any] | Sequence[Rules | Mapping[str, Any]]

MOST_OF_RULES = (MAX_GOAL, *[MAX_PRICE] * 3, *[len(DOUBLES.places)] * len(COSTS.meanings), 1, 1)
"""The largest value of each number in `rule_numbers`."""


@lru_cache(maxsize=4096)
def rule_numbers(rules: Rules) -> Array:
    """The goal, the three prices, how many doubles have each cost, and two switches. All doubles are equally likely."""
    doubles = map(rules.doubles.count, COSTS.meanings)
    return np.array([rules.goal, *rules.prices, *doubles, rules.shortfall == "whole", rules.octagon_spent], np.float32)


def with_rules(rules: Rules, observations: Array) -> Array:
    """Observations, or one of them, as `observe_rules=True` gives them."""
    numbers = np.broadcast_to(rule_numbers(rules), (*observations.shape[:-1], len(MOST_OF_RULES)))
    return np.concatenate((observations, numbers), axis=-1)


@dataclass(frozen=True)
class RuleList:
    """Each game is played under one of `each`, drawn evenly. They all have the same table."""

    each: tuple[Rules, ...]
    observed: bool = False
    """Whether an observation ends with the `rule_numbers` of its game."""

    def __post_init__(self) -> None:
        if not isinstance(self.observed, bool | np.bool_):
            raise InputError(f"observe_rules must be True or False, not {self.observed!r:.60}.")
        for place, rules in enumerate(self.each):
            for name in ("num_players", "gift")[: 1 if rules.num_players == 2 else 2]:
                if (own := getattr(rules, name)) != (first := getattr(self.first, name)):
                    raise InputError(
                        f"All games of an environment have the same {name}: it is {first!r} in rules[0], "
                        f"and {own!r} in rules[{place}]."
                    )

    @classmethod
    def read(cls, rules: GivenRules | None, observe_rules: bool, options: Mapping[str, Any]) -> Self:
        """From an environment's arguments. `options` are the rule options among them, where None means left out."""
        named = {name: value for name, value in options.items() if (name, value) != ("num_players", None)}
        if rules is None:
            return cls((Rules.of(**named),), observe_rules)
        Rules.of(**named)
        if named:
            raise InputError(f"`rules` states every rule option, so leave out {' and '.join(named)}.")
        if isinstance(rules, Rules | Mapping):
            rules = [rules]
        if not isinstance(rules, Iterable) or isinstance(rules, str) or not (listed := list(rules)):
            raise InputError(f"rules takes a list of at least one Rules, such as draw_rules gives, not {rules!r:.60}.")
        return cls(tuple(_one_game(place, each) for place, each in enumerate(listed)), observe_rules)

    @property
    def first(self) -> Rules:
        """It stands for all where only the table matters."""
        return self.each[0]

    @property
    def is_several(self) -> bool:
        return len(self.each) > 1

    @property
    def is_plain(self) -> bool:
        """Whether it is one game, whose rules no observation shows."""
        return not (self.is_several or self.observed)

    @cached_property
    def shortest(self) -> Rules:
        """The one with the lowest goal. Hands that can start it can start all."""
        return min(self.each, key=lambda rules: rules.goal)

    @cached_property
    def numbers(self) -> Array:
        """A row of `rule_numbers` for each."""
        return np.stack([rule_numbers(rules) for rules in self.each])

    @property
    def mix(self) -> GameMix:
        """The smallest mix that holds them all. Its main game is the first."""
        values = {name: tuple(dict.fromkeys(getattr(rules, name) for rules in self.each)) for name in OPTIONS}
        return GameMix.of(self.first, **values)

    def draw(self, rng: np.random.Generator, shape: int | tuple[int, ...] = ()) -> Array:
        """Indices into `each`. A list of one leaves `rng` where it is."""
        return rng.integers(len(self.each), size=shape) if self.is_several else np.zeros(shape, np.int64)


def _one_game(place: int, given: object) -> Rules:
    if isinstance(given, Rules):
        return given
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise InputError(f"rules[{place}] must be a Rules or a dict of rule options, not {given!r:.60}.")
    try:
        return Rules.of(**given)
    except InputError as error:
        raise InputError(f"rules[{place}]: {error}") from None
