"""Drawn games for studies of generalisation: from one side of a fixed split, and within the solver's reach."""

from dataclasses import replace
from typing import Any

import numpy as np

from shapes_env.base.errors import InputError, one_of, whole_number
from shapes_env.game.mix import RANDOM, GameMix, Split, read_values, split_of
from shapes_env.rule_options import SHORTFALLS, Rules, option_named
from shapes_env.rules import SQUARE
from shapes_env.solver.core.grid import Caps, Grid, turns_to_win

_DRAWN_FROM = {
    "goal": range(3, 10),
    "shortfall": list(SHORTFALLS.meanings),
    "octagon_spent": [False, True],
    "doubles": RANDOM,
    "prices": RANDOM,
}

_MOST_POSITIONS = 200e6
_MOST_TURNS = 60
"""For a player alone. The solver refuses games of twice this length."""
_SPENDABLE_OCTAGONS = 4
"""Where octagons get used up, the solver may have to raise its cap to about this many."""

_MOST_GAMES = 100_000
_MOST_MISSES = 1000


def draw_rules(count: int, seed: int = 0, split: Split = "train", **rule_options: Any) -> list[Rules]:
    """Different games from one side of a fixed split. Each can be solved for two players.

    By default they are for two players, with goals from 3 to 9, and any prices, doubles, `shortfall` and
    `octagon_spent`. A longer list begins with the shorter one of the same seed.

    Args:
        count: How many games to draw.
        seed: Decides which.
        split: `"train"` or `"test"`. No game is in both, whatever the order of its doubles.
        **rule_options: A value for any field of `Rules`, or a list to draw from, such as `goal=[3, 4]`.
    """
    count, seed = whole_number("count", count, 1, _MOST_GAMES), whole_number("seed", seed, 0)
    one_of("split", split, ("train", "test"))
    for name in rule_options:
        option_named(name)
    mix = GameMix.over(**{name: read_values(name, given) for name, given in (_DRAWN_FROM | rule_options).items()})
    rng = np.random.default_rng(seed)
    games: list[Rules] = []
    tried, misses = set(), 0
    while len(games) < count:
        rules = mix.draw(rng, split)
        in_one_order = replace(rules, doubles=tuple(sorted(rules.doubles)))
        if in_one_order not in tried and split_of(rules) == split and _is_solvable(replace(rules, num_players=2)):
            games.append(rules)
            misses = 0
        elif (misses := misses + 1) == _MOST_MISSES:
            raise InputError(
                f"These options gave {len(games)} of the {count} games. The next {_MOST_MISSES:,} draws were repeats, "
                f"no {split} games, or too large or long to solve. Allow more values, or lower goals."
            )
        tried.add(in_one_order)
    return games


def _is_solvable(rules: Rules) -> bool:
    """Judged from the rules alone, so that every machine draws the same games."""
    caps = Caps.for_rules(rules)
    if rules.octagon_spent and "lose_squares" in rules.doubles and rules.prices[SQUARE] < rules.goal:
        caps = replace(caps, octagons=_SPENDABLE_OCTAGONS)
    if Grid.within(rules, caps).for_best_play().size ** 2 > _MOST_POSITIONS:
        return False
    return bool(turns_to_win(rules, horizon=2 * _MOST_TURNS)[1][0] <= _MOST_TURNS)
