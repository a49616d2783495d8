"""The mean of a stream of samples, with a 95% interval that holds however skewed they are.

A near-perfect agent loses through rare, costly slips. A sample that has none looks certain, so the normal interval is
far too narrow. Each end here allows for one more sample, the most extreme that there could be on that side, and is a
quantile of the mean under uniformly random (Dirichlet) weights. That is Gaffke's bound: see Learned-Miller and Thomas,
"A New Confidence Interval for the Mean of a Bounded Random Variable", arXiv:1905.06208. The quantile is approximated
from three running moments, so that memory stays constant. For samples of 0 and 1 it is exactly Clopper-Pearson's.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from shapes_env.base.arrays import Array

_TAIL = 0.025


@dataclass
class Mean:
    count: int = 0
    value: float = 0.0
    squares: float = 0.0
    """The sum of the squared deviations from `value`."""
    cubes: float = 0.0
    """The sum of the cubed ones."""

    def add(self, samples: Array) -> None:
        if len(samples) == 0:
            return
        mean = float(samples.mean())
        deviations = samples - mean
        squared = deviations * deviations
        self.merge(Mean(len(samples), mean, float(squared.sum()), float((squared * deviations).sum())))

    def merge(self, other: "Mean") -> None:
        if other.count == 0:
            return
        total = self.count + other.count
        shift = other.value - self.value
        between = shift**2 * self.count * other.count / total
        self.cubes += other.cubes + between * shift * (self.count - other.count) / total
        self.cubes += 3 * shift * (self.count * other.squares - other.count * self.squares) / total
        self.squares += other.squares + between
        self.value += shift * other.count / total
        self.count = total

    @property
    def standard_error(self) -> float:
        return math.sqrt(self.squares / (self.count - 1) / self.count) if self.count > 1 else math.inf


def mean_of_strata(strata: Sequence[Mean]) -> Mean:
    """The plain mean of large strata of about equal size, such as seats. Only the spread within each is error."""
    return Mean(
        count=sum(stratum.count for stratum in strata),
        value=sum(stratum.value for stratum in strata) / len(strata),
        squares=sum(stratum.squares for stratum in strata),
        cubes=sum(stratum.cubes for stratum in strata),
    )


def margins(mean: Mean, lowest: float, highest: float) -> tuple[float, float]:
    """How far the 95% interval reaches below and above the mean, if a sample not yet seen can be so low or so high."""
    below = mean.value - _quantile(mean, lowest, _TAIL)
    above = _quantile(mean, highest, 1 - _TAIL) - mean.value
    return max(below, 0.0), max(above, 0.0)


def score_interval(score: float, below: float, above: float) -> tuple[float, float]:
    """A score's margins as an interval, cut to what a score can be."""
    return max(0.0, score - below), min(1.0, score + above)


def _quantile(mean: Mean, unseen: float, level: float) -> float:
    """A quantile of the Dirichlet-weighted mean of the samples and `unseen`."""
    from scipy.special import betaincinv  # SciPy is slow to import

    extended = replace(mean)
    extended.merge(Mean(1, unseen))
    deviation = math.sqrt(extended.squares / extended.count)
    if deviation < 1e-15:
        return extended.value
    # Stand in for the samples with two values that have the same mean, variance and skewness.
    # The weight that falls on the higher of two values has a beta distribution.
    skewness = extended.cubes / extended.count / deviation**3
    steps_up = math.exp(math.asinh(skewness / 2))
    low, high = extended.value - deviation / steps_up, extended.value + deviation * steps_up
    highs, lows = extended.count / (1 + steps_up**2), extended.count / (1 + steps_up**-2)
    return low + (high - low) * float(betaincinv(highs, lows, level))
