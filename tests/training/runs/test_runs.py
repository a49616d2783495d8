import json
import resource
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import safetensors.numpy
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from shapes_agents import load
from shapes_env import InputError, exact
from shapes_training import Run, load_config, resume, train
from shapes_training.algorithms.ppo import PPOLearner
from shapes_training.config.files import config_text
from shapes_training.networks.torch_state import torch_for_training
from shapes_training.results.run_folder import locked

ROLLOUT = 256
TINY = {
    "total_steps": 12 * ROLLOUT,
    "checkpoint_seconds": 0,
    "weight_averaging": 0.3,
    "report": False,
    "game": {"goal": 3},
    "league": {"opponents": {"self": 1, "past": 1, "random": 1, "lookahead": 1}, "snapshot_every": 512, "pool_size": 3},
    "network": {"actor": [8], "critic": [8], "features": {"circles": 3, "triangles": 3}},
    "ppo": {"n_envs": 64, "n_steps": 4, "batch_size": 64},
    "monitor": {"every": 512, "games": 50, "quick_grade": False},
}

# Each child dies at the given call of fsync, which is in the middle of writing one of the run's files.
KILLED = """
import itertools, os, signal
import shapes_training
shapes_training.train("tiny.yaml", "warm-up", overrides={"total_steps": 1})  # so that no child imports anything
for fatal in (4, 9, 10):
    if os.fork() == 0:
        calls = itertools.count(1)
        os.fsync = lambda file: next(calls) == fatal and os.kill(os.getpid(), signal.SIGKILL)
        shapes_training.resume("run") if os.path.exists("run") else shapes_training.train("tiny.yaml", "run")
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]), os.path.exists("run/checkpoint.safetensors"), flush=True)
"""

ENDLESS = ("--set", "total_steps=1e9", "--set", "checkpoint_seconds=1e6")

# An opponent that sends a signal once, when the run is under way.
IMPATIENT = """
import pathlib, signal
metrics, signals = pathlib.Path("my run/metrics.jsonl"), [signal.{}]
def policy(observations, masks):
    if signals and metrics.exists() and metrics.read_text():
        signal.raise_signal(signals.pop())
    return masks.argmax(axis=1)
"""


def weights(run):
    return {name: array.tobytes() for name, array in safetensors.numpy.load_file(run.agent_file).items()}


def untimed(run):
    return [row | {"seconds": None} for row in run.metrics]


def stop_at(steps):
    return lambda row: row["steps"] >= steps


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return train(TINY, tmp_path_factory.mktemp("runs") / "whole")


@pytest.fixture
def half(tmp_path):
    return train(TINY, tmp_path / "half", on_row=stop_at(6 * ROLLOUT))


@pytest.fixture
def tiny_file(tmp_path):
    (tmp_path / "tiny.yaml").write_text(config_text(load_config(TINY)))


def test_a_run_folder_holds_the_config_versions_metrics_curves_and_agent(whole):
    assert whole.config == load_config(TINY)
    assert json.loads((whole.path / "run.json").read_text())["libraries"]["torch"].startswith(torch.__version__[:4])
    steps = [row["steps"] for row in whole.metrics]
    assert steps == list(range(512, 12 * ROLLOUT + 1, 512))
    curve = EventAccumulator(str(whole.path / "tensorboard")).Reload().Scalars("score")
    assert [(point.step, point.value) for point in curve] == [
        (row["steps"], pytest.approx(row["score"])) for row in whole.metrics
    ]
    assert load_config(load(whole).provenance["config"]) == whole.config


def test_the_defaults_learn_a_small_game_better_than_trader(tmp_path):
    run = train({"game": {"goal": 3}, "total_steps": 150_000, "report": False}, tmp_path / "run")
    assert run.metrics[-1]["score_vs_optimal"] > 0.495 > exact.quick_grade("trader", goal=3).interval[1]


def test_the_seed_alone_decides_the_weights_and_the_callers_generators_are_kept(whole, tmp_path):
    torch.manual_seed(5)
    before = torch.get_rng_state(), np.random.get_state()[1].copy()  # noqa: NPY002
    again = train(TINY, tmp_path / "again", overrides={"monitor.every": 10**6, "checkpoint_seconds": 99})
    assert weights(again) == weights(whole)
    assert torch.equal(before[0], torch.get_rng_state())
    assert np.array_equal(before[1], np.random.get_state()[1])  # noqa: NPY002
    assert weights(train(TINY, tmp_path / "other", overrides={"seed": 1})) != weights(whole)


@pytest.mark.parametrize(
    "overrides",
    [
        {"game.num_players": 3},
        {"ppo.optimizer": "adam", "luck_adjustment": False, "threads": 2},
        {"game.num_players": 3, "game.max_cycles": 4, "league.starts.late": 1},
        {
            "algorithm": "dqn",
            "game.num_players": 3,
            "dqn": {"n_envs": 64, "batch_size": 64, "buffer_size": 1000, "target_update_interval": 320},
        },
    ],
    ids=str,
)
def test_a_stopped_run_resumes_to_the_same_weights(tmp_path, overrides):
    straight = train(TINY, tmp_path / "straight", overrides=overrides)
    stopped = train(TINY, tmp_path / "stopped", overrides=overrides, on_row=stop_at(8 * ROLLOUT))
    assert weights(stopped) != weights(straight)
    assert weights(resume(stopped)) == weights(straight)
    assert untimed(stopped) == untimed(straight)


@pytest.mark.slow
@pytest.mark.usefixtures("tiny_file")
def test_a_run_killed_again_and_again_in_mid_save_ends_as_if_never_stopped(whole, tmp_path):
    deaths = subprocess.check_output([sys.executable, "-c", KILLED], cwd=tmp_path, text=True).splitlines()
    assert deaths == [f"{-signal.SIGKILL} {has_checkpoint}" for has_checkpoint in (False, True, True)]
    run = resume(tmp_path / "run")
    assert weights(run) == weights(whole)
    assert untimed(run) == untimed(whole)
    assert len(EventAccumulator(str(run.path / "tensorboard")).Reload().Scalars("score")) == len(whole.metrics)


@pytest.mark.slow
@pytest.mark.usefixtures("tiny_file")
def test_a_real_process_saves_on_sigterm(start_shapes, tmp_path):
    process, run = start_shapes("train", "tiny.yaml", "--out", "my run", *ENDLESS), Run(tmp_path / "my run")
    while not run.metrics and process.poll() is None:
        time.sleep(0.05)
    process.terminate()
    assert "shapes train --resume 'my run'" in process.communicate()[1]
    assert process.returncode == 128 + signal.SIGTERM
    assert run.agent.provenance["steps"] >= run.metrics[-1]["steps"]


@pytest.mark.usefixtures("tiny_file")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=lambda stop: stop.name)
def test_a_signal_saves_and_prints_the_command_that_resumes(shapes, tmp_path, stop):
    (tmp_path / "impatient.py").write_text(IMPATIENT.format(stop.name))
    monitor = ("--set", "monitor.against=impatient:policy")
    result = shapes("train", "tiny.yaml", "--out", "my run", *monitor, *ENDLESS, status=128 + stop)
    assert "shapes train --resume 'my run'" in result.stderr
    run = Run(tmp_path / "my run")
    assert run.agent.provenance["steps"] >= run.metrics[-1]["steps"]


def test_extending_a_run_holds_the_schedules_at_their_ends(whole, tmp_path):
    run = resume(shutil.copytree(whole.path, tmp_path / "run"), overrides={"total_steps": 16 * ROLLOUT})
    assert untimed(run)[:-2] == untimed(whole)
    assert [(row["steps"], row["learning_rate"], row["ent_coef"]) for row in run.metrics[-2:]] == [
        (updates * ROLLOUT, run.config.ppo.learning_rate.end, run.config.ppo.ent_coef.end) for updates in (14, 16)
    ]


@pytest.mark.parametrize(
    ("overrides", "message"), [({"seed": 9}, "cannot change seed"), ({"total_steps": 9}, "has done")]
)
def test_a_resumed_run_refuses_changes_that_would_make_it_another(half, overrides, message):
    with pytest.raises(InputError, match=message):
        resume(half, overrides=overrides)
    assert half.config == load_config(TINY)


def test_a_run_can_start_from_an_agent(whole, tmp_path):
    overrides = {"start_from": str(whole.path), "ppo.learning_rate": 0, "total_steps": 1}
    heir = train(TINY, tmp_path / "heir", overrides=overrides)
    for name, array in whole.agent.tensors().items():
        assert heir.agent.tensors()[name] == pytest.approx(array, abs=1e-6)
    with pytest.raises(InputError, match="another network"):
        train(TINY, tmp_path / "misfit", overrides=overrides | {"network.actor": [9]})


def test_the_pool_of_past_selves_is_bounded_and_opponents_follow_their_weights():
    config = load_config(TINY, {"league.opponents": {"self": 1, "past": 3, "roller": 4}})
    with torch_for_training(1):
        learner = PPOLearner(config, lambda _: {"roller": load("roller", goal=3)}, None)
        for _ in range(10):
            learner.update()
    assert len(learner.leagues.main.pool) == 3
    _, counts = np.unique(learner.leagues.main.lineups(np.arange(40_000)), return_counts=True)
    assert counts / 40_000 == pytest.approx([0.125, 0.5, 0.125, 0.125, 0.125], abs=0.01)
    assert set(learner.leagues.main.seats) == {0, 1}


def test_training_overwrites_nothing_and_shares_no_folder(half):
    before = weights(half)
    with pytest.raises(InputError, match=r"already exists.*--resume"):
        train(TINY, half.path)
    with locked(half), pytest.raises(InputError, match="Another run is writing"):
        resume(half)
    assert weights(half) == before


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"league.opponents": "tradr"}, "league.opponents: Unknown agent 'tradr'"),
        ({"league.opponents": "bot.py:cheat"}, "cheat cannot exchange squares"),
        ({"monitor.against": "optimal", "game.num_players": 4}, "monitor.against: .*two or three players"),
        ({"start_from": "trader"}, "not a trained agent"),
        ({"device": "abacus"}, "device: 'abacus'"),
    ],
)
def test_bad_input_is_refused_before_any_file_is_written(tmp_path, monkeypatch, overrides, message):
    (tmp_path / "bot.py").write_text("def cheat(observations, masks):\n    return [3] * len(masks)")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        train(TINY, overrides=overrides)
    assert not (tmp_path / "runs").exists()


def test_a_diverged_run_stops_and_keeps_its_last_good_checkpoint(tmp_path):
    overrides = {"ppo.learning_rate": {"start": 1e-3, "end": 1e300, "shape": "geometric"}}
    with pytest.raises(InputError, match=r"diverged.*last good checkpoint"):
        train(TINY, tmp_path / "run", overrides=overrides)
    assert load(tmp_path / "run").provenance["steps"] == ROLLOUT


def test_a_full_disk_leaves_the_previous_checkpoint_whole(half, whole, shapes):
    before, usual = half.checkpoint_file.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2, usual[1]))
    try:
        result = shapes("train", "--resume", half.path, status=2)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert "checkpoint.safetensors: File too large. Any earlier checkpoint is whole." in result.stderr
    assert half.checkpoint_file.read_bytes() == before
    assert weights(resume(half)) == weights(whole)


@settings(max_examples=25)
@given(data=st.data())
def test_a_damaged_checkpoint_is_refused(whole, tmp_path_factory, data):
    run = Run(shutil.copytree(whole.path, tmp_path_factory.mktemp("damaged") / "run"))
    content = bytearray(run.checkpoint_file.read_bytes())
    at = data.draw(st.integers(0, len(content) - 1))
    content[at] ^= 0x80
    run.checkpoint_file.write_bytes(content[: data.draw(st.sampled_from([at, None]))])
    with pytest.raises(InputError, match=r"checkpoint\.safetensors is damaged"):
        resume(run)


@pytest.mark.parametrize(("content", "message"), [('{"version": 3}', "newer release"), ("{", "damaged")])
def test_a_run_folder_that_is_newer_or_damaged_says_so(half, content, message):
    (half.path / "run.json").write_text(content)
    with pytest.raises(InputError, match=message):
        resume(half)
