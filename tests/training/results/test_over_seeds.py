import numpy as np
import pytest
from scipy import stats

from shapes_training.results.over_seeds import (
    interquartile_mean,
    iqm_interval,
    over_seeds,
    over_seeds_table,
    probability_of_improvement,
)


def test_the_mean_leaves_out_a_quarter_at_each_end_of_all_seeds_and_games():
    assert interquartile_mean(np.array([[900, 3, 1, 4], [5, -70, 8, 9]])) == (3 + 4 + 5 + 8) / 4


def test_the_probability_of_improvement_is_the_mean_of_each_game_s_mann_whitney_share():
    rng = np.random.default_rng(0)
    own, other = rng.integers(5, size=(4, 6)), rng.integers(4, size=(7, 6))
    expected = stats.mannwhitneyu(own, other, axis=0).statistic.mean() / (4 * 7)
    assert probability_of_improvement(own, other) == pytest.approx(expected)
    assert probability_of_improvement(own + 1e-6, own, tie=2e-6) == 0.5


@pytest.mark.parametrize(("seeds", "games"), [(3, 1), (3, 8), (8, 1)])
def test_the_interval_holds_a_known_truth_and_is_no_wider_than_that_needs(seeds, games):
    """A seed is good or bad in all games together. The figures are symmetric, so the truth is 0."""
    rng = np.random.default_rng(0)
    held = []
    for _ in range(400):
        figures = rng.normal(size=(seeds, 1)) + 0.5 * rng.normal(size=(seeds, games))
        low, high = iqm_interval(figures, (-np.inf, np.inf))
        held.append(low < 0 < high)
    assert 0.92 < np.mean(held) < 0.985


def test_the_table_says_who_beats_whom():
    learners = {"good": np.array([[0.01], [0.02], [0.05]]), "lone": np.array([[0.03]])}
    results = over_seeds(learners, lower_is_better=True, limits=(0, 0.5))
    assert (results["good"].beats, results["good"].interval[0]) == ({"lone": pytest.approx(2 / 3)}, 0)
    assert over_seeds_table("the gap", results).rows[1] == ["2", "lone", "1", "0.03000", "-", "0.33", "-"]
