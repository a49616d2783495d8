"""The luck of the dice: what a roll turned out to be worth, less what it was worth before the dice fell."""

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.engine.outcomes import ValueFunction, judge_rolls
from shapes_env.engine.runner import Moves
from shapes_env.rule_options import Rules
from shapes_env.rules import ROLL

_ROLLS_AT_ONCE = 4096
"""Few enough for their outcomes to stay in the processor's cache."""


def luck_by_seat(
    rules: Rules, moves: Moves, games: int, value: ValueFunction, sample: np.random.Generator | None = None
) -> Array:
    """`(games, players)`: what the rolls among `moves` gave each seat, in units of reward.

    Its mean is zero whatever `value` is. With `sample`, a few drawn doubles stand for all of them, which is quicker.
    """
    players = rules.num_players
    rolling = np.flatnonzero(moves.actions == ROLL)
    totals = np.zeros(games * players)
    for start in range(0, len(rolling), _ROLLS_AT_ONCE):
        rolls = moves.where(rolling[start : start + _ROLLS_AT_ONCE])
        _, luck = judge_rolls(rules, rolls.observations, rolls.throws, value, sample)
        seats = (rolls.seats[:, None] + np.arange(players)) % players
        np.add.at(totals, (rolls.games[:, None] * players + seats).ravel(), luck.ravel())
    return totals.reshape(games, players)


def joined(parts: list[Moves]) -> Moves:
    return Moves(*map(np.concatenate, zip(*parts, strict=True)))
