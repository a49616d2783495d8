"""The one loop that plays rollouts, for PPO, DQN and the exploiter.

A step is one decision in each game, by whichever of the learner's seats is to move. Rewards and luck are kept for every
seat, so that the learner may have several seats of one game.
"""

from typing import NamedTuple

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.engine.kernels.runner import OVER
from shapes_env.engine.outcomes import ValueFunction
from shapes_env.engine.runner import Moves
from shapes_env.game.policies import Policy, draw
from shapes_env.rule_options import Rules
from shapes_training.self_play.league import League
from shapes_training.self_play.luck import joined, luck_by_seat


class Rollout(NamedTuple):
    """Each array starts with `(steps, games)`. A game that ends is dealt again within the same step."""

    rules: Rules
    observations: Array
    """With one more step, for the positions that the rollout ends in."""
    movers: Array
    """The seats that those observations belong to."""
    masks: Array
    actions: Array
    probabilities: Array
    """With which the actions were drawn."""
    starts: Array
    """Whether the decision is the first of its game."""
    dones: Array
    rewards: Array
    """By seat, as the game gave them."""
    cut_off: Array
    """By seat, the value of the position where a truncated game stopped. It is 0 elsewhere."""
    luck: Array
    """By seat, that of all rolls from one decision to the next. It is 0 without the luck adjustment."""

    def for_mover(self, by_seat: Array) -> Array:
        """From `(steps, games, players)` to the `(steps, games)` of the seat that made each decision."""
        return from_mover(by_seat, self.movers[:-1])[..., 0]

    def values(self, value: ValueFunction) -> Array:
        """`(steps + 1, games, players)`, starting with the mover's."""
        return value(self.observations.reshape(self.movers.size, -1)).reshape(*self.movers.shape, -1)


def collect(league: League, policy: Policy, value: ValueFunction, steps: int, luck_adjustment: bool) -> Rollout:
    """Play on in the league's games. `policy` gives probabilities, and `value` judges luck and truncated games."""
    count, players = league.games.count, league.rules.num_players
    observations = np.empty((steps + 1, count, league.rules.observation_size), np.float32)
    movers = np.empty((steps + 1, count), np.int64)
    rewards, cut_off = np.zeros((2, steps, count, players), np.float32)
    starts, dones = np.zeros((2, steps, count), np.bool_)
    masks, actions, probabilities = [], [], []
    watched: list[Moves] = []
    moves: list[Moves] = []  # in `games`, these have their row in the flattened rollout

    league.runner.watch(watched.append if luck_adjustment else None)
    for step in range(steps):
        # An opponent can win before the learner's first turn. Such a game has no decision to learn from.
        while len(over := np.flatnonzero(league.runner.waiting_on == OVER)) > 0:
            league.deal(over)
            league.play()
        observations[step], movers[step] = league.observations, league.seats
        starts[step], league.is_new[:] = league.is_new, False
        choices = np.asarray(policy(league.observations, league.masks))
        masks.append(league.masks)
        actions.append(draw(choices, league.runner.rng))
        probabilities.append(choices[league.games.all, actions[-1]])

        watched.clear()  # the moves before a game's first decision belong to no step
        _, terminated, truncated, _ = league.step(actions[-1])
        moves += [each._replace(games=each.games + step * count) for each in watched]

        dones[step] = terminated | truncated
        if len(stopped := np.flatnonzero(truncated)) > 0:
            last_values = value(league.games.observe(stopped)[0])
            cut_off[step, stopped] = by_seat(last_values, league.games.read("to_move")[stopped])
        if len(ended := np.flatnonzero(dones[step])) > 0:
            rewards[step, ended] = league.games.rewards(ended)
            league.deal(ended)
            league.play()
    league.runner.watch(None)
    observations[steps], movers[steps] = league.observations, league.seats

    luck = np.zeros(rewards.shape)
    if luck_adjustment:
        luck = luck_by_seat(league.rules, joined(moves), steps * count, value).reshape(rewards.shape)
    return Rollout(
        rules=league.rules,
        observations=observations,
        movers=movers,
        masks=np.stack(masks),
        actions=np.stack(actions),
        probabilities=np.stack(probabilities),
        starts=starts,
        dones=dones,
        rewards=rewards,
        cut_off=cut_off,
        luck=luck,
    )


def with_exploration(choices: Array, masks: Array, rate: float) -> Array:
    """`(n, actions)` probabilities, with the share `rate` moved evenly to the legal actions."""
    return np.asarray((1 - rate) * choices + rate * masks / masks.sum(axis=1, keepdims=True))


def by_seat(values: Array, movers: Array) -> Array:
    """From values that start with the mover's to values that start with the first seat's."""
    return from_mover(values, -movers)


def from_mover(values: Array, movers: Array) -> Array:
    """From values that start with the first seat's to values that start with the mover's."""
    players = values.shape[-1]
    # NumPy is slow along a short last axis, so this goes by seat.
    starts, around = np.arange(0, values.size, players).reshape(movers.shape), np.arange(players)
    return np.stack([values.take(starts + around.take(movers + on, mode="wrap")) for on in range(players)], axis=-1)
