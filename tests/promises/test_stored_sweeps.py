"""The sweeps that a release stored open in every later one."""

import shutil

import numpy as np
import pytest

import shapes_agents
from shapes_training import load_config
from shapes_training.sweeps import Sweep, load_plan, resume_sweep

from .stored import FIXTURES, expected_in, positions


def test_a_stored_sweep_file_gives_the_plan_that_it_gave():
    assert load_plan(FIXTURES / "sweep-file-v1" / "sweep.yaml") == Sweep.open(FIXTURES / "sweep-v1").plan


def test_a_stored_sweep_opens_with_its_runs():
    sweep, expected = Sweep.open(FIXTURES / "sweep-v1"), expected_in("sweep-v1")
    assert [[each.number, each.values, each.score] for each in sweep.ranking] == expected["ranking"]
    for setting, values in zip(sweep.settings, expected["probabilities"], strict=True):
        (trial,) = setting.trials
        assert (trial.status, trial.steps, trial.nodes) == ("finished", 512, expected["nodes"])
        run = sweep.run(setting, trial.seed)
        assert run.config == sweep.plan.config(setting.values, trial.seed)
        assert run.metrics[-1]["score"] == setting.score
        agent = shapes_agents.load(f"{run.path},sample=true")
        assert agent(*positions(expected)) == pytest.approx(np.array(values), abs=1e-5)
    assert load_config(sweep.best_config_file) == sweep.run(sweep.best, 5).config


def test_resuming_a_stored_sweep_that_is_complete_changes_no_result(tmp_path):
    stored = Sweep.open(FIXTURES / "sweep-v1")
    resumed = resume_sweep(shutil.copytree(stored.path, tmp_path / "sweep"), progress=False)
    assert resumed.settings == stored.settings
    assert load_config(resumed.best_config_file) == load_config(stored.best_config_file)


def test_an_unfinished_sweep_of_version_1_opens_with_the_configs_of_its_runs():
    """`tests/integration/test_sweeps.py` finishes it."""
    sweep = Sweep.open(FIXTURES / "unfinished-sweep-v1")
    trials = [(trial.status, trial.steps) for setting in sweep.settings for trial in setting.trials]
    assert trials == [("finished", 512), ("finished", 512), ("running", 128), ("waiting", 0)]
    assert (sweep.plan.settings, sweep.best.number, sweep.settings[1].curve) == (4, 0, [(0.25, 0.47)])
    for setting in sweep.settings:
        assert sweep.run(setting, 0).config == sweep.plan.config(setting.values, 0)
