"""Solving a game at either table size, and whether that can be done."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError
from shapes_env.rule_options import STANDARD, Rules
from shapes_env.solver.core import store
from shapes_env.solver.core.grader import Grader
from shapes_env.solver.core.grid import Caps, checked_caps
from shapes_env.solver.core.machine import thread_count
from shapes_env.solver.core.solution import OPTIMAL, TabularPolicy
from shapes_env.solver.three.equilibrium import equilibrium_key, solve_for_three
from shapes_env.solver.three.grader import GraderOfThree, check_size, usual_grid
from shapes_env.solver.three.solution import Equilibrium
from shapes_env.solver.two.fitting import fitted_caps, solver_grid
from shapes_env.solver.two.grader import GraderOfTwo
from shapes_env.solver.two.solution import Solution, solution_key, solve_for_two

_QUICK_POSITIONS = 160e6
_QUICK_GOAL_OF_THREE = 3


def solution_of(rules: Rules, caps: Caps | None = None, threads: int | None = None) -> Solution | Equilibrium:
    """Computed at first use, and from the cache after that."""
    solve = solve_for_two if _table_size(rules) == 2 else solve_for_three
    return solve(rules, checked_caps(caps), threads)


def two_player_solution(rules: Rules) -> Solution:
    """For what three players do not have."""
    if _table_size(rules) != 2:
        raise InputError(
            "This is for two players, not 3. Three have a full grade at small goals, and `shapes exploit` at any."
        )
    return solve_for_two(rules)


def grader_of(rules: Rules, caps: Caps | None, threads: int | None, shows_progress: bool) -> Grader[Any, Any]:
    grader = GraderOfTwo if _table_size(rules) == 2 else GraderOfThree
    return grader(rules, checked_caps(caps), thread_count(threads), shows_progress)


@dataclass(frozen=True)
class OptimalPolicy:
    """The built-in `optimal`. It refuses a table that is too large at once, and solves the game at its first move."""

    rules: Rules

    def __post_init__(self) -> None:
        if refusal := solvability(self.rules, trials=False).refusal:
            raise InputError(refusal)

    def __reduce__(self) -> tuple[Any, ...]:
        return OptimalPolicy, (self.rules,)  # without the table

    @property
    def __name__(self) -> str:
        return OPTIMAL

    @cached_property
    def _table(self) -> TabularPolicy:
        return solution_of(self.rules)._table

    def __call__(self, observations: Array, masks: Array) -> Array:
        return self._table(observations, masks)


class Solvability(NamedTuple):
    refusal: str | None = None
    """Why the game cannot be solved, where that is known without solving it."""
    is_quick: bool = False
    """Whether it may be solved and graded unasked: that takes up to 700 MB and about a minute."""
    is_cached: bool = False
    """For two players, only a game that is quick is looked up."""
    positions: int = 0
    """About how large the solve is."""

    @property
    def is_at_hand(self) -> bool:
        return self.is_quick or self.is_cached


def solvability(rules: Rules, trials: bool = True) -> Solvability:
    """Whether a game can be solved, and at what cost. This solves nothing but trial games.

    House rules for two may call for higher caps, or give games too long to solve. The `trials` show that, in seconds.
    Without them the answer comes at once, and may be too hopeful.
    """
    try:
        if _table_size(rules) == 3:
            check_size(rules)
            # Other prices may call for many more triangles, or for octagons.
            is_quick = rules.prices == STANDARD.prices and rules.goal <= _QUICK_GOAL_OF_THREE
            is_cached = store.is_cached(equilibrium_key(rules, None))
            return Solvability(None, is_quick, is_cached, usual_grid(rules, spare=0).size ** 3)
        caps = Caps.for_rules(rules)
        if trials and solver_grid(rules, caps).size ** 2 <= _QUICK_POSITIONS:
            caps = fitted_caps(rules, thread_count(None))
    except InputError as refusal:
        return Solvability(str(refusal))
    positions = solver_grid(rules, caps).size ** 2
    is_quick = positions <= _QUICK_POSITIONS
    return Solvability(None, is_quick, is_quick and store.is_cached(solution_key(rules, caps)), positions)


def _table_size(rules: Rules) -> int:
    if rules.num_players > 3:
        raise InputError(
            f"Exact results are for two or three players, not {rules.num_players}. "
            "Measure a larger table with `shapes exploit` or `shapes evaluate`."
        )
    return rules.num_players
