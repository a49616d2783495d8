"""The leaderboard's jobs: one contestant, trained for some CPU seconds and graded. Each runs in a worker process."""

import inspect
import tempfile
import time
import zlib
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

import shapes_training
from shapes_agents import load
from shapes_env import Policy, exact
from shapes_env.game.messages import COMPILED

PRESETS = ("default", "a2c", "plain_ppo", "dqn")
EXAMPLES = ("q_learning", "td_lookahead")
BUILT_INS = (*COMPILED, "heuristic", "lookahead")

GRADED_GAMES = 10_000

_NEVER = 10**15
_ONLY_LEARNING = {
    "report": False,
    "checkpoint_seconds": _NEVER,
    "monitor": {"every": _NEVER, "games": 1, "quick_grade": False, "exploitability": False},
}


class Game(NamedTuple):
    """The rule options that the leaderboard varies."""

    doubles: str
    goal: int


def pace(name: str, game: Game, seconds: float) -> dict[str, float]:
    """A preset's steps in a CPU second, from a trial that takes about `seconds`."""
    steps = 2 * _config(name, game).learning.rollout
    first_guess = _train_preset(name, game, 0, steps)[1]
    _, trial = _train_preset(name, game, 0, seconds * first_guess["steps"] / first_guess["seconds"])
    return {"pace": trial["steps"] / trial["seconds"]}


def preset_result(name: str, game: Game, seed: int, steps: float) -> dict[str, float]:
    policy, spent = _train_preset(name, game, seed, steps)
    return spent | _grade(policy, game)


def example_result(name: str, game: Game, seed: int, seconds: float) -> dict[str, float]:
    example = import_module(f"examples.{name}")
    example.Learner(seed, **game._asdict()).update(0)  # the first step loads the kernels
    learner = example.Learner(seed, **game._asdict())
    start = time.process_time()
    while (spent := time.process_time() - start) < seconds:
        learner.update(spent / seconds)
    return {"steps": learner.steps, "seconds": spent} | _grade(learner.policy, game)


def built_in_result(name: str, game: Game) -> dict[str, float]:
    return _grade(load(name, **game._asdict()), game)


def fingerprint(name: str, game: Game) -> str:
    """It changes with a preset's settings or an example's source, so that no result outlives them."""
    if name in PRESETS:
        text = _config(name, game).model_dump_json()
    else:
        text = inspect.getsource(import_module(f"examples.{name}")) if name in EXAMPLES else name
    return f"{zlib.crc32(text.encode()):08x}"


def _grade(policy: Policy, game: Game) -> dict[str, float]:
    return {"score": exact.quick_grade(policy, games=GRADED_GAMES, **game._asdict()).score_vs_optimal}


def _config(name: str, game: Game) -> shapes_training.Config:
    overrides: dict[str, Any] = _ONLY_LEARNING | {"game": game._asdict()}
    if game.doubles == "perilous":  # only the lengths, so that `plain_ppo` keeps its plain counts
        features = shapes_training.load_config("perilous").network.features
        overrides["network.features"] = {"circles": features.circles, "triangles": features.triangles}
    return shapes_training.load_config(name, overrides)


def _train_preset(name: str, game: Game, seed: int, steps: float) -> tuple[Policy, dict[str, float]]:
    _warm_up(name, game)
    return _train(_config(name, game), seed, steps)


@cache
def _warm_up(name: str, game: Game) -> None:
    """A process's first update loads kernels and parts of torch."""
    _train(_config(name, game), seed=0, steps=1)


def _train(config: shapes_training.Config, seed: int, steps: float) -> tuple[Policy, dict[str, float]]:
    """The agent, with its steps and the CPU seconds of all threads from the start of learning to its one row."""
    from stable_baselines3.common.callbacks import BaseCallback  # only the workers need torch

    clock = []

    class StartClock(BaseCallback):
        def _on_training_start(self) -> None:
            clock.append(time.process_time())

        def _on_step(self) -> bool:
            return True

    rollout = config.learning.rollout
    with tempfile.TemporaryDirectory() as folder:
        run = shapes_training.train(
            config,
            folder,
            overrides={"seed": seed, "total_steps": rollout * max(1, round(steps / rollout))},
            progress=False,
            callback=StartClock(),
            on_row=lambda _: clock.append(time.process_time()),
        )
        return run.agent, {"steps": run.metrics[-1]["steps"], "seconds": clock[-1] - clock[0]}
