import json
import subprocess
import sys

import pytest

SMALL = ("--rule", "goal=2")


def test_help_and_a_config_error_load_nothing_heavy():
    script = """
import sys
from shapes_app.cli import main
for sys.argv[1:] in (["--help"], ["train", "smoke", "--set", "sed=1"]):
    try:
        main()
    except SystemExit:
        assert not {"torch", "numba", "matplotlib", "scipy", "fastapi"} & set(sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "evaluate" in result.stdout
    assert "Did you mean 'seed'" in result.stderr


def test_training_several_seeds_reports_their_spread(shapes, tmp_path):
    settings = ["--set", "total_steps=4096", "--set", "monitor.games=100", "--set", "report=no", *SMALL]
    result = shapes("train", "Smoke", "--seeds", 2, "--jobs", 1, "--out", "out", *settings)
    assert "The spread of 2 seeds" in result.stdout
    assert "\x1b" not in result.stdout + result.stderr
    assert sorted(path.name for path in (tmp_path / "out").glob("seed*")) == ["seed-0", "seed-1", "seeds.json"]
    document = json.loads(shapes("evaluate", "out/seed-1", "--games", "1e3", "--json").stdout)
    assert document["rules"]["goal"] == 2
    opponents = [match["against"] for match in document["matches"]]
    assert opponents == ["random", "roller", "trader", "greedy", "hoarder", "optimal"]


def test_json_is_alone_on_standard_output_even_when_a_policy_prints(shapes, shapes_process, tmp_path):
    (tmp_path / "bot.py").write_text("def policy(o, masks):\n    print('thinking')\n    return masks.argmax(axis=1)")
    flags = ("--against", "optimal", "--games", 10_000, "--json", *SMALL)
    match = json.loads(shapes_process("evaluate", "bot:policy", *flags).stdout)
    grade = json.loads(shapes("grade", "bot.py:policy", "--json", *SMALL).stdout)
    assert match["interval"][0] - 1e-3 < grade["score_vs_optimal"] < match["interval"][1] + 1e-3
    assert grade["exploitability"] > 0.5 - grade["score_vs_optimal"] > grade["error_estimate"]


def test_the_raw_scores_margin_reaches_both_ends_of_its_interval(shapes):
    command = ("evaluate", "random", "--against", "trader", "--games", 200, "--players", 3)
    match = json.loads(shapes(*command, "--json").stdout)
    score, (low, high) = match["raw_score"], match["raw_interval"]
    assert high - score > score - low + 0.002
    assert f"{score:.3f} ±{high - score:.3f}" in shapes(*command).stdout


def test_solve_gives_the_first_players_win_probability(shapes):
    assert 0.5 < json.loads(shapes("solve", "--json", *SMALL).stdout)["first_player_win_probability"] < 0.6


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["grade", "roller"], ["exploitability", "roll instead of exchange triangles", "costliest"]),
        (["grade", "roller", "--quick"], ["against optimal"]),
        (["grade", "roller", "--against", "greedy"], ["Moving first"]),
        (["evaluate", "greedy", "--against", "roller", "--games", 500], ["95% interval", "by seat", "raw score"]),
        (["tournament", "roller", "optimal", "--games", 500], ["1. optimal", "2. roller", "Elo"]),
    ],
)
def test_results_are_shown_as_text(shapes, arguments, words):
    output = shapes(*arguments, *SMALL).stdout
    assert [word for word in words if word not in output] == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["train", "gone.yaml"], "no file gone.yaml"),
        (["train", "--set", "seed"], "KEY=VALUE"),
        (["train", "--resume", "."], "not a run folder"),
        (["train", "smoke", "--resume", "."], "--resume takes"),
        (["train", "smoke", "--set", "ppo.clip_range=1e300"], "must be at most 1e+30"),
        (["export", "pretrained", "--out", "agent.txt"], "ends in .onnx"),
        (["evaluate", "tradr"], "Did you mean 'trader'"),
        (["evaluate", "trader", "--rule", "goal=2,3"], "goal takes one value here"),
        (["evaluate", "trader", "--games", "1,000"], "--games: must be a whole number, written like 2000"),
        (["evaluate", "trader", "--players", 7], "from 2 to 6"),
        (["evaluate", "trader", "--rule", "gole=3"], "Did you mean 'goal'"),
        (["evaluate", "\x1b[31mred"], "x1b[31mred"),
        (["grade", "trader", "--players", 3], "too large for exact results"),
        (["tournament", "trader"], "from 2 to 100 agents"),
    ],
)
def test_a_mistake_exits_with_status_2_and_one_line(shapes, tmp_path, arguments, cause):
    result = shapes(*arguments, status=2)
    assert cause in result.stderr
    assert (result.stdout, result.stderr.count("\n"), list(tmp_path.iterdir())) == ("", 1, [])


@pytest.mark.parametrize(
    "command",
    [
        ("evaluate", "trader", "--against", "roller", "--games", 10, "--raw"),
        ("tournament", "trader", "roller", "--games", 10, "--raw"),
        ("grade", "trader", "--exploitability"),
        ("export", "pretrained"),
    ],
)
def test_a_result_says_which_game_it_is_of(shapes, command):
    assert "2 players, first to 2 squares" in shapes(*command, "--rule", "goal=2").stdout


def test_train_takes_the_size_of_the_table_as_the_other_commands_do(shapes):
    settings = ("--rule", "goal=1", "--set", "total_steps=1", "--set", "report=false")
    assert "3 players, first to 1 square." in shapes("train", "smoke", "--players", 3, *settings).stdout


def test_resuming_a_finished_run_says_how_to_train_on(shapes):
    small = ["--set", "report=false", "--set", "monitor.games=20", "--set", "monitor.quick_grade=false"]
    shapes("train", "smoke", "--rule", "goal=1", "--set", "total_steps=1", *small, "--out", "run")
    assert "no steps left" in shapes("train", "--resume", "run").stderr
    assert "no steps left" not in shapes("train", "--resume", "run", "--set", "total_steps=10_000").stderr
