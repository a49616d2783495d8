import csv
import json
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from PIL import Image

from shapes_training.results.comparison import CSV_COLUMNS

PAGE = Path(__file__).parents[3] / "docs" / "comparing.md"


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_the_command_ranks_and_writes_every_measurement(run, recording, shapes, tmp_path):
    run("runs/ppo/seed-0", 0, exploitability=[0.2, 0.04])
    run("runs/ppo/seed-1", 1, exploitability=[0.3, 0.02])
    run("runs/ppo/seed-2", 2, steps=[500])
    recording("runs/q", {"label": "a, [b]"}, exploitability=[0.1, 0.01], seed=9.5)
    lines = shapes("compare", "runs", "--csv", "runs/all.csv").stdout.splitlines()
    assert "Ranked by exploitability" in lines[0]
    first, second, ranges = (" ".join(line.split()) for line in lines[4:7])
    assert first == "a, [b] 1 1,000 10.0 0.01000 0.500 trader"
    assert (second, ranges) == ("ppo 2 of 3 1,000 10.0 0.03000 0.500 trader", "0.02000 to 0.04000")
    assert [
        (row["group"], row["seed"], row["steps"], row["exploitability"]) for row in read_csv(tmp_path / "runs/all.csv")
    ] == [
        ("a, [b]", "", "500", "0.1"),
        ("a, [b]", "", "1000", "0.01"),
        ("ppo", "0", "500", "0.2"),
        ("ppo", "0", "1000", "0.04"),
        ("ppo", "1", "500", "0.3"),
        ("ppo", "1", "1000", "0.02"),
        ("ppo", "2", "500", ""),
    ]

    # As `runs/*` gives them, now with the CSV file, which is written again.
    everything = sorted((tmp_path / "runs").iterdir())
    document = json.loads(shapes("compare", *everything, "--csv", "runs/all.csv", "--overwrite", "--json").stdout)
    ppo = document["groups"][1]
    assert (document["ranked_by"], ppo["seeds"], ppo["score_vs_optimal"]) == ("exploitability", [0, 1], None)
    assert ppo["exploitability"] == {"median": 0.03, "lowest": 0.02, "highest": 0.04}
    assert "all.csv is left out" in document["notes"][0]


@pytest.mark.parametrize(
    ("flag", "name", "start"),
    [("--csv", "mine.csv", b"group,"), ("--plot", "mine.png", b"\x89PNG"), ("--out", "mine.html", b"<!doctype html>")],
)
def test_a_file_that_exists_is_replaced_only_on_request(recording, shapes, tmp_path, flag, name, start):
    recording("q")
    (tmp_path / name).write_text("precious")
    assert "--overwrite" in shapes("compare", "q", flag, name, status=2).stderr
    assert (tmp_path / name).read_text() == "precious"
    shapes("compare", "q", flag, name, "--overwrite")
    assert (tmp_path / name).read_bytes().startswith(start)
    assert "--overwrite" in shapes("compare", "q", flag, name, status=2).stderr


def test_the_manual_lists_the_columns_in_their_order():
    table = PAGE.read_text("utf-8").partition("## The CSV file")[2].partition("##")[0]
    first_cells = "".join(re.findall(r"^\|([^|]*)", table, re.MULTILINE))
    assert tuple(re.findall(r"`(\w+)`", first_cells)) == CSV_COLUMNS


@pytest.mark.slow
def test_the_experiment_in_the_manual_runs(tmp_path):
    script = re.search(r"```sh\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)[1]
    smaller = {
        "--seeds 3": "--seeds 2",
        "total_steps=400_000": "total_steps=32_768",
        "monitor.every=40_000": "monitor.every=16_384 --set monitor.games=200 --set report=false",
    }
    for written, quicker in smaller.items():
        assert written in script
        script = script.replace(written, quicker)
    command = ["bash", "-ec", f'shapes() {{ "$0" -P -m shapes_app "$@"; }}\n{script}', sys.executable]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "Ranked by exploitability" in result.stdout
    rows = read_csv(tmp_path / "results.csv")
    assert sorted((row["group"], row["seed"], row["steps"]) for row in rows) == [
        (preset, seed, steps) for preset in ("a2c", "default", "dqn") for seed in "01" for steps in ("16384", "32768")
    ]
    assert all(0 < float(row["exploitability"]) < 0.5 for row in rows)
    assert Image.open(tmp_path / "curves.png").format == "PNG"


@pytest.mark.slow
def test_recording_matches_comparing_and_reporting_need_no_library_of_training(tmp_path):
    installed, light = sysconfig.get_path("purelib"), tmp_path / "libraries"
    light.mkdir()
    for library in Path(installed).iterdir():
        if not library.name.startswith(("torch", "stable_baselines3", "sb3_contrib", "tensorboard")):
            (light / library.name).symlink_to(library)
    script = f"""
import sys
sys.path[sys.path.index({installed!r})] = {str(light)!r}
from shapes_app.cli import app
from shapes_training import Recorder

Recorder("mine", games=200, goal=1).record("trader", 1)
app(["compare", "mine", "--out", "compared.html"], standalone_mode=False)
app(["tournament", "trader", "pretrained", "--games", "200", "--rule", "goal=1"], standalone_mode=False)
app(["report", sys.argv[1], "--out", "report.html"], standalone_mode=False)
"""
    run = Path(__file__).parents[2] / "fixtures" / "sweep-v1" / "setting-000" / "seed-5"
    result = subprocess.run([sys.executable, "-c", script, run], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "Ranked by exploitability" in result.stdout
    assert "Elo" in result.stdout
    assert "Costliest mistakes" in (tmp_path / "report.html").read_text("utf-8")
    assert sorted(path.name for path in (tmp_path / "mine").glob("[!.]*")) == ["metrics.jsonl", "recording.json"]
