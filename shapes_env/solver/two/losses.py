"""A policy's losses against `optimal`. They need no values, so another thread counts them while those settle."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.base.cores import meanwhile
from shapes_env.base.progress import OnProgress, progress
from shapes_env.game.encoding import observations_of
from shapes_env.game.policies import Policy
from shapes_env.solver.core.costs import action_costs
from shapes_env.solver.core.grader import Grader
from shapes_env.solver.core.grid import Grid
from shapes_env.solver.core.kernels.common import CERTAIN
from shapes_env.solver.core.losses import Part, losses_in, sum_losses
from shapes_env.solver.core.mistakes import Losses
from shapes_env.solver.two.iteration import count_visits
from shapes_env.solver.two.solution import Solution

_RARE = 1e-10
"""Positions that arise less often than this in a game are left out."""


class LossCount:
    """It begins on the grids that seem to be the final ones, and again if they were not. Close it afterwards."""

    def __init__(self, grader: Grader[Solution, Array], policy: Policy, solved: Solution) -> None:
        self._grader, self._policy, self._solved = grader, policy, solved
        self._running = ExitStack()
        self._results: dict[tuple[Grid, ...], Callable[[OnProgress], Losses]] = {}

    def begin(self, grids: tuple[Grid, ...]) -> None:
        self.close()
        probs = self._grader.choices({0: self._policy, 1: self._solved._table}, grids)
        work = partial(self._count, grids, probs)
        self._results[grids] = self._running.enter_context(meanwhile(work, self._grader.threads))

    def result(self, grids: tuple[Grid, ...]) -> Losses:
        if grids not in self._results:
            self.begin(grids)
        with progress("Counting the losses", self._grader.shows_progress) as on_progress:
            return self._results[grids](on_progress)

    def close(self) -> None:
        self._results.clear()
        self._running.close()

    def _count(self, grids: tuple[Grid, ...], probs: list[Array], on_progress: OnProgress) -> Losses:
        visits = count_visits(grids, probs, on_progress)
        losses_against = partial(_losses_against, grids, probs[0], visits, self._solved.estimates)
        return sum_losses(losses_against, len(visits), self._grader.threads)


def _losses_against(
    grids: tuple[Grid, ...], probs: Array, visits: Array, solution: Solution, line: int
) -> Iterator[Part]:
    """The losses against one line of the hands of `optimal`."""
    rules, (own, other), exchange_probs = solution.rules, grids, probs[:, line]
    optimal_probs = solution._table.exchange_probs(own, other, line)
    (cells,) = np.nonzero((visits[line] > _RARE) & (exchange_probs != optimal_probs).any(axis=0))
    own_hands, other_circles = np.divmod(cells, other.width)
    observations = observations_of(rules, own.hands[own_hands], other.hands[line * other.width + other_circles])

    exchanges = exchange_probs[:, cells].T / CERTAIN
    played = np.column_stack((1 - exchanges.sum(axis=1), exchanges)).clip(0)
    costs = action_costs(solution.action_win_probabilities(observations))
    yield losses_in(rules, observations, played * visits[line, cells][:, None], costs)
