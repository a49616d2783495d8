"""The solver beside plain value iteration, and the time that grading takes."""

import os
import resource
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

from benchmarks.plain_solver import plain_values
from benchmarks.timing import machine, print_table, seconds
from shapes_agents import load
from shapes_env import Rules, exact
from shapes_env.solver.core import store
from shapes_env.solver.core.pairing import TOLERANCE


def policy_values_rows() -> list[list[str]]:
    """In CPU seconds."""
    exact.policy_values(load("pretrained", goal=1)).visits()  # compile first
    exact.score(agent := load("pretrained"))
    times = [time.process_time()]
    exact.score(agent)
    times.append(time.process_time())
    truth = exact.policy_values(agent)
    times.append(time.process_time())
    observations, counts = truth.visits()
    times.append(time.process_time())
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    scoring, evaluating, counting = np.diff(times)
    met = observations[np.random.default_rng(0).choice(len(counts), 100_000, p=counts / counts.sum())]
    unknown = np.isnan(truth.q_values(met)).all(axis=1).mean()
    values = f"{evaluating / scoring:.2f} times the score's. The Q-values of {unknown:.1%} of decisions are NaN"
    return [
        ["`policy_values` of `pretrained`, in CPU seconds", f"{evaluating:.1f}", values],
        ["Its visits, in CPU seconds", f"{counting:.1f}", f"{len(counts):,} positions, peak memory {memory:.2f} GB"],
    ]


def rows() -> Iterator[list[str]]:
    exact.grade(load("pretrained", goal=1))  # compile first
    start = time.perf_counter()
    solution = exact.solve()
    own = time.perf_counter() - start
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    value = f"{solution.first_player_win_probability:.6f} ± {solution.error_estimate:.0e}"
    yield ["Solving, and storing the solution", f"{own:.1f}", f"{value}, peak memory {memory:.1f} GB"]

    key = store.Key("solution", solution.rules, solution.caps)
    opening = seconds(lambda: store._open(key))
    yield ["Opening and checking the stored solution", f"{opening:.2f}", f"{key.path.stat().st_size / 1e6:.0f} MB"]

    agent = load("pretrained")
    yield ["Quick grade of `pretrained`", f"{seconds(lambda: exact.quick_grade(agent)):.1f}", ""]
    yield ["Exact score of `pretrained`", f"{seconds(lambda: exact.score(agent)):.1f}", ""]
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:  # a process of its own, for its peak memory
        yield from fresh.submit(policy_values_rows).result()
    start = time.perf_counter()
    found = exact.exploitability(agent)
    figure = f"{found.exploitability:.6f} ± {found.error_estimate:.0e}"
    yield ["Exploitability of `pretrained`", f"{time.perf_counter() - start:.1f}", figure]
    yield [
        "The same, starting from that answer",
        f"{seconds(lambda: exact.exploitability(agent, start=found)):.1f}",
        "",
    ]
    yield [
        "Full grade of `pretrained`: score, exploitability, losses",
        f"{seconds(lambda: exact.grade(agent)):.1f}",
        "",
    ]

    start = time.perf_counter()
    tolerance = TOLERANCE / 2  # the solver's is in rewards, from -1 to 1
    plain = plain_values(Rules(), solution.caps, tolerance).flat[0]
    peer = time.perf_counter() - start
    yield [
        "Plain value iteration, same caps and tolerance",
        f"{peer:.0f}",
        f"{plain:.6f}, {peer / own:.1f} times as long",
    ]


if __name__ == "__main__":
    print(f"{machine()}\n")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SHAPES_CACHE_DIR"] = folder
        print_table(["What", "Seconds", "Result"], rows())
