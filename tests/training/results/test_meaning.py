"""A figure keeps its meaning: whom it was measured against, and which learner it belongs to."""

import csv
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from stable_baselines3.common.callbacks import CheckpointCallback
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from shapes_env import InputError, Rules
from shapes_env.agents.identity import UNKNOWN, identify
from shapes_env.agents.loading import load
from shapes_training import Recorder, Run, resume, train
from shapes_training.results.comparison import compare
from shapes_training.results.learning_curves import learning_figure
from shapes_training.runs.seeds import resume_seeds

FIXTURES = Path(__file__).parents[2] / "fixtures"
TINY = {
    "total_steps": 128,
    "report": False,
    "game": {"goal": 2},
    "network": {"actor": [8], "critic": [8]},
    "ppo": {"n_envs": 32, "n_steps": 2, "batch_size": 64, "n_epochs": 1},
    "monitor": {"every": 64, "games": 20, "quick_grade": False},
}
CHEAP = {"games": 20, "quick_grade": False, "exploitability": False, "goal": 2}


def policy_file(path, triangles):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"def policy(observations, masks):\n    return 2 * (observations[:, 1] >= {triangles})\n")
    return f"{path}:policy"


def sizes(*folders):
    return sorted(len(group.histories) for group in compare(folders).groups)


def csv_rows(folder):
    return list(csv.DictReader(io.StringIO(compare([folder]).as_csv().decode(), newline="")))


def recorded_against(folder, *opponents):
    for number, against in enumerate(opponents):
        Recorder(folder / f"learner-{number}", label=str(number), against=against, **CHEAP).record("trader", 1)
    return compare([folder])


@pytest.mark.parametrize(("other", "triangles"), [("b.py", 5), ("elsewhere/a.py", 5), ("elsewhere/a.py", 20)])
def test_scores_against_two_functions_of_one_name_are_not_ranked(tmp_path, other, triangles):
    opponents = policy_file(tmp_path / "a.py", triangles + 1), policy_file(tmp_path / other, triangles)
    comparison = recorded_against(tmp_path / "runs", *opponents)
    assert comparison.ranked_by is None
    assert len({each.against for each in comparison.standings}) == 2


def test_scores_against_copies_of_one_file_are_ranked(tmp_path):
    opponents = policy_file(tmp_path / "x" / "a.py", 3), policy_file(tmp_path / "y" / "a.py", 3)
    comparison = recorded_against(tmp_path / "runs", *opponents)
    assert (comparison.ranked_by, comparison.standings[0].against) == ("score", "a.py:policy")


@pytest.mark.parametrize(
    ("first", "second", "ranked_by"),
    [
        ("heuristic", "heuristic,circles=3", None),
        ("heuristic,endgame=0,circles=3", "Heuristic, circles=3, endgame=0", "score"),
        (load("heuristic", goal=2), load("heuristic,circles=3", goal=2), None),
        ("trader", load("trader", goal=2), "score"),
    ],
)
def test_a_named_opponent_is_known_by_its_settings_too(tmp_path, first, second, ranked_by):
    assert recorded_against(tmp_path, first, second).ranked_by == ranked_by


def test_a_function_is_known_by_its_probabilities_unless_it_draws_its_own_actions():
    rules, rng = Rules(3, goal=2), np.random.default_rng(0)

    def leaning(weight):
        def policy(observations, masks):
            weights = masks * np.where(np.arange(rules.num_actions) == rules.num_actions - 1, weight, 1)
            return weights / weights.sum(axis=1, keepdims=True)

        return identify(policy, policy, rules)

    def drawing(observations, masks):
        return (masks * (1 + rng.random(masks.shape))).argmax(axis=1)

    assert leaning(1) == leaning(1 + 1e-7) != leaning(1.1)  # they differ only in their gifts
    assert identify(drawing, drawing, rules).fingerprint == UNKNOWN


@pytest.mark.parametrize(("against", "ranked_by"), [("policy", None), ("heuristic", None), ("greedy", "score")])
def test_old_recordings_rank_by_score_only_if_a_name_says_all(recording, tmp_path, against, ranked_by):
    for name, label in [("a-0", "a"), ("a-1", "a"), ("b", "b")]:
        recording(name, {"label": label, "against": against})
    comparison = compare([tmp_path])
    assert comparison.ranked_by == ranked_by
    assert [(each.against, each.finals["score"].median) for each in comparison.standings] == [(against, 0.5)] * 2


def test_each_row_keeps_its_opponent_when_a_resumed_run_takes_another(tmp_path):
    run = train(TINY, tmp_path / "run")
    resume(run, overrides={"total_steps": 192, "monitor.against": "random"})
    resume(run, overrides={"monitor.against": "greedy"})  # with no step left to do
    assert [row["against"] for row in csv_rows(run.path)] == ["trader", "trader", "random"]
    assert all(isinstance(value, int | float) for row in run.metrics for value in row.values())
    board = EventAccumulator(str(run.path / "tensorboard")).Reload()
    assert [[point.step for point in board.Scalars(tag)] for tag in ("score", "score against random")] == [
        [64, 128],
        [192],
    ]
    comparison = compare([run.path])
    assert comparison.standings[0].against == "random"
    panels = learning_figure(comparison.groups, {}, ["steps"]).axes
    assert {axes.get_title("left").split()[2]: list(axes.lines[0].get_xdata()) for axes in panels} == {
        "trader": [64, 128],
        "random": [192],
    }


def test_the_rows_of_old_folders_keep_their_opponent_too(tmp_path):
    folder = shutil.copytree(FIXTURES / "seeds-v1", tmp_path / "seeds")
    runs = resume_seeds(folder, {"monitor.against": "random"})
    assert [[each.name for each in run.opponents] for run in runs] == [
        ["trader", "trader"],
        ["trader", "random"],
        ["random", "random"],
    ]


def test_a_row_that_names_no_opponent_is_refused(run):
    folder = run("ppo")
    (folder / "metrics.jsonl").write_text(json.dumps({"steps": 1, "seconds": 1, "score": 0.5, "against": []}))
    with pytest.raises(InputError, match="a row does not name its opponent"):
        compare([folder])


def test_runs_are_seeds_of_one_only_if_the_files_in_their_leagues_played_alike(tmp_path):
    def trained(name, seed, file, triangles):
        league = {"opponents": [policy_file(tmp_path / file, triangles)]}
        return train(TINY | {"league": league, "seed": seed}, tmp_path / name).path

    first, moved, edited = trained("a", 0, "bot.py", 3), trained("b", 1, "x/bot.py", 3), trained("c", 2, "bot.py", 10)
    assert (sizes(first, moved), sizes(first, edited)) == ([2], [1, 1])


def test_runs_are_seeds_of_one_only_if_they_began_from_the_same_weights(tmp_path):
    starts = [train(TINY | {"seed": seed}, tmp_path / str(seed) / "start").path for seed in (0, 1)]
    a, b, c = (
        train(TINY | {"seed": seed, "start_from": start}, tmp_path / f"run-{seed}").path
        for seed, start in enumerate([starts[0], *starts])
    )
    assert (sizes(a, b), sizes(a, c)) == ([2], [1, 1])


def test_a_callback_of_ones_own_may_make_another_learner(tmp_path):
    plain = train(TINY, tmp_path / "plain").path
    saved = train(TINY | {"seed": 1}, tmp_path / "saved", callback=CheckpointCallback(10**6, tmp_path)).path
    own = train(TINY | {"seed": 2}, tmp_path / "own", callback=lambda *_: True).path
    assert (sizes(plain, saved), sizes(plain, own)) == ([2], [1, 1])


def test_old_runs_of_the_two_kinds_of_ppo_are_two_learners(tmp_path):
    one, every = (Run(shutil.copytree(FIXTURES / "one-seat-run-v1", tmp_path / name)) for name in ("one", "every"))
    assert sizes(tmp_path) == [2]
    every.config_file.write_text(one.config_file.read_text().replace("every_seat: false", "every_seat: true"))
    assert sizes(tmp_path) == [1, 1]


@pytest.mark.parametrize(("goal", "ranked_by"), [(3, "score"), (30, None)])
def test_old_scores_from_games_that_were_cut_sooner_rank_with_no_new_ones(run, tmp_path, goal, ranked_by):
    run("new", settings={"game.goal": goal})
    old = run("old", settings={"game.goal": goal, "ppo.gamma": 0.9})
    (old / "run.json").write_text(json.dumps({"format": "run", "version": 1, "libraries": {}}))
    assert compare([tmp_path]).ranked_by == ranked_by


@pytest.mark.parametrize(
    ("folders", "label", "groups"),
    [
        (["arm0", "arm1"], "PPO", ["PPO (folder=arm0)", "PPO (folder=arm1)"]),
        (["width/64", "width/256"], "PPO", ["PPO (folder=64)", "PPO (folder=256)"]),
        (["ppo/seed-0", "ppo/seed-1"], "PPO", ["PPO"]),
        (["arm0", "arm1"], "mine", ["mine"]),
    ],
)
def test_partly_described_models_merge_only_by_label_or_folder(recording, tmp_path, folders, label, groups):
    for seed, folder in enumerate(folders):
        settings = {"algorithm": "PPO", "league": {}, "wrappers": []}  # as `LeagueCallback` wrote them in version 1
        recording(folder, {"label": label, "settings": settings, "seed": seed})
    comparison = compare([tmp_path])
    assert [group.name for group in comparison.groups] == groups
    assert any("are kept apart" in note for note in comparison.notes) == (len(groups) > 1)


@pytest.mark.parametrize("label", ["-entropy", "=1+1", "+x", "@SUM(A1)", " =1+1", "\uff1d1+1"])
def test_a_label_or_a_folder_stays_text_in_a_spreadsheet(recording, tmp_path, monkeypatch, label):
    monkeypatch.chdir(tmp_path)
    recording(label, {"label": label, "against": "=policy", "seed": -1})
    row = csv_rows(Path(label))[0]
    assert (row["group"], row["folder"], row["against"], row["seed"]) == (f"'{label}", f"'{label}", "'=policy", "-1")


def test_a_control_code_in_a_label_starts_no_new_cell(recording, tmp_path):
    recording("a", {"label": "a\r=1+1\t=2"})
    assert [row["group"] for row in csv_rows(tmp_path)] == [r"a\r=1+1\t=2"] * 2
