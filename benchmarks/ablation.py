"""Distance from perfect play against time, from stock `MaskablePPO` to the preset `default`, a part at a time.

Each contestant has one core to itself. Only time spent learning counts: not start-up, and not grading.
"""

import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import gymnasium
import torch
from matplotlib.figure import Figure
from sb3_contrib import MaskablePPO

import shapes_training
from benchmarks.timing import machine, print_table
from shapes_env import exact

PEER = "Stock `MaskablePPO`, one environment"
PEER_SECONDS = 300
CHART = Path(__file__).parents[1] / "docs" / "images" / "ablation.png"

_BARE = {
    "league.opponents": "trader",
    "league.exploring_starts": 0,
    "network.features": {"steps": False, "progress": False},
    "luck_adjustment": False,
    "ppo.optimizer": "adam",
    "ppo.learning_rate.start": 3e-3,
}

# Each step gives back some keys of `_BARE`. The numbers of steps make the runs about equally long.
PARTS = [
    ("+ the compiled batch", [], 8_000_000),
    ("+ self-play", ["league.opponents", "league.exploring_starts"], 7_000_000),
    ("+ the features", ["network.features"], 6_000_000),
    ("+ luck adjustment", ["luck_adjustment"], 4_400_000),
    ("+ SOAP: the preset `default`", ["ppo.optimizer", "ppo.learning_rate.start"], 4_000_000),
]

Curve = list[tuple[float, float, float]]
"""Seconds, steps, and the quick grade."""


def peer_curve() -> Curve:
    torch.set_num_threads(1)
    model = MaskablePPO("MlpPolicy", gymnasium.make("shapes_env:Shapes-v0"), seed=0, device="cpu")
    curve, spent = [], 0.0
    for mark in (4, 8, 15, 30, 60, 100, 150, 200, 250, PEER_SECONDS):
        while spent < mark:
            start = time.perf_counter()
            model.learn(model.n_steps, reset_num_timesteps=False)
            spent += time.perf_counter() - start
        grade = exact.quick_grade(lambda views, masks: model.predict(views, action_masks=masks, deterministic=True)[0])
        curve.append((spent, model.num_timesteps, grade.score_vs_optimal))
    return curve


def part_curve(overrides: dict[str, Any]) -> Curve:
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        settings = {"monitor.every": 100_000, "monitor.games": 3000, "report": False}
        run = shapes_training.train("default", folder, overrides=overrides | settings, progress=False)
        curve = [(row["seconds"], row["steps"], row["score_vs_optimal"]) for row in run.metrics]
        return [*curve[:-1], (*curve[-1][:2], exact.quick_grade(run.agent).score_vs_optimal)]


def measure() -> dict[str, Curve]:
    exact.solve()
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        jobs, missing = {PEER: pool.submit(peer_curve)}, dict(_BARE)
        for name, restored, steps in PARTS:
            missing = {key: value for key, value in missing.items() if key not in restored}
            jobs[name] = pool.submit(part_curve, missing | {"total_steps": steps})
        return {name: job.result() for name, job in jobs.items()}


def draw(curves: dict[str, Curve]) -> None:
    figure = Figure(figsize=(8, 4.6), dpi=130, layout="constrained")
    axes = figure.subplots()
    colours = ["#777777", "#e69f00", "#56b4e9", "#009e73", "#cc79a7", "#0072b2"]
    for (name, curve), colour in zip(curves.items(), colours, strict=True):
        seconds, _, scores = zip(*curve, strict=True)
        axes.loglog(seconds, [0.5 - score for score in scores], color=colour, label=name.replace("`", ""))
    axes.set(xlabel="Seconds of learning, on one core", ylabel="Distance from perfect play (0.5 less the score)")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.legend(frameon=False, loc="lower left")
    figure.savefig(CHART)


if __name__ == "__main__":
    print(f"{machine()}\n")
    curves = measure()
    draw(curves)
    goal = curves[PEER][-1][2]
    rows = []
    for name, curve in curves.items():
        seconds, steps, score = curve[-1]
        reached = next((at for at, _, grade in curve if grade >= goal), None)
        sooner = "never" if reached is None else f"{reached:.1f} s, {PEER_SECONDS / reached:.0f} times sooner"
        rows.append([name, f"{seconds:.0f}", f"{steps / 1e6:.2g} M", f"{score:.4f}", "" if name == PEER else sooner])
    print_table(["Set-up", "Seconds", "Steps", "Score against `optimal`", "Reaches the first row's score in"], rows)
