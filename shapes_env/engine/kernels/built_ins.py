"""How the built-in opponents choose."""

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.engine.kernels.jit import inlined, kernel
from shapes_env.engine.kernels.layout import NO_GIFT, Int, Setup, flag_column, hand_column
from shapes_env.engine.kernels.turn import is_legal, turn_rules
from shapes_env.game.messages import COMPILED
from shapes_env.rules import CIRCLE, EXCHANGE_CIRCLES, EXCHANGE_TRIANGLES, GIVE, OCTAGON, ROLL, SQUARE, TRIANGLE

RANDOM, ROLLER, TRADER, GREEDY, HOARDER = range(len(COMPILED))


@inlined
def _poorest(players: Int, observation: Array) -> int:
    """How many seats on the nearest of the other players with the fewest squares sits."""
    poorest = 1
    for seats_on in range(2, players):
        if observation[hand_column(seats_on, SQUARE.value)] < observation[hand_column(poorest, SQUARE.value)]:
            poorest = seats_on
    return poorest


@inlined
def choose(code: Int, setup: Setup, observation: Array) -> int:
    """The action of any built-in but `random`, from the mover's observation."""
    for column in range(flag_column(setup.num_players, 0), len(observation)):
        if observation[column] > 0:
            return GIVE + _poorest(setup.num_players, observation)
    rules = turn_rules(setup)
    circles, triangles = int(observation[CIRCLE.value]), int(observation[TRIANGLE.value])
    squares, octagons = int(observation[SQUARE.value]), int(observation[OCTAGON.value])
    hand = circles, triangles, squares, octagons
    trades = code in (TRADER, GREEDY)
    if code == HOARDER:
        trades = squares + triangles // rules.prices[TRIANGLE.value] >= setup.goal
    if trades and is_legal(rules, hand, NO_GIFT, EXCHANGE_TRIANGLES):
        return EXCHANGE_TRIANGLES
    if code == GREEDY and is_legal(rules, hand, NO_GIFT, EXCHANGE_CIRCLES):
        return EXCHANGE_CIRCLES
    return ROLL


@kernel
def choose_all(code: int, setups: Array, observations: Array) -> Array:
    actions = np.empty(len(observations), np.int64)
    for row in range(len(observations)):
        actions[row] = choose(code, setups[0], observations[row])
    return actions
