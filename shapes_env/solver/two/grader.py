"""Grading for two players: the grids that a game needs, its values, and the losses in it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.base.cores import meanwhile
from shapes_env.base.progress import OnProgress, ignore, progress
from shapes_env.engine.playouts import play_games
from shapes_env.game.encoding import observations_of
from shapes_env.game.policies import Policy
from shapes_env.rules import CIRCLE, SQUARE, TRIANGLE
from shapes_env.solver.core.costs import action_costs
from shapes_env.solver.core.grader import CHEAP_POSITIONS, Checked, Grader, grids_in_play, unexplained
from shapes_env.solver.core.grid import MAX_CAP, Caps, Grid
from shapes_env.solver.core.kernels.common import CERTAIN
from shapes_env.solver.core.losses import Part, losses_in, sum_losses
from shapes_env.solver.core.mistakes import Losses
from shapes_env.solver.core.solution import OPTIMAL
from shapes_env.solver.two.fitting import fitted_caps
from shapes_env.solver.two.iteration import count_visits, iterate
from shapes_env.solver.two.solution import Solution, solve_for_two
from shapes_env.solver.two.tables import PairingOfTwo, Side, TableOfTwo, tabulate

_TOLERANCE = 2e-6

_OCTAGON_MATTERS = 4e-6
"""In win probability. A smaller gain is left out, and goes into the error estimate."""

_TRIAL_GAMES = 200
_HOPELESS = 0.2
"""A policy that surely trails `optimal` by this much is first tried on small grids."""

_RARE = 1e-12
"""Positions that arise less often than this in a game are left out."""


@dataclass(frozen=True)
class GraderOfTwo(Grader[Solution, Array]):
    """A policy's choices are the `exchange_probs` of its `Side`."""

    _reached: dict[int, tuple[Grid, Grid]] = field(default_factory=dict)
    """By a policy's id, the grids of its game against `optimal`. Both halves of a grade need them."""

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
        own_start, responder_start = start or (self._solution.side, self._solution.side)
        gain = self._least_gain(policy) if self.rough_above == 0 else 0.0
        first_grids: tuple[Grid, ...] = ()

        def respond(grids: tuple[Grid, ...]) -> PairingOfTwo:
            nonlocal own_start, responder_start
            (own, other), (exchange_probs,) = grids, self.choices({0: policy}, grids)
            sides = own_start.on(own, other, self.threads, exchange_probs), responder_start.on(other, own, self.threads)
            own_start, responder_start = sides
            # Far from perfect play, a hand may prove worth having only after the ordinary ones seem to have settled.
            settled = self._settle(sides, "Finding the best response", grids != first_grids, gain)
            policies = policy, TableOfTwo.best_of("best response", sides[1], self.threads)
            return PairingOfTwo(sides, policies=policies, settled=settled, best_places=(1,))

        if gain >= _HOPELESS:
            first_grids = grid, responder = self._small_grids()
            if self.wins_nearly_all(pairing := respond(first_grids)):
                found = self.checked(pairing, respond)
                if self.wins_nearly_all(found.pairing):  # so an octagon has nothing to add
                    return found
                grid, responder = found.pairing.grids
        elif start and self.caps is None and own_start.grid.circles >= self._widest.circles:
            grid, responder = own_start.grid, self._responder  # it was fitted to a similar policy
        else:
            grid, responder = self._grids_against_optimal(policy)[0], self._responder
        responder, by_octagons = self._with_octagons_if_they_pay(policy, grid, responder)
        first_grids = grid, responder
        found = self.checked(respond(first_grids), respond)
        return replace(found, error=min(0.5, found.error + by_octagons))

    def start_from(self, solved: Solution) -> None:
        """`respond` starts from perfect play unless it is given other values."""

    def count_losses(self, policy: Policy, solved: Solution, grids: tuple[Grid, ...]) -> tuple[PairingOfTwo, Losses]:
        grid, responder = grids
        _, optimal_grid = self._grids_against_optimal(policy)
        grids = grid, responder if optimal_grid.octagons <= responder.octagons else optimal_grid
        pairing, losses = self._with_losses(policy, solved, grids)
        if self.caps is None and unexplained(pairing, losses) > self.allowed_error:
            # A policy that loses anyway has the same score on any grid, but not the same mistakes.
            reached, _ = grids_in_play(self._widest, (policy, solved._table), generous=True)
            grids = pairing.grids[0].joined(reached), pairing.grids[1]
            if grids != pairing.grids and self.has_room(grids):
                pairing, losses = self._with_losses(policy, solved, grids)
        return pairing, losses

    def _with_losses(self, policy: Policy, solved: Solution, grids: tuple[Grid, ...]) -> tuple[PairingOfTwo, Losses]:
        """The visits need no values, so another thread counts them while those settle and are checked."""
        play, nothing = partial(self._play_on, policy, solved._table), np.zeros(0, np.float32)
        (grid, other), (own_probs, other_probs) = grids, self.choices({0: policy, 1: solved._table}, grids)
        sides = Side(grid, other, nothing, own_probs), Side(other, grid, nothing, other_probs)
        with meanwhile(partial(count_visits, *sides), self.threads) as counted:
            pairing = self.checked(play(grids), play).pairing
            with progress("Counting the losses", self.shows_progress) as on_progress:
                visits = counted(on_progress) if pairing.grids == grids else count_visits(*pairing.sides, on_progress)
        losses_against = partial(_losses_against, pairing.sides[0], visits, solved.estimates)
        return pairing, sum_losses(losses_against, len(visits), self.threads)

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

    def _grids_for(self, policy: Policy, against: Policy) -> tuple[Grid, Grid]:
        return (self._widest, self._widest) if self.caps else grids_in_play(self._widest, (policy, against))

    def _grids_against_optimal(self, policy: Policy) -> tuple[Grid, Grid]:
        if id(policy) not in self._reached:
            self._reached[id(policy)] = self._grids_for(policy, self._solution._table)
        return self._reached[id(policy)]

    def _play_on(self, policy: Policy, against: Policy, grids: tuple[Grid, ...]) -> PairingOfTwo:
        (grid, other), (own_probs, other_probs) = grids, self.choices({0: policy, 1: against}, grids)
        must_end = any(isinstance(each, TableOfTwo) and each.name == OPTIMAL for each in (policy, against))
        if must_end:
            start, threads = self._solution.side, self.threads
            sides = start.on(grid, other, threads, own_probs), start.on(other, grid, threads, other_probs)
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


def _losses_against(graded: Side, visits: Array, solution: Solution, line: int) -> Iterator[Part]:
    """The losses against one line of the hands of `optimal`."""
    rules, width = solution.rules, graded.other.width
    exchange_probs = graded.exchange_probs[:, line]
    optimal_probs = solution._table.exchange_probs(graded.grid, graded.other, line)
    (cells,) = np.nonzero((visits[line] > _RARE) & (exchange_probs != optimal_probs).any(axis=0))
    own_hands, other_circles = np.divmod(cells, width)
    observations = observations_of(
        rules, graded.grid.hands[own_hands], graded.other.hands[line * width + other_circles]
    )

    exchanges = exchange_probs[:, cells].T / CERTAIN
    played = np.column_stack((1 - exchanges.sum(axis=1), exchanges)).clip(0)
    costs = action_costs(solution.action_win_probabilities(observations))
    yield losses_in(rules, observations, played * visits[line, cells][:, None], costs)
