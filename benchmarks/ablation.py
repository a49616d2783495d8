"""Distance from perfect play against time, from stock `MaskablePPO` to the preset `default`, a part at a time."""

from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.learning import PEER_SECONDS, Point, peer_curve, preset_curve
from benchmarks.timing import machine, one_core_each, print_table
from shapes_env import exact

PEER = "Stock `MaskablePPO`, one environment"
PEER_MARKS = (4, 8, 15, 30, 60, 100, 150, 200, 250, PEER_SECONDS)
CHART = Path(__file__).parents[1] / "docs" / "images" / "ablation.png"

_BARE = {
    "league.opponents": "trader",
    "league.starts": {"opening": 1},
    "network.features": {"steps": False, "progress": False},
    "luck_adjustment": False,
    "ppo.optimizer": "adam",
    "ppo.learning_rate.start": 3e-3,
}

# Each step gives back some keys of `_BARE`. The numbers of steps make the runs about equally long.
PARTS = [
    ("+ the compiled batch", [], 4_000_000),
    ("+ self-play", ["league.opponents", "league.starts"], 3_500_000),
    ("+ the features", ["network.features"], 3_000_000),
    ("+ luck adjustment", ["luck_adjustment"], 2_200_000),
    ("+ SOAP: `default`", ["ppo.optimizer", "ppo.learning_rate.start"], 2_000_000),
]


def measure() -> dict[str, list[Point]]:
    exact.solve()
    with one_core_each() as pool:
        jobs, missing = {PEER: pool.submit(peer_curve, 0, PEER_MARKS)}, dict(_BARE)
        for name, restored, steps in PARTS:
            missing = {key: value for key, value in missing.items() if key not in restored}
            jobs[name] = pool.submit(preset_curve, "default", missing | {"total_steps": steps}, 100_000)
        return {name: job.result() for name, job in jobs.items()}


def draw(curves: dict[str, list[Point]]) -> None:
    figure = Figure(figsize=(8, 4.6), dpi=130, layout="constrained")
    axes = figure.subplots()
    colours = ["#777777", "#e69f00", "#56b4e9", "#009e73", "#cc79a7", "#0072b2"]
    for (name, curve), colour in zip(curves.items(), colours, strict=True):
        seconds, _, scores = zip(*curve, strict=True)
        axes.loglog(seconds, [0.5 - score for score in scores], color=colour, label=name.replace("`", ""))
    axes.set(xlabel="Seconds of learning, on one core", ylabel="0.5 minus the score against optimal (lower is better)")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.legend(frameon=False, loc="lower left")
    figure.savefig(CHART)


if __name__ == "__main__":
    print(f"{machine()}\n")
    curves = measure()
    draw(curves)
    rows = []
    for name, curve in curves.items():
        seconds, steps, score = curve[-1]
        rows.append([name, f"{seconds:.0f}", f"{steps / 1e6:.2g} M", f"{score:.4f}"])
    print_table(["Set-up", "Seconds", "Steps", "Score against `optimal`"], rows)
