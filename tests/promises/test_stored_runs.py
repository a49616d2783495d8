"""The runs that a release left unfinished finish in every later one, with their steps and metrics kept."""

import json

import numpy as np
import pytest
from stable_baselines3.common.callbacks import BaseCallback
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import shapes_agents
from shapes_env import UntrainedRulesWarning
from shapes_training import Run, resume

from .stored import FIXTURES, copy_of, expected_in, positions

# Each run's steps at its checkpoint, and in all. The last three were stopped between two rows of metrics.
UNFINISHED = {
    "run-v1": (2048, 3072),
    "mixed-run-v3": (512, 1024),
    "one-seat-run-v1": (1280, 2048),
    "every-seat-run-v1": (1280, 2048),
    "dqn-run-v1": (1280, 2048),
}
STEPS_BETWEEN_ROWS = 512


class FirstStep(BaseCallback):
    def _on_training_start(self):
        self.steps = self.model.num_timesteps

    def _on_step(self):
        return True


def stored_rows(folder):
    return [json.loads(line) for line in (FIXTURES / folder / "metrics.jsonl").read_text().splitlines()]


def steps_of(run):
    return [row["steps"] for row in run.metrics]


@pytest.mark.parametrize("folder", UNFINISHED)
def test_an_unfinished_run_goes_on_from_its_checkpoint(tmp_path, folder):
    done, total = UNFINISHED[folder]
    run, rows, first = Run.open(copy_of(folder, tmp_path)), stored_rows(folder), FirstStep()
    assert (run.metrics, run.agent_steps, run.config.total_steps) == (rows, done, total)

    resume(run, progress=False, callback=first)
    assert (first.steps, run.agent_steps) == (done, total)
    assert run.metrics[: len(rows)] == rows
    assert steps_of(run) == list(range(STEPS_BETWEEN_ROWS, total + 1, STEPS_BETWEEN_ROWS))
    curve = EventAccumulator(str(run.path / "tensorboard")).Reload().Scalars("score")
    assert [(point.step, point.value) for point in curve] == [
        (row["steps"], pytest.approx(row["score"])) for row in run.metrics
    ]


@pytest.mark.parametrize("folder", ["one-seat-run-v1", "every-seat-run-v1", "dqn-run-v1"])
def test_a_stored_checkpoint_gives_back_its_weights(tmp_path, folder):
    """With no steps left to do, resuming only writes the agent again from the checkpoint."""
    run, expected = Run.open(copy_of(folder, tmp_path)), expected_in(folder)
    run.agent_file.unlink()
    resume(run, overrides={"total_steps": UNFINISHED[folder][0]}, progress=False)
    probabilities = shapes_agents.load(f"{run.path},sample=true")(*positions(expected))
    assert probabilities == pytest.approx(np.array(expected["probabilities"]), abs=1e-5)


def test_the_agents_that_a_stored_run_kept_outlast_its_resuming(tmp_path):
    stored = Run.open(FIXTURES / "every-seat-run-v1")
    run = resume(copy_of("every-seat-run-v1", tmp_path), progress=False)
    for steps in steps_of(stored):
        assert run.kept_agent_file(steps).read_bytes() == stored.kept_agent_file(steps).read_bytes()
    assert [shapes_agents.load(run.kept_agent_file(steps)).rules.goal for steps in steps_of(run)] == [3] * 4


@pytest.mark.parametrize(("folder", "rules"), [("run-v1", {}), ("mixed-run-v3", {"num_players": 4, "goal": 3})])
def test_a_stored_runs_critic_gives_the_values_that_it_gave(folder, rules):
    expected = expected_in(folder)
    values = shapes_agents.load(FIXTURES / folder, **rules).values(np.array(expected["observations"], np.float32))
    assert values == pytest.approx(np.array(expected["values"]), abs=1e-5)


def test_a_stored_run_of_several_games_knows_them():
    with pytest.warns(UntrainedRulesWarning, match="num_players=2 or 4"):
        shapes_agents.load(FIXTURES / "mixed-run-v3", num_players=3)


def test_an_unfinished_folder_of_seeds_finishes(shapes, tmp_path):
    """Seed 7 was done, seed 8 was half done, and seed 9 had not begun."""
    folder = copy_of("seeds-v1", tmp_path)
    shapes("train", "--resume", folder, "--jobs", 1)

    done, begun, new = runs = [Run.open(folder / f"seed-{seed}") for seed in (7, 8, 9)]
    assert [(run.config.seed, run.agent_steps, steps_of(run)) for run in runs] == [
        (seed, 1024, [512, 1024]) for seed in (7, 8, 9)
    ]
    assert done.metrics == stored_rows("seeds-v1/seed-7")
    assert done.agent_file.read_bytes() == (FIXTURES / "seeds-v1/seed-7/agent.safetensors").read_bytes()
    assert begun.metrics[:1] == stored_rows("seeds-v1/seed-8")
    assert new.config.model_dump(exclude={"seed"}) == done.config.model_dump(exclude={"seed"})
