"""Tabular Q-learning for two players, by self-play on a `Batch`."""

import argparse
import time

import numpy as np

import shapes_env
from shapes_env.rules import CIRCLE, OCTAGON, SQUARE, TRIANGLE
from shapes_training import Recorder

GAMES, EXPLORATION, HALVING_VISITS, ROWS = 4096, 0.2, 50, 5
NO_MOVE = -1


class Learner:
    """One table plays both seats. A move's target is the same player's best value at their next turn."""

    def __init__(self, seed, **rule_options):
        self.games = shapes_env.Batch(GAMES, seed=seed, copy=False, **rule_options)
        self.rng = np.random.default_rng(seed)
        goal, self.price = self.games.rules.goal, self.games.rules.prices[TRIANGLE]
        self.sizes = (6, self.price * goal + 1, goal, 2, goal + 1)
        self.values = np.zeros((np.prod(self.sizes), 4))
        self.visits = np.zeros_like(self.values)
        self.last_moves = np.full((GAMES, 2), NO_MOVE)  # each seat's, as a place in the flattened table
        self.steps = 0

    def states(self, observations):
        """The mover's hand, capped. Of the other hand, only how many squares it has or could buy."""
        own, other = observations.T.astype(np.int32).reshape(2, 4, -1)
        progress = other[SQUARE] + other[TRIANGLE] // self.price
        counts = own[CIRCLE], own[TRIANGLE], own[SQUARE], own[OCTAGON], progress
        return np.ravel_multi_index(counts, self.sizes, mode="clip")

    def legal_values(self, states, masks):
        return np.where(masks, self.values.take(states, axis=0), -np.inf)

    def policy(self, observations, masks):
        return self.legal_values(self.states(observations), masks).argmax(axis=1)

    def update(self, done):
        """One move in every game. `done` is the share of the training that has passed."""
        games, everywhere = self.games, np.arange(GAMES)
        states = self.states(games.observations)
        values = self.legal_values(states, games.masks)
        actions = values.argmax(axis=1)
        self.learn(self.last_moves[everywhere, games.to_move], values[everywhere, actions], done)

        exploring = self.rng.random(GAMES) < EXPLORATION
        masks = games.masks[exploring]
        actions[exploring] = (self.rng.random(masks.shape) * masks).argmax(axis=1)
        self.last_moves[everywhere, games.to_move] = np.ravel_multi_index((states, actions), self.values.shape)
        rewards, terminated, truncated = games.step(actions)
        self.learn(self.last_moves[terminated], rewards[terminated], done)
        self.last_moves[terminated | truncated] = NO_MOVE
        self.steps += GAMES

    def learn(self, moves, targets, done):
        """Where several games made the same move, one of them counts."""
        made = moves != NO_MOVE
        moves, targets = moves[made], targets[made]
        values, visits = self.values.ravel(), self.visits.ravel()
        visits[moves] += 1
        rates = (1 - done) * HALVING_VISITS / (HALVING_VISITS + visits[moves])
        values[moves] += rates * (targets - values[moves])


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

    rules = {"goal": args.goal, "doubles": args.doubles}
    learner = Learner(args.seed, **rules)
    about = {"label": "q_learning", "settings": {"seconds": args.seconds, "steps": args.steps}, "seed": args.seed}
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
