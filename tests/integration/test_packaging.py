"""Each way to install, into a clean environment, used from another folder."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import zipfile
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

pytestmark = pytest.mark.integration

ROOT = Path(__file__).parents[2]
LIGHT = ROOT / "packaging/light"
FOR_TRAINING = {"sb3-contrib", "stable-baselines3", "tensorboard", "torch"}
SB3_ZIP = ROOT / "tests/fixtures/sb3-v1/model.zip"

TRADER = """
import numpy as np
from shapes_env.rules import EXCHANGE_TRIANGLES, ROLL
def policy(observations, masks):
    return np.where(masks[:, EXCHANGE_TRIANGLES], EXCHANGE_TRIANGLES, ROLL)
"""
SCRIPT = """
import gymnasium, sys
from importlib import metadata
gymnasium.make("shapes_env:Shapes-v0").reset(seed=0)
assert sys.modules["shapes_env"].__file__.startswith(sys.prefix) and "torch" not in sys.modules
print(*sorted(name for name, owners in metadata.packages_distributions().items() if "shapes-env" in owners))
"""
WITHOUT_TORCH = """
import gymnasium, shapes_env
from shapes_env import exact
shapes_env.parallel_env(num_players=3).reset(seed=0)
shapes_env.Batch(8).step([0] * 8)
gymnasium.make_vec("shapes_env:Shapes-v0", num_envs=8).reset(seed=0)
env = gymnasium.make("shapes_env:Shapes-v0", opponent="pretrained", seat=1, render_mode="rgb_array")
env.reset(seed=0)
assert env.render().ndim == 3
print(exact.grade("trader", goal=2).score_vs_optimal, *exact.quick_grade("trader", goal=2).interval)
"""


@pytest.fixture(scope="module", autouse=True)
def _one_kernel_cache(tmp_path_factory):
    """The installations have the same source, so each kernel need be compiled only once."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # pip compiles nothing here, so first imports must
        patch.setenv("NUMBA_CACHE_DIR", os.environ.get("NUMBA_CACHE_DIR", str(tmp_path_factory.mktemp("kernels"))))
        yield


def run(*command, cwd=None, status=0, typed=""):
    # A PYTHONPATH could stand in for what the installation lacks.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    result = subprocess.run(
        list(map(str, command)), cwd=cwd, env=environment, input=typed, capture_output=True, text=True
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result


def pip(scripts, *arguments):
    return run(scripts / "python", "-m", "pip", *arguments).stdout


def install(scripts, *requirements):
    pip(scripts, "install", "--no-compile", "--constraint", ROOT / "constraints.txt", *requirements)


def installed_names(scripts):
    return {each["name"].lower().replace("_", "-") for each in json.loads(pip(scripts, "list", "--format", "json"))}


@contextmanager
def with_all_dependencies(venv):
    """The `bin` of a new virtual environment that has what shapes-env requires, and none of its extras."""
    run(sys.executable, ROOT / ".ci/new_venv.py", venv)
    yield venv / "bin"
    shutil.rmtree(venv)


def built_wheel(project, folder):
    """It is built from the sdist, so it shows that the sdist is complete too."""
    run(sys.executable, "-m", "build", "--outdir", folder, project)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def whole_wheel(tmp_path_factory):
    return built_wheel(ROOT, tmp_path_factory.mktemp("whole-wheel"))


@pytest.fixture(scope="module")
def light_wheel(tmp_path_factory):
    return built_wheel(LIGHT, tmp_path_factory.mktemp("light-wheel"))


@pytest.fixture(scope="module")
def scripts(whole_wheel, tmp_path_factory):
    with with_all_dependencies(tmp_path_factory.mktemp("whole")) as scripts:
        install(scripts, whole_wheel)
        yield scripts


@pytest.fixture
def shapes(scripts, tmp_path):
    return lambda *arguments: json.loads(run(scripts / "shapes", *arguments, "--json", cwd=tmp_path).stdout)


@pytest.fixture(scope="module")
def light(tmp_path_factory):
    """The `bin` of an empty virtual environment, after the README's command for the light install."""
    assert f"pip install path/to/clone/{LIGHT.relative_to(ROOT)} " in (ROOT / "README.md").read_text(encoding="utf-8")
    venv = tmp_path_factory.mktemp("light")
    run(sys.executable, "-m", "venv", venv)
    install(venv / "bin", LIGHT)
    yield venv / "bin"
    shutil.rmtree(venv)


def files_in(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist() if ".dist-info/" not in name}


def metadata_of(wheel):
    return next(metadata.distributions(path=[str(wheel)]))


def requirements_of(wheel, extra=""):
    requirements = map(Requirement, metadata_of(wheel).requires)
    wanted = [each for each in requirements if each.marker is None or each.marker.evaluate({"extra": extra})]
    return {(each.name, each.specifier) for each in wanted}


def advised(errors):
    """The requirements in the `pip install` that ends an error message."""
    return shlex.split(errors.splitlines()[-1].partition("pip install ")[2])


def make_project(folder, marker):
    """A user's project, whose folders have the names of ours."""
    for name in ("agents", "training", "configs"):
        (folder / name).mkdir()
        (folder / name / marker).touch()
    (folder / "agents/mine.py").write_text(TRADER)


@pytest.mark.parametrize(
    ("wheel", "source"),
    [
        ("whole_wheel", ROOT),
        ("whole_wheel", f"git+{ROOT.as_uri()}"),
        ("light_wheel", LIGHT),
        ("light_wheel", f"git+{ROOT.as_uri()}#subdirectory=packaging/light"),
    ],
    ids=["clone", "git", "light clone", "light git"],
)
def test_every_way_installs_what_the_wheel_does(request, wheel, source, tmp_path):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, source)
    built, expected = next(tmp_path.glob("*.whl")), request.getfixturevalue(wheel)
    assert built.name == expected.name
    assert files_in(built).keys() == files_in(expected).keys()
    assert metadata_of(built).requires == metadata_of(expected).requires
    assert "shapes = " in metadata_of(built).read_text("entry_points.txt")


def test_the_light_wheel_is_the_whole_one_without_the_libraries_for_training(whole_wheel, light_wheel):
    assert files_in(light_wheel) == files_in(whole_wheel)
    assert light_wheel.name == whole_wheel.name.replace("shapes_env", "shapes_env_light")
    assert {name for name, _ in requirements_of(whole_wheel) - requirements_of(light_wheel)} == FOR_TRAINING
    assert requirements_of(light_wheel, "train") == requirements_of(whole_wheel)
    assert requirements_of(light_wheel, "tune") == requirements_of(whole_wheel, "tune")
    assert FOR_TRAINING.isdisjoint(name for name, _ in requirements_of(light_wheel, "web"))


def test_it_works_from_an_empty_folder(scripts, shapes, tmp_path):
    packages = run(scripts / "python", "-c", SCRIPT, cwd=tmp_path).stdout.split()
    assert packages == ["shapes_agents", "shapes_app", "shapes_env", "shapes_training"]
    assert run(scripts / "shapes", "--version", cwd=tmp_path).stdout.startswith("shapes-env ")
    assert shapes("evaluate", "pretrained", "--against", "roller", "--games", "1000", "--raw")["score"] > 0.65


@pytest.mark.parametrize("marker", ["notes.py", "__init__.py"], ids=["folders", "packages"])
def test_a_users_agents_folder_is_theirs(shapes, marker, tmp_path):
    make_project(tmp_path, marker)
    mine, trader = (shapes("grade", agent, "--rule", "goal=2") for agent in ("agents.mine:policy", "trader"))
    assert mine["score_vs_optimal"] == pytest.approx(trader["score_vs_optimal"])


def test_a_users_config_extends_a_preset_and_trains_against_their_agent(shapes, tmp_path):
    make_project(tmp_path, "__init__.py")
    (tmp_path / "configs/mine.yaml").write_text(
        "extends: smoke\ntotal_steps: 4096\nleague:\n  opponents: {'agents.mine:policy': 1}"
    )
    result = shapes("train", "configs/mine.yaml")
    assert result["steps"] == 4096
    assert {"agent.safetensors", "report.html"} <= {path.name for path in (tmp_path / result["run"]).iterdir()}


@pytest.mark.parametrize(("command", "extra"), [("sweep smoke", "tune"), ("export pretrained", "onnx")])
def test_a_missing_extra_gives_one_line_with_the_install_command(scripts, command, extra, tmp_path):
    (line,) = run(scripts / "shapes", *command.split(), cwd=tmp_path, status=2).stderr.splitlines()
    assert line.endswith(f'pip install ".[{extra}]"')
    assert not list(tmp_path.iterdir())


def test_the_light_install_is_consistent_and_has_no_library_for_training(light):
    assert "No broken requirements" in pip(light, "check")
    assert installed_names(light) & {*FOR_TRAINING, "shapes-env", "shapes-env-light"} == {"shapes-env-light"}


def test_the_light_install_runs_the_environments_the_grader_and_the_shipped_agent(light, tmp_path):
    score, low, high = map(float, run(light / "python", "-c", WITHOUT_TORCH, cwd=tmp_path).stdout.split())
    assert low < score < high


def test_the_light_install_runs_the_commands_that_do_not_train(light, tmp_path):
    for command in (
        "solve --charts charts",
        "grade trader",
        "evaluate heuristic --games 200",
        "tournament trader greedy --games 200",
        "play --record game.json",
    ):
        run(light / "shapes", *command.split(), "--rule", "goal=2", cwd=tmp_path, typed="roll\n" * 100)
    assert "luck" in run(light / "shapes", "review", "game.json", cwd=tmp_path).stdout
    assert list((tmp_path / "charts").glob("*.png"))


def test_the_light_install_records_the_q_learning_example_and_compares_it(light, tmp_path):
    example = ROOT / "examples/q_learning.py"
    run(light / "python", example, "--goal", "2", "--steps", "200000", "--out", "recording", cwd=tmp_path)
    rows = [json.loads(line) for line in (tmp_path / "recording/metrics.jsonl").read_text().splitlines()]
    assert rows[-1]["steps"] > rows[0]["steps"]
    assert 0.4 < rows[-1]["score_vs_optimal"] < 0.51

    comparison = run(light / "shapes", "compare", "recording", "--plot", "curves.png", "--json", cwd=tmp_path)
    (group,) = json.loads(comparison.stdout)["groups"]
    assert group["score_vs_optimal"]["median"] == rows[-1]["score_vs_optimal"]
    assert (tmp_path / "curves.png").exists()


@pytest.mark.parametrize(
    ("command", "needed"),
    [
        ("shapes train smoke", FOR_TRAINING),
        ("shapes exploit trader --rule goal=2", FOR_TRAINING),
        (f"shapes grade {shlex.quote(str(SB3_ZIP))} --rule goal=3", FOR_TRAINING),
        ("shapes sweep smoke", {*FOR_TRAINING, "optuna", "ray"}),
        ("shapes export pretrained", {"onnx", "onnxruntime"}),
        ("shapes serve", {"fastapi", "uvicorn"}),
        ("python -c 'from shapes_training import train'", FOR_TRAINING),
        ("python -c 'from shapes_training import LeagueVecEnv'", FOR_TRAINING),
        ("python -c 'from shapes_agents.adapters import from_torch'", FOR_TRAINING),
        ("python -c 'import shapes_training.libraries.networks'", FOR_TRAINING),
        ("python -c 'import shapes_training.libraries.torchrl'", {*FOR_TRAINING, "torchrl"}),
        ("python -c 'import shapes_env.openspiel'", {"open-spiel"}),
    ],
    ids=[
        "train",
        "exploit",
        "zip",
        "sweep",
        "export",
        "serve",
        "train()",
        "VecEnv",
        "adapters",
        "networks",
        "torchrl",
        "openspiel",
    ],
)
def test_what_needs_more_than_the_light_install_names_the_libraries(light, command, needed, tmp_path):
    program, *arguments = shlex.split(command)
    errors = run(light / program, *arguments, cwd=tmp_path, status=2 if program == "shapes" else 1).stderr
    assert {Requirement(each).name for each in advised(errors)} == needed
    assert not list(tmp_path.iterdir())


def test_a_light_install_gains_training_as_advised_and_can_make_way_for_the_whole(light_wheel, whole_wheel, tmp_path):
    with with_all_dependencies(tmp_path / "venv") as scripts:
        pip(scripts, "uninstall", "--yes", *FOR_TRAINING - {"torch"})  # torch may be a download of several GB
        install(scripts, light_wheel)
        train = [scripts / "shapes", "train", "smoke", "--rule", "goal=2", "--set", "total_steps=4096", "--out", "run"]

        install(scripts, *advised(run(*train, cwd=tmp_path, status=2).stderr))
        run(*train, cwd=tmp_path)
        assert {"agent.safetensors", "tensorboard"} <= {path.name for path in (tmp_path / "run").iterdir()}
        assert "No broken requirements" in pip(scripts, "check")
        assert "shapes-env" not in installed_names(scripts)

        # Someone who has put one distribution over the other removes both, and installs one.
        install(scripts, whole_wheel)
        pip(scripts, "uninstall", "--yes", "shapes-env", "shapes-env-light")
        install(scripts, whole_wheel)
        assert "shapes-env-light" not in installed_names(scripts)
        run(scripts / "shapes", "grade", "run", "--quick", cwd=tmp_path)
