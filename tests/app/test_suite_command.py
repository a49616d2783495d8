import json
import shutil

import numpy as np
import pytest
from PIL import Image
from scipy import stats

from shapes_env import UntrainedRulesWarning, exact
from shapes_env.exact.suites import suite_games
from shapes_training import train

TINY = {"total_steps": 1, "report": False, "game.prices": "random", "game.goal": 2, "monitor.games": 10}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--suite", "huose"], "Did you mean 'house'"),
        (["--suite", "house", "--rule", "goal=3", "--quick"], "Leave out --quick and --rule"),
        (["--plot", "gaps.png"], "Add --suite house"),
        (["missing.zip", "--suite", "house"], "no agent file or run folder at missing.zip"),
    ],
)
def test_a_bad_call_is_refused_before_any_grading(shapes, flags, cause):
    refusal = shapes("grade", "trader", *flags, status=2).stderr
    assert cause in refusal
    assert "Grading" not in refusal


@pytest.mark.slow
def test_learners_seeds_and_names_share_the_suite(shapes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    games = suite_games("house")[:3]
    monkeypatch.setitem(exact.suites.SUITES, "house", lambda: games)
    for name, seed in [("sees", 0), ("sees", 1), ("blind", 0)]:
        settings = TINY | {"seed": seed, "network.reads_rules": name == "sees"}
        train("smoke", f"runs/{name}/seed-{seed}", overrides=settings, progress=False)
    shutil.copytree("runs/blind/seed-0", "runs/blind/seed-1")
    document = json.loads(shapes("grade", "runs", "optimal", "--suite", "house", "--json", "--plot", "a/b.png").stdout)
    learners = {each["name"]: each for each in document["learners"]}
    blind, sees, optimal = map(learners.pop, ("runs: blind", "runs: sees", "optimal"))
    assert ([each["over_seeds"]["seeds"] for each in (blind, sees, optimal)], learners) == ([1, 2, 1], {})
    assert "seed-1 is left out" in document["notes"][0]
    gaps = np.array([each["gaps"] for each in sees["agents"]])
    with pytest.warns(UntrainedRulesWarning):
        assert gaps[1] == pytest.approx(exact.grade_suite("runs/sees/seed-1").gaps)
    assert (sees["worst"], sees["over_seeds"]["iqm"]) == (gaps.max(), stats.trim_mean(gaps, 0.25, axis=None))
    assert (optimal["over_seeds"]["beats"]["runs: sees"], blind["over_seeds"]["interval"]) == (1, None)
    assert Image.open("a/b.png").width > 1000

    result = shapes("grade", "runs/sees", "--suite", "House")
    text = result.stdout
    assert result.stderr.count("may play badly") == 2  # once for each seed
    assert f"{np.median(gaps[:, 2]):.5f}" in next(line for line in text.splitlines() if line.startswith("3 "))
    assert "exists" in shapes("grade", "trader", "--suite", "house", "--plot", "a/b.png", status=2).stderr
