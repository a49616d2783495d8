"""Plain policy evaluation for two players, position by position and in float64: a check on `exact.policy_values`.

It shares nothing with that but the rules module and the layout of an observation.
"""

from itertools import product

import numpy as np

from shapes_env import Rules, rules
from shapes_env.base.arrays import Array
from shapes_env.exact import Caps
from shapes_env.game.encoding import action_mask, observe
from shapes_env.game.policies import Policy, ask, probabilities
from shapes_env.rules import Position


def plain_q_values(table: Rules, caps: Caps, policy: Policy, against: Policy, gamma: float) -> tuple[Array, ...]:
    """All of the policy's observations within the caps, its values there, and its Q-values."""
    limits = (caps.circles, caps.triangles, table.goal - 1, caps.octagons)
    hands = list(product(*(range(limit + 1) for limit in limits)))
    positions = [Position(pair, seat) for seat in range(2) for pair in product(hands, hands)]
    numbers, half = {position: number for number, position in enumerate(positions)}, len(positions) // 2

    moves = []
    for number, position in enumerate(positions):
        for action in rules.legal_actions(table, position):
            for after, probability in rules.outcomes(table, position, action).items():
                capped = after._replace(hands=tuple(tuple(map(min, hand, limits)) for hand in after.hands))
                winner = rules.winner(table, after)
                moves.append((4 * number + action, numbers[capped] if winner is None else winner - 2, probability))
    rows, reached, weights = map(np.array, zip(*moves, strict=True))

    observations = np.array([observe(table, position, position.to_move) for position in positions])
    masks = np.array([action_mask(table, position, position.to_move) for position in positions])
    halves = zip((policy, against), np.split(observations, 2), np.split(masks, 2), strict=True)
    played = np.concatenate([probabilities(ask(mover, table, *seen), table) for mover, *seen in halves])

    # The rewards of seat 0, which is the policy's. A decision of its own is discounted as it is reached.
    values, discounts = np.zeros(len(positions)), np.repeat([gamma, 1], half)
    while True:
        q_values = np.bincount(rows, weights * np.append(discounts * values, [1, -1])[reached], masks.size)
        before, values = values, (played * q_values.reshape(-1, 4)).sum(axis=1)
        if np.abs(values - before).max() < 1e-9:
            return observations[:half], values[:half], np.where(masks, q_values.reshape(-1, 4), np.nan)[:half]
