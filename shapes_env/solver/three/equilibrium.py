"""Finding an equilibrium of the three-player game.

Each round of backups lets the mover choose what is best for them, and hands those choices to the other two. That need
not settle: in a few positions, each choice makes another one better. So the result is certified by its best response.
"""

from dataclasses import asdict, replace
from functools import partial
from itertools import islice

import numpy as np

from shapes_env.base.errors import InputError
from shapes_env.base.progress import ignore, progress
from shapes_env.rule_options import Rules
from shapes_env.solver.core import store
from shapes_env.solver.core.grid import Caps
from shapes_env.solver.core.machine import thread_count
from shapes_env.solver.core.pairing import MAX_ITERATIONS, TOLERANCE, too_long
from shapes_env.solver.core.solution import OPTIMAL
from shapes_env.solver.three.grader import (
    ALLOWED_ERROR,
    ROOMY,
    GraderOfThree,
    check_size,
    usual_grid,
    with_fewer_circles,
)
from shapes_env.solver.three.solution import Equilibrium, solver_grids
from shapes_env.solver.three.tables import Choices, Grids, TableOfThree
from shapes_env.solver.three.values import PLACES, PairingOfThree, Values

_PATIENCE = 4
"""Choices are fixed once this many rounds have not brought their changes down."""

_ATTEMPTS = 3

_MOST_EXPLOITABLE = 5e-4
"""With its error. Choices that a best response gains more from are no equilibrium."""


def solve_for_three(rules: Rules, caps: Caps | None = None, threads: int | None = None) -> Equilibrium:
    """Computed at first use, and from the cache after that."""
    solved = store.cached(equilibrium_key(rules, caps), partial(compute, rules, caps, thread_count(threads)))
    return Equilibrium(rules, solved, partial(solve_for_three, rules, caps))


def compute(rules: Rules, caps: Caps | None, threads: int) -> store.Entry:
    """Find and certify an equilibrium, without the cache. Unless they are given, caps rise while it is exploitable."""
    grader, tried = GraderOfThree(rules, None, threads, shows_progress=True), caps or _first_caps(rules)
    for attempt in range(1, _ATTEMPTS + 1):
        grids = solver_grids(rules, tried)
        grader.require_room(grids)
        own = _self_play(grids, threads)
        found = grader.exploitability(own.policies[0], own.values)
        exploitability, error = found.exploitability, max(own.error.total, found.error_estimate)
        if caps is not None or attempt == _ATTEMPTS or exploitability <= ALLOWED_ERROR / 2:
            break
        responder, _ = grader.grids_reached((found.best_response, own.policies[0]))
        if (higher := _higher_caps(rules, tried, responder.octagons)) == tried:
            break
        tried = higher
    if exploitability + error > _MOST_EXPLOITABLE:
        remedy = "Choose other rules" if caps is None else "Raise the caps or leave them out"
        raise InputError(
            f"No equilibrium was found, so there is no `optimal`: against the solver's choices, a best response gains "
            f"up to {exploitability + error:.2g}, and at most {_MOST_EXPLOITABLE} is allowed. "
            f"{remedy}, or measure with `shapes exploit` or `shapes evaluate`."
        )
    arrays = {"rewards": np.stack(own.values.rewards), "codes": own.choices[0].codes}
    return store.Entry(arrays, {"caps": asdict(tried), "exploitability": exploitability, "error_estimate": error})


def _self_play(grids: Grids, threads: int) -> PairingOfThree:
    values, choices = Values.new(grids), (Choices.rolling(grids),) * len(PLACES)
    with progress("Solving the game") as on_progress:
        history: list[float] = []
        for changes in islice(values.rounds(choices, True, threads), MAX_ITERATIONS):
            history.append(change := float(changes.mean()))
            if change < TOLERANCE / 100 or has_stalled(history):
                break
            on_progress(float(np.log(change) / np.log(TOLERANCE / 100)), f"change {change:.0e}")
    if not values.settle(choices, False, threads, ignore):
        raise too_long(grids.rules)
    policy = TableOfThree(OPTIMAL, grids, choices[0].codes)
    return PairingOfThree(values, choices, policies=(policy, policy), settled=True)


def has_stalled(changes: list[float]) -> bool:
    """In a long game the changes first rise, as wins come within reach, so they count from their peak."""
    falling = changes[int(np.argmax(changes)) :]
    return min(falling[-_PATIENCE:]) > 0.98 * min(falling[:-_PATIENCE], default=np.inf)


def equilibrium_key(rules: Rules, caps: Caps | None) -> store.Key:
    return store.Key("equilibrium" if caps is None else "capped-equilibrium", rules, caps or _first_caps(rules))


def _first_caps(rules: Rules, octagons: int = 0) -> Caps:
    grid = with_fewer_circles(Grids(*[usual_grid(rules, spare=0).with_octagons(octagons)] * 3)).mover
    # The certificate must see the whole table, and the best response's grids may have room for fewer circles.
    circles = min(grid.circles, check_size(rules).mover.circles)
    return replace(Caps.for_rules(rules), circles=circles, octagons=octagons)


def _higher_caps(rules: Rules, caps: Caps, octagons_wanted: int) -> Caps:
    if octagons_wanted > caps.octagons:
        return _first_caps(rules, caps.octagons + 1)
    higher = replace(caps, circles=caps.circles + 3)
    is_certifiable = check_size(rules).mover.circles == usual_grid(rules, spare=0).circles
    return higher if is_certifiable and solver_grids(rules, higher).positions <= ROOMY else caps
