"""The truth about any policy: its values and visits, and the MDP that it plays in."""

from typing import Any

import numpy as np

from shapes_env.agents.loading import AgentSpec, load_all
from shapes_env.base.errors import InputError
from shapes_env.exact.grading import prepare
from shapes_env.rule_options import Rules
from shapes_env.rules import TRIANGLE
from shapes_env.solver.core.grid import Caps, Grid, checked_caps
from shapes_env.solver.core.mdp import MDP, mdp_on, require_room
from shapes_env.solver.core.pairing import turned
from shapes_env.solver.core.truth import PolicyValues, octagons_needed
from shapes_env.solver.three.grader import usual_grid
from shapes_env.solver.three.truth import EvaluatorOfThree
from shapes_env.solver.two.truth import EvaluatorOfTwo


def policy_values(
    policy: AgentSpec,
    against: AgentSpec = "optimal",
    *,
    gamma: float = 1.0,
    caps: Caps | None = None,
    threads: int | None = None,
    progress: bool = True,
    **rule_options: Any,
) -> PolicyValues:
    """The true values, Q-values and visits of `policy`, with `against` in every other seat.

    `gamma`, above 0 and at most 1, discounts as in `Shapes-v0`: once for each further decision of the policy's own.
    The other arguments are as in `grade`.
    """
    if isinstance(gamma, bool) or not isinstance(gamma, int | float | np.floating) or not 0 < gamma <= 1:
        raise InputError(f"gamma must be a number above 0 and at most 1, not {gamma!r:.60}.")
    grader, (own, other) = prepare([policy, against], caps, threads, progress, rule_options)
    evaluator = EvaluatorOfTwo if grader.rules.num_players == 2 else EvaluatorOfThree
    return evaluator(grader.rules, caps, grader.threads, progress).policy_values(own, other, float(gamma))


def mdp(
    against: AgentSpec = "optimal",
    *,
    caps: Caps | None = None,
    threads: int | None = None,
    progress: bool = True,
    **rule_options: Any,
) -> MDP:
    """One seat's game as a finite MDP, with `against` in every other seat. It needs a small goal, such as `goal=3`.

    Lower `caps` give a smaller MDP. The arguments are as in `grade`.
    """
    rules, loaded = load_all([against], **rule_options)
    if rules.num_players <= 3:  # a larger table is refused next, at any size
        require_room(_smallest_grids(rules, checked_caps(caps)))
    grader, (other,) = prepare(loaded, caps, threads, progress, rules.as_dict())
    response = grader.respond(other, None)
    grids = turned(response.pairing.grids, *response.pairing.best_places)
    return mdp_on(grids if caps else _with_an_octagon(grids), other, response.error)


def _smallest_grids(rules: Rules, caps: Caps | None) -> tuple[Grid, ...]:
    """As far as can be told without playing a game."""
    if caps is not None:
        return (Grid.within(rules, caps),) * rules.num_players
    if rules.num_players == 3:
        return _with_an_octagon((usual_grid(rules, spare=1),) * 3)
    own = Grid.within(rules, Caps.for_rules(rules)).for_best_play().with_octagons(0)
    return _with_an_octagon((own, own.with_triangles(np.full((1, rules.goal), rules.prices[TRIANGLE]))))


def _with_an_octagon(grids: tuple[Grid, ...]) -> tuple[Grid, ...]:
    """A best response may do without one, but a learner can buy it."""
    own, *others = grids
    return own.with_octagons(max(own.octagons, octagons_needed(own.rules, 0, is_first=True))), *others
