"""Whole games between policies, with rotating seats, a wave at a time so that memory stays constant."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.engine.built_ins import BuiltIn
from shapes_env.engine.kernels.layout import TRUNCATED
from shapes_env.engine.outcomes import after_moves
from shapes_env.engine.runner import Moves, Runner
from shapes_env.engine.storage import GameStorage
from shapes_env.engine.throws import random_throws
from shapes_env.game.arguments import MAX_CYCLES
from shapes_env.game.encoding import hand_column, masks_of
from shapes_env.game.policies import Policy, ask, draw
from shapes_env.rule_options import Rules
from shapes_env.rules import SQUARE

WAVE = 15_360
"""A multiple of every table size, so that a wave has each seat equally often."""

MOST_CYCLES = 20_000
"""The highest limit that `max_cycles_for` gives."""

_TIMES_THE_MEAN = 20

Measure: TypeAlias = Callable[[Moves, Array], Array]
"""From some moves, and the first policy's seat in each game, to an amount, or a row of them, a game."""


class Wave(NamedTuple):
    """Finished games, from the side of the lineup's first policy."""

    seats: Array
    rewards: Array
    truncated: Array
    turns: Array
    measured: Array
    """The game's total of the measure."""


def play_games(
    rules: Rules,
    lineup: Sequence[Policy],
    count: int,
    seed: int,
    measure: Measure | None = None,
    max_cycles: int | None = None,
    light: bool = False,
) -> Iterator[Wave]:
    """`lineup` is in playing order. Its first policy has the seat `game % players`.

    Games stop after `max_cycles` rounds, which is `max_cycles_for(rules)` by default.

    `light` games are stepped by the kernel that lists outcomes. That is slower than `Runner`, but spares a first
    solve the compiling of `Runner`, which takes longer than the solve.
    """
    rng, max_cycles = np.random.default_rng(seed), max_cycles or max_cycles_for(rules)
    for start in range(0, count, WAVE):
        games = min(WAVE, count - start)
        if light:
            yield _play_light_wave(rules, games, max_cycles, lineup, rng, measure)
        else:
            yield _play_wave(GameStorage(games, rules, max_cycles), lineup, rng, measure)


@cache
def max_cycles_for(rules: Rules) -> int:
    """A limit on rounds that suits the rules: 20 times a game between traders, and at least `MAX_CYCLES`."""
    traders = [BuiltIn("trader", rules)] * rules.num_players
    (trial,) = play_games(rules, traders, 60, seed=0, max_cycles=2 * MOST_CYCLES // _TIMES_THE_MEAN, light=True)
    wanted = _TIMES_THE_MEAN * float(trial.turns.mean()) / rules.num_players
    return min(MAX_CYCLES * math.ceil(wanted / MAX_CYCLES), MOST_CYCLES)


def affordable_games(rules: Rules, lineup: Sequence[Policy], turns: int, max_cycles: int | None = None) -> int:
    """About how many games these players get through in so many turns."""
    (trial,) = play_games(rules, lineup, 60, seed=0, max_cycles=max_cycles, light=True)
    return max(60, int(turns / max(trial.turns.mean(), 50)))


def _play_wave(games: GameStorage, lineup: Sequence[Policy], rng: np.random.Generator, measure: Measure | None) -> Wave:
    players = games.rules.num_players
    runner, indices = Runner.of_lineup(games, lineup)
    runner.seed(rng)
    seats = games.all % players
    runner.seating[:] = runner.draw_members(games.all, indices[(np.arange(players) - seats[:, None]) % players])
    measured = np.zeros(1)

    def add(moves: Moves) -> None:
        nonlocal measured
        assert measure is not None
        measured = measured + measure(moves, seats)

    runner.watch(None if measure is None else add)
    runner.play()
    rewards = games.rewards(games.all)[games.all, seats]
    return Wave(seats, rewards, games.read("status") == TRUNCATED, games.read("turns"), measured)


def _play_light_wave(
    rules: Rules,
    count: int,
    max_cycles: int,
    lineup: Sequence[Policy],
    rng: np.random.Generator,
    measure: Measure | None,
) -> Wave:
    players = rules.num_players
    seats, lengths = np.arange(count) % players, np.zeros(count, np.int64)
    rewards, measured = np.zeros(count, np.float32), np.zeros(1)
    # These have a row for each game that goes on. A mover's place counts from the first policy's.
    games, observations = np.arange(count), np.zeros((count, rules.observation_size), np.float32)
    turns, places = np.zeros(count, np.int64), -seats % players
    around = np.arange(2 * players) % players  # a look-up is quicker than a remainder
    while len(games) > 0:
        actions = np.empty(len(games), np.int64)
        for place, policy in enumerate(lineup):
            if len(rows := np.flatnonzero(places == place)) > 0:
                seen = observations.take(rows, axis=0)
                actions[rows] = draw(ask(policy, rules, seen, masks_of(rules, seen)), rng)
        throws = random_throws(rules, len(games), rng)
        if measure is not None:
            movers = around.take(places + seats.take(games))
            measured = measured + measure(Moves(games, movers, actions, observations, throws), seats)

        observations, turn_passed = after_moves(rules, observations, actions, throws)
        turns, places = turns + turn_passed, around.take(places + turn_passed)
        is_over = turns >= max_cycles * players
        for seats_on in range(players):
            if len(won := np.flatnonzero(observations[:, hand_column(seats_on, SQUARE)] >= rules.goal)) > 0:
                rewards[games[won]] = np.where(around[places[won] + seats_on] == 0, 1, -1 / (players - 1))
                is_over[won] = True
        if is_over.any():
            lengths[games[is_over]] = turns[is_over]
            rows = np.flatnonzero(~is_over)
            games, turns, places, observations = games[rows], turns[rows], places[rows], observations.take(rows, axis=0)
    return Wave(seats, rewards, rewards == 0, lengths, measured)
