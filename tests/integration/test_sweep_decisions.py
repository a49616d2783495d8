"""Tune's search and scheduler as a sweep sets them up, told made-up scores. No Ray starts."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

from shapes_training.sweeps import Sweep, load_plan
from shapes_training.sweeps.folder import Setting, Trial
from shapes_training.sweeps.plan import OBJECTIVES

pytestmark = pytest.mark.integration


@pytest.fixture
def sweep_of(tmp_path):
    def start(text):
        (tmp_path / "sweep.yaml").write_text(f"config: smoke\n{text}")
        return Sweep(tmp_path, load_plan(tmp_path / "sweep.yaml"))

    return start


def searcher_of(sweep):
    from shapes_training.sweeps.tuning import SettingSearcher

    return SettingSearcher(sweep)


def draw(searcher, count, score_of):
    """Draw settings one after another, and finish each with the score of its values."""
    sweep = searcher.sweep
    for trial_id in map(str, range(count)):
        setting = sweep.settings[searcher.suggest(trial_id)["setting"]]
        score = score_of(setting.values)
        setting.trials = [Trial(seed, "finished", 1, [(1.0, score)]) for seed in sweep.plan.seeds]
        searcher.on_trial_complete(trial_id, {"merit": OBJECTIVES[sweep.plan.objective].merit(score)})


@pytest.mark.parametrize("stretches", [[40], [5] * 8], ids=["at once", "resumed"])
@pytest.mark.parametrize(("objective", "perfect"), [("quick_grade", 1), ("exploitability", 0)])
def test_the_search_closes_in_on_the_best_value(sweep_of, objective, perfect, stretches):
    sweep = sweep_of(f"objective: {objective}\nsamples: 40\nsearch: {{ppo.gae_lambda: {{low: 0, high: 1}}}}")
    for count in stretches:
        draw(searcher_of(sweep), count, lambda values: abs(perfect - abs(values["ppo.gae_lambda"] - 0.3)))
    drawn = [setting.values["ppo.gae_lambda"] for setting in sweep.settings]
    misses = np.abs(np.array(drawn) - 0.3)
    assert len(set(drawn[:10])) == 10
    assert np.median(misses[20:]) < np.median(misses[:10])
    assert abs(perfect - sweep.best.score) < 0.03


def test_each_grid_point_has_its_own_search_and_a_sweep_repeats(sweep_of):
    text = "grid: {ppo.gamma: [0.1, 0.9]}\nsamples: 30\nsearch: {ppo.gae_lambda: {low: 0, high: 1}}"
    sweep, again = sweep_of(text), sweep_of(text)
    for each in (sweep, again):
        draw(searcher_of(each), 60, lambda values: 1 - abs(values["ppo.gae_lambda"] - values["ppo.gamma"]))
    late = [setting.values["ppo.gae_lambda"] for setting in sweep.settings[30:]]
    assert np.median(late[::2]) < 0.3 < 0.7 < np.median(late[1::2])
    assert again == sweep


def test_the_search_moves_away_from_settings_that_fail(sweep_of):
    sweep = sweep_of("samples: 40\nsearch: {ppo.gae_lambda: {low: 0, high: 1}}")
    searcher, failed = searcher_of(sweep), []
    for trial_id in map(str, range(40)):
        value = json.loads(searcher.suggest(trial_id)["values"])["ppo.gae_lambda"]
        failed.append(value > 0.4)
        searcher.on_trial_complete(trial_id, None if failed[-1] else {"merit": 0.5}, error=failed[-1])
    assert np.mean(failed[20:]) < 0.3  # a random search would fail 60% of the time


def test_a_resumed_grid_does_the_seeds_that_were_cut_short_failed_or_not_begun(sweep_of):
    sweep = sweep_of("seeds: 2\ngrid: {ppo.gamma: [0.1, 0.2, 0.3]}")
    sweep.settings = [
        Setting(0, {"ppo.gamma": 0.1}, [Trial(0, "finished"), Trial(1, "failed")]),
        Setting(1, {"ppo.gamma": 0.2}, [Trial(0, "running"), Trial(1)]),
    ]
    assert list(searcher_of(sweep).jobs) == [(0, (1,)), (1, (0,)), (1, (1,)), (2, (0,)), (2, (1,))]


@pytest.mark.parametrize(
    ("objective", "decisions"), [("match", ["STOP", "CONTINUE"]), ("exploitability", ["CONTINUE", "STOP"])]
)
def test_resumed_early_stopping_compares_with_the_means_of_earlier_settings(sweep_of, objective, decisions):
    from shapes_training.sweeps.tuning import early_stopper

    sweep = sweep_of(f"objective: {objective}\nseeds: 2\ngrid: {{ppo.gamma: [0.1, 0.2]}}\nearly_stopping: true")
    trials = [Trial(seed, "finished", 4, [(0.25, score), (1.0, 0.9)]) for seed, score in enumerate([0.2, 0.6])]
    sweep.settings = [Setting(0, {"ppo.gamma": 0.1}, trials)]
    for score, decision in zip([0.39, 0.41], decisions, strict=True):
        asha, trial = early_stopper(sweep), SimpleNamespace(trial_id="new")
        asha.on_trial_add(None, trial)
        result = {"share": 0.25, "merit": OBJECTIVES[objective].merit(score)}
        assert asha.on_trial_result(None, trial, result) == decision


@pytest.mark.parametrize(
    ("text", "needs"),
    [
        ("set: {device: cuda}\ngrid: {threads: [1, 2]}", "1 GPU"),
        ("grid: {device: [cpu, 'cuda:1']}", "1 GPU"),
        ("samples: 2\nsearch: {threads: {low: 1, high: 4}}", "4 CPU"),
    ],
)
def test_a_trial_must_fit_on_one_node(sweep_of, text, needs):
    from shapes_training.sweeps.cluster import unmet_need

    plan = sweep_of(text).plan
    assert unmet_need(plan, [{"CPU": 1}, {"CPU": 4, "GPU": 1}]) is None
    assert needs in unmet_need(plan, [{"CPU": 2}, {"CPU": 2}, {"GPU": 1}])
