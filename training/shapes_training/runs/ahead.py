"""What a run's helper process does before it is asked for a row. Nothing here imports torch."""

from collections.abc import Sequence
from importlib import import_module

from shapes_env.base.helper import Helper, Job
from shapes_env.rule_options import Rules
from shapes_training.config.settings import Config

STEPS_WORTH_A_HELPER = 300_000
"""A shorter run would end about as soon as the helper had started."""


def start_helper(config: Config, hooks: Sequence[object]) -> Helper:
    """The caller's hooks see each row before learning goes on, so they leave a helper little to do."""
    has_hooks = any(hook is not None for hook in hooks)
    return Helper(wanted=config.total_steps >= STEPS_WORTH_A_HELPER and not has_hooks)


def compile_ahead(helper: Helper, rules: Rules) -> Job[None]:
    """At first use the helper compiles the largest kernel into the cache, while the run imports torch."""
    return helper.submit(_play_a_game, rules)


def wait_for(compiling: Job[None], rules: Rules) -> None:
    """If that is not done yet, the run compiles its other kernels meanwhile."""
    from shapes_env.agents.network.forward import compile_forward_pass
    from shapes_env.engine.outcomes import compile_look_ahead

    for compile_one in (compile_look_ahead, compile_forward_pass):
        if compiling.is_under_way:
            compile_one(rules)
    compiling.wait()


def solve_ahead(helper: Helper, rules: Rules) -> None:
    """Only the first row needs the solution. But a game that may prove too large is solved, or refused, right now."""
    from shapes_env.solver.solving import solvability

    if solvability(rules).is_quick and helper.is_there:
        helper.submit(_solve, rules)
    else:
        _solve(rules)


def import_the_report(helper: Helper) -> None:
    helper.submit(_import_the_report)


def _play_a_game(rules: Rules) -> None:
    from shapes_env.engine.built_ins import BuiltIn
    from shapes_env.engine.playouts import play_games

    list(play_games(rules, [BuiltIn("trader", rules)] * rules.num_players, 1, seed=0, max_cycles=1))


def _solve(rules: Rules) -> None:
    from shapes_env.solver.solving import solution_of

    solution_of(rules)


def _import_the_report() -> None:
    import_module("shapes_training.results.report")
