import numpy as np
import pytest

from shapes_env import exact
from shapes_training.results.charts import drawable
from shapes_training.results.comparison import compare
from shapes_training.results.learning_curves import Curve, band_of, landmarks_for, learning_figure
from shapes_training.results.report import draw_curves


def curve(places, heights):
    return Curve(np.array(places, float), np.array(heights, float))


def panels(folder):
    return learning_figure(compare([folder]).groups, {}).axes


def test_a_band_spans_only_what_every_seed_covers():
    band = band_of([curve([0, 10], [0, 10]), curve([2, 4, 20], [5, 5, 5]), curve([1, 8], [9, 9])], log=False)
    assert [each.tolist() for each in band] == [[2, 4, 8], [2, 4, 5], [5, 5, 8], [9, 9, 9]]


def test_seeds_are_interpolated_as_the_axis_shows_them():
    curves = [curve([0, 2], [1, 0.01]), curve([1], [1])]
    assert band_of(curves, log=True).lowest == pytest.approx([0.1])
    assert band_of(curves, log=False).lowest == pytest.approx([0.505])


@pytest.mark.parametrize("other", [curve([3, 4], [1, 1]), curve([], [])])
def test_seeds_that_do_not_overlap_have_no_band(other):
    assert len(band_of([curve([1, 2], [1, 1]), other], log=True).places) == 0


def test_seeds_are_a_median_with_a_band_and_a_thin_line_where_one_goes_on(recording, tmp_path):
    recording("a", steps=[1, 2], exploitability=[0.1, 0.01])
    recording("b", steps=[1, 2], exploitability=[0.2, 0])
    recording("c", steps=[1, 2, 3], exploitability=[0.6, 0.03, 0.02])
    by_steps = panels(tmp_path)[0]
    median, thin = by_steps.lines
    assert median.get_xydata() == pytest.approx(np.array([[1, 0.2], [2, 0.01]]))
    np.testing.assert_array_equal(thin.get_ydata(), [np.nan, 0.03, 0.02])
    corners = np.unique(by_steps.collections[0].get_paths()[0].vertices, axis=0)
    assert corners == pytest.approx(np.array([[1, 0.1], [1, 0.6], [2, 1e-6], [2, 0.03]]))
    assert (by_steps.get_yscale(), by_steps.get_title("left")) == ("log", "Exploitability (lower is better)")


def test_scores_against_different_opponents_have_panels_of_their_own(recording, tmp_path):
    recording("a", {"label": "a"}, score=[0.1, 0.2])
    recording("b", {"label": "b", "against": "random"}, score=[0.8, 0.9])
    shown = {
        axes.get_title("left"): [y for line in axes.lines for y in line.get_ydata()] for axes in panels(tmp_path)[::2]
    }
    assert shown == {
        "Score against trader (higher is better)": [0.1, 0.2],
        "Score against random (higher is better)": [0.8, 0.9],
    }


@pytest.mark.filterwarnings("error:Glyph")  # matplotlib's word for a box
def test_a_picture_has_no_box_for_a_letter_with_or_without_a_font_for_it(recording, tmp_path):
    """No font has U+0378. Chinese is drawn where this machine has a font for it, and escaped elsewhere."""
    for number, label in enumerate(["基线", "é\u0378"]):
        recording(str(number), {"label": label, "against": "对手"})
    draw_curves(compare([tmp_path]).groups, tmp_path / "curves.png")
    assert drawable("é\u0378") == r"é\u0378"


def test_both_exact_figures_have_a_line_for_trader(recording, tmp_path):
    recording("a", {"rules": {"goal": 2}}, exploitability=[0.1, 0.01], score_vs_optimal=[0.4, 0.49])
    groups = compare([tmp_path]).groups
    figure = learning_figure(groups, landmarks_for(groups))
    trader = exact.grade("trader", goal=2)
    lines = [axes.lines[1].get_ydata()[0] for axes in figure.axes]
    assert lines[:2] == pytest.approx([trader.exploitability] * 2, abs=1e-5)
    assert lines[2:] == pytest.approx([0.5 - trader.score_vs_optimal] * 2, rel=0.25)


@pytest.mark.parametrize("clocks", [["steps"], ["steps", "seconds"]])
def test_no_curve_and_no_other_name_can_cover_a_landmarks_name(recording, tmp_path, clocks):
    recording("a", score_vs_optimal=[0.4, 0.47])
    groups = compare([tmp_path]).groups
    figure = learning_figure(groups, {"score_vs_optimal": {"trader": 0.47, "heuristic": 0.4701}}, clocks)
    figure.draw_without_rendering()
    first, second = (text.get_window_extent() for axes in figure.axes for text in axes.texts)
    assert not first.overlaps(second)
    for name in (first, second):
        assert figure.axes[-1].bbox.x1 < name.x0 < name.x1 <= figure.bbox.x1
