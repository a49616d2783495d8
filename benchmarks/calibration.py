"""What `shapes exploit` finds, beside the exact exploitability. It fails if the estimate misses its targets."""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import shapes_training
from benchmarks.timing import machine, print_table
from shapes_env import exact

GOALS = {2: 9, 3: 3}
POLICIES: dict[int, list[str | int]] = {
    2: ["trader", "hoarder", "lookahead", 300_000, 2_000_000],
    3: ["trader", 60_000, 1_000_000, "pretrained"],
}
"""By table size. A number stands for an agent that is trained for so many steps."""

LARGE = 0.005
SHARE_TO_FIND = 0.9


def trained_agent(players: int, steps: int, folder: Path) -> Path:
    out = folder / f"players{players}-steps{steps}"
    if not out.exists():
        quiet = {"monitor.quick_grade": False, "monitor.every": steps, "monitor.games": 1000, "report": False}
        game = {"game.num_players": players, "game.goal": GOALS[players]}
        shapes_training.train("default", out, overrides=quiet | game | {"total_steps": steps})
    return out


def rows(tables: list[int], effort: float, folder: Path, misses: list[str]) -> Iterator[list[str]]:
    for players in tables:
        rules = {"num_players": players, "goal": GOALS[players]}
        for policy in POLICIES[players]:
            if isinstance(policy, str):
                name, agent = f"`{policy}`", policy
            else:
                name, agent = f"`default`, {policy:,} steps", str(trained_agent(players, policy, folder))
            truth = exact.exploitability(agent, **rules)
            start = time.process_time()
            found = shapes_training.exploit(agent, effort, **rules)
            seconds = time.process_time() - start

            share, (low, high) = found.exploitability / truth.exploitability, found.interval
            if truth.exploitability > LARGE and share < SHARE_TO_FIND:
                misses.append(f"{name} at {players} players: only {share:.1%} was found.")
            if low > truth.exploitability + truth.error_estimate:
                misses.append(f"{name} at {players} players: the interval lies above the truth.")
            figures = f"{truth.exploitability:.5f}", f"{found.exploitability:.5f}", f"{low:.5f} to {high:.5f}"
            yield [f"{players}, {GOALS[players]}", name, *figures, f"{share:.1%}", f"{seconds:.0f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--players", type=int, choices=GOALS, help="one table size only")
    parser.add_argument("--effort", type=float, default=1)
    parser.add_argument("--runs", type=Path, help="a folder that keeps the trained agents for the next time")
    given = parser.parse_args()
    print(f"{machine()}\n")
    misses: list[str] = []
    with tempfile.TemporaryDirectory() as scratch:
        tables = [given.players] if given.players else list(GOALS)
        header = ["Players, goal", "Policy", "Exact", "Found", "95% interval", "Share found", "CPU seconds"]
        print_table(header, rows(tables, given.effort, given.runs or Path(scratch), misses))
    sys.exit("\n".join(misses) or None)
