"""A response without memory to a mixture, by policy iteration.

Each round gives every position the action that is best by the members' Q-values, weighted by how often the position
arises against each. That weight is the posterior of a responder who sees only the position. A round changes the
weights too, so it need not improve the score, and the best round is kept.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.base.progress import ignore
from shapes_env.game.encoding import hands_of, observations_of
from shapes_env.solver.core.costs import best_actions
from shapes_env.solver.two.iteration import count_visits, iterate
from shapes_env.solver.two.tables import PairingOfTwo, Side, TableOfTwo, cells_of, tabulate

_MOST_ROUNDS = 8
_LEAST_GAIN = 2e-6
"""In the opening's expected reward. A round that adds less is the last."""
_RARE = 1e-8
"""Positions that arise less often than this in a game keep their action."""


def improved(response: TableOfTwo, told: Sequence[PairingOfTwo], prior: Array, threads: int) -> TableOfTwo:
    """`told` has the best response's game against each member, and `prior` how often that is drawn."""
    best, best_reward = response, -np.inf
    for _ in range(_MOST_ROUNDS):
        reward, seen = 0.0, []
        for pairing, share in zip(told, prior, strict=True):
            own, member = _game_of(response, pairing, threads)
            reward += share * (own.opening - member.opening) / 2
            observations, visits = _visited(own, member)
            seen.append((observations, share * visits, own.action_values(observations)))
        if reward < best_reward + _LEAST_GAIN:
            break
        best, best_reward = response, reward
        response = _greedy(response, *map(np.concatenate, zip(*seen, strict=True)))
    return best


def _game_of(response: TableOfTwo, told: PairingOfTwo, threads: int) -> tuple[Side, Side]:
    """The response's side and the member's, on the grids of the member's own best response."""
    member, own = told.sides
    exchange_probs = tabulate(response, own.grid, own.other, ignore, threads)
    own = replace(own, after=own.after.copy(), exchange_probs=exchange_probs)
    member = replace(member, after=member.after.copy())
    iterate(member, own, threads, everywhere=False)
    return own, member


def _visited(own: Side, member: Side) -> tuple[Array, Array]:
    """The response's observations, and how many times a game each arises."""
    visits = count_visits((own.grid, own.other), (own.exchange_probs, member.exchange_probs), ignore)
    visits = visits.reshape(own.after.shape)
    lines, hands, circles = np.nonzero(visits > _RARE)
    others = own.other.hands[lines * own.other.width + circles]
    return observations_of(own.grid.rules, own.grid.hands[hands], others), visits[lines, hands, circles]


def _greedy(response: TableOfTwo, observations: Array, visits: Array, q_values: Array) -> TableOfTwo:
    """An observation has a row for each member that it arises against."""
    # A hand beyond the caps may have actions that the capped one lacks.
    inside = response.grids[0].covers(hands_of(observations)[:, 0])
    visits, q_values = visits[inside], q_values[inside]
    cells, rows = np.unique(cells_of(observations[inside], 0, *response.grids), return_inverse=True)
    sums = np.column_stack([np.bincount(rows, visits * column) for column in q_values.T])
    actions = response.actions()
    actions[cells] = best_actions(sums / np.bincount(rows, visits)[:, None])
    return TableOfTwo.of_actions(response.name, response.grids, actions)
