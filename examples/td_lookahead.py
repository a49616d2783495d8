"""TD learning for two players with one step of look-ahead, as in TD-Gammon: a value network and `successors`."""

import argparse
import time

import numpy as np
import torch
from torch import nn

import shapes_env
from shapes_training import Recorder, ShapesFeatures

GAMES, EXPLORATION, LEARNING_RATE, ROWS = 256, 0.1, 5e-3, 5


class Learner:
    """The network gives the mover's expected reward. Its target is the best action's mean over all outcomes."""

    def __init__(self, seed, **rule_options):
        torch.manual_seed(seed)
        self.games = shapes_env.Batch(GAMES, seed=seed, copy=False, **rule_options)
        self.rng = np.random.default_rng(seed)
        self.rule_options = rule_options
        space = shapes_env.env(**rule_options).observation_space("player_0")["observation"]
        features = ShapesFeatures(space, **rule_options)
        layers = nn.Linear(features.features_dim, 64), nn.ReLU(), nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 1)
        self.network = nn.Sequential(features, *layers, nn.Tanh(), nn.Flatten(0))
        self.optimizer = torch.optim.Adam(self.network.parameters(), fused=True)
        self.steps = 0

    @torch.no_grad()
    def action_values(self, observations, masks):
        """`(n, 4)` expected rewards of the mover, with -inf for illegal actions."""
        after = shapes_env.successors(observations, **self.rule_options)
        pieces = torch.from_numpy(after.observations).split(2048)  # a grader asks about very many at once
        next_movers = torch.cat([self.network(piece) for piece in pieces]).numpy()
        rewards = np.select([after.winners == 0, after.winners == 1], [1, -1], default=-next_movers)
        means = np.bincount(4 * after.parents + after.actions, after.probabilities * rewards, masks.size)
        return np.where(masks, means.reshape(masks.shape), -np.inf)

    def policy(self, observations, masks):
        return self.action_values(observations, masks).argmax(axis=1)

    def update(self, done):
        """One gradient step, and one move in every game. `done` is the share of the training that has passed."""
        observations, masks = self.games.observations, self.games.masks
        values = self.action_values(observations, masks)
        targets = torch.tensor(values.max(axis=1), dtype=torch.float32)
        self.optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - done)
        self.optimizer.zero_grad()
        nn.functional.mse_loss(self.network(torch.tensor(observations)), targets).backward()
        self.optimizer.step()

        any_legal = (self.rng.random(masks.shape) * masks).argmax(axis=1)
        self.games.step(np.where(self.rng.random(GAMES) < EXPLORATION, any_legal, values.argmax(axis=1)))
        self.steps += GAMES


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30, help="CPU seconds of learning")
    parser.add_argument("--steps", type=int, help="learn for this many steps instead, which repeats exactly")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", help="a new folder for `shapes compare`")
    parser.add_argument("--exploitability", action="store_true", help="record it too. Slow at the standard goal")
    parser.add_argument("--goal", type=int, default=9, help="how many squares win")
    parser.add_argument("--doubles", default="standard", help="or perilous")
    args = parser.parse_args()
    if (args.seconds if args.steps is None else args.steps) <= 0:
        parser.error("--seconds and --steps must be above 0")

    torch.set_num_threads(1)  # more would spend CPU seconds on waiting
    rules = {"goal": args.goal, "doubles": args.doubles}
    learner = Learner(args.seed, **rules)
    about = {"label": "td_lookahead", "settings": {"seconds": args.seconds, "steps": args.steps}, "seed": args.seed}
    recorder = Recorder(args.out, **about, games=3000, quick_grade=True, exploitability=args.exploitability, **rules)
    recorder.record(learner.policy, steps=0)
    done = seconds = 0
    while done < 1:
        start = time.process_time()
        learner.update(done)
        seconds += time.process_time() - start
        done = learner.steps / args.steps if args.steps else seconds / args.seconds
        if done >= len(recorder.rows) / ROWS:
            recorder.record(learner.policy, learner.steps)

    print(f"Before training: {recorder.rows[0]['score_vs_optimal']:.4f}")
    print(f"Score against optimal: {recorder.rows[-1]['score_vs_optimal']:.4f}")
