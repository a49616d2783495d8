"""How long a user waits, from the start of a process to its end: at first use, with empty caches, and after that."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import psutil

from benchmarks.timing import machine, print_table

_EXACT = "from shapes_env import exact; "
_UNTRAINED = (
    "import gymnasium, sb3_contrib; from shapes_agents.adapters import from_sb3; "
    "model = sb3_contrib.MaskablePPO('MlpPolicy', gymnasium.make('shapes_env:Shapes-v0'), seed=0); "
)
TRAIN = ["-m", "shapes_app", "train"]
SNIPPET = ["-c", _EXACT + "print(exact.grade(lambda observations, masks: 2 * masks[:, 2]))"]

JOBS = [
    ("The README's grade, at first use", SNIPPET, True),
    ("The same, after that", SNIPPET, False),
    ("`shapes train`, at first use", TRAIN, True),
    ("The same, after that", TRAIN, False),
    (
        "Exploitability of an untrained `MaskablePPO`",
        ["-c", _EXACT + _UNTRAINED + "exact.exploitability(from_sb3(model))"],
        False,
    ),
]
"""Each has a name, Python's arguments, and whether it starts with empty caches."""


def measure(arguments: list[str], folder: str) -> tuple[float, float]:
    """Seconds, and the peak of the resident memory summed over its processes. A solution that two map counts twice."""
    variables = os.environ | {"NUMBA_CACHE_DIR": folder, "SHAPES_CACHE_DIR": folder}
    started, peak = time.perf_counter(), 0
    with psutil.Popen([sys.executable, *arguments], cwd=folder, env=variables, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children()]))
            time.sleep(0.1)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, arguments)
    return time.perf_counter() - started, peak


if __name__ == "__main__":
    print(f"{machine()}\n")
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = scratch
        for name, arguments, is_first_use in JOBS:
            folder = tempfile.mkdtemp(dir=scratch) if is_first_use else folder
            seconds, peak = measure(arguments, folder)
            rows.append([name, f"{seconds:.0f}", f"{peak / 1e9:.1f}"])
    print_table(["What", "Seconds", "Peak GB"], rows)
