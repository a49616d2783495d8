"""Expectimax for two players on `successors`: a crude guess at a position's value, improved by looking ahead."""

import argparse
from functools import partial

import numpy as np

import shapes_env
from shapes_env import exact

CARD_WORTH = np.array([0.05, 0.35, 1.0, 0.0])
"""Of a circle, a triangle, a square and an octagon, in squares."""

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--depth", type=int, default=3, help="how many turns to look ahead")
parser.add_argument("--games", type=int, default=2000, help="for each grade")
parser.add_argument("--goal", type=int, default=3, help="how many squares win. The standard 9 takes minutes")
args = parser.parse_args()


def guess(observations):
    """The mover's expected reward, from who has the better cards."""
    own, other = observations[:, :4] @ CARD_WORTH, observations[:, 4:] @ CARD_WORTH
    return np.tanh((own - other) / 3)


def values(observations, depth):
    if depth == 0:
        return guess(observations)
    # Many lines of play meet in the same position, which is searched once.
    keys = observations.astype(np.uint8).view(np.uint64)[:, 0]  # eight counts in one number
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    return action_values(observations[firsts], depth).max(axis=1)[places]


def action_values(observations, depth):
    """`(n, 4)` expected rewards of the mover, with -inf for illegal actions."""
    after = shapes_env.successors(observations, goal=args.goal)
    rewards = np.where(after.winners == 0, 1.0, -1.0)
    going_on = after.winners < 0
    rewards[going_on] = -values(after.observations[going_on], depth - 1)  # the other player moves next
    means = np.full((len(observations), 4), -np.inf)
    means[after.parents, after.actions] = 0
    np.add.at(means, (after.parents, after.actions), after.probabilities * rewards)
    return means


def search(observations, masks, depth):
    return action_values(observations, depth).argmax(axis=1)


for depth in range(1, args.depth + 1):
    grade = exact.quick_grade(partial(search, depth=depth), games=args.games, goal=args.goal)
    error = exact.critic_error(partial(values, depth=depth), truth=exact.solve(goal=args.goal), games=100)
    low, high = grade.interval
    print(
        f"Depth {depth}: score {grade.score_vs_optimal:.4f} ({low:.4f} to {high:.4f}), "
        f"values off by {error.mean_absolute:.4f}"
    )
