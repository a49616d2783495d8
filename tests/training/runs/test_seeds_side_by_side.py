import json
import os
import signal
import time

import psutil
import pytest

from shapes_training import Run, load_config, train
from shapes_training.config.files import config_text

TINY = {
    "total_steps": 512,
    "report": False,
    "game": {"goal": 3},
    "league": {"opponents": "self"},
    "network": {"actor": [8], "critic": [8]},
    "ppo": {"n_envs": 32, "n_steps": 2, "batch_size": 32},
    "monitor": {"every": 256, "games": 20, "quick_grade": False},
}
SEEDS = ("train", "tiny.yaml", "--seeds", 3, "--jobs", 2, "--out", "s")

FAILS_IN_A_WORKER = """
import multiprocessing
def policy(observations, masks):
    print("thinking")
    if multiprocessing.parent_process():
        return [9] * len(masks)
    return masks.argmax(axis=1)
"""


@pytest.fixture(autouse=True)
def tiny_file(tmp_path):
    (tmp_path / "tiny.yaml").write_text(config_text(load_config(TINY)))


def weights(run):
    return {name: array.tobytes() for name, array in run.agent.tensors().items()}


@pytest.mark.slow
def test_seeds_side_by_side_get_the_weights_that_each_gets_alone(shapes, tmp_path):
    assert len(json.loads(shapes(*SEEDS, "--json").stdout)["runs"]) == 3
    for seed in range(3):
        alone = train(TINY, tmp_path / str(seed), overrides={"seed": seed})
        assert weights(Run(tmp_path / "s" / f"seed-{seed}")) == weights(alone)


@pytest.mark.slow
@pytest.mark.parametrize("stop", ["ctrl-c", "sigterm", "sigkill"])
def test_however_the_command_is_stopped_the_seeds_save_and_end(start_shapes, tmp_path, stop):
    endless = ("--set", "total_steps=1e9", "--set", "monitor.every=1e9", "--set", "checkpoint_seconds=1")
    process = start_shapes(*SEEDS, *endless, start_new_session=True)
    runs = [Run(tmp_path / "s" / f"seed-{seed}") for seed in range(3)]
    while not all(run.agent_file.exists() for run in runs[:2]) and process.poll() is None:
        time.sleep(0.05)
    workers, before = psutil.Process(process.pid).children(), [run.agent_steps for run in runs[:2]]
    time.sleep(0.2)
    if stop == "ctrl-c":
        os.killpg(process.pid, signal.SIGINT)
    else:
        process.send_signal(getattr(signal, stop.upper()))
    errors = process.communicate()[1]  # it returns once the workers have closed the pipes too
    assert "Traceback" not in errors
    assert stop == "sigkill" or "Stopped and saved. Go on with: shapes train --resume s" in errors
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in psutil.wait_procs(workers, timeout=2)[1])
    assert all(run.agent_steps > steps for run, steps in zip(runs, before, strict=False))
    assert not runs[2].path.exists()


@pytest.mark.slow
def test_an_error_in_a_worker_is_the_commands_and_prints_stay_off_its_output(shapes_process, tmp_path):
    (tmp_path / "bot.py").write_text(FAILS_IN_A_WORKER)
    result = shapes_process(*SEEDS, "--set", "league.opponents=bot.py:policy", "--json", status=2)
    assert "returned the action 9" in result.stderr
    assert result.stdout == ""


def test_jobs_need_seeds(shapes):
    assert "Give it with --seeds" in shapes("train", "tiny.yaml", "--jobs", 2, status=2).stderr
