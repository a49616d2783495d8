"""A grade with its mistakes, from a sample of games. It needs a fraction of the time and memory of an exact one."""

from dataclasses import dataclass, replace

import numpy as np

from shapes_env import exact
from shapes_env.base.arrays import Array
from shapes_env.base.display import Block, Displayed
from shapes_env.engine.playouts import play_games
from shapes_env.engine.runner import Moves
from shapes_env.exact.quick import given_away_by, grade_games
from shapes_env.game.policies import Policy
from shapes_env.solver.core.costs import action_costs, mistake_kind
from shapes_env.solver.core.kernels.common import TIE
from shapes_env.solver.core.losses import losses_from, losses_in
from shapes_env.solver.core.mistakes import POSITIONS_SHOWN, UNIT, kinds_table, mistakes_table

FEWEST_TIMES = 3
"""Among many rare mistakes some are always seen once or twice, and would then seem to be the costliest."""
LARGE_SHARE = 0.05
"""A kind of mistake with this share of the loss gets an example."""


@dataclass(frozen=True)
class SampledGrade(Displayed):
    grade: exact.QuickGrade
    games: int
    losses: exact.Losses
    """Its splits count every mistake, and `costliest` only those that recur."""
    examples: list[exact.Mistake]
    """One of each large kind, the largest kind first. It is one that recurs, if any does."""

    def describe(self) -> list[Block]:
        games = f"{self.games:,} games against optimal"
        if not self.examples:
            return [f"It made no mistake in {games}."]
        examples = f"An example of each kind that has {LARGE_SHARE:.0%} of the loss or more."
        blocks: list[Block] = [UNIT, kinds_table(self.losses), mistakes_table(examples, self.examples)]
        if self.losses.costliest:
            title = f"The costliest positions where it erred at least {FEWEST_TIMES} times, by loss a game."
            blocks.append(mistakes_table(title, self.losses.costliest[:POSITIONS_SHOWN]))
        else:
            blocks.append(f"No mistake arose {FEWEST_TIMES} times in one position.")
        return [*blocks, f"These figures are from {games}. The command shapes grade gives the exact ones."]


def sampled_grade(agent: Policy, solution: exact.Solution, games: int) -> SampledGrade:
    """The quick grade and the mistakes, from one set of games against `optimal`."""
    rules = solution.rules
    grade, observations, counts = _play(agent, solution, games)
    if len(observations) == 0:
        return SampledGrade(grade, games, exact.Losses(0.0, {}, [0.0] * rules.goal, []), [])
    frequencies, recurs = counts / games, counts >= FEWEST_TIMES
    costs = action_costs(solution.estimates.action_win_probabilities(observations))
    best = np.nanargmin(costs, axis=1)

    def costliest(among: Array) -> list[exact.Mistake]:
        return losses_in(rules, observations, frequencies * among, costs).costliest

    losses = replace(losses_from([losses_in(rules, observations, frequencies, costs)]), costliest=costliest(recurs))
    actions = range(rules.num_actions)
    actions_of_kind = {mistake_kind(played, better): (played, better) for played in actions for better in actions}
    examples = []
    for kind, lost in losses.by_kind.items():
        if lost >= LARGE_SHARE * losses.total:
            played, better = actions_of_kind[kind]
            of_kind = np.outer(best == better, np.equal(actions, played))
            examples.append((costliest(of_kind & recurs) or costliest(of_kind))[0])
    return SampledGrade(grade, games, losses, examples)


def _play(agent: Policy, solution: exact.Solution, games: int) -> tuple[exact.QuickGrade, Array, Array]:
    """The quick grade, the distinct observations with a mistake, and how often each wrong action was played there."""
    positions, actions = [], []

    def given_away(moves: Moves, seats: Array) -> Array:
        own = moves.by(seats)
        costs = given_away_by(solution, own)
        wrong = own.where(costs > TIE)
        # An observation is eight counts up to 255. As one number it sorts far faster than as a row.
        positions.append(np.ascontiguousarray(wrong.observations, np.uint8).view(np.uint64).ravel())
        actions.append(wrong.actions)
        return np.bincount(own.games, costs, len(seats))

    grade = grade_games(play_games(solution.rules, [agent, solution.policy], games, 0, given_away), solution)
    distinct, rows = np.unique(np.concatenate(positions), return_inverse=True)
    counts = np.zeros((len(distinct), solution.rules.num_actions), np.int64)
    np.add.at(counts, (rows, np.concatenate(actions)), 1)
    observations = distinct.view(np.uint8).reshape(-1, solution.rules.observation_size).astype(np.float32)
    return grade, observations, counts
