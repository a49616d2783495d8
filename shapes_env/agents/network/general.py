"""One network for every table size, goal and gift rule.

Each seat runs the same layers. The first sees that seat's own view. Each later one sees the seat's units, their sum
over the seats that move before it, and their sum over those that move after it. So the players are treated alike but
for their place in the order, in the manner of Deep Sets (Zaheer et al., 2017).

Once the rules are known, all of that is linear, so it folds into an ordinary network for that table.
"""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np

from shapes_env.agents.network.forward import Layer
from shapes_env.base.arrays import Array
from shapes_env.game.encoding import HAND_SIZE, flags_of, hands_of
from shapes_env.rule_options import MAX_GOAL, MAX_PLAYERS, Rules
from shapes_env.rules import GIVE, TRIANGLE

VIEW_SIZE = 12
"""A seat's view: its hand, three gift flags, the goal, its place, the players, and whether gifts are next or random."""

ACTOR_OUTPUTS = GIVE + 2
"""For each seat: the logits of a roll and the exchanges, of which the mover's count, then that of a gift to it."""

_STEPS_OF_SQUARES = 6
"""The most that a third die takes."""
_STEPS_TO_GOAL = 9


@dataclass(frozen=True, eq=False)
class GeneralNetwork:
    features: Layer
    """From a seat's view. Its outputs are clipped to lie from 0 to 1."""
    actor: tuple[Layer, ...]
    critic: tuple[Layer, ...]
    """It ends in one number for each seat. Their softmax is each player's win probability."""

    def folded(self, rules: Rules) -> tuple[Layer, tuple[Layer, ...], tuple[Layer, ...]]:
        """The features, actor and critic of an ordinary network that gives the same results under these rules."""
        players = rules.num_players
        picks, constants = views(rules)
        weight = (self.features[0] @ picks).reshape(-1, rules.observation_size)
        bias = (constants @ self.features[0].T + self.features[1]).ravel()
        # The compiled pass wants features that rise with the counts. One that falls is 1 minus one that rises.
        falls = weight.sum(axis=1) < 0
        weight, bias = np.abs(weight), np.where(falls, 1 - bias, bias)
        varies = weight.any(axis=1) & (bias < 1)
        slopes, offsets = np.where(falls, -1, 1).astype(np.float32), falls.astype(np.float32)
        offsets += slopes * bias.clip(0, 1) * ~varies

        def folded_stack(stack: tuple[Layer, ...]) -> tuple[Layer, ...]:
            (first, first_bias), *later = stack
            wide = np.kron(np.eye(players, dtype=np.float32), first)
            entry = (wide * slopes)[:, varies], np.tile(first_bias, players) + (wide * offsets).sum(axis=1)
            return entry, *((_across_seats(each, players), np.tile(own, players)) for each, own in later)

        *actor, (last, last_bias) = folded_stack(self.actor)
        actions = action_outputs(rules)
        return (weight[varies], bias[varies]), (*actor, (last[actions], last_bias[actions])), folded_stack(self.critic)


@cache
def views(rules: Rules) -> tuple[Array, Array]:
    """Seat `k`'s view is `picks[k] @ observation + constants[k]`. Returns the two."""
    players, columns = rules.num_players, np.eye(rules.observation_size)
    picks = np.zeros((players, VIEW_SIZE, rules.observation_size), np.float32)
    picks[:, :HAND_SIZE] = hands_of(columns).transpose(1, 2, 0)
    if rules.gifts_are_chosen:
        picks[:, HAND_SIZE : HAND_SIZE + 3] = flags_of(columns).T
    constants = np.zeros((players, VIEW_SIZE), np.float32)
    goes_next = rules.gift == "next" and players > 2
    for place in range(players):
        constants[place, HAND_SIZE + 3 :] = rules.goal, place, players, goes_next, rules.gifts_are_random
    return picks, constants


@cache
def seat_sums(players: int) -> Array:
    """`(3, players, players)`: which seats each seat reads as its own, as those before it and as those after it."""
    everyone = np.ones((players, players), np.float32)
    return np.stack((np.eye(players, dtype=np.float32), np.tril(everyone, -1), np.triu(everyone, 1)))


def action_outputs(rules: Rules) -> list[int]:
    """Where each action's logit lies among the actor's outputs for all the seats, joined."""
    gifts = [ACTOR_OUTPUTS * (seats_on + 1) - 1 for seats_on in range(1, rules.num_actions - GIVE)]
    return [*range(GIVE + 1), *gifts]


def _across_seats(weight: Array, players: int) -> Array:
    parts = weight.reshape(len(weight), 3, -1)
    return np.asarray(np.einsum("pij,opk->iojk", seat_sums(players), parts).reshape(players * len(weight), -1))


def general_features(
    rules: Rules, circles: int = 12, triangles: int = 12, steps: bool = True, progress: bool = True
) -> Layer:
    """Thermometer codes of a seat's view, with unit steps for small numbers and ever wider ramps for large ones.

    Of `rules`, only the prices matter. A feature is 0 in any game that is too small for it, so that it takes no part
    until a later run trains it. The settings are those of `feature_layer`.
    """
    circle, triangle, square, octagon, *flags, goal, place, players, goes_next, random = np.eye(VIEW_SIZE)
    price = rules.prices[TRIANGLE]
    codes = [
        (circle, circles, 3 * circles),
        (triangle, triangles, max(price * MAX_GOAL // 2, triangles)),
        (square, _STEPS_OF_SQUARES, MAX_GOAL),
        (goal - square, _STEPS_TO_GOAL, MAX_GOAL),
    ]
    if progress:  # the triangles that would still have to be earned
        codes.append((price * (goal - square) - triangle, price * _STEPS_TO_GOAL, price * MAX_GOAL))
    rows = [
        (measure / (high - low), -low / (high - low))
        for measure, fine, most in codes
        for low, high in pairwise(_knots(fine if steps else 0, most))
    ]
    rows += [(switch, 0) for switch in (octagon, *flags, goes_next, random)]
    rows += [(place, -below) for below in range(MAX_PLAYERS - 1)]
    rows += [(players, -below) for below in range(2, MAX_PLAYERS)]
    weight, bias = zip(*rows, strict=True)
    return np.array(weight, np.float32), np.array(bias, np.float32)


def _knots(fine: int, most: int) -> list[int]:
    """Each number up to `fine`, and from there gaps of 2, 4, 6 and so on until `most` is reached."""
    knots, gap = list(range(fine + 1)), 2
    while knots[-1] < most:
        knots.append(knots[-1] + gap)
        gap += 2
    return knots
