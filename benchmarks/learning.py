"""How soon the preset `default` has the score that stock `MaskablePPO` has after five minutes.

Each contestant has one core to itself. Only time spent learning counts: not start-up, and not grading.
"""

import statistics
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any, NamedTuple

import gymnasium
import torch
from sb3_contrib import MaskablePPO

import shapes_training
from shapes_agents.adapters import from_sb3
from shapes_env import exact

PEER_SECONDS = 300
SEEDS = (0, 1, 2)


class Point(NamedTuple):
    seconds: float
    steps: float
    score: float
    """The quick grade."""


def peer_curve(seed: int, marks: Sequence[float] = (PEER_SECONDS,)) -> list[Point]:
    """Stock `MaskablePPO` on one environment, graded after each of `marks` seconds."""
    torch.set_num_threads(1)
    model = MaskablePPO("MlpPolicy", gymnasium.make("shapes_env:Shapes-v0"), seed=seed, device="cpu")
    curve, spent = [], 0.0
    for mark in marks:
        while spent < mark:
            start = time.perf_counter()
            model.learn(model.n_steps, reset_num_timesteps=False)
            spent += time.perf_counter() - start
        curve.append(Point(spent, model.num_timesteps, exact.quick_grade(from_sb3(model)).score_vs_optimal))
    return curve


def preset_curve(overrides: dict[str, Any], every: int, seconds: float = float("inf")) -> list[Point]:
    """The preset `default`, graded at each `every` steps, and stopped once it has learned for `seconds`."""
    torch.set_num_threads(1)
    settings = overrides | {"monitor.every": every, "monitor.games": 3000, "report": False}
    with tempfile.TemporaryDirectory() as folder:
        run = shapes_training.train(
            "default", folder, overrides=settings, progress=False, on_row=lambda row: row["seconds"] >= seconds
        )
        *curve, last = [Point(row["seconds"], row["steps"], row["score_vs_optimal"]) for row in run.metrics]
        return [*curve, last._replace(score=exact.quick_grade(run.agent).score_vs_optimal)]


def seconds_to_keep(curve: Sequence[Point], score: float) -> float:
    """From when the curve stays at or above a score, so that one lucky grade does not count. It may be infinite."""
    reached = float("inf")
    for point in reversed(curve):
        if point.score < score:
            break
        reached = point.seconds
    return reached


def race() -> tuple[float, float]:
    """The peer's score, and the seconds that the preset needs for it. Both are medians over the seeds."""
    exact.solve()
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        peers = [pool.submit(peer_curve, seed) for seed in SEEDS]
        presets = [pool.submit(preset_curve, {"seed": seed}, 16_384, PEER_SECONDS / 10) for seed in SEEDS]
        score = statistics.median(job.result()[-1].score for job in peers)
        return score, statistics.median(seconds_to_keep(job.result(), score) for job in presets)
