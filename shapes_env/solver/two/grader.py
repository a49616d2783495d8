"""Grading for two players: the grids that a game needs, and its values."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.base.progress import OnProgress, ignore, progress
from shapes_env.engine.playouts import play_games
from shapes_env.game.policies import Policy
from shapes_env.rules import CIRCLE, SQUARE, TRIANGLE
from shapes_env.solver.core.grader import (
    CHEAP_POSITIONS,
    Checked,
    Grader,
    exploitability_in,
    grade_of,
    grids_in_play,
    unexplained,
)
from shapes_env.solver.core.grid import MAX_CAP, Caps, Grid
from shapes_env.solver.core.results import Grade
from shapes_env.solver.core.solution import OPTIMAL
from shapes_env.solver.core.widening import positions
from shapes_env.solver.two.fitting import fitted_caps
from shapes_env.solver.two.iteration import iterate
from shapes_env.solver.two.losses import LossCount
from shapes_env.solver.two.solution import Solution, solve_for_two
from shapes_env.solver.two.tables import PairingOfTwo, Side, TableOfTwo, tabulate

_Solve = Callable[[tuple[Grid, ...]], PairingOfTwo]

_TOLERANCE = 2e-6

_OCTAGON_MATTERS = 4e-6
"""In win probability. A smaller gain is left out, and goes into the error estimate."""

_TRIAL_GAMES = 200
_HOPELESS = 0.2
"""A policy that surely trails `optimal` by this much is first tried on small grids."""


@dataclass(frozen=True)
class GraderOfTwo(Grader[Solution, Array]):
    """A policy's choices are the `exchange_probs` of its `Side`."""

    # Two arrays of values, two of policies, and three more while the losses are counted.
    bytes_a_position = 32
    allowed_error = 5e-5
    most_positions = 200e6

    def __post_init__(self) -> None:
        smallest = Grid.within(self.rules, self.caps or replace(Caps.for_rules(self.rules), triangles=3, octagons=0))
        self.require_room((smallest, smallest))

    def play(self, policy: Policy, *against: Policy) -> Checked[PairingOfTwo]:
        play = partial(self._play_on, policy, against[0])
        return self.checked(play(self._grids_for(policy, against[0])), play)

    def respond(
        self, policy: Policy, start: tuple[Side, Side] | None, last: Policy | None = None
    ) -> Checked[PairingOfTwo]:
        """The policy is first here, and the best response second."""
        may_be_rough = positions(self._small_grids()) > self.rough_above
        respond = _Responses(self, policy, start or self._perfect_play, self._least_gain(policy) if may_be_rough else 0)
        if respond.gain >= _HOPELESS:
            grid, responder = self._small_grids()
            if self.wins_nearly_all(pairing := respond.first((grid, responder))):
                found = self.checked(pairing, respond)
                if self.wins_nearly_all(found.pairing):  # so an octagon has nothing to add
                    return found
                grid, responder = found.pairing.grids
        elif start and self.caps is None and start[0].grid.circles >= self._widest.circles:
            grid, responder = start[0].grid, self._responder  # it was fitted to a similar policy
        else:
            grid, responder = self._grids_for(policy, self._solution._table)[0], self._responder
        responder, by_octagons = self._with_octagons_if_they_pay(policy, grid, responder)
        return self.checked(respond.first((grid, responder)), respond).plus(by_octagons)

    def grade(self, policy: Policy, solved: Solution) -> Grade:
        """The game against `optimal` starts from the best response's values, which are nearly its own."""
        grid, optimal_grid = self._grids_for(policy, solved._table)
        responder, by_octagons = self._with_octagons_if_they_pay(policy, grid, self._responder)
        respond = _Responses(self, policy, self._perfect_play)
        play = partial(self._play_on, policy, solved._table)

        def against_optimal(grids: tuple[Grid, ...]) -> tuple[Grid, ...]:
            """On the best response's grids, the policy is not asked again."""
            return grids if optimal_grid.octagons <= grids[1].octagons else (grids[0], optimal_grid)

        with closing(LossCount(self, policy, solved)) as count:

            def respond_and_count(grids: tuple[Grid, ...], solve: _Solve = respond) -> PairingOfTwo:
                count.close()
                pairing = solve(grids)
                count.begin(against_optimal(grids))
                return pairing

            response = self.checked(respond_and_count((grid, responder), respond.first), respond_and_count)
            found = replace(exploitability_in(response.plus(by_octagons)), _start=None)
            grids = against_optimal(response.pairing.grids)
            del response  # its arrays are the next game's first guess, and are not kept beyond that
            pairing = self.checked(play(grids, respond.hand_over()), play).pairing
            losses = count.result(pairing.grids)
            if self.caps is None and unexplained(pairing, losses) > self.allowed_error:
                # A policy that loses anyway has the same score on any grid, but not the same mistakes.
                reached, _ = grids_in_play(self._widest, (policy, solved._table), generous=True)
                grids = pairing.grids[0].joined(reached), pairing.grids[1]
                if grids != pairing.grids and self.has_room(grids):
                    del pairing
                    count.begin(grids)
                    pairing = self.checked(play(grids), play).pairing
                    losses = count.result(pairing.grids)
        return grade_of(found, pairing, losses)

    def tabulate(self, policy: Policy, grids: tuple[Grid, ...], on_progress: OnProgress) -> Array:
        grid, other = grids
        return tabulate(policy, grid, other, on_progress, self.threads)

    @cached_property
    def _solution(self) -> Solution:
        return solve_for_two(self.rules, threads=self.threads)

    @cached_property
    def _widest(self) -> Grid:
        if self.caps is not None:
            return Grid.within(self.rules, self.caps)
        caps = fitted_caps(self.rules, self.threads)
        triangles = min(caps.triangles + 2 * self.rules.prices[TRIANGLE], MAX_CAP)
        return Grid.within(self.rules, replace(caps, triangles=triangles))

    @property
    def _perfect_play(self) -> tuple[Side, Side]:
        """As a first guess, it is close to how most policies fare."""
        return self._solution.side, self._solution.side

    def _grids_for(self, policy: Policy, against: Policy) -> tuple[Grid, Grid]:
        return (self._widest, self._widest) if self.caps else grids_in_play(self._widest, (policy, against))

    def _play_on(
        self, policy: Policy, against: Policy, grids: tuple[Grid, ...], start: tuple[Side, Side] | None = None
    ) -> PairingOfTwo:
        """The arrays of `start` are written to, where they fit."""
        (grid, other), (own_probs, other_probs) = grids, self.choices({0: policy, 1: against}, grids)
        if start is not None and (start[0].grid, start[1].grid) == grids:
            sides = replace(start[0], exchange_probs=own_probs), replace(start[1], exchange_probs=other_probs)
        elif any(isinstance(each, TableOfTwo) and each.name == OPTIMAL for each in (policy, against)):
            own, theirs = start or self._perfect_play  # a game against `optimal` must end
            sides = own.on(grid, other, self.threads, own_probs), theirs.on(other, grid, self.threads, other_probs)
        else:
            sides = Side.new(grid, other, own_probs), Side.new(other, grid, other_probs)
        return PairingOfTwo(sides, policies=(policy, against), settled=self._settle(sides, "Scoring"))

    def _settle(self, sides: tuple[Side, Side], task: str, everywhere: bool = False, gain: float = 0) -> bool:
        """A response that is known to have a large `gain` may stop sooner."""
        tolerance = max(_TOLERANCE, self.allowed_for(gain, (sides[0].grid, sides[1].grid)) / 100)
        with progress(task, self.shows_progress) as on_progress:
            return iterate(*sides, self.threads, on_progress, everywhere, tolerance)

    def _rough_above(self) -> float:
        """In a large game, even the small grids that a hopeless policy starts on give a rough figure."""
        return 0 if self._responder.size**2 > CHEAP_POSITIONS else CHEAP_POSITIONS

    def _least_gain(self, policy: Policy) -> float:
        """That of `optimal` in a few games, less three standard errors. It only chooses where the work starts."""
        (wave,) = play_games(self.rules, [policy, self._solution._table], _TRIAL_GAMES, 0, light=True)
        return float(-wave.rewards.mean() - 3 / np.sqrt(_TRIAL_GAMES)) / 2

    def _small_grids(self) -> tuple[Grid, Grid]:
        """A response needs little to beat a hopeless policy."""
        prices, widest = self.rules.prices, self._widest
        small = widest.with_triangles(np.minimum(widest.triangles, 3 * prices[TRIANGLE]))
        small = replace(small, circles=min(small.circles, prices[CIRCLE] + 4))
        return small.with_octagons(int(prices[SQUARE] < self.rules.goal)), small.for_best_play(2).with_octagons(0)

    @property
    def _responder(self) -> Grid:
        # Spare triangles are of no use to the responder, but the policy sees them, and may go wrong.
        return self._widest.for_best_play(spare=2)

    def _with_octagons_if_they_pay(self, policy: Policy, grid: Grid, responder: Grid) -> tuple[Grid, float]:
        """The best response's grid, and what it passes up if that has no octagon."""
        if self.caps is not None:
            return self._widest, 0.0
        responder = responder.with_octagons(self._widest.octagons)
        gain = self._gain_by_octagons(policy, grid, responder)
        return (responder, 0.0) if gain > _OCTAGON_MATTERS else (responder.with_octagons(0), gain)

    def _gain_by_octagons(self, policy: Policy, grid: Grid, responder: Grid) -> float:
        """What octagons add to the best response in a game with low caps, which takes little time.

        Even where perfect play buys none, one may confuse the policy. Only asking the policy can show that.
        """
        rules, start, threads = self.rules, self._solution.side, self.threads
        if rules.prices[SQUARE] >= rules.goal:
            return 0.0
        grid, responder = (replace(each, circles=rules.prices[CIRCLE] + 1) for each in (grid, responder))
        responder = responder.with_triangles(np.minimum(responder.triangles, rules.prices[TRIANGLE] + 2))
        exchange_probs = tabulate(policy, grid, responder, ignore, threads)

        def exploitability(responder: Grid) -> float:
            own = start.on(grid, responder, threads, np.ascontiguousarray(exchange_probs[:, : responder.lines]))
            other = start.on(responder, grid, threads)
            # Both games stop early by the same margin, which then drops out of their difference.
            iterate(own, other, threads, everywhere=False, tolerance=1e-4)
            return (other.opening - own.opening) / 4

        return max(0.0, exploitability(responder) - exploitability(responder.with_octagons(0)))


@dataclass
class _Responses:
    """Best responses to one policy, on one pair of grids after another. Each starts from the values of the last."""

    grader: GraderOfTwo
    policy: Policy
    sides: tuple[Side, Side]
    gain: float = 0
    """What the response is known to gain."""

    def first(self, grids: tuple[Grid, ...]) -> PairingOfTwo:
        return self._on(grids, everywhere=False)

    def __call__(self, grids: tuple[Grid, ...]) -> PairingOfTwo:
        # Far from perfect play, a hand may prove worth having only after the ordinary ones seem to have settled.
        return self._on(grids, everywhere=True)

    def hand_over(self) -> tuple[Side, Side]:
        """The last values, which it then no longer keeps."""
        sides, self.sides = self.sides, self.grader._perfect_play
        return sides

    def _on(self, grids: tuple[Grid, ...], everywhere: bool) -> PairingOfTwo:
        grader, threads = self.grader, self.grader.threads
        (own, other), (exchange_probs,) = grids, grader.choices({0: self.policy}, grids)
        self.sides = sides = (
            self.sides[0].on(own, other, threads, exchange_probs),
            self.sides[1].on(other, own, threads),
        )
        settled = grader._settle(sides, "Finding the best response", everywhere, self.gain)
        policies = self.policy, TableOfTwo.best_of("best response", sides[1], threads)
        return PairingOfTwo(sides, policies=policies, settled=settled, best_places=(1,))
