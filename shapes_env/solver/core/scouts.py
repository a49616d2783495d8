"""What a response could gain with hands that the grids leave out.

A best response on capped hands has no reason to pass a cap, so its own games never show what lies there. Yet the real
policy sees the real hands, and may go wrong when it does. So *scouts* play real games against it. Each plays the best
response for a while, and then collects cards until it holds numbers that were drawn for it.

What any response wins above the computed value is the expected sum, along its games, of the Bellman residuals less the
costs of its own moves. A scout is credited with the most that this sum ever reaches, as if it had known when to set out
and when to stop. That hindsight is the idea of an information relaxation, and errs on the high side.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.base.progress import OnProgress
from shapes_env.engine.outcomes import after_moves
from shapes_env.engine.playouts import max_cycles_for
from shapes_env.engine.throws import random_throws
from shapes_env.game.encoding import flags_of, hands_of, masks_of
from shapes_env.game.policies import ask, draw
from shapes_env.rules import (
    CIRCLE,
    EXCHANGE_CIRCLES,
    EXCHANGE_SQUARES,
    EXCHANGE_TRIANGLES,
    OCTAGON,
    ROLL,
    SQUARE,
    TRIANGLE,
)
from shapes_env.solver.core.grid import Grid
from shapes_env.solver.core.pairing import Pairing, Residuals

_SCOUTS = 1024

_ONE_IN = 10
"""About one scout in so many collects the cards that a given weakness calls for."""

_LEFT_BEHIND = 1e-5
"""At full effort, this share of games is not followed to the end."""


class _Games(NamedTuple):
    observations: Array
    """The mover's."""
    places: Array
    """The mover's."""
    wanted: Array
    """`(n, 4)`: the counts that the scout collects."""
    waits: Array
    """For how many more turns it plays the best response."""
    has_deviated: Array
    debts: Array
    """How far the sum is below the most that it has reached, in the scout's reward."""

    def where(self, rows: Array) -> "_Games":
        return _Games(*(column[rows] for column in self))


def scout(pairing: Pairing, on_progress: OnProgress) -> Residuals:
    """Where a response could gain over the pairing's best one, and how much win probability at most."""
    rules, rng = pairing.rules, np.random.default_rng(0)
    (own_place,) = pairing.best_places
    games, found = _new_games(pairing.grids[own_place], rng), []
    weight = 1 / _SCOUTS
    for _ in range(max_cycles_for(rules) * rules.num_players):
        actions = np.empty(len(games.places), np.int64)
        for place in np.unique(games.places).tolist():
            rows = np.flatnonzero(games.places == place)
            play = _scouts_moves if place == own_place else _policy_moves
            actions[rows], gains = play(pairing, place, games, rows, rng)
            credit = np.maximum(gains - games.debts[rows], 0)
            games.debts[rows] += credit - gains
            found.append(Residuals.of(place, games.observations[rows], credit * weight * _ONE_IN * pairing.per_reward))

        throws = random_throws(rules, len(actions), rng)
        games.observations[:], turn_passed = after_moves(rules, games.observations, actions, throws)
        games.places[:] = (games.places + turn_passed) % rules.num_players
        games.waits[:] -= 1
        games = games.where(
            np.flatnonzero(reduce(np.maximum, hands_of(games.observations)[:, :, SQUARE].T) < rules.goal)
        )
        if (left := weight * len(games.places)) < _LEFT_BEHIND / pairing.effort**2:
            break
        on_progress(1 - left)
        if len(games.places) <= _SCOUTS // 2:  # the largest hands arise in rare, long games, so those are split in two
            games, weight = games.where(np.arange(len(games.places)).repeat(2)), weight / 2
    return Residuals.joined(found)


def _new_games(grid: Grid, rng: np.random.Generator) -> _Games:
    rules, means = grid.rules, np.ones(4)
    means[[CIRCLE, TRIANGLE, OCTAGON]] = grid.circles, np.max(grid.triangles), grid.octagons + 3
    wanted = rng.geometric(1 / means, (_SCOUTS, 4)) * (rng.random((_SCOUTS, 4)) < 0.5)
    turns = 2 * rules.goal * rules.num_players
    waits = rng.geometric(1 / turns, _SCOUTS) * (rng.random(_SCOUTS) < 0.5)
    openings = np.zeros((_SCOUTS, rules.observation_size), np.float32)
    places = np.arange(_SCOUTS) % rules.num_players
    return _Games(openings, places, wanted, waits, np.zeros(_SCOUTS, np.bool_), np.zeros(_SCOUTS))


def _scouts_moves(
    pairing: Pairing, place: int, games: _Games, rows: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The actions in these games, and what each adds to the scout's sum."""
    rules, observations = pairing.rules, games.observations[rows]
    masks, hands = masks_of(rules, observations) > 0, hands_of(observations)[:, 0]
    best = np.asarray(pairing.policy_at(place)(observations, masks))
    lacks = (hands < games.wanted[rows]) & ((games.waits[rows] <= 0) & masks[:, ROLL])[:, None]
    steps = (
        (lacks[:, OCTAGON] & masks[:, EXCHANGE_SQUARES], EXCHANGE_SQUARES),
        (lacks[:, OCTAGON] & masks[:, EXCHANGE_TRIANGLES] & ~lacks[:, TRIANGLE], EXCHANGE_TRIANGLES),
        (lacks[:, TRIANGLE] & masks[:, EXCHANGE_CIRCLES] & ~lacks[:, CIRCLE], EXCHANGE_CIRCLES),
        (lacks[:, OCTAGON] | lacks[:, TRIANGLE] | lacks[:, CIRCLE], ROLL),
    )
    actions = np.select([where for where, _ in steps], [action for _, action in steps], best)
    games.has_deviated[rows] |= actions != best

    if pairing.grids[place].octagons == 0:  # what they protect from was weighed when the grid was chosen
        hands[:, OCTAGON] = 0
    gains = np.zeros(len(rows))
    is_beyond = games.has_deviated[rows] & masks[:, ROLL] & ~pairing.grids[place].covers(hands)
    if len(counted := np.flatnonzero((actions != best) | is_beyond)) > 0:
        gains[counted] = _for_scout(pairing) * pairing.residuals(place, observations[counted], actions[counted])
    return actions, gains


def _policy_moves(
    pairing: Pairing, place: int, games: _Games, rows: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """As `_scouts_moves`. Until a scout deviates, its residuals are those that the pairing's own error counts."""
    rules, observations = pairing.rules, games.observations[rows]
    answer = ask(pairing.policy_at(place), rules, observations, masks_of(rules, observations))
    gains = np.zeros(len(rows))
    is_beyond = games.has_deviated[rows] & ~flags_of(observations).any(axis=1) & ~pairing.covers(place, observations)
    if len(counted := np.flatnonzero(is_beyond)) > 0:
        residuals = pairing.residuals(place, observations[counted], answer[counted])
        gains[counted] = _for_scout(pairing) * residuals
    return draw(answer, rng), gains


def _for_scout(pairing: Pairing) -> int:
    """From the first player's reward to the scout's. The best response is second only in a game of two."""
    return 1 if pairing.best_places == (0,) else -1
