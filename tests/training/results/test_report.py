import json
import shutil
from html.parser import HTMLParser

import pytest
from PIL import Image

from shapes_env import InputError, exact
from shapes_training import Run, evaluate, resume, train
from shapes_training.evaluation.matches import matches_table
from shapes_training.results.comparison import compare
from shapes_training.results.histories import history_of
from shapes_training.results.learning_curves import learning_figure
from shapes_training.results.report import write_report

TINY = {
    "total_steps": 1024,
    "report": False,
    "game.goal": 3,
    "ppo.n_envs": 64,
    "ppo.n_steps": 8,
    "ppo.batch_size": 256,
    "monitor.every": 512,
    "monitor.games": 200,
}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = [], [], []
        self.feed(path.read_text("utf-8"))
        self.text = " ".join(self.texts)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data.strip())


def trained(folder, **overrides):
    usual = {key: value for key, value in TINY.items() if not ("algorithm" in overrides and key.startswith("ppo."))}
    return train("smoke", folder, overrides=usual | overrides, progress=False)


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("runs") / "graded", report=True, **{"monitor.quick_grade": True})


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("runs") / "plain", seed=7, **{"monitor.quick_grade": False})


def with_rows(run, rows, folder):
    shutil.copytree(run, folder)
    (folder / "metrics.jsonl").write_text("".join(f"{json.dumps(row | {'against': 'trader'})}\n" for row in rows))
    return Run.open(folder)


def test_a_run_ends_with_a_report_that_has_every_section_in_one_file(graded):
    page, grade = Page(graded.report_file), exact.quick_grade(graded.agent, games=2000)
    assert f"{grade.score_vs_optimal:.5f}" in page.texts
    assert "{:.5f} to {:.5f}".format(*grade.interval) in page.text
    assert {"random", "roller", "trader", "greedy", "hoarder", "heuristic"} <= set(page.texts)
    assert "An example of each kind" in page.text
    assert "total_steps: 1024" in page.text
    assert page.tags.count("img") == 4
    assert all(link.startswith("data:") for link in page.links)


def test_a_run_that_did_not_solve_the_game_gets_a_report_that_does_not(plain, tmp_path, monkeypatch):
    monkeypatch.setenv("SHAPES_CACHE_DIR", str(tmp_path / "cache"))
    write_report(plain, tmp_path / "report.html")
    assert "monitor.quick_grade is false" in Page(tmp_path / "report.html").text
    assert not (tmp_path / "cache").exists()


def test_a_report_for_six_players_says_what_it_leaves_out(tmp_path):
    run = trained(tmp_path / "six", **{"game.num_players": 6, "monitor.quick_grade": False})
    write_report(run, tmp_path / "report.html", may_solve=True)
    text = Page(tmp_path / "report.html").text
    assert "since it grades only two-player games" in text
    assert "200 games a match. An even share is 0.167" in text


def test_the_curve_is_the_distance_from_perfect_play(graded):
    by_steps, by_seconds = learning_figure(compare([graded.path]).groups, {}).axes
    rows = graded.metrics
    assert by_steps.lines[0].get_xydata().tolist() == [[row["steps"], 0.5 - row["score_vs_optimal"]] for row in rows]
    assert list(by_seconds.lines[0].get_xdata()) == [row["seconds"] for row in rows]
    assert by_steps.get_yscale() == "log"


def test_the_results_are_the_table_that_the_terminal_shows(graded):
    (row,) = matches_table([evaluate(graded, "greedy", 200)]).rows
    assert " ".join(row) in Page(graded.report_file).text


def test_a_comparisons_page_has_what_the_command_prints_and_names_stay_text(graded, plain, shapes, tmp_path):
    name = "_<script>$x^$ & 骰"
    shutil.copytree(graded, tmp_path / "runs" / name)
    other = Run(shutil.copytree(plain, tmp_path / "runs" / "other"))
    other.config_file.write_text(other.config_file.read_text().replace("n_steps: 8", "n_steps: 4"))
    result = shapes("compare", "runs", "--out", "both.html", "--plot", "curve.png")
    page = Page(tmp_path / "both.html")
    for word in (name, "other", "The settings that differ.", "ppo.n_steps", f"{plain.metrics[-1]['score']:.3f}"):
        assert word in page.texts
        assert word in result.stdout
    assert (page.tags.count("img"), page.tags.count("script")) == (2, 0)
    assert Image.open(tmp_path / "curve.png").format == "PNG"
    assert "Warning" not in result.stderr


def test_the_command_sends_several_runs_to_compare(graded, plain, shapes, tmp_path):
    for run in (graded, plain):
        shutil.copytree(run, tmp_path / "runs" / run.path.name)
    assert "shapes compare runs --out" in shapes("report", "runs", status=2).stderr
    assert "shapes compare runs/graded runs/plain" in shapes("report", "runs/graded", "runs/plain", status=2).stderr
    assert "not a run folder" in shapes("report", "nowhere", status=2).stderr


def test_the_command_remakes_the_runs_own_report_and_replaces_no_other_page(plain, shapes, tmp_path):
    run = Run(shutil.copytree(plain, tmp_path / "<b>run"))
    write_report(run, run.report_file)
    shapes("report", run.path)
    page = Page(run.report_file)
    assert "leaves out" not in page.text  # the command may solve a small game
    assert ("<b>run" in page.texts, "b" in page.tags) == (True, False)

    assert "--overwrite" in shapes("report", run.path, "--out", run.report_file, status=2).stderr
    (tmp_path / "mine.png").write_text("precious")
    assert "--overwrite" in shapes("report", run.path, "--curve", "mine.png", status=2).stderr
    run.report_file.write_text("precious")
    assert "--overwrite" in shapes("report", run.path, status=2).stderr
    assert run.report_file.read_text() == "precious"


def test_a_run_keeps_another_page_in_the_place_of_its_report(plain, tmp_path):
    run = Run(shutil.copytree(plain, tmp_path / "run"))
    run.report_file.write_text("precious")
    with pytest.warns(UserWarning, match="is not a report, so it stays"):
        resume(run, overrides={"report": True})
    assert run.report_file.read_text() == "precious"


def test_damaged_metrics_are_refused_with_their_line(plain, tmp_path):
    shutil.copytree(plain, tmp_path / "run")
    (tmp_path / "run" / "metrics.jsonl").write_text('{"steps": 1, "seconds": 1, "score": "high"}\n')
    with pytest.raises(InputError, match="line 1 has no number for 'score'"):
        write_report(Run.open(tmp_path / "run"), tmp_path / "report.html")


def test_rows_have_the_intervals_of_their_scores(graded):
    row = graded.metrics[-1]
    assert (row["score_low"], row["score_high"]) == evaluate(graded, "trader", 200, luck_adjustment=False).interval
    grade = exact.quick_grade(graded.agent, games=200)
    assert (row["score_vs_optimal_low"], row["score_vs_optimal_high"]) == grade.interval


def test_a_resumed_run_has_a_band_only_where_its_rows_have_intervals(graded, tmp_path):
    first, last = graded.metrics
    older = {key: value for key, value in first.items() if not key.endswith(("_low", "_high"))}
    run = with_rows(graded, [older, last], tmp_path / "run")
    by_steps, _ = learning_figure(compare([run.path]).groups, {}).axes
    band = {tuple(corner) for corner in by_steps.collections[0].get_paths()[0].vertices}
    assert band == {(last["steps"], 0.5 - last[f"score_vs_optimal_{end}"]) for end in ("low", "high")}
    assert len(by_steps.lines[0].get_xdata()) == 2


def test_half_an_interval_is_refused_as_damage(graded, tmp_path):
    row = {key: value for key, value in graded.metrics[0].items() if key != "score_high"}
    with pytest.raises(InputError, match="line 1 has no number for 'score_high'"):
        history_of(with_rows(graded, [row], tmp_path / "run"))


def test_a_report_on_dqn_has_its_exploitability_and_only_its_own_settings(tmp_path):
    small = {"dqn.n_envs": 64, "dqn.batch_size": 64, "total_steps": 512, "monitor.quick_grade": False}
    run = trained(tmp_path / "dqn", algorithm="dqn", **small)
    run = with_rows(run, [row | {"exploitability": 0.01234} for row in run.metrics], tmp_path / "graded")
    write_report(run, run.report_file)
    page = Page(run.report_file)
    assert {"DQN", "0.01234"} <= set(page.texts)
    assert "exploration_rate" in page.text
    assert "gae_lambda" not in page.text
    by_steps = learning_figure(compare([run.path]).groups, {}).axes[0]
    assert by_steps.lines[0].get_xydata().tolist() == [[512, 0.01234]]


def test_seeds_of_one_config_are_one_line(graded, tmp_path):
    for seed, score in enumerate([0.4, 0.49, 0.48]):
        rows = [row | {"score_vs_optimal": score} for row in graded.metrics]
        run = with_rows(graded, rows, tmp_path / "ppo" / f"seed-{seed}")
        run.config_file.write_text(run.config_file.read_text().replace("seed: 0", f"seed: {seed}"))
    figure = learning_figure(compare([tmp_path]).groups, {})
    (median,) = figure.axes[0].lines
    assert median.get_ydata() == pytest.approx([0.02, 0.02])
    assert [text.get_text() for text in figure.legends[0].texts] == ["ppo, 3 seeds"]
