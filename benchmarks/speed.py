"""Each environment, and training, beside its peer in one run. `--quick` leaves out training, which takes longest."""

import argparse
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import gymnasium
import pettingzoo

import shapes_env
from benchmarks.timing import machine, median_rates, print_table, seconds
from shapes_env.base.arrays import Array
from shapes_env.rules import EXCHANGE_TRIANGLES

GAMES = 4096
LARGE_BATCH = 65_536

Stepper = Callable[[], int]


def trade(masks: Array) -> Array:
    """Exchange triangles where that is legal, else roll, which is action 0. `np.where` would take as long as a step."""
    return EXCHANGE_TRIANGLES * masks[:, EXCHANGE_TRIANGLES]


def batch_stepper(games: int, threads: int = 1, copy: bool = False) -> Stepper:
    batch = shapes_env.Batch(games, seed=0, copy=copy, threads=threads)

    def run() -> int:
        steps = 30_000_000 // games
        for _ in range(steps):
            batch.step(trade(batch.masks))
        return steps * games

    return run


def pgx_stepper() -> Stepper:
    import jax
    import pgx

    env = pgx.make("tic_tac_toe")
    key = jax.random.PRNGKey(0)
    opening = env.init(key)

    # Restarting from a fixed opening spares pgx the key splitting of its own auto_reset, to its advantage.
    def step(state: Any) -> Any:
        state = env.step(state, state.legal_action_mask.argmax())
        return jax.tree.map(lambda new, old: jax.numpy.where(state.terminated, new, old), opening, state), state.rewards

    stepped = jax.jit(jax.vmap(step))
    first = jax.vmap(env.init)(jax.random.split(key, GAMES))

    def run() -> int:
        state = first
        for _ in range(600):
            state, _ = stepped(state)
        jax.block_until_ready(state)
        return 600 * GAMES

    return run


def vector_stepper(mode: str, steps: int, **game: Any) -> Stepper:
    envs = gymnasium.make_vec("Shapes-v0", GAMES, vectorization_mode=mode, opponent="trader", **game)
    _, info = envs.reset(seed=0)

    def run() -> int:
        nonlocal info
        for _ in range(steps):
            *_, info = envs.step(trade(info["action_mask"]))
        return steps * GAMES

    return run


def aec_stepper(env: Any, steps: int) -> Stepper:
    env.reset(seed=0)

    def run() -> int:
        done = 0
        while done < steps:
            env.reset()
            for _ in env.agent_iter():
                observation, _, terminated, truncated, _ = env.last()
                over = terminated or truncated
                env.step(None if over else int(observation["action_mask"].argmax()))
                done += not over
        return done

    return run


def on_one_core() -> list[list[float]]:
    """This runs in a process of its own, so that every thread that JAX starts is held to the core too."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    tic_tac_toe = pettingzoo.make("aec", "classic/tictactoe-v3")
    many_rules = {"rules": shapes_env.draw_rules(100), "observe_rules": True}
    return [
        median_rates(batch_stepper(GAMES), batch_stepper(GAMES, copy=True), pgx_stepper()),
        median_rates(vector_stepper("vector_entry_point", 300), vector_stepper("sync", 4)),
        median_rates(
            vector_stepper("vector_entry_point", 300, **many_rules), vector_stepper("vector_entry_point", 300)
        ),
        median_rates(aec_stepper(shapes_env.env(), 50_000), aec_stepper(tic_tac_toe, 5000)),
    ]


def speed_rows(with_training: bool) -> Iterator[list[str]]:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        (reusing, copying, pgx), vector, many_rules, aec = pool.submit(on_one_core).result()
    threads = median_rates(batch_stepper(LARGE_BATCH, 2), batch_stepper(LARGE_BATCH))
    for what, peer, (own, other) in [
        ("`Batch(copy=False)`, 4,096 games, one core", "pgx tic-tac-toe, jit and vmap", (reusing, pgx)),
        ("`Batch` with new arrays, the default", "the same", (copying, pgx)),
        (f"`Batch(copy=False)`, {LARGE_BATCH:,} games, 2 threads", "itself on one thread", threads),
        ("`make_vec`, 4,096 games against `trader`", "`SyncVectorEnv` of Shapes", vector),
        ("The same with 100 sets of rules, observed", "itself with one set", many_rules),
        ("The AEC loop", "PettingZoo tic-tac-toe", aec),
    ]:
        yield [what, _rate(own), peer, _rate(other), f"{own / other:.3g}"]
    if with_training:
        yield training_row()


def training_row() -> list[str]:
    from benchmarks import learning  # only now, so that torch is in none of the other timings

    own, curve = learning.race()
    what, peer = f"The preset `default`, to a score of {learning.SCORE}", "stock `MaskablePPO`, one environment"
    needed = learning.seconds_to_keep(curve, learning.SCORE)
    if needed > curve[-1].seconds:
        limit, _, score = curve[-1]
        return [what, f"{own:.1f} s", peer, f"only {score:.3f} after {limit:.0f} s", f"over {limit / own:.3g}"]
    return [what, f"{own:.1f} s", peer, f"{needed:.0f} s", f"{needed / own:.3g}"]


def start_up_rows() -> Iterator[list[str]]:
    for what, arguments in {
        "`import gymnasium, pettingzoo`": ["-c", "import gymnasium, pettingzoo"],
        "`import shapes_env`": ["-c", "import shapes_env"],
        "`shapes --help`": ["-m", "shapes_app", "--help"],
        "A config error": ["-m", "shapes_app", "train", "--set", "sed=1"],
    }.items():
        command = [sys.executable, *arguments]
        times = [seconds(lambda command=command: subprocess.run(command, capture_output=True)) for _ in range(5)]
        yield [what, f"{statistics.median(times):.2f}"]


def _rate(steps: float) -> str:
    return f"{steps / 1e6:.3g} M steps/s" if steps >= 1e6 else f"{steps / 1e3:.3g} k steps/s"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    print(f"{machine()}\n")
    print_table(["What", "Speed", "Beside", "Speed", "Ratio"], speed_rows(with_training=not quick))
    print_table(["Start-up", "Seconds"], start_up_rows())
