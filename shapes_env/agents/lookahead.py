"""An expectimax player for any number of players."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.base.errors import whole_number
from shapes_env.engine.outcomes import action_values
from shapes_env.game.encoding import flags_of, hands_of
from shapes_env.rule_options import Rules
from shapes_env.solver.core.grid import turns_to_win

_LEAVES_AT_ONCE = 100_000
_BRANCHING = 16


@dataclass(frozen=True)
class Lookahead:
    """Searches `depth` decisions ahead, over all dice, with each player choosing what is best for themself.

    Where the search ends, it judges the race by how many turns each player would need if left alone.
    """

    rules: Rules
    depth: int = 1

    __name__ = "lookahead"

    def __post_init__(self) -> None:
        whole_number("The look-ahead's depth", self.depth, 1, 4)

    def __call__(self, observations: Array, masks: Array) -> Array:
        views = np.ascontiguousarray(observations, np.float32)
        pieces = np.array_split(views, 1 + len(views) * _BRANCHING**self.depth // _LEAVES_AT_ONCE)
        return np.concatenate([self._search(piece, self.depth)[0] for piece in pieces])

    def _search(self, observations: Array, depth: int) -> tuple[Array, Array]:
        """The movers' best actions, and their `(n, players)` values."""
        values = action_values(self.rules, observations, partial(self._values, depth=depth - 1))
        best = np.nanargmax(values[:, :, 0], axis=1)
        return best, values[np.arange(len(best)), best]

    def _values(self, observations: Array, depth: int) -> Array:
        return self._search(observations, depth)[1] if depth > 0 else _race_values(self.rules, observations)


def _race_values(rules: Rules, observations: Array) -> Array:
    players = rules.num_players
    grid, turns_alone = turns_to_win(replace(rules, num_players=2))
    hands = hands_of(observations).transpose(1, 0, 2).copy()
    waits = np.arange(players)[:, None] / players
    if rules.gifts_are_chosen:  # the card is as good as gone, and the giver's turn as good as over
        owed = flags_of(observations)
        hands[0, :, :3] -= owed
        waits = (waits - owed.sum(axis=1) / players + 1e-9) % 1
    turns = turns_alone[grid.numbers(hands.reshape(-1, 4))].reshape(players, -1) + waits
    # The longer the race, the less a lead of one turn means.
    first = turns.min(axis=0)
    weights = np.exp((first - turns) / np.sqrt(first))
    values: Array = (players * weights / weights.sum(axis=0) - 1).T / (players - 1)
    return values
