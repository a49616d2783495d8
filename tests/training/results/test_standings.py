import json
from pathlib import Path

import pytest

from shapes_env import InputError, exact
from shapes_training import Recorder
from shapes_training.results.comparison import Spread, compare, gap_closed

FIXTURES = Path(__file__).parents[2] / "fixtures"


def sizes(comparison):
    return {each.group.name: len(each.group.counted) for each in comparison.standings}


def test_groups_are_ranked_by_their_median_exploitability_and_not_their_best_seed(run, tmp_path):
    for seed, (lucky, steady) in enumerate(zip([0.001, 0.03, 0.05], [0.01, 0.02, 0.06], strict=True)):
        run(f"lucky/seed-{seed}", seed, exploitability=lucky, score=0.6)
        run(f"steady/seed-{seed}", seed, {"algorithm": "dqn"}, exploitability=steady)
    comparison = compare([tmp_path])
    assert (list(sizes(comparison).items()), comparison.ranked_by) == ([("steady", 3), ("lucky", 3)], "exploitability")
    assert comparison.standings[0].finals["exploitability"] == Spread(0.02, 0.01, 0.06)
    assert comparison.notes == []
    steady, lucky = (group["over_seeds"] for group in comparison.document()["groups"])
    assert (steady.iqm, lucky.iqm) == pytest.approx((0.03, 0.027))
    assert (steady.beats, lucky.beats) == ({"lucky": pytest.approx(4 / 9)}, {"steady": pytest.approx(5 / 9)})
    assert steady.interval[0] < 0.01 < 0.06 < steady.interval[1]
    assert "beats 2" in str(comparison)


def test_keys_that_do_not_affect_learning_split_no_group(run, tmp_path):
    run("ppo-a", 0)
    run("ppo-b", 1, {"monitor.every": 7, "report": False, "checkpoint_seconds": 1})
    file = tmp_path / "ppo-b" / "config.yaml"
    file.write_text(file.read_text().replace("train_freq: 4", "train_freq: 8"))
    run("ppo-c", 2, {"schedule_steps": 1000})
    run("other", 0, {"ppo.gamma": 0.5})
    assert sizes(compare([tmp_path])) == {"ppo": 3, "other": 1}


def test_namesakes_show_the_keys_that_differ(run, recording, tmp_path):
    run("a/ppo", 0, {"ppo.gamma": 0.5})
    run("b/ppo", 0, {"ppo.gamma": 0.9})
    run("a/best", 0, {"ppo.gamma": 0.7})
    run("b/best", 0, {"algorithm": "dqn"})
    for name, rate in [("one", 0.1), ("two", 0.1), ("three", 0.2)]:
        recording(name, {"settings": {"optimizer": {"rate": rate}}})
    assert sizes(compare([tmp_path])) == {
        "ppo (ppo.gamma=0.5)": 1,
        "ppo (ppo.gamma=0.9)": 1,
        "best (algorithm=ppo, ...)": 1,
        "best (algorithm=dqn, ...)": 1,
        "mine (optimizer.rate=0.1)": 2,
        "mine (optimizer.rate=0.2)": 1,
    }


def test_the_settings_that_differ_are_listed_with_the_groups_that_have_each_value(run, tmp_path):
    run("a", 0, {"ppo.gamma": 0.5})
    run("b", 1, {"ppo.gamma": 0.9})
    run("c", 2, {"ppo.gamma": 0.9, "game.goal": [3, 2]})
    _, settings, *_ = compare([tmp_path]).describe()
    assert settings.rows == [
        ["game.goal", "[3]", "a, b"],
        ["", "[3, 2]", "c"],
        ["ppo.gamma", "0.5", "a"],
        ["", "0.9", "b, c"],
    ]


def test_recordings_that_say_nothing_about_themselves_are_grouped_by_their_folders(recording, tmp_path):
    for name in ("sarsa/seed-0", "sarsa/seed-1", "q"):
        recording(name, {"label": None})
    assert sizes(compare([tmp_path])) == {"sarsa": 2, "q": 1}


def test_a_folder_counts_once_however_it_is_reached(run, tmp_path):
    folder = run("runs/ppo/seed-0")
    (tmp_path / "link").symlink_to(folder)
    (tmp_path / "runs" / "circle").symlink_to(tmp_path)
    assert sizes(compare([folder, tmp_path / "runs", folder.parent, tmp_path / "link"])) == {"ppo": 1}


def test_a_seed_that_was_run_twice_counts_once_unless_its_figures_differ(run):
    first, again, other = run("ppo-1", score=0.1), run("ppo-2", score=0.1), run("ppo-3", score=0.3)
    comparison = compare([first, again, other])
    assert comparison.standings[0].finals["score"].median == pytest.approx(0.2)
    assert comparison.notes == [
        "ppo-2 is left out: it repeats another folder's seed and figures.",
        "ppo has seed 0 2 times, with different figures, and each counts.",
    ]


def test_different_rules_are_refused_by_name(run, recording):
    folders = [run("short"), recording("hard", {"rules": {"goal": 4, "doubles": "perilous"}})]
    with pytest.raises(InputError, match=r"goal is 3 in .*short and 4 in .*hard; doubles is standard in .* perilous"):
        compare(folders)


def test_a_figure_that_one_seed_lacks_ranks_nothing(run, tmp_path):
    run("a/seed-0", 0, exploitability=0.001, score=0.4)
    run("a/seed-1", 1, score=0.4)
    run("b", 0, {"algorithm": "dqn"}, exploitability=0.1, score=0.6)
    comparison = compare([tmp_path])
    assert (list(sizes(comparison)), comparison.ranked_by) == (["b", "a"], "score")
    assert "exploitability" not in comparison.standings[1].finals
    assert "Not ranked by exploitability: it is missing for a." in comparison.notes


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"monitor.against": "random"}, "different opponents (random, trader)"), ({"game.max_cycles": 5}, "max_cycles")],
)
def test_scores_from_different_matches_rank_nothing(run, settings, cause):
    comparison = compare([run("a", score=0.4), run("b", 0, {"algorithm": "dqn"} | settings, score=0.9)])
    assert (list(sizes(comparison)), comparison.ranked_by) == (["a", "b"], None)
    assert cause in comparison.notes[-1]


def test_seeds_with_different_opponents_have_no_median_score(run):
    (standing,) = compare([run("a-0"), run("a-1", 1, {"monitor.against": "random"})]).standings
    assert (standing.against, list(standing.finals)) == (None, ["steps", "seconds"])


def test_unfinished_seeds_are_left_out_and_named(run, recording, tmp_path):
    run("ppo/seed-0", 0, score=0.6)
    run("ppo/seed-1", 1, steps=[500], score=0.1)
    run("ppo/seed-2", 2, steps=[])
    (tmp_path / "ppo" / "seeds.json").write_text(json.dumps({"version": 1, "seeds": [0, 1, 2, 3]}))
    run("dqn", 0, {"algorithm": "dqn"}, steps=[500])
    recording("whole")
    recording("short", steps=[100])
    comparison = compare([tmp_path])
    assert sizes(comparison) == {"ppo": 1, "dqn": 1, "mine": 2}
    assert comparison.standings[0].finals["score"] == Spread(0.6, 0.6, 0.6)
    notes = "\n".join(comparison.notes)
    assert "seed-1 is unfinished, at 500 of 1,000 steps. The table and the curves leave it out" in notes
    assert "seed-2 is left out" in notes
    assert "seed-3 is left out" in notes
    assert "dqn is unfinished, at 500 of 1,000 steps. Its figures are those so far" in notes
    assert "short may be unfinished" in notes


def test_what_a_recorder_wrote_closes_none_of_the_gap_for_trader_and_all_for_optimal(tmp_path):
    for name in ("trader", "optimal"):
        Recorder(tmp_path / name, label=name, games=2000, exploitability=False, goal=3).record(name, 1)
    comparison = compare([tmp_path])
    assert (list(sizes(comparison)), comparison.ranked_by) == (["optimal", "trader"], "score_vs_optimal")
    assert [each.gap_closed for each in comparison.standings] == [pytest.approx(1, abs=1e-3), pytest.approx(0, abs=0.1)]
    trader, measured = exact.quick_grade("trader", goal=3), comparison.standings[1]
    assert measured.gap_closed == gap_closed(measured.finals["score_vs_optimal"].median, trader.score_vs_optimal)


def test_there_is_no_share_of_a_gap_that_trader_has_closed():
    assert gap_closed(0.49, trader=0.46) == pytest.approx(0.75)
    assert gap_closed(0.49, trader=0.5) is None


def test_a_sweep_of_the_first_release_is_compared_by_setting():
    assert sizes(compare([FIXTURES / "sweep-v1"])) == {"setting-000": 1, "setting-001": 1}


@pytest.mark.parametrize(
    ("about", "figures", "cause"),
    [
        ({"version": 3}, {}, "format version 3, from a newer release"),
        ({"version": None}, {}, "is damaged"),
        ({"settings": []}, {}, "is damaged: its 'settings'"),
        ({"rules": {"goal": 0}}, {}, "is damaged. goal"),
        ({"rules": {"jokers": 2}}, {}, "'jokers', from a newer release"),
        ({}, {"exploitability": float("nan")}, "line 2 has no number for 'exploitability'"),
        ({}, {"steps": [2, 1]}, "line 2 has fewer steps"),
    ],
)
def test_a_damaged_or_newer_recording_is_refused(recording, about, figures, cause):
    with pytest.raises(InputError, match=cause):
        compare([recording("mine", about, **figures)])


def test_a_mistyped_or_empty_folder_is_refused(run, tmp_path):
    with pytest.raises(InputError, match=r"nothing to compare.*holds no run"):
        compare([tmp_path])
    with pytest.raises(InputError, match=r"There is no folder .*dqm"):
        compare([run("ppo"), tmp_path / "dqm"])


def test_runs_that_differ_in_the_house_rules_that_they_drew_say_so(run, tmp_path):
    run("drawn", 0, {"game.doubles": "random"})
    run("fixed", 0, {"network.reads_rules": True})
    text = str(compare([tmp_path]))
    assert "game.doubles" in text
    assert "drawn learned a mix of games" in text
    assert "fixed learned" not in text
