"""`shapes sweep` on a real Ray."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import warnings
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

from shapes_agents import load
from shapes_env import InputError, UntrainedRulesWarning
from shapes_training import load_config, train
from shapes_training.results.run_folder import locked
from shapes_training.sweeps import Sweep, run_sweep
from shapes_training.sweeps.folder import trial_run

pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("no_http")]

# Only so that a hang ends.
PATIENCE = 600


def wait_for(condition, process, folder):
    """The sweep's trials, once they meet the condition."""
    for _ in range(10 * PATIENCE):
        assert process.poll() is None, process.communicate()
        with suppress(InputError):
            trials = [trial for setting in Sweep.open(folder).settings for trial in setting.trials]
            if condition(trials):
                return trials
        time.sleep(0.1)
    pytest.fail("The sweep hangs.")


def assert_same_weights(one, other):
    for ours, theirs in zip(load(one).tensors().values(), load(other).tensors().values(), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def runs_of(sweep):
    return [sweep.run(setting, seed) for setting in sweep.settings for seed in sweep.plan.seeds]


def assert_nothing_was_lost(before, rows_before, after):
    for old, new in zip(before.settings, after.settings, strict=False):
        assert new.values == old.values
        assert new == old or not old.is_done
    for run, rows in rows_before.items():
        assert run.metrics[: len(rows)] == rows  # with their seconds, which a second training would not repeat
    for setting in after.settings:
        for trial in setting.trials:
            rows = after.run(setting, trial.seed).metrics
            assert [score for _, score in trial.curve] == [row["score"] for row in rows]
            assert trial.steps == rows[-1]["steps"]


@pytest.fixture
def two_nodes(tmp_path, monkeypatch, no_http):
    """A cluster on loopback with one CPU on each of two nodes, and its second node."""
    from ray.cluster_utils import Cluster

    from shapes_training.libraries.ray import NO_TPUS, on_loopback, privately

    monkeypatch.setenv("SHAPES_CACHE_DIR", str(tmp_path / "cache"))
    with privately(), on_loopback():
        cluster = Cluster()
        try:
            cluster.add_node(num_cpus=1, resources=NO_TPUS, include_dashboard=False)
            yield cluster, cluster.add_node(num_cpus=1, resources=NO_TPUS)
        finally:
            cluster.shutdown()


def test_a_search_with_early_stopping_is_killed_and_resumes_on_two_nodes(
    tmp_path, two_nodes, start_shapes, assert_on_loopback
):
    (tmp_path / "sweep.yaml").write_text(
        "config: smoke\nset: {game.goal: 3, total_steps: 8192, monitor.every: 2048}\nobjective: match\nseeds: 2\n"
        "samples: 10\nsearch: {ppo.learning_rate: {low: 1e-6, high: 1e-2, log: true}}\nearly_stopping: {keep: 0.25}\n"
        "max_concurrent: 2"
    )
    out, address = tmp_path / "out", two_nodes[0].address

    def is_midway(trials):
        nodes = {node for trial in trials for node in trial.nodes}
        statuses = {trial.status for trial in trials if trial.curve}
        return len(nodes) == 2 and statuses >= {"finished", "running"}

    process = start_shapes("sweep", "sweep.yaml", "--address", address, "--out", "out")
    wait_for(is_midway, process, out)
    process.send_signal(signal.SIGSTOP)  # so that the sweep cannot end while its sockets are checked
    assert_on_loopback()
    process.kill()
    process.wait()
    before = Sweep.open(out)
    assert before.best is not None
    assert sum(setting.is_done for setting in before.settings) < 10
    rows_before = {run: run.metrics for run in runs_of(before)}

    process = start_shapes("sweep", "--resume", "out", "--address", address)
    output, errors = process.communicate(timeout=PATIENCE)
    assert process.returncode == 0, errors
    assert_on_loopback()
    sweep = Sweep.open(out)
    assert len({setting.values["ppo.learning_rate"] for setting in sweep.settings}) == 10
    assert {setting.status for setting in sweep.settings} == {"finished", "stopped"}
    assert_nothing_was_lost(before, rows_before, sweep)
    for setting in sweep.settings:
        assert len({trial.status for trial in setting.trials}) == 1
    assert f"Setting {sweep.best.number} is best" in output
    assert not [path for path in out.rglob("*") if path.suffix in (".pkl", ".pickle")]
    for path in [out / "sweep.json", sweep.best_config_file, *out.glob("*/setting.json")]:
        assert str(tmp_path) not in path.read_text()
    nodes = {node for setting in sweep.settings for trial in setting.trials for node in trial.nodes}
    assert nodes == {node.node_id[:8] for node in two_nodes[0].list_all_nodes()}
    cut_short = next(setting for setting in before.settings if not setting.is_done)
    run = sweep.run(cut_short, 0)
    steps = sweep.settings[cut_short.number].trials[0].steps
    assert_same_weights(run, train(run.config, tmp_path / "again", on_row=lambda row: row["steps"] == steps))


def test_a_sweep_that_version_1_left_unfinished_finishes(tmp_path, shapes_process):
    out = shutil.copytree(Path(__file__).parents[1] / "fixtures" / "unfinished-sweep-v1", tmp_path / "out")
    before = Sweep.open(out)
    rows_before = {run: run.metrics for run in runs_of(before)}
    shapes_process("sweep", "--resume", "out")
    sweep = Sweep.open(out)
    assert [setting.is_done for setting in sweep.settings] == [True] * 4
    assert len({setting.values["ppo.learning_rate.start"] for setting in sweep.settings}) == 4
    assert_nothing_was_lost(before, rows_before, sweep)
    for setting in sweep.settings:
        assert sweep.run(setting, 1).config.league.starts["exploring"] == setting.values["league.exploring_starts"]
    assert load_config(sweep.best_config_file) == sweep.run(sweep.best, 0).config


def test_a_sweep_outlives_a_node_and_its_trials_share_one_solution(
    tmp_path, two_nodes, start_shapes, assert_on_loopback
):
    (tmp_path / "sweep.yaml").write_text(
        "config: smoke\nset: {game.goal: 3, total_steps: 98304}\nseeds: 2\ngrid: {ppo.gae_lambda: [0.5, 0.9]}"
    )
    cluster, second = two_nodes
    doomed = second.node_id[:8]

    def is_midway(trials):
        nodes = {node for trial in trials for node in trial.nodes}
        running = [trial for trial in trials if trial.status == "running"]
        return len(nodes) == 2 and any(trial.nodes == [doomed] and trial.steps < 50_000 for trial in running)

    process = start_shapes("sweep", "sweep.yaml", "--address", cluster.address, "--out", "out", "--json")
    wait_for(is_midway, process, tmp_path / "out")
    assert_on_loopback()
    (solution,) = (tmp_path / "cache").glob("solution-*.bin")
    written = solution.stat().st_ino
    workers = [each for each in psutil.Process().children(True) if each.name().startswith("ray::Shapes")]
    assert [str(solution) in {region.path for region in each.memory_maps()} for each in workers] == [True] * 2
    cluster.remove_node(second, allow_graceful=False)
    output, errors = process.communicate(timeout=PATIENCE)

    assert process.returncode == 0, errors
    assert "Traceback" not in errors
    result = json.loads(output)
    trials = [trial for setting in result["settings"] for trial in setting["trials"]]
    assert [(trial["status"], trial["steps"]) for trial in trials] == [("finished", 98304)] * 4
    moved = next(trial for trial in trials if trial["nodes"][0] == doomed and len(trial["nodes"]) == 2)
    assert moved["restarts"] >= 1
    assert solution.stat().st_ino == written
    undisturbed = train(tmp_path / moved["run"] / "config.yaml", tmp_path / "again", progress=False)
    assert_same_weights(undisturbed, tmp_path / moved["run"])


def test_an_interrupted_search_resumes_and_ends_with_a_config_that_trains(
    tmp_path, shapes, shapes_process, start_shapes, assert_on_loopback
):
    (tmp_path / "agents").mkdir()
    (tmp_path / "agents" / "mine.py").write_text("def policy(observations, masks):\n    return masks.argmax(axis=1)")
    (tmp_path / "sweep.yaml").write_text(
        "config: smoke\nset: {game.goal: 3, monitor.against: 'agents.mine:policy'}\nobjective: match\n"
        "max_concurrent: 1\nsamples: 8\nsearch:\n  ppo.learning_rate: {low: 1e-6, high: 1e-2, log: true}\n"
        "  network.actor: [[16], [32, 32]]\nearly_stopping: {keep: 0.25}"
    )
    out = tmp_path / "out"
    process = start_shapes("sweep", "sweep.yaml", "--out", "out")
    wait_for(lambda trials: len(trials) > 1 and trials[1].curve, process, out)
    assert_on_loopback()
    assert "Another run is writing" in shapes("sweep", "--resume", "out", status=2).stderr
    ray_processes = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(signal.SIGINT)
    _, errors = process.communicate(timeout=PATIENCE)
    assert (process.returncode, errors.splitlines()[-1]) == (130, "Stopped. Go on with: shapes sweep --resume out")
    _, alive = psutil.wait_procs(ray_processes, timeout=60)
    assert [each for each in alive if each.status() != psutil.STATUS_ZOMBIE] == []
    before = Sweep.open(out)
    first_agent = before.run(before.settings[0], 0).agent_file.stat().st_mtime_ns

    table = shapes_process("sweep", "--resume", "out")
    assert "\x1b" not in table.stdout + table.stderr
    sweep = Sweep.open(out)
    assert len(sweep.settings) == 8
    assert {setting.status for setting in sweep.settings} == {"finished", "stopped"}
    assert [each.values for each in sweep.settings[: len(before.settings)]] == [each.values for each in before.settings]
    assert sweep.run(sweep.settings[0], 0).agent_file.stat().st_mtime_ns == first_agent
    for setting in sweep.settings:  # a stopped trial has its agent too
        assert sweep.run(setting, 0).agent.provenance["steps"] == setting.trials[0].steps
    assert f"Setting {sweep.best.number} is best" in table.stdout
    shapes("train", "out/best.yaml", "--out", "again")
    assert_same_weights(tmp_path / "again", sweep.run(sweep.best, 0))


def test_a_sweep_of_dqn_keeps_the_least_exploitable_setting(tmp_path, shapes, shapes_process):
    (tmp_path / "sweep.yaml").write_text(
        "config: dqn\nobjective: exploitability\nmax_concurrent: 1\ngrid: {dqn.learning_rate: [0, 5e-3]}\n"
        "set: {game.goal: 3, total_steps: 32768, monitor.every: 16384, monitor.games: 100, report: false}"
    )
    result = json.loads(shapes_process("sweep", "sweep.yaml", "--out", "out", "--json").stdout)
    sweep = Sweep.open(tmp_path / "out")
    best, other = sweep.ranking
    assert [each["score"] for each in result["settings"]] == [best.score, other.score]
    assert best.score < other.score
    for setting in sweep.settings:
        assert setting.status == "finished"
        assert setting.score == sweep.run(setting, 0).metrics[-1]["exploitability"]
    # A trial stops and resumes at each row, and its replay buffer must come along.
    assert_same_weights(train(sweep.best_config_file, tmp_path / "again", progress=False), sweep.run(best, 0))
    ranked = json.loads(shapes("compare", "out", "--json").stdout)["groups"]
    assert [each["exploitability"]["median"] for each in ranked] == [best.score, other.score]


def test_a_sweep_compares_mixes_of_games(tmp_path, shapes_process):
    (tmp_path / "sweep.yaml").write_text(
        "config: smoke\nset: {game.num_players: [2, 3], total_steps: 8192, monitor.every: 4096}\n"
        "max_concurrent: 1\ngrid: {game.goal: [[2, 3], [2, 4]]}"
    )
    shapes_process("sweep", "sweep.yaml", "--out", "out")
    sweep = Sweep.open(tmp_path / "out")
    assert [setting.status for setting in sweep.settings] == ["finished"] * 2
    with_goal_4 = sweep.run(sweep.settings[1], 0)
    assert load(with_goal_4, num_players=3, goal=4).rules.goal == 4
    with pytest.warns(UntrainedRulesWarning):
        load(with_goal_4, num_players=3, goal=3)
    assert_same_weights(train(sweep.best_config_file, tmp_path / "again", progress=False), sweep.run(sweep.best, 0))


def test_trials_that_fail_are_reported_and_the_rest_go_on(tmp_path, shapes_process):
    (tmp_path / "mine.py").write_text(
        "import os\ndef policy(observations, masks):\n"
        "    assert not os.path.exists('out'), f'only after the check, in {os.path.abspath(\"out\")}'\n"
        "    return masks.argmax(axis=1)"
    )
    (tmp_path / "sweep.yaml").write_text(
        "config: smoke\nset: {game.goal: 3, total_steps: 4096}\nretries: 1\nmax_concurrent: 1\n"
        "grid:\n  monitor.against: [trader, 'mine.py:policy']\n  ppo.learning_rate: [1e-3, 1e6]"
    )
    output = shapes_process("sweep", "sweep.yaml", "--out", "out").stdout
    trials = [setting.trials[0] for setting in Sweep.open(tmp_path / "out").settings]
    assert [(each.status, each.restarts) for each in trials] == [
        ("finished", 0),
        ("failed", 0),
        ("failed", 1),
        ("failed", 1),
    ]
    assert "Setting 1, seed 0 failed: The run diverged" in output
    assert trials[2].error == "AssertionError: only after the check, in ./out (mine.py, line 3)"
    assert "Setting 0 is best" in output


def test_a_searched_setting_fails_as_a_whole_if_a_seed_diverges_or_its_values_clash(tmp_path, shapes_process):
    (tmp_path / "sweep.yaml").write_text(
        "config: smoke\nset: {game.goal: 3, total_steps: 4096}\nobjective: match\nseeds: 2\nmax_concurrent: 1\n"
        "grid: {ppo.n_envs: [256, 64], ppo.batch_size: [512, 2048]}\nsamples: 1\nsearch: {ppo.learning_rate: [1e6]}"
    )
    result = shapes_process("sweep", "sweep.yaml", "--out", "out", status=1)
    for setting in Sweep.open(tmp_path / "out").settings:
        assert [(trial.status, trial.restarts) for trial in setting.trials] == [("failed", 0), ("stopped", 0)]
    assert "Setting 0, seed 0 failed: The run diverged" in result.stdout
    assert "Setting 3, seed 0 failed: The setting: ppo: batch_size (2048) must divide" in result.stdout
    assert "No setting finished" in result.stderr


def test_a_trial_that_could_never_start_or_a_dead_address_is_refused(tmp_path, shapes_process):
    (tmp_path / "sweep.yaml").write_text(f"config: smoke\ngrid: {{threads: [1, {min(os.cpu_count() + 1, 256)}]}}")
    assert "and this machine has" in shapes_process("sweep", "sweep.yaml", status=2).stderr
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        assert "No Ray cluster answers" in shapes_process("sweep", "smoke", "--address", address, status=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["sweep.yaml"]


def test_a_sweep_says_that_it_waits_for_a_larger_node_and_then_for_a_lock(tmp_path, two_nodes, monkeypatch):
    from shapes_training.libraries.ray import NO_TPUS

    (tmp_path / "sweep.yaml").write_text(
        "config: smoke\nset: {game.goal: 3, total_steps: 4096, threads: 2}\nobjective: match\nretries: 0"
    )
    monkeypatch.setattr("shapes_training.sweeps.tuning._SECONDS_OF_SILENT_WAITING", 0)
    cluster, run, said = two_nodes[0], trial_run(tmp_path / "out", 0, 0), []

    def answer(warning, *_):
        said.append(str(warning))
        if said[-1].startswith("No trial is running") and not run.path.exists():
            run.path.mkdir()
            lock.enter_context(locked(run))
            cluster.add_node(num_cpus=2, resources=NO_TPUS, wait=False)
        if said.count(held) == 3:
            lock.close()

    held = f"Another process holds the lock of {run.path}. Its trial waits."
    with ExitStack() as lock, warnings.catch_warnings(action="always"):
        warnings.showwarning = answer
        sweep = run_sweep(tmp_path / "sweep.yaml", tmp_path / "out", address=cluster.address)
    assert any("needs 2 CPU and 0 GPU, and no node has that much" in each for each in said)
    assert "No trial is running. The next waits for a node with 2 CPU and 0 GPU free." in said
    assert said.count(held) >= 3
    (trial,) = sweep.best.trials
    assert (trial.status, trial.restarts, trial.steps) == ("finished", 0, 4096)


JOIN = """
import sys, ray
from shapes_training.libraries.ray import connected, on_loopback
try:
    with on_loopback(), connected(sys.argv[1]):
        print("joined")
except ray.exceptions.AuthenticationError:
    print("refused")
"""


def test_only_its_user_can_join_a_local_ray_and_it_leaves_nothing_behind(tmp_path, monkeypatch):
    import ray
    from ray._private.authentication.authentication_utils import is_token_auth_enabled

    from shapes_training.libraries.ray import local_ray

    # What a user may have set for some cluster.
    monkeypatch.setenv("RAY_AUTH_MODE", "disabled")
    monkeypatch.setenv("RAY_AUTH_TOKEN", "known-to-colleagues")
    monkeypatch.setenv("HOME", str(tmp_path))
    outside = dict(os.environ)

    def join(environment):
        command = [sys.executable, "-c", JOIN, ray.get_runtime_context().gcs_address]
        return subprocess.check_output(command, env=environment, text=True, timeout=PATIENCE).strip()

    with local_ray(num_cpus=1, object_store_memory=10**8):
        assert join(outside) == "refused"
        assert join(outside | {"RAY_AUTH_MODE": "token"}) == "refused"
        assert join(os.environ) == "joined"
        token_file = Path(os.environ["RAY_AUTH_TOKEN_PATH"])
        folder, token = token_file.parent, token_file.read_text()
        assert folder.stat().st_mode & 0o777 == 0o700
        processes = psutil.Process().children(recursive=True)
        sockets = [each.laddr for process in processes for each in process.net_connections("unix") if each.laddr]
        assert sockets
        assert all(Path(path).is_relative_to(folder) for path in sockets)
        assert not any(token in " ".join(process.cmdline()) for process in processes)
    assert not folder.exists()
    assert list(tmp_path.iterdir()) == []
    assert dict(os.environ) == outside
    assert not is_token_auth_enabled()  # the user's next Ray has the user's own settings again


def test_a_dashboard_that_is_asked_for_keeps_to_loopback_and_demands_the_token(assert_on_loopback):
    from http.client import HTTPConnection

    from shapes_training.libraries.ray import local_ray

    with local_ray(dashboard=True, num_cpus=1, object_store_memory=10**8) as address:
        token = {"Authorization": f"Bearer {Path(os.environ['RAY_AUTH_TOKEN_PATH']).read_text()}"}
        for path, headers, status in [("/", {}, 200), ("/api/version", {}, 401), ("/api/version", token, 200)]:
            connection = HTTPConnection(address, timeout=PATIENCE)
            connection.request("GET", path, headers=headers)
            assert connection.getresponse().status == status
        assert_on_loopback()
