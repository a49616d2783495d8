"""Grading for three players, one against two copies of another: the grids that a game needs, and its values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shapes_env.base.errors import InputError
from shapes_env.base.progress import OnProgress, progress
from shapes_env.game.policies import Policy
from shapes_env.rule_options import Rules
from shapes_env.rules import CIRCLE, SQUARE, TRIANGLE
from shapes_env.solver.core.grader import Grader, grids_in_play
from shapes_env.solver.core.grid import MAX_CAP, Caps, Grid
from shapes_env.solver.core.mistakes import Losses
from shapes_env.solver.three.losses import losses_of
from shapes_env.solver.three.solution import Equilibrium
from shapes_env.solver.three.tables import Choices, Grids, TableOfThree, tabulate
from shapes_env.solver.three.values import PairingOfThree, Values

ROOMY = 48e6
"""Positions. Up to this many, caps are as high as the error calls for. Beyond it, only as high as they must be."""

_MOST_POSITIONS = 200e6
"""Under the standard rules this admits goal 6. A larger game would take hours, whatever the memory."""

ALLOWED_ERROR = 1e-4
"""In win probability. A larger error estimate makes the caps rise, as far as there is room."""

_BYTES_OF_PROBS = 12
"""For each position, where a policy gives probabilities."""

_TOLERANCE = 4e-6

_GROWTH = 8
"""Caps rise by steps of at most this many times the positions."""

_ERROR_LEFT = 0.7
"""About this share of a cap's error is left when it rises by one."""


def check_size(rules: Rules) -> Grids:
    """Refuse a game that is too large on any machine. Returns the smallest grids that a best response would need."""
    grid = usual_grid(rules, spare=1)
    grids = with_fewer_circles(Grids(grid.with_octagons(_octagons_for_sale(rules)), grid, grid))
    if grids.positions > _MOST_POSITIONS:
        raise InputError(
            f"With three players and goal={rules.goal} the game is too large for exact results, and has no `optimal`. "
            "Choose a goal such as 3, or measure with `shapes exploit` or `shapes evaluate`."
        )
    return grids


def _octagons_for_sale(rules: Rules) -> int:
    return Caps.for_rules(rules).octagons if rules.prices[SQUARE] < rules.goal else 0


def usual_grid(rules: Rules, spare: int) -> Grid:
    """With no octagon, and `spare` more triangles than would buy every missing square."""
    caps = Caps(rules.prices[CIRCLE] + 5, min(rules.prices[TRIANGLE] * rules.goal + 3, MAX_CAP), 0)
    return Grid.within(rules, caps).for_best_play(spare)


def with_fewer_circles(grids: Grids) -> Grids:
    """Where the game is large, circles are what can best be spared."""
    while grids.positions > ROOMY and grids.mover.circles > grids.rules.prices[CIRCLE] + 2:
        grids = Grids(*(replace(grid, circles=grid.circles - 1) for grid in grids))
    return grids


@dataclass(frozen=True)
class GraderOfThree(Grader[Equilibrium, Choices]):
    # Three arrays of values, one to work in and three of codes. Probabilities and the losses take more.
    bytes_a_position = 19

    def __post_init__(self) -> None:
        self.require_room(check_size(self.rules) if self.caps is None else self._grids(0, 0))

    def play(self, policy: Policy, against: Policy) -> PairingOfThree:
        return self._play_on(self._grids(*self._octagons_held(policy, against)), policy, against, None)

    def respond(self, policy: Policy, start: Values | None) -> PairingOfThree:
        """The best response is first here."""

        def on(grids: Grids) -> PairingOfThree:
            nonlocal start
            others = self.choices({1: policy, 2: policy}, grids)
            choices = Choices.rolling(grids), *others
            start = values = Values.new(grids) if start is None else start.on(grids)
            settled = self._settle(values, choices, True, "Finding the best response")
            policies = TableOfThree("best response", grids, choices[0].codes), policy
            return PairingOfThree(values, choices, policies=policies, settled=settled, best_places=(0,))

        _, held = self._octagons_held(policy, policy)
        return self._widened_if_need_be(self._grids(self._widest.octagons, held), on)

    def start_from(self, solved: Equilibrium) -> Values:
        return solved._values

    def count_losses(
        self, policy: Policy, solved: Equilibrium, grids: tuple[Grid, ...]
    ) -> tuple[PairingOfThree, Losses]:
        own = grids[1]
        others = own if self.caps is not None else own.with_octagons(solved.caps.octagons)
        pairing = self._play_on(Grids(own, others, others), policy, solved._table, solved._values)
        with progress("Counting the losses", self.shows_progress) as on_progress:
            return pairing, losses_of(pairing, solved, self.threads, on_progress)

    def tabulate(self, policy: Policy, grids: tuple[Grid, ...], on_progress: OnProgress) -> Choices:
        grids = Grids(*grids)
        if isinstance(policy, TableOfThree) and policy.rules == self.rules:
            return policy.choices.on(grids)
        if (choices := tabulate(policy, grids, False, on_progress)) is None:
            self.require_room(grids, _BYTES_OF_PROBS)
            choices = tabulate(policy, grids, True, on_progress)
        assert choices is not None
        return choices

    def grids_reached(self, policies: tuple[Policy, Policy], generous: bool = False) -> tuple[Grid, Grid]:
        return grids_in_play(self._widest, policies, generous)

    def _play_on(self, grids: Grids, policy: Policy, against: Policy, start: Values | None) -> PairingOfThree:
        """`start` is only for games that must end."""

        def on(grids: Grids) -> PairingOfThree:
            choices = self.choices({0: policy, 1: against, 2: against}, grids)
            values = Values.new(grids) if start is None else start.on(grids)
            settled = self._settle(values, choices, False, "Scoring")
            return PairingOfThree(values, choices, policies=(policy, against), settled=settled)

        return self._widened_if_need_be(grids, on)

    @cached_property
    def _widest(self) -> Grid:
        triangles = min(self.rules.prices[TRIANGLE] * self.rules.goal + 12, MAX_CAP)
        return Grid.within(self.rules, Caps(3, triangles, _octagons_for_sale(self.rules)))

    def _grids(self, own_octagons: int, others_octagons: int) -> Grids:
        """All players get the same triangles and circles, so that one table of answers serves both copies."""
        if self.caps is not None:
            return Grids(*[Grid.within(self.rules, self.caps)] * 3)
        # Spare triangles are of no use to a good player, but a policy sees them, and may go wrong.
        grid = usual_grid(self.rules, spare=1)
        return with_fewer_circles(Grids(grid.with_octagons(own_octagons), *[grid.with_octagons(others_octagons)] * 2))

    def _octagons_held(self, policy: Policy, against: Policy) -> tuple[int, int]:
        if self.caps is not None or self._widest.octagons == 0:
            return 0, 0
        own, others = self.grids_reached((policy, against))
        return own.octagons, others.octagons

    def _settle(self, values: Values, choices: Sequence[Choices], plays_best: bool, task: str) -> bool:
        with progress(task, self.shows_progress) as on_progress:
            return values.settle(choices, plays_best, self.threads, on_progress, _TOLERANCE)

    def _widened_if_need_be(self, grids: Grids, on: Callable[[Grids], PairingOfThree]) -> PairingOfThree:
        pairing, room = on(grids), 0.0
        while self.caps is None and room < ROOMY and pairing.settled and pairing.error.total > ALLOWED_ERROR:
            room = min(_GROWTH * grids.positions, ROOMY)
            wider, mixes = self._wider(pairing, room), any(len(each.probs) > 0 for each in pairing.choices)
            if wider == grids or not self.has_room(wider, 3 * _BYTES_OF_PROBS if mixes else 0):
                break  # its error estimate is still true
            grids, pairing = wider, on(wider)
        return pairing

    def _wider(self, pairing: PairingOfThree, room: float) -> Grids:
        """Raise the cap that causes the most error, one step at a time, until there is little error or no room."""
        grids = pairing.values.grids
        own, others = self.grids_reached(pairing.policies, generous=True)
        octagons = own.octagons, others.octagons, others.octagons
        wider = Grids(
            *(grid.with_octagons(max(grid.octagons, held)) for grid, held in zip(grids, octagons, strict=True))
        )
        grids = wider if wider.positions <= room else grids

        reached = np.max([*own.triangles, *others.triangles], axis=0)
        by_lines = pairing.error.beyond_lines
        by_circles = max(pairing.error.total - by_lines, 0)
        while by_lines + by_circles > ALLOWED_ERROR / 3:
            if by_circles > by_lines:
                by_circles *= _ERROR_LEFT
                wider = Grids(*(replace(grid, circles=grid.circles + 1) for grid in grids))
            else:
                by_lines *= _ERROR_LEFT
                triangles = np.array(grids.mover.triangles[0])
                lowest = triangles[triangles < reached].min(initial=MAX_CAP)
                triangles += (triangles == lowest) & (triangles < reached)
                wider = Grids(*(grid.with_triangles(np.tile(triangles, (grid.octagons + 1, 1))) for grid in grids))
            if wider.positions > room:
                break
            grids = wider
        return grids
