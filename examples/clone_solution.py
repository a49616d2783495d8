"""Offline learning: a dataset with exact action values, cloned into a network, and graded."""

import argparse

import numpy as np
import torch
from torch import nn

import shapes_env
from shapes_agents.adapters import from_torch
from shapes_env import exact
from shapes_training import ShapesFeatures

GAMES, EXPLORATION = 1024, 0.1
BATCH_SIZE, LEARNING_RATE, TEMPERATURE = 1024, 5e-3, 0.003

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=1_000_000, help="how many positions to collect")
parser.add_argument("--epochs", type=int, default=4)
parser.add_argument("--goal", type=int, default=9, help="how many squares win")
args = parser.parse_args()

# Perfect play with some random moves, so that the data also shows how to go on after a slip.
solution, rng = exact.solve(goal=args.goal), np.random.default_rng(0)
games, seen = shapes_env.Batch(GAMES, seed=0, goal=args.goal), []
for _ in range(0, args.steps, GAMES):
    seen.append(games.observations)
    any_legal = (rng.random(games.masks.shape) * games.masks).argmax(axis=1)
    best = solution.policy(games.observations, games.masks)
    games.step(np.where(rng.random(GAMES) < EXPLORATION, any_legal, best))
observations = np.concatenate(seen)
observations = observations[solution.actions_are_exact(observations)]
probabilities = solution.action_win_probabilities(observations)  # NaN where an action is illegal
print(f"The dataset has {len(observations):,} positions.")

# Soft targets: moves that are nearly as good as each other are hardly told apart.
inputs, illegal = torch.from_numpy(observations), torch.from_numpy(np.isnan(probabilities))
targets = (
    (torch.tensor(probabilities, dtype=torch.float32) / TEMPERATURE).masked_fill(illegal, -torch.inf).softmax(dim=1)
)

torch.manual_seed(0)
features = ShapesFeatures(shapes_env.env(goal=args.goal).observation_space("player_0")["observation"], args.goal)
network = nn.Sequential(
    features, nn.Linear(features.features_dim, 64), nn.SiLU(), nn.Linear(64, 64), nn.SiLU(), nn.Linear(64, 4)
)
player = from_torch(network, illegal_action="mask")
untrained = exact.quick_grade(player, goal=args.goal)

batches = [rows for _ in range(args.epochs) for rows in torch.randperm(len(inputs)).split(BATCH_SIZE)]
optimizer = torch.optim.Adam(network.parameters())
for done, rows in enumerate(batches):
    optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - done / len(batches))
    logits = network(inputs[rows]).masked_fill(illegal[rows], -1e9)
    optimizer.zero_grad()
    nn.functional.cross_entropy(logits, targets[rows]).backward()
    optimizer.step()

grade = exact.quick_grade(player, goal=args.goal)
print(f"Exploitability: {exact.exploitability(player, goal=args.goal).exploitability:.4f}")
print(f"Before training: {untrained.score_vs_optimal:.4f}")
print(f"Score against optimal: {grade.score_vs_optimal:.4f}")
