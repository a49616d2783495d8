"""Carrying an ordinary network to another goal, table size or gift rule, as a start for more training."""

import numpy as np

from shapes_env.agents.network.agent import Agent
from shapes_env.agents.network.forward import Layer
from shapes_env.base.arrays import Array
from shapes_env.game.encoding import flags_of, hands_of
from shapes_env.rule_options import Rules
from shapes_env.rules import EXCHANGE_SQUARES, GIVE, ROLL, SQUARE

_POSITIONS = 20_000
_RIDGE = 1.0
_OCTAGON_HANDICAP = 2.0
"""In logits. It is small enough that training still tries the action."""


def transferred(agent: Agent, rules: Rules, features: Layer) -> Agent:
    """An agent for `rules` on new `features`, which starts out playing much as `agent` does.

    Good play depends on the squares that each hand still needs, so positions are matched by those. Its first layers are
    a least-squares fit to the old ones. The later layers stay.
    """
    rng = np.random.default_rng(0)
    new = _any_positions(rules, rng)
    old = _nearest_positions(new, rules, agent.rules, rng)
    inputs = np.column_stack(((new @ features[0].T + features[1]).clip(0, 1), np.ones(len(new))))
    old_inputs = (old @ agent.features[0].T + agent.features[1]).clip(0, 1)
    gram = inputs.T @ inputs + _RIDGE * np.eye(inputs.shape[1])

    def refitted(stack: tuple[Layer, ...]) -> list[Layer]:
        (weight, bias), *later = stack
        fitted = np.linalg.solve(gram, inputs.T @ (old_inputs @ weight.T + bias)).T.astype(np.float32)
        return [(fitted[:, :-1], fitted[:, -1]), *later]

    actor, critic = refitted(agent.actor), refitted(agent.critic)
    if agent.rules.goal <= agent.rules.prices[SQUARE]:  # nobody could buy an octagon, so that output is untrained
        actor[-1] = _with_octagon_below_roll(actor[-1])
    if rules.num_actions != agent.rules.num_actions:  # all gifts start alike
        actor[-1] = _mixed(np.eye(rules.num_actions, GIVE + 1), actor[-1])
    if rules.num_players != agent.rules.num_players:  # the others share evenly what the mover does not get
        others = rules.num_players - 1
        critic[-1] = _mixed(np.array([[1], *[[-1 / others]] * others]), critic[-1])
    return Agent(rules, features, tuple(actor), tuple(critic), agent.activation)


def _with_octagon_below_roll(layer: Layer) -> Layer:
    weight, bias = (part.copy() for part in layer)
    weight[EXCHANGE_SQUARES] = weight[ROLL]
    bias[EXCHANGE_SQUARES] = bias[ROLL] - _OCTAGON_HANDICAP
    return weight, bias


def _mixed(shares: Array, layer: Layer) -> Layer:
    """A layer whose outputs are `shares` of the first outputs of another."""
    weight, bias = (shares.astype(np.float32) @ part[: shares.shape[1]] for part in layer)
    return weight, bias


def _any_positions(rules: Rules, rng: np.random.Generator) -> Array:
    observations = np.zeros((_POSITIONS, rules.observation_size), np.float32)
    shape = _POSITIONS, rules.num_players
    circles, triangles = rng.geometric(1 / 8, (2, *shape)) - 1
    squares, octagons = rng.integers(rules.goal, size=shape), rng.random(shape) < 0.15
    hands_of(observations)[:] = np.stack((circles, triangles, squares, octagons), axis=-1)
    if rules.gifts_are_chosen:
        flags_of(observations)[:] = np.eye(12, 3)[rng.integers(12, size=_POSITIONS)]
    return observations


def _nearest_positions(observations: Array, rules: Rules, own: Rules, rng: np.random.Generator) -> Array:
    """Each hand is as far from the goal as before. At another table, the opponents are drawn from those present."""
    hands = hands_of(observations)
    if own.num_players != rules.num_players:
        seats = np.sort(rng.integers(1, rules.num_players, (len(hands), own.num_players)))
        seats[:, 0] = 0
        hands = np.take_along_axis(hands, seats[:, :, None], axis=1)
    nearest = np.zeros((len(hands), own.observation_size), np.float32)
    hands_of(nearest)[:] = hands
    hands_of(nearest)[:, :, SQUARE] = (hands[:, :, SQUARE] + own.goal - rules.goal).clip(0)
    if own.gifts_are_chosen and rules.gifts_are_chosen:
        flags_of(nearest)[:] = flags_of(observations)
    return nearest
