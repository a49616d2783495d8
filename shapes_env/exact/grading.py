"""Solutions, and exact scores and grades of policies."""

from collections.abc import Sequence
from typing import Any, Literal, overload

from shapes_env.agents.loading import AgentSpec, load_all
from shapes_env.base.errors import InputError
from shapes_env.exact.mixtures import exploitability_of, mean_score
from shapes_env.game.mixture import Mixture
from shapes_env.game.policies import Policy, probes, require_memoryless
from shapes_env.rule_options import Rules
from shapes_env.solver.core.grader import Grader
from shapes_env.solver.core.grid import Caps
from shapes_env.solver.core.results import Exploitability, ExploitabilityBounds, Grade, Score
from shapes_env.solver.solving import OptimalPolicy, grader_of, solution_of
from shapes_env.solver.three.solution import Equilibrium
from shapes_env.solver.two.solution import Solution


@overload
def solve(
    *, num_players: Literal[2] = 2, caps: Caps | None = None, threads: int | None = None, **rule_options: Any
) -> Solution: ...
@overload
def solve(
    *, num_players: Literal[3], caps: Caps | None = None, threads: int | None = None, **rule_options: Any
) -> Equilibrium: ...
@overload
def solve(
    *, num_players: int, caps: Caps | None = None, threads: int | None = None, **rule_options: Any
) -> Solution | Equilibrium: ...
def solve(*, caps: Caps | None = None, threads: int | None = None, **rule_options: Any) -> Solution | Equilibrium:
    """Solve the game. The result is computed at first use, and read from the cache after that.

    Args:
        caps: The largest hands to tell apart. By default they are chosen for the rules.
        threads: How many threads compute. By default one for each core, up to 8.
        **rule_options: Any field of `Rules`, such as `goal=3`. `num_players` is 2, or 3 at a small goal.

    Returns:
        A `Solution` for two players, and an `Equilibrium` for three.
    """
    return solution_of(Rules.of(**rule_options), caps, threads)


def score(
    policy: AgentSpec,
    against: AgentSpec = "optimal",
    *,
    caps: Caps | None = None,
    threads: int | None = None,
    progress: bool = True,
    **rule_options: Any,
) -> Score:
    """The exact share of games that `policy` wins, with seats rotating and `against` in every other seat.

    Either may be a `Mixture`. The other arguments are as in `grade`.
    """
    grader, (own, other) = prepare([policy, against], caps, threads, progress, rule_options, takes_mixtures=True)
    return mean_score(grader, own, other)


@overload
def exploitability(policy: Mixture, **options: Any) -> Exploitability | ExploitabilityBounds: ...
@overload
def exploitability(
    policy: AgentSpec,
    *,
    start: Exploitability | None = None,
    precise: bool = False,
    caps: Caps | None = None,
    threads: int | None = None,
    progress: bool = True,
    **rule_options: Any,
) -> Exploitability: ...
def exploitability(
    policy: AgentSpec,
    *,
    start: Exploitability | None = None,
    precise: bool = False,
    caps: Caps | None = None,
    threads: int | None = None,
    progress: bool = True,
    **rule_options: Any,
) -> Exploitability | ExploitabilityBounds:
    """The best response to a policy, and the share of games that it wins above an even share.

    A `Mixture` of several members gets `ExploitabilityBounds`. Both kinds of result have `bounds`.

    `start` is the result for a similar policy, such as an earlier checkpoint. It saves time, and moves the figure by
    no more than its error estimate.

    In a large game, it stops once the error is under 0.04 times the figure's square, or twice that if the caps rose.
    With `precise` or `caps` it gets the precision of `grade`. The other arguments are as there.
    """
    grader, (own,) = prepare([policy], caps, threads, progress, rule_options, takes_mixtures=True)
    return exploitability_of(grader, Mixture.of(own), _values_to_start_from(start, grader.rules), precise)


def grade(
    policy: AgentSpec,
    *,
    caps: Caps | None = None,
    threads: int | None = None,
    progress: bool = True,
    **rule_options: Any,
) -> Grade:
    """A policy's exact score against `optimal`, its exploitability, and the mistakes that it loses by.

    Args:
        policy: A policy, or an agent's name or path. A stochastic policy must return its probabilities.
        caps: The largest hands to tell apart. By default they are chosen for the rules.
        threads: How many threads compute. By default one for each core, up to 8.
        progress: Whether steps that take seconds show their progress on standard error.
        **rule_options: Any field of `Rules`, such as `goal=3`. An agent's file supplies those left out.
    """
    grader, (own,) = prepare([policy], caps, threads, progress, rule_options)
    return grader.grade(own, solution_of(grader.rules, threads=threads))


def prepare(
    given: Sequence[AgentSpec],
    caps: Caps | None,
    threads: int | None,
    progress: bool,
    rule_options: dict[str, Any],
    takes_mixtures: bool = False,
) -> tuple[Grader[Any, Any], list[Policy]]:
    rules, policies = load_all(given, **rule_options)
    grader = grader_of(rules, caps, threads, progress)

    def checked(policy: Policy) -> Policy:
        if isinstance(policy, OptimalPolicy):
            return solution_of(policy.rules, threads=threads)._table
        if isinstance(policy, Mixture) and takes_mixtures:
            return Mixture(zip(map(checked, policy.members), policy.weights, strict=True))
        require_memoryless(policy, rules, *probes(rules))  # which refuses a mixture
        return policy

    return grader, [checked(policy) for policy in policies]


def _values_to_start_from(start: Exploitability | None, rules: Rules) -> Any:
    if start is None:
        return None
    if not isinstance(start, Exploitability):
        raise InputError(
            f"`start` takes what exact.exploitability returned before for one policy, not {type(start).__name__}."
        )
    earlier = getattr(start.best_response, "rules", rules)
    if differing := [name for name, value in earlier.as_dict().items() if value != getattr(rules, name)]:
        raise InputError(f"`start` was computed under other rules: it differs in {', '.join(differing)}.")
    return start._start
