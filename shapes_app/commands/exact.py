"""`shapes solve` and `shapes grade`."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from shapes_app import options
from shapes_app.destinations import expanded, output_file, with_folder
from shapes_app.output import note, results_only, say, show, show_json
from shapes_env.base.display import Table, interval_text
from shapes_env.base.errors import InputError, without_rule_warnings
from shapes_env.rendering.text import rules_text

if TYPE_CHECKING:
    from shapes_env.exact import Equilibrium


def solve(
    rule: options.RuleFlags = None,
    players: options.Players = None,
    charts: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Draw charts of perfect play into this folder, and print their figures."),
    ] = None,
    json: options.Json = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Solve the game for two players, or a short game for three, and describe perfect play."""
    rules = options.rules_from(rule, players)
    from shapes_env import exact
    from shapes_env.exact.design import built_in_scores, perfect_play
    from shapes_env.solver.core.results import figure_text

    if rules.get("num_players") == 3:
        if charts is not None:
            raise InputError("--charts is for two players.")
        _show_equilibrium(exact.solve(**rules), json)
        return
    if charts is not None:
        from shapes_training.results.strategy import CHARTS, draw_strategy

        charts = expanded(charts)
        for name in CHARTS:
            output_file("--charts", charts / name, ".png", overwrite)
    solution = exact.solve(**rules)
    value, error = solution.first_player_win_probability, solution.error_estimate
    play, scores = perfect_play(solution), built_in_scores(solution)
    findings = {} if charts is None else draw_strategy(solution, charts)
    if json:
        figures = {"first_player_win_probability": value, "error_estimate": error}
        sampled = {"perfect_play": play, "built_ins": scores}
        show_json(figures | {"rules": solution.rules, "caps": solution.caps} | sampled | findings)
        return
    title = "The built-in players against optimal, from games. Perfect play scores 0.5."
    rows = [[name, f"{each.score_vs_optimal:.3f}", interval_text(each.interval, 3)] for name, each in scores.items()]
    show(
        f"With perfect play the first player wins {figure_text(value, error)} of games (error {error:.0e}).",
        play,
        Table(title, ["player", "score", "95% interval"], rows),
    )
    for name, figure in findings.items():
        say(f"{name.replace('_', ' ')}: {figure:.4g}")


def _show_equilibrium(solved: "Equilibrium", json: bool) -> None:
    from shapes_env.solver.core.results import figure_text

    if json:
        keys = "first_player_win_probability", "by_seat", "exploitability", "error_estimate", "rules", "caps"
        show_json({key: getattr(solved, key) for key in keys})
        return
    figures = *solved.by_seat, solved.exploitability
    first, second, third, exploitability = (figure_text(each, solved.error_estimate) for each in figures)
    say(f"In this equilibrium the seats win {first}, {second} and {third} of games.")
    say(f"Its exploitability is {exploitability} (error {solved.error_estimate:.0e}).")
    say("It is one of several, and guarantees nothing against two players who act together.")


def grade(
    agents: Annotated[list[str], typer.Argument(metavar="AGENT", help=f"{options.AGENT_HELP} Or a folder of seeds.")],
    against: Annotated[
        str | None, typer.Option(metavar="AGENT", help="Give only the exact score against this agent.")
    ] = None,
    quick: Annotated[
        bool,
        typer.Option("--quick", help="Only estimate the score against perfect play, from a sample of games."),
    ] = False,
    exploitability: Annotated[
        bool, typer.Option("--exploitability", help="Give only the exploitability, which takes less time.")
    ] = False,
    suite: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Give the gap to perfect play in each game of a suite. There is one: house."),
    ] = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE.png", help="Draw the gaps on the suite.")] = None,
    rule: options.RuleFlags = None,
    players: options.Players = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Grade agents exactly: score against perfect play, exploitability and mistakes. For two or three players."""
    if suite is not None:
        others = {"--against": against is not None, "--quick": quick, "--exploitability": exploitability}
        others |= {"--rule": bool(rule), "--players": players is not None}
        if extra := [flag for flag, is_given in others.items() if is_given]:
            raise InputError(f"--suite fixes the games and the measure. Leave out {' and '.join(extra)}.")
        _grade_on_suite(agents, suite, plot and output_file("--plot", plot, ".png", overwrite), json)
        return
    if plot is not None:
        raise InputError("--plot draws the gaps on a suite. Add --suite house.")
    if quick and against is not None:
        raise InputError("--quick grades against optimal only. Use `shapes evaluate` for another opponent.")
    if exploitability and (quick or against is not None):
        raise InputError("--exploitability gives that figure alone. Leave out --quick and --against.")
    given = options.rules_from(rule, players)
    from shapes_env import exact
    from shapes_env.agents.loading import load_all
    from shapes_env.solver.core.results import Result, grades_table

    names = [name for agent in agents for name in _agents_in(agent)]
    several = len(agents) > 1 or names != agents
    with results_only():
        rules, (*policies, other) = load_all([*names, against or "optimal"], **given)
    measure: Callable[..., Result] = exact.grade
    if quick:
        measure = exact.quick_grade
    elif against is not None:
        measure = partial(exact.score, against=other)
    elif exploitability:
        # A name never stands for a mixture, whose result would be bounds.
        measure = cast(Callable[..., Result], exact.exploitability)

    def results() -> Iterator[tuple[str, Result]]:
        """One at a time, since each holds large arrays."""
        for number, (name, policy) in enumerate(zip(names, policies, strict=True), start=1):
            if several:
                note(f"Grading {name} ({number} of {len(names)}).")
            with results_only():
                result = measure(policy, **rules.as_dict())
            yield name, result

    opponent = "" if against is None else f" against {against}"
    if json:
        grades = [_figures(name, result) for name, result in results()]
        show_json({"rules": rules, "grades": grades} if several else {"agent": names[0], "rules": rules} | grades[0])
    elif several:
        show(grades_table(f"Grades{opponent}. {rules_text(rules)}.", results()))
    else:
        name, result = next(results())
        show(f"{name}{opponent}. {rules_text(rules)}.", result)


def _grade_on_suite(agents: list[str], suite: str, plot: Path | None, json: bool) -> None:
    from shapes_env.agents.loading import load_for
    from shapes_env.exact.suites import SuiteGrade, grade_suite, suite_games
    from shapes_training.results.suite_results import SuiteResults, learners_in

    games, (learners, notes) = suite_games(suite), learners_in(agents)
    names = list(dict.fromkeys(name for seeds in learners.values() for name in seeds))
    grades: dict[str, SuiteGrade] = {}
    with results_only(), without_rule_warnings():
        for name in names:  # so that the last is not refused minutes from now
            load_for(name, games[0])
    with results_only():
        for number, name in enumerate(names, start=1):
            note(f"Grading {name} ({number} of {len(names)}).")
            grades[name] = grade_suite(name, games)
    by_learner = {learner: {name: grades[name] for name in seeds} for learner, seeds in learners.items()}
    results = SuiteResults(suite.lower(), by_learner, notes)
    if json:
        show_json(results.document())
    else:
        show(results)
    if plot is not None:
        results.draw(with_folder(plot))
        note(f"The chart is in {plot}.")


def _agents_in(agent: str) -> list[str]:
    """The runs in a folder of runs, each with the settings that were given. Any other agent stands for itself."""
    from shapes_env.agents.specs import Spec

    spec = Spec.parse(agent)
    if spec.path is None:
        return [agent]
    from shapes_training.results.run_folder import runs_below

    return [str(spec._replace(path=run.path)) for run in runs_below(spec.path)] or [agent]


def _figures(name: str, result: object) -> dict[str, Any]:
    """Without the best response and its values, which are large."""
    return {"agent": name} | {
        key: value for key, value in vars(result).items() if key not in ("best_response", "_start")
    }


COMMANDS = (solve, grade)
