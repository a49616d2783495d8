"""The solution of the two-player game."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.base.helper import Helper
from shapes_env.base.progress import ignore, progress
from shapes_env.engine.kernels.jit import compiles, has_run
from shapes_env.engine.kernels.layout import NO_GIFT
from shapes_env.engine.kernels.outcomes import expand
from shapes_env.engine.outcomes import after_moves, compile_look_ahead
from shapes_env.engine.planning import successors
from shapes_env.engine.playouts import max_cycles_for
from shapes_env.game.encoding import MAX_COUNT, hands_of
from shapes_env.rule_options import Rules
from shapes_env.rules import ROLL
from shapes_env.solver.core import store
from shapes_env.solver.core.grid import Caps, Grid, Transitions
from shapes_env.solver.core.kernels import two as kernels
from shapes_env.solver.core.machine import thread_count
from shapes_env.solver.core.pairing import too_long
from shapes_env.solver.core.solution import OPTIMAL, Solved, as_counts
from shapes_env.solver.two.fitting import begin_job, fitted_caps, solver_grid, undervaluation
from shapes_env.solver.two.iteration import count_visits, iterate, rough_solution
from shapes_env.solver.two.tables import PairingOfTwo, Side, TableOfTwo, tabulate

_EXACT_WITHIN = 2.5e-4
"""In win probability. The manual promises 5e-4, which leaves room for the error of the trial games that measure it."""

_ROWS_AT_ONCE = 32_768
_POSITIONS_WORTH_A_HELPER = 20e6


class Solution(Solved):
    """Perfect play for two, from `solve`. All values assume that both play perfectly from the position on.

    Observations are `(n, 8)` counts, the mover's hand first. A hand is `(circles, triangles, squares, octagons)`.
    A value that the caps may have moved by over 5e-4 is NaN. `estimates` gives a number for every position.

    Attributes:
        rules: The `Rules` that were solved.
        caps: The largest hands that the solution tells apart.
        error_estimate: The error that the caps and the stopping rule leave in `first_player_win_probability`.
    """

    source = "solution"
    _table: TableOfTwo

    def __init__(self, rules: Rules, caps: Caps, solved: store.Entry) -> None:
        grid = solver_grid(rules, caps)
        table = TableOfTwo(OPTIMAL, (grid, grid), solved.arrays["actions"])
        super().__init__(table, caps, solved.details["error_estimate"], partial(solve_for_two, rules, caps))
        self.side = Side(grid, grid, solved.arrays["after"])

    def win_probability(self, me: Sequence[int], other: Sequence[int]) -> float:
        """The probability that the mover, who holds `me`, wins. It is 1 or 0 where a hand has reached the goal."""
        return self._win_probability_of(me, other)

    def action_values(self, me: Sequence[int], other: Sequence[int]) -> dict[int, float]:
        """The Q-values of a position: the mover's win probability, by legal action. A finished game has none."""
        return self._action_values_of(me, other)

    def is_exact(self, observations: Array) -> Array:
        """`(n,)` bools: whether the win probability is right to within 5e-4.

        It is false where a hand holds so many circles, or spendable octagons, that the caps undervalue it.
        """
        return np.asarray(self._cap_errors(as_counts(self.rules, observations)) <= _EXACT_WITHIN)

    def actions_are_exact(self, observations: Array) -> Array:
        """`(n,)` bools: the same for all Q-values of unfinished games. A sure win is exact, but a slip may not be."""
        observations = as_counts(self.rules, observations).clip(max=MAX_COUNT)
        errors = np.zeros((len(observations), self.rules.num_actions))
        unfinished = np.flatnonzero(~self._is_over(observations))
        for start in range(0, len(unfinished), _ROWS_AT_ONCE):
            rows = unfinished[start : start + _ROWS_AT_ONCE]
            after = successors(observations[rows], **self.rules.as_dict())
            by_outcome = after.probabilities * self._cap_errors(after.observations)
            np.add.at(errors, (rows[after.parents], after.actions), by_outcome)
        return np.asarray(errors.max(axis=1) <= _EXACT_WITHIN)

    def _luck(self, observations: Array, throws: Array) -> Array:
        """The roller's column of what `judge_rolls` gives for `estimates.values`, without listing any outcomes."""
        reached, _ = after_moves(self.rules, observations, np.full(len(throws), ROLL), throws)
        return np.asarray(self.estimates.values(reached)[:, 1] - self._action_rewards(observations)[:, ROLL])

    def _look_up(self, observations: Array) -> Array:
        return self.side.values_to_other(observations)

    def _action_rewards(self, observations: Array) -> Array:
        return self.side.action_values(observations)

    def _cap_errors(self, observations: Array) -> Array:
        """The most by which the caps may have moved each mover's win probability."""
        probabilities, hands = self.estimates.win_probabilities(observations), hands_of(observations)
        undervalued = undervaluation(self.rules, self.caps, thread_count(None))
        # A hand cannot be undervalued by more than it lacks of a certain win.
        too_low = np.minimum(undervalued.of(hands[:, 0], hands[:, 1]), 1 - probabilities)
        too_high = np.minimum(undervalued.of(hands[:, 1], hands[:, 0]), probabilities)
        return np.where(self._is_over(observations), 0.0, np.maximum(too_low, too_high))


def solve_for_two(rules: Rules, caps: Caps | None = None, threads: int | None = None) -> Solution:
    """Computed at first use, and from the cache after that."""
    threads = thread_count(threads)
    caps = caps or fitted_caps(rules, threads)
    return Solution(rules, caps, store.cached(solution_key(rules, caps), partial(compute, rules, caps, threads)))


def solution_key(rules: Rules, caps: Caps) -> store.Key:
    return store.Key("solution", rules, caps)


def compute(rules: Rules, caps: Caps, threads: int) -> store.Entry:
    """Solve the game, without the cache."""
    begin_job("Solving the game", rules, caps)
    grid = solver_grid(rules, caps)
    may_compile = grid.size**2 >= _POSITIONS_WORTH_A_HELPER and threads > 1 and not has_run(kernels.update)
    with Helper(wanted=may_compile) as helper, progress("Solving the game") as on_progress:
        iterations = helper.submit(_compile_the_iterations)
        helper.submit(_compile_the_rest)
        if compiles(expand, lambda: max_cycles_for(rules)):  # so the cache is empty, and the helper is far ahead
            iterations.wait()
        side = rough_solution(grid, threads).on(grid, grid, threads)
        if not iterate(side, side, threads, on_progress):
            raise too_long(rules)
        policy = TableOfTwo.best_of(OPTIMAL, side, threads)
        error = PairingOfTwo((side, side), policies=(policy, policy), settled=True, best_places=(0, 1)).error.total
    side.after.flags.writeable = policy.codes.flags.writeable = False
    return store.Entry({"after": side.after, "actions": policy.codes}, {"error_estimate": error})


def _compile_the_iterations() -> None:
    """On a grid of one hand that never changes. Real transitions need a kernel that the caller is still compiling."""
    grid = Grid(Rules(goal=1), 0, ((0,),))
    starts, actions, reached, gifts = np.array([0, 1]), np.array([ROLL]), np.array([0]), np.array([NO_GIFT])
    vars(grid)["transitions"] = Transitions(starts, actions, reached, np.ones(1, np.float32), gifts)
    side = Side.new(grid, grid)
    iterate(side, side, 1)


def _compile_the_rest() -> None:
    """At first use, what a solve and a grade need after the iterations goes into the cache while those run."""
    rules = Rules(goal=1)
    grid, opening = solver_grid(rules, Caps(3, 3, 0)), np.zeros((1, rules.observation_size), np.float32)
    side = Side.new(grid, grid)
    table = TableOfTwo.best_of(OPTIMAL, side, 1)
    exchange_probs = tabulate(table, grid, grid, ignore, 1)
    side.values_to_other(opening)
    compile_look_ahead(rules)
    count_visits((grid, grid), (exchange_probs, exchange_probs), ignore)
    side.after.flags.writeable = False  # as in a stored solution
    side.action_values(opening)
