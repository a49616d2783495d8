"""One network for every table size, goal and gift rule and, if it reads them, for all house rules.

Each seat runs the same layers. The first sees that seat's own view. Each later one sees the seat's units, their sum
over the seats that move before it, and their sum over those that move after it. So the players are treated alike but
for their place in the order, in the manner of Deep Sets (Zaheer et al., 2017).

A *reader* is a small network from the rules to a scale and a shift for every hidden unit, as in FiLM (Perez et al.,
2018). Once the rules are known, all of that is linear, so it folds into an ordinary network for that game.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from shapes_env.agents.network.forward import Layer
from shapes_env.agents.network.views import rule_features, views
from shapes_env.base.arrays import Array
from shapes_env.rule_options import Rules
from shapes_env.rules import GIVE

ACTOR_OUTPUTS = GIVE + 2
"""For each seat: the logits of a roll and the exchanges, of which the mover's count, then that of a gift to it."""


@dataclass(frozen=True, eq=False)
class GeneralNetwork:
    features: Layer
    """From a seat's view. Its outputs are clipped to lie from 0 to 1."""
    actor: tuple[Layer, ...]
    critic: tuple[Layer, ...]
    """It ends in one number for each seat. Their softmax is each player's win probability."""
    actor_reader: tuple[Layer, ...] = ()
    """Two layers with tanh between them, or none. For each hidden layer in turn it gives the scales, less 1, and then
    the shifts."""
    critic_reader: tuple[Layer, ...] = ()

    @property
    def reads_rules(self) -> bool:
        return bool(self.actor_reader)

    def folded(self, rules: Rules) -> tuple[Layer, tuple[Layer, ...], tuple[Layer, ...]]:
        """The features, actor and critic of an ordinary network that gives the same results under these rules."""
        players = rules.num_players
        picks, constants = views(rules, self.reads_rules)
        weight = (self.features[0] @ picks).reshape(-1, rules.observation_size)
        bias = (constants @ self.features[0].T + self.features[1]).ravel()
        # The compiled pass wants features that rise with the counts. One that falls is 1 minus one that rises.
        falls = weight.sum(axis=1) < 0
        weight, bias = np.abs(weight), np.where(falls, 1 - bias, bias)
        varies = weight.any(axis=1) & (bias < 1)
        slopes, offsets = np.where(falls, -1, 1).astype(np.float32), falls.astype(np.float32)
        offsets += slopes * bias.clip(0, 1) * ~varies

        def folded_stack(stack: tuple[Layer, ...], reader: tuple[Layer, ...]) -> tuple[Layer, ...]:
            (first, first_bias), *later = _modulated(stack, reader, rules) if reader else stack
            wide = np.kron(np.eye(players, dtype=np.float32), first)
            entry = (wide * slopes)[:, varies], np.tile(first_bias, players) + (wide * offsets).sum(axis=1)
            return entry, *((_across_seats(each, players), np.tile(own, players)) for each, own in later)

        *actor, (last, last_bias) = folded_stack(self.actor, self.actor_reader)
        actions, critic = action_outputs(rules), folded_stack(self.critic, self.critic_reader)
        return (weight[varies], bias[varies]), (*actor, (last[actions], last_bias[actions])), critic


def _modulated(stack: tuple[Layer, ...], reader: tuple[Layer, ...], rules: Rules) -> tuple[Layer, ...]:
    (first, first_bias), (second, second_bias) = reader
    outputs = second @ np.tanh(first @ rule_features(rules) + first_bias) + second_bias
    ends = np.cumsum([2 * len(bias) for _, bias in stack[:-1]])
    hidden = []
    for (weight, bias), own in zip(stack[:-1], np.split(outputs, ends[:-1]), strict=True):
        scales, shifts = own.reshape(2, len(bias))
        hidden.append((weight * (1 + scales[:, None]), bias * (1 + scales) + shifts))
    return *hidden, stack[-1]


@cache
def _seat_sums(players: int) -> Array:
    """`(3, players, players)`: which seats each seat reads as its own, as those before it and as those after it."""
    everyone = np.ones((players, players), np.float32)
    return np.stack((np.eye(players, dtype=np.float32), np.tril(everyone, -1), np.triu(everyone, 1)))


def action_outputs(rules: Rules) -> list[int]:
    """Where each action's logit lies among the actor's outputs for all the seats, joined."""
    gifts = [ACTOR_OUTPUTS * (seats_on + 1) - 1 for seats_on in range(1, rules.num_actions - GIVE)]
    return [*range(GIVE + 1), *gifts]


def _across_seats(weight: Array, players: int) -> Array:
    parts = weight.reshape(len(weight), 3, -1)
    return np.asarray(np.einsum("pij,opk->iojk", _seat_sums(players), parts).reshape(players * len(weight), -1))
