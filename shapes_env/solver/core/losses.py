"""Counting a policy's losses against `optimal`.

Its shortfall from an even share equals the sum, over all positions, of how often each arises times the win probability
that the move there gives away. So any split of the positions splits the whole loss.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import chain
from typing import NamedTuple

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.base.cores import in_threads
from shapes_env.game.encoding import hands_of, position_of
from shapes_env.rule_options import Rules
from shapes_env.rules import SQUARE
from shapes_env.solver.core.costs import mistake_kind
from shapes_env.solver.core.kernels.common import TIE
from shapes_env.solver.core.mistakes import Losses, Mistake

_COSTLIEST = 20


class Part(NamedTuple):
    """The losses in some positions."""

    by_played_and_best: Array
    by_stage: Array
    costliest: list[Mistake]


def sum_losses(parts_of: Callable[[int], Iterable[Part]], count: int, threads: int) -> Losses:
    """The losses in `count` slices of the positions. The result does not depend on the number of threads."""

    def parts_in(slices: Array) -> list[Part]:
        return [part for number in slices for part in parts_of(number)]

    return losses_from(list(chain.from_iterable(in_threads(parts_in, np.array_split(np.arange(count), threads)))))


def losses_from(parts: list[Part]) -> Losses:
    by_played_and_best = np.sum([part.by_played_and_best for part in parts], axis=0)
    by_stage = np.sum([part.by_stage for part in parts], axis=0)
    costliest = sorted((each for part in parts for each in part.costliest), key=lambda mistake: -mistake.loss)
    kinds: dict[str, float] = defaultdict(float)
    for played, best in np.argwhere(by_played_and_best > 0).tolist():
        kinds[mistake_kind(played, best)] += float(by_played_and_best[played, best])
    largest_first = dict(sorted(kinds.items(), key=lambda item: -item[1]))
    return Losses(float(by_stage.sum()), largest_first, by_stage.tolist(), costliest[:_COSTLIEST])


def losses_in(rules: Rules, observations: Array, frequencies: Array, costs: Array) -> Part:
    """From how many times a game each action is played in some positions, and what it costs."""
    best = np.nanargmin(costs, axis=1)
    lost = frequencies * np.nan_to_num(costs)

    by_played_and_best = np.stack([np.bincount(best, column, rules.num_actions) for column in lost.T])
    leading = hands_of(observations)[:, :, SQUARE].max(axis=1).astype(np.int64)
    costliest = []
    mistakes = np.flatnonzero((costs > TIE) & (lost > 0))
    for cell in mistakes[np.argsort(-lost.ravel()[mistakes])[:_COSTLIEST]]:
        row, played_action = divmod(int(cell), rules.num_actions)
        (me, other, *others), _, gift = position_of(rules, observations[row])
        cost, frequency, loss = (float(each[row, played_action]) for each in (costs, frequencies, lost))
        last = others[0] if others else None
        costliest.append(Mistake(me, other, played_action, int(best[row]), cost, frequency, loss, last, gift))
    return Part(by_played_and_best, np.bincount(leading, lost.sum(axis=1), rules.goal), costliest)
