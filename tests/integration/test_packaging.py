"""Each way to install, into a clean environment, used from another folder."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.integration

ROOT = Path(__file__).parents[2]

TRADER = "def policy(observations, masks):\n    return 2 * masks[:, 2]\n"
SCRIPT = """
import gymnasium, sys
from importlib import metadata
gymnasium.make("shapes_env:Shapes-v0").reset(seed=0)
assert sys.modules["shapes_env"].__file__.startswith(sys.prefix) and "torch" not in sys.modules
print(*sorted(name for name, owners in metadata.packages_distributions().items() if "shapes-env" in owners))
"""


def run(*command, cwd=None, status=0):
    # Compiling only the modules that are used, and only once, saves minutes.
    caching = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    result = subprocess.run(list(map(str, command)), cwd=cwd, env=caching, capture_output=True, text=True)
    assert result.returncode == status, result.stdout + result.stderr
    return result


@pytest.fixture(scope="module")
def requirements(tmp_path_factory):
    dist = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", dist, ROOT)  # the wheel is built from the sdist
    return {"wheel": next(dist.glob("*.whl")), "sdist": next(dist.glob("*.tar.gz")), "git": f"git+{ROOT.as_uri()}"}


@pytest.fixture(scope="module", params=["wheel", "sdist", "git"])
def scripts(request, requirements, tmp_path_factory):
    """The `bin` of a new virtual environment with Shapes, and none of its extras."""
    venv = tmp_path_factory.mktemp(request.param)
    run(sys.executable, "-m", "venv", venv)
    for requirement in ("torch", requirements[request.param]):
        run(venv / "bin/pip", "install", "--no-compile", "--constraint", ROOT / "constraints.txt", requirement)
    yield venv / "bin"
    shutil.rmtree(venv)


@pytest.mark.parametrize("project", ["empty", "folders", "packages"])
def test_it_works_from_a_users_folder(scripts, project, tmp_path):
    def shapes(*arguments):
        return json.loads(run(scripts / "shapes", *arguments, "--json", cwd=tmp_path).stdout)

    if project != "empty":
        for name in ("agents", "training", "configs"):
            (tmp_path / name).mkdir()
            (tmp_path / name / ("__init__.py" if project == "packages" else "notes.py")).touch()
        (tmp_path / "agents/mine.py").write_text(TRADER)
        (tmp_path / "configs/mine.yaml").write_text(
            "extends: smoke\ntotal_steps: 4096\nleague:\n  opponents: {'agents.mine:policy': 1}"
        )
        grade = shapes("grade", "agents.mine:policy", "--rule", "goal=2")
        assert grade["score_vs_optimal"] == pytest.approx(
            shapes("grade", "trader", "--rule", "goal=2")["score_vs_optimal"]
        )
        assert shapes("train", "configs/mine.yaml")["steps"] == 4096
    assert (tmp_path / shapes("train", "smoke")["run"] / "agent.safetensors").exists()
    assert 0 <= shapes("evaluate", "pretrained", "--games", "1000")["score"] <= 1
    installed = run(scripts / "python", "-c", SCRIPT, cwd=tmp_path).stdout.split()
    assert installed == ["shapes_agents", "shapes_app", "shapes_env", "shapes_training"]


@pytest.mark.parametrize(("command", "extra"), [("sweep smoke", "tune"), ("export pretrained", "onnx")])
def test_a_missing_extra_gives_one_line_with_the_install_command(scripts, command, extra, tmp_path):
    (line,) = run(scripts / "shapes", *command.split(), cwd=tmp_path, status=2).stderr.splitlines()
    assert line.endswith(f'pip install ".[{extra}]"')
    assert not list(tmp_path.iterdir())
