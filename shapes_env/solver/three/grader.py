"""Grading for three players, one against two copies of another: the grids that a game needs, and its values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from shapes_env.base.errors import InputError
from shapes_env.base.progress import OnProgress, ignore, progress
from shapes_env.game.policies import Policy
from shapes_env.rule_options import Rules
from shapes_env.rules import CIRCLE, SQUARE, TRIANGLE
from shapes_env.solver.core.grader import Checked, Grader, exploitability_in, grade_of, grids_in_play
from shapes_env.solver.core.grid import MAX_CAP, Caps, Grid
from shapes_env.solver.core.results import Grade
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


def _distinct(against: Sequence[Policy]) -> Sequence[Policy]:
    """The policies of the two other seats, or one where they are the same."""
    return against[:1] if against[0] is against[-1] else against


@dataclass(frozen=True)
class GraderOfThree(Grader[Equilibrium, Choices]):
    # Three arrays of values, one to work in and three of codes. Probabilities and the losses take more.
    bytes_a_position = 19
    allowed_error = ALLOWED_ERROR
    most_positions = ROOMY

    def __post_init__(self) -> None:
        self.require_room(check_size(self.rules) if self.caps is None else self._grids(0, 0))

    def play(self, policy: Policy, *against: Policy) -> Checked[PairingOfThree]:
        own, others = map(max, zip(*(self._octagons_held(policy, each) for each in _distinct(against)), strict=True))
        return self._play_on(self._grids(own, others), (policy, against[0], against[-1]), None)

    def respond(self, policy: Policy, start: Values | None, last: Policy | None = None) -> Checked[PairingOfThree]:
        """The best response is first here."""
        against = policy, policy if last is None else last

        def on(by_place: tuple[Grid, ...]) -> PairingOfThree:
            nonlocal start
            grids = Grids(*by_place)
            others = self.choices(dict(enumerate(against, start=1)), grids)
            choices = Choices.rolling(grids), *others
            start = values = (start or self._rough_response(grids, others)).on(grids, self.threads)
            settled = self._settle(values, choices, True, "Finding the best response")
            policies = TableOfThree("best response", grids, choices[0].codes), *against
            return PairingOfThree(values, choices, policies=policies, settled=settled, best_places=(0,))

        held = max(self._octagons_held(each, each)[1] for each in _distinct(against))
        return self.checked(on(self._grids(self._widest.octagons, held)), on)

    def grade(self, policy: Policy, solved: Equilibrium) -> Grade:
        response = self.respond(policy, solved._values)  # perfect play is close to how most policies fare
        own, found = response.pairing.grids[1], replace(exploitability_in(response), _start=None)
        del response  # its arrays make room for the next game's
        others = own if self.caps is not None else self._grids(0, solved.caps.octagons).next
        pairing = self._play_on(
            Grids(own, others, others), (policy, solved._table, solved._table), solved._values
        ).pairing
        with progress("Counting the losses", self.shows_progress) as on_progress:
            return grade_of(found, pairing, losses_of(pairing, solved, self.threads, on_progress))

    def tabulate(self, policy: Policy, grids: tuple[Grid, ...], on_progress: OnProgress) -> Choices:
        grids = Grids(*grids)
        if isinstance(policy, TableOfThree) and policy.rules == self.rules:
            return policy.choices.on(grids)
        if (choices := tabulate(policy, grids, False, on_progress, self.threads)) is None:
            self.require_room(grids, _BYTES_OF_PROBS)
            choices = tabulate(policy, grids, True, on_progress, self.threads)
        assert choices is not None
        return choices

    def grids_reached(self, policies: tuple[Policy, Policy]) -> tuple[Grid, Grid]:
        return grids_in_play(self._widest, policies)

    def _rough_response(self, grids: Grids, others: Sequence[Choices]) -> Values:
        """With hardly any circles, and to three digits. As a first guess, it saves a third of the rounds."""
        narrow = Grids(*(replace(grid, circles=min(grid.circles, 3)) for grid in grids))
        choices = [Choices.rolling(narrow), *(each.on(narrow.turned(place)) for place, each in enumerate(others, 1))]
        values = Values.new(narrow)
        values.settle(choices, True, self.threads, ignore, 1e-3)
        return values

    def _play_on(self, grids: Grids, lineup: tuple[Policy, ...], start: Values | None) -> Checked[PairingOfThree]:
        """`start` is only for games that must end."""

        def on(by_place: tuple[Grid, ...]) -> PairingOfThree:
            grids = Grids(*by_place)
            choices = self.choices(dict(enumerate(lineup)), grids)
            values = Values.new(grids) if start is None else start.on(grids, self.threads)
            settled = self._settle(values, choices, False, "Scoring")
            return PairingOfThree(values, choices, policies=lineup, settled=settled)

        return self.checked(on(grids), on)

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

    def _more_bytes(self) -> int:
        return 3 * _BYTES_OF_PROBS if any(len(choices.probs) > 0 for _, choices in self._asked.values()) else 0
