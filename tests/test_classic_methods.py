"""The examples that need no other library, and the leaderboard that they are on."""

import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from shapes_env import exact
from shapes_training import Run

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]

LEAST_GAIN = 0.01
"""Several times the error of a quick grade."""


def python(*arguments):
    result = subprocess.run([sys.executable, *map(str, arguments)], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result


@pytest.mark.parametrize(("name", "steps"), [("q_learning", 3_000_000), ("td_lookahead", 100_000)])
def test_an_example_beats_itself_untrained(name, steps, tmp_path):
    output = python(f"examples/{name}.py", "--goal", 3, "--steps", steps, "--out", tmp_path).stdout
    untrained, score = map(float, re.search(r"Before training: (.+)\nScore against optimal: (.+)\n\Z", output).groups())
    assert untrained + LEAST_GAIN < score <= 0.5
    last = Run(tmp_path).metrics[-1]
    assert last["steps"] >= steps
    assert last["score_vs_optimal"] == pytest.approx(score, abs=1e-4)


@pytest.mark.parametrize("name", ["q_learning", "td_lookahead"])
def test_an_example_can_be_graded_exactly(name):
    learner = import_module(f"examples.{name}").Learner(0, goal=3)
    for update in range(50):
        learner.update(update / 50)
    sampled = exact.quick_grade(learner.policy, games=3000, goal=3).score_vs_optimal
    assert exact.score(learner.policy, goal=3).score == pytest.approx(sampled, abs=LEAST_GAIN / 2)


def test_the_leaderboard_ranks_everyone_and_goes_on_from_its_results(tmp_path):
    command = ["-m", "benchmarks.leaderboard", "--goal", 3, "--seconds", 0.3, "--seeds", 1]
    command += ["--runs", tmp_path / "runs", "--plot", tmp_path / "chart.png"]
    first = python(*command).stdout
    _, *tables = first.split("###")
    assert len(tables) == 2
    for table in tables:
        rows = {name: (float(score), gap) for name, score, gap in re.findall(r"`(\w+)` \|.*?\| (\S+) \| (\S+%)", table)}
        assert {"default", "a2c", "plain_ppo", "dqn", "q_learning", "td_lookahead", "random"} < set(rows)
        scores = [score for score, _ in rows.values()]
        assert scores == sorted(scores, reverse=True)
        assert rows["trader"][1] == "0.0%"
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")
    # Learning for some seconds never repeats, so the same tables show that nothing was trained again.
    assert python(*command).stdout == first


def test_gae_is_unbiased_with_the_true_critic_and_trades_bias_for_variance_with_a_crude_one():
    output = python("examples/gae_bias.py", "--goal", 2, "--games", 50_000).stdout
    true, crude = (np.array(re.findall(rf"^{name} +(.+)", output, re.MULTILINE)) for name in ("true", "squares"))
    _, bias, error, deviation = np.loadtxt(true, unpack=True)
    assert (bias < 3 * error).all()
    assert (np.diff(deviation) > 0).all()
    _, bias, error, _ = np.loadtxt(crude, unpack=True)
    assert bias[0] > 10 * error[0]
    assert bias[-1] < 3 * error[-1]
