import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from shapes_agents import load
from shapes_env import exact

pytestmark = pytest.mark.integration

EXAMPLES = Path(__file__).parents[2] / "examples"

LEAST_GAIN = 0.01
"""Several times the error of a quick grade."""

TESTED_APART = {
    "gae_bias",
    "off_policy_evaluation",
    "tree_search",
    "mlflow_tracking",
    "q_learning",
    "td_lookahead",
    "openspiel_mcts",
}

# Enough for a few updates on the short game.
ARGUMENTS = {
    "clone_solution": ["--steps", "100000"],
    "rllib_self_play": ["--steps", "8000", "--env-runners", "1"],
    "sb3_maskable_ppo": ["--steps", "50000", "--save", "model.zip"],
    "sb3_subprocesses": ["--steps", "4000"],
    "tianshou_ppo": ["--steps", "12000"],
    "torch_ppo": ["--steps", "100000"],
    "torchrl_ppo": ["--steps", "100000"],
}


@pytest.mark.usefixtures("no_http")
@pytest.mark.parametrize("name", sorted({path.stem for path in EXAMPLES.glob("*.py")} - TESTED_APART))
def test_an_example_beats_its_own_network_untrained(name, tmp_path):
    command = [sys.executable, EXAMPLES / f"{name}.py", "--goal", "3", *ARGUMENTS[name]]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    ending = re.search(r"Before training: (.+)\nScore against optimal: (.+)\n\Z", result.stdout)
    untrained, score = map(float, ending.groups())
    assert untrained + LEAST_GAIN < score <= 0.5
    if name == "clone_solution":
        assert score > 0.499
        assert float(re.search(r"Exploitability: (.+)", result.stdout)[1]) < 0.001
    if "--save" in command:
        assert exact.quick_grade(load(tmp_path / "model.zip"), goal=3).score_vs_optimal == pytest.approx(
            score, abs=1e-4
        )


def test_a_deeper_search_plays_better_and_knows_the_values_better():
    command = [sys.executable, EXAMPLES / "tree_search.py", "--goal", "3", "--games", "1000"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    scores, errors = ([*map(float, re.findall(rf"{words} ([\d.]+)", result.stdout))] for words in ("score", "off by"))
    assert scores[0] + 2 * LEAST_GAIN < scores[2] <= 0.5
    assert errors[0] > errors[1] > errors[2] > 0


def test_off_policy_estimates_come_near_the_truth_and_the_dataset_goes_only_where_it_is_told(tmp_path):
    command = [sys.executable, EXAMPLES / "off_policy_evaluation.py", "--goal", "2", "--episodes", "1500"]
    home, out = tmp_path / "home", tmp_path / "datasets"
    home.mkdir()

    def run():
        environment = os.environ | {"HOME": str(home)}
        return subprocess.run([*command, "--out", out], env=environment, capture_output=True, text=True)

    result = run()
    assert result.returncode == 0, result.stderr
    first, _, last = ([*map(float, line.split())] for line in result.stdout.splitlines()[-3:])
    assert max(map(abs, last[2:5])) < 0.1  # about three standard errors
    assert last[5] < first[5] / 2
    assert list(out.rglob("*.hdf5"))
    assert not (home / ".minari").exists()
    assert "Choose another folder" in run().stderr
