"""A gradient step and a pass of value iteration, beside what one core's arithmetic and memory allow."""

import statistics
from collections.abc import Callable

import numpy as np
import torch

from benchmarks.timing import machine, print_table, seconds
from shapes_env import exact
from shapes_env.base.cores import take_share
from shapes_env.solver.two.iteration import iterate
from shapes_env.solver.two.tables import Side
from shapes_training import load_config
from shapes_training.algorithms.ppo import PPOLearner
from shapes_training.runs.opponents import load_agents


def median_seconds(work: Callable[[], object], times: int = 7) -> float:
    return statistics.median(seconds(work) for _ in range(times))


def gradient_step() -> tuple[float, float]:
    """Its seconds, and those of its networks as plain matrix products at the speed of a large one."""
    config = load_config("default")
    learner = PPOLearner(config, load_agents(config).opponents, None)
    learner.update()
    steps = config.ppo.n_epochs * config.ppo.rollout // config.ppo.batch_size
    own = median_seconds(learner.model.train, 15) / steps

    matrix = torch.rand(1024, 1024)
    per_multiplication = median_seconds(lambda: matrix @ matrix) / len(matrix) ** 3
    multiplications = 0
    for first, *later in (learner.agent.actor, learner.agent.critic):
        # Forwards, to the weights' gradient, and in the later layers to the inputs' too.
        multiplications += 2 * first[0].size + 3 * sum(weight.size for weight, _ in later)
    return own, config.ppo.batch_size * multiplications * per_multiplication


def value_iteration() -> tuple[float, float]:
    """A full pass's seconds, and those of reading and writing each of its values once."""
    solved = exact.solve().side
    side = Side(solved.grid, solved.other, solved.after.copy())
    own = median_seconds(lambda: iterate(side, side, threads=1, tolerance=1))  # which ends after one pass
    return own, median_seconds(lambda: np.negative(side.after, out=side.after))


if __name__ == "__main__":
    take_share(1)
    torch.set_num_threads(1)
    print(f"{machine()}\n")
    found = {"A gradient step of `default`": gradient_step(), "A pass of value iteration": value_iteration()}
    rows = [
        [name, f"{1e3 * own:.1f}", f"{1e3 * least:.1f}", f"{own / least:.1f}"] for name, (own, least) in found.items()
    ]
    print_table(["What", "Milliseconds", "The limit", "Ratio"], rows)
