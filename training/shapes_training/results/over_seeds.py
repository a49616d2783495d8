"""What some seeds say about their learner, by the measures of Agarwal et al. (2021), "Deep reinforcement learning at
the edge of the statistical precipice". Each function takes `(seeds, games)` figures.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.base.display import Table, interval_text

_RESAMPLES = 2000
_MOST_RIVALS = 6
"""In a table. With more columns it would outgrow the page."""


@dataclass(frozen=True)
class OverSeeds:
    seeds: int
    iqm: float
    interval: tuple[float, float] | None
    """95%. One seed gives none."""
    beats: dict[str, float]
    """By each other learner's name, the probability of improvement on it."""


def interquartile_mean(figures: Array) -> float:
    from scipy import stats  # slow to import, and every run's report imports this module

    return float(stats.trim_mean(figures, 0.25, axis=None))


def iqm_interval(figures: Array, limits: tuple[float, float]) -> tuple[float, float] | None:
    """Student's interval with the bootstrap's standard error.

    The bootstrap's own percentiles never leave the range of the seeds, which for three misses the truth a quarter of
    the time. Whole seeds are drawn, since one run plays all the games, and so is good or bad in them together.
    """
    from scipy import stats

    seeds = len(figures)
    if seeds < 2:
        return None

    def of_resamples(drawn: Array, axis: int) -> Any:
        return stats.trim_mean(figures[drawn].reshape(*drawn.shape[:-1], -1), 0.25, axis=axis)

    rng = np.random.default_rng(0)
    resampled = stats.bootstrap(
        [np.arange(seeds)], of_resamples, n_resamples=_RESAMPLES, method="percentile", random_state=rng
    )
    margin = stats.t.ppf(0.975, seeds - 1) * resampled.standard_error * np.sqrt(seeds / (seeds - 1))
    low, high = np.clip(interquartile_mean(figures) + np.array([-margin, margin]), *limits).tolist()
    return low, high


def probability_of_improvement(own: Array, other: Array, tie: Array | float = 0.0) -> float:
    """That a seed of `own` has a higher figure than one of `other`, in a drawn game. Within `tie`, it counts half."""
    leads = own[:, None] - other[None]
    return float(np.where(np.abs(leads) <= tie, 0.5, leads > 0).mean())


def over_seeds(
    learners: Mapping[str, Array], lower_is_better: bool, limits: tuple[float, float], tie: Array | float = 0.0
) -> dict[str, OverSeeds]:
    """`limits` are the lowest and the highest that the figure can be."""
    sign = -1 if lower_is_better else 1
    results = {}
    for name, own in learners.items():
        rivals = (rival for rival in learners if rival != name)
        beats = {rival: probability_of_improvement(sign * own, sign * learners[rival], tie) for rival in rivals}
        results[name] = OverSeeds(len(own), interquartile_mean(own), iqm_interval(own, limits), beats)
    return results


def over_seeds_table(figure: str, results: Mapping[str, OverSeeds], drawn: str = "") -> Table:
    """`drawn` says what else is drawn, besides a seed of each learner."""
    rivals = list(results)[:_MOST_RIVALS] if len(results) > 1 else []
    title = f"The interquartile mean (IQM) of {figure}, with its 95% bootstrap interval over the seeds."
    if rivals:
        title += f"\nUnder 'beats N' is the probability that one of its seeds does better than one of row N{drawn}."
    rows = [
        [
            *(str(place), name, str(each.seeds), f"{each.iqm:.5f}"),
            "-" if each.interval is None else interval_text(each.interval, 5),
            *("-" if rival == name else f"{each.beats[rival]:.2f}" for rival in rivals),
        ]
        for place, (name, each) in enumerate(results.items(), start=1)
    ]
    header = ["row", "learner", "seeds", "IQM", "95% interval", *(f"beats {row + 1}" for row in range(len(rivals)))]
    return Table(title, header, rows, text_columns=2)
