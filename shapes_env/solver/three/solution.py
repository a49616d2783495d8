"""What an equilibrium of the three-player game answers."""

from collections.abc import Callable, Sequence

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.engine.outcomes import outcomes_of, values_after
from shapes_env.game.encoding import flags_of, hands_of, masks_of
from shapes_env.rule_options import Rules
from shapes_env.solver.core import store
from shapes_env.solver.core.grid import Caps, Grid
from shapes_env.solver.core.solution import OPTIMAL, Solved, as_counts
from shapes_env.solver.three.tables import Grids, TableOfThree
from shapes_env.solver.three.values import Values


class Equilibrium(Solved):
    """An approximate Nash equilibrium for three players, from `solve(num_players=3)`. It is one of several.

    Observations are `(n, features)` counts, the mover's hand first. A hand is as in `Solution`.

    Attributes:
        rules: The `Rules` that were solved.
        caps: The largest hands that the equilibrium tells apart.
        exploitability: The share of games that a best response still wins above 1/3.
        error_estimate: The error of that figure, and of `by_seat`.
    """

    source = "equilibrium"
    _table: TableOfThree

    def __init__(self, rules: Rules, solved: store.Entry, reopen: Callable[[], "Equilibrium"]) -> None:
        caps = Caps(**solved.details["caps"])
        grids = solver_grids(rules, caps)
        table = TableOfThree(OPTIMAL, grids, solved.arrays["codes"])
        super().__init__(table, caps, solved.details["error_estimate"], reopen)
        self.exploitability: float = solved.details["exploitability"]
        self._values = Values(grids, list(solved.arrays["rewards"]))

    @property
    def by_seat(self) -> tuple[float, ...]:
        """The share of games that each seat wins."""
        return self._values.by_seat

    def win_probability(self, me: Sequence[int], following: Sequence[int], last: Sequence[int]) -> float:
        """The probability that the mover, who holds `me`, wins. It is 1 or 0 where a hand has reached the goal."""
        return self._win_probability_of(me, following, last)

    def action_values(self, me: Sequence[int], following: Sequence[int], last: Sequence[int]) -> dict[int, float]:
        """The Q-values of a position: the mover's win probability, by legal action. A finished game has none."""
        return self._action_values_of(me, following, last)

    def is_exact(self, observations: Array) -> Array:
        """`(n,)` bools: whether the game is over, or all hands are within the caps."""
        observations = as_counts(self.rules, observations)
        covered = [self._values.grids.mover.covers(hands) for hands in hands_of(observations).swapaxes(0, 1)]
        return np.asarray(self._is_over(observations) | np.all(covered, axis=0))

    def _look_up(self, observations: Array) -> Array:
        values = self._values.of_all(observations)
        giving = np.flatnonzero(flags_of(observations).any(axis=1))
        if len(giving) > 0:
            waiting = observations[giving]
            given = outcomes_of(self.rules, waiting, self.policy(waiting, masks_of(self.rules, waiting)))
            values[giving] = values_after(self.rules, given, self._values.of_all)
        return values


def solver_grids(rules: Rules, caps: Caps) -> Grids:
    return Grids(*[Grid.within(rules, caps).for_best_play()] * 3)
