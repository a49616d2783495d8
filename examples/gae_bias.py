"""The bias and the variance of GAE's policy gradient by lambda, against the exact gradient."""

import argparse

import gymnasium
import numpy as np

from shapes_env import exact
from shapes_env.rules import EXCHANGE_CIRCLES, EXCHANGE_TRIANGLES

LAMBDAS = np.array([0, 0.5, 0.8, 0.95, 1])

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--games", type=int, default=200_000)
parser.add_argument("--goal", type=int, default=3, help="how many squares win")
args = parser.parse_args()

weights = np.zeros((4, 9))
weights[[EXCHANGE_CIRCLES, EXCHANGE_TRIANGLES], -1] = -1, 1


def features(observations):
    return np.column_stack((np.tanh(observations / 4), np.ones(len(observations))))


def policy(observations, masks):
    """A linear softmax."""
    unnormalised = np.exp(features(observations) @ weights.T) * masks
    return unnormalised / unnormalised.sum(axis=1, keepdims=True)


# The policy gradient theorem: the sum over positions and actions of visits * probability * advantage * features.
truth = exact.policy_values(policy, against="trader", goal=args.goal)
observations, counts = truth.visits()
advantages = truth.estimates.q_values(observations) - truth.estimates.values(observations)[:, :1]
weighted = counts[:, None] * policy(observations, ~np.isnan(advantages)) * np.nan_to_num(advantages)
gradient = (weighted.T @ features(observations)).ravel()


def gae_gradients(critic, rng):
    """`(lambdas, games, weights)`: each game's estimate, as the sum of TD residuals times eligibility traces."""
    envs = gymnasium.make_vec("shapes_env:Shapes-v0", args.games, opponent="trader", goal=args.goal)
    observations, info = envs.reset(seed=0)
    estimates = np.zeros((len(LAMBDAS), args.games, weights.size), np.float32)
    playing, traces = np.arange(args.games), np.zeros_like(estimates)
    while len(playing) > 0:
        probabilities = policy(observations, info["action_mask"])
        actions = (np.log(probabilities.clip(1e-300)) + rng.gumbel(size=probabilities.shape)).argmax(axis=1)
        before = observations[playing]
        scores = (np.eye(4)[actions] - probabilities)[playing, :, None] * features(before)[:, None]
        traces *= LAMBDAS[:, None, None]
        traces += scores.reshape(len(playing), -1)

        observations, rewards, terminated, truncated, info = envs.step(actions)
        goes_on = ~(terminated | truncated)[playing]
        residuals = rewards[playing] + goes_on * critic(observations[playing]) - critic(before)
        estimates[:, playing] += residuals.astype(np.float32)[:, None] * traces
        playing, traces = playing[goes_on], traces[:, goes_on]
    return estimates


CRITICS = {
    "true": lambda observations: truth.estimates.values(observations)[:, 0],
    "squares": lambda observations: (observations[:, 2] - observations[:, 6]) / args.goal,  # it sees no other card
}

print(f"{truth}\nIn units of the exact gradient's length. The deviation is that of one game's estimate.")
print("critic   lambda  bias  standard error  deviation")
for name, critic in CRITICS.items():
    for lam, estimates in zip(LAMBDAS, gae_gradients(critic, np.random.default_rng(0)), strict=True):
        bias = np.linalg.norm(estimates.mean(axis=0, dtype=np.float64) - gradient) / np.linalg.norm(gradient)
        deviation = np.sqrt(estimates.var(axis=0, dtype=np.float64).sum()) / np.linalg.norm(gradient)
        print(f"{name:8} {lam:6.2f} {bias:5.3f} {deviation / np.sqrt(args.games):15.3f} {deviation:10.1f}")
