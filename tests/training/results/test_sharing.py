"""The files that people share hold no path of the machine that made them."""

import base64
import re
from contextlib import chdir

import pytest

from shapes_env.agents.identity import shareable_provenance, without_folders
from shapes_env.agents.network.agent_file import read_agent
from shapes_env.base.tensor_file import read_tensors, write_tensors
from shapes_env.migrations import AGENT_VERSION
from shapes_training import resume, train

TINY = {
    "total_steps": 64,
    "report": False,
    "game": {"goal": 2},
    "network": {"actor": [8], "critic": [8]},
    "ppo": {"n_envs": 32, "n_steps": 2, "batch_size": 64, "n_epochs": 1},
    "monitor": {"every": 64, "games": 20, "quick_grade": False},
}
SECRET = "ada-secret-project"


def with_its_charts(content):
    return content + b"".join(map(base64.b64decode, re.findall(rb"base64,([^\"]+)", content)))


def test_a_run_that_names_files_resumes_elsewhere_and_shares_no_folder(shapes, tmp_path):
    home = tmp_path / SECRET
    home.mkdir()
    (home / "careful.py").write_text("def policy(observations, masks):\n    return 2 * masks[:, 2]\n")
    named = {"league.opponents.careful.py:policy": 1, "monitor.against": "careful.py:policy", "start_from": "runs/a"}
    with chdir(home):
        train(TINY, "runs/a")
        train(TINY, "runs/b", overrides=named | {"monitor.keep_agents": True})
        train(TINY, "runs/unfinished", overrides={"total_steps": 128}, on_row=lambda _: True)
    (home / "runs" / "empty").mkdir()
    run = resume(home / "runs" / "b", overrides={"total_steps": 128, "report": True})
    shapes("compare", *(home / "runs").iterdir(), "--out", "all.html", "--csv", "all.csv")
    shapes("export", run.path, "--out", "agent.onnx")

    for file in (run.agent_file, run.kept_agent_file(64), run.report_file, "all.html", "all.csv", "agent.onnx"):
        content = with_its_charts((tmp_path / file).read_bytes())
        assert b"careful.py:policy" in content, file
        assert SECRET.encode() not in content, file
        assert tmp_path.name.encode() not in content, file


def test_an_export_leaves_out_the_folders_that_an_old_agent_file_holds(shapes, tmp_path):
    file = train(TINY, tmp_path / "run").agent_file
    tensors, details = read_tensors(file, "agent", AGENT_VERSION)
    details["provenance"]["config"]["start_from"] = f"/home/{SECRET}/first"
    write_tensors(file, "agent", AGENT_VERSION, tensors, details)
    assert SECRET in read_agent(file).provenance["config"]["start_from"]
    shapes("export", file, "--out", "agent.onnx")
    assert SECRET.encode() not in (tmp_path / "agent.onnx").read_bytes()


@pytest.mark.parametrize(
    ("spec", "name"),
    [
        ("/home/ada/a,b/model.zip,vecnormalize=/home/ada/stats.pkl", "model.zip,vecnormalize=stats.pkl"),
        (r"C:\Users\ada\careful.py:policy", "careful.py:policy"),
        ("~/runs/short/,sample=true", "short,sample=true"),
        ("heuristic,circles=6", "heuristic,circles=6"),
        ("my.bots:policy", "my.bots:policy"),
    ],
)
def test_a_name_keeps_all_but_its_folders(spec, name):
    assert without_folders(spec) == name


def test_two_files_of_one_name_both_stay_in_a_league_and_an_exploiter_names_no_folder():
    league = {"opponents": {"/x/a.py:policy": 1, "/y/a.py:policy": 2}}
    assert shareable_provenance({"config": {"league": league}, "response_to": "/x/run"}) == {
        "config": {"league": {"opponents": {"a.py:policy": 1, "a.py:policy #2": 2}}},
        "response_to": "run",
    }
