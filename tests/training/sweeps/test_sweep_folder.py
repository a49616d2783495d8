import shutil
from pathlib import Path

import pytest

from shapes_env import InputError
from shapes_training import load_config
from shapes_training.sweeps import Sweep, load_plan
from shapes_training.sweeps.folder import Setting, Trial, write_best, write_plan, write_setting

FIXTURES = Path(__file__).parents[2] / "fixtures"


@pytest.fixture
def sweep_of(tmp_path):
    def start(text):
        (tmp_path / "sweep.yaml").write_text(f"config: smoke\n{text}")
        sweep = Sweep(tmp_path, load_plan(tmp_path / "sweep.yaml"))
        write_plan(sweep)
        return sweep

    return start


def add_setting(sweep, *scores, status="finished"):
    """Record the grid's next setting, with a score for each seed."""
    number = len(sweep.settings)
    trials = [Trial(seed, status, 4000, [(1.0, score)]) for seed, score in enumerate(scores)]
    sweep.settings.append(Setting(number, sweep.plan.grid_point(number), trials))
    write_setting(sweep, sweep.settings[-1])
    write_best(sweep)


def test_the_best_config_has_the_best_mean_among_the_finished_settings(sweep_of):
    sweep = sweep_of("seeds: 2\ngrid: {ppo.gamma: [0.5, 1, 0.7]}")
    add_setting(sweep, 0.9, 0.1)
    add_setting(sweep, 0.6, 0.6)
    add_setting(sweep, 0.8, 0.8, status="stopped")
    assert [setting.number for setting in sweep.ranking] == [1, 0, 2]
    assert load_config(sweep.best_config_file) == sweep.plan.config({"ppo.gamma": 1}, 0)
    assert Sweep.open(sweep.path) == sweep


def test_the_least_exploitable_setting_is_best_and_the_command_shows_it_first(sweep_of, shapes):
    sweep = sweep_of("objective: exploitability\ngrid: {ppo.gamma: [0.5, 0.25]}")
    add_setting(sweep, 0.0005)
    add_setting(sweep, 0.00025)
    best = load_config(sweep.best_config_file)
    assert (best.ppo.gamma, best.monitor.exploitability) == (0.25, True)
    assert "with an exploitability of 0.00025" in sweep.best_config_file.read_text()
    title, header, _, first, *_ = shapes("sweep", "--resume", sweep.path).stdout.splitlines()
    assert "exploitability (lower is better)" in title
    assert (header.split()[2], first.split()[:3]) == ("exploitability", ["1", "0.25", "0.00025"])


@pytest.mark.parametrize(("old", "new"), [("\nseed: 0", "\nseed: 0 # my note"), ("\nseed: 0", "\nseed: 1")])
def test_the_best_config_follows_the_sweep_until_someone_edits_it(sweep_of, old, new):
    sweep = sweep_of("grid: {ppo.gamma: [0.5, 0.6, 0.7]}")
    path = sweep.best_config_file
    for gamma in (0.5, 0.6):
        add_setting(sweep, gamma)
        assert load_config(path).ppo.gamma == gamma
    path.write_text(edited := path.read_text().replace(old, new))
    with pytest.warns(UserWarning, match="has been edited.*setting-002"):
        add_setting(sweep, 0.7)
    assert path.read_text() == edited


def test_a_best_config_of_version_1_does_not_pass_for_edited(tmp_path):
    sweep = Sweep.open(shutil.copytree(FIXTURES / "sweep-v1", tmp_path / "sweep"))
    other = sweep.ranking[1]
    other.trials[0].curve.append((1.0, 0.99))
    write_best(sweep)
    assert load_config(sweep.best_config_file) == sweep.plan.config(other.values, 5)


def test_a_setting_that_lost_its_record_is_not_drawn_again_over_its_runs(sweep_of, tmp_path):
    add_setting(sweep_of(""), 0.5)
    (tmp_path / "setting-000" / "seed-0").mkdir()
    (tmp_path / "setting-000" / "setting.json").unlink()
    with pytest.raises(InputError, match=r"setting\.json is missing"):
        Sweep.open(tmp_path)


@pytest.mark.parametrize("name", ["sweep.json", "setting-000/setting.json"])
def test_a_damaged_or_newer_record_is_refused(sweep_of, tmp_path, name):
    add_setting(sweep_of(""), 0.5)
    content = (tmp_path / name).read_text()
    for damaged, cause in [
        (content[:-20], "is damaged"),
        ("[]", "is damaged"),
        (content.replace('"seed', '"sead'), "is damaged"),
        (content.replace('"version": 2', '"version": 3', 1), "format version 3"),
    ]:
        (tmp_path / name).write_text(damaged)
        with pytest.raises(InputError, match=cause):
            Sweep.open(tmp_path)
