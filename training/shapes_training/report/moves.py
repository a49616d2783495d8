"""The report's sections on how one agent plays: its moves as maps, and its mistakes."""

from shapes_env.base.display import Styled, Table
from shapes_env.base.markup import Html, join, tag
from shapes_env.exact.advice import finishing_policy
from shapes_env.exact.mistakes import POSITIONS_SHOWN, kinds_table, mistakes_table
from shapes_env.game.messages import action_name
from shapes_training.report.canvas import HALF_WIDTH
from shapes_training.report.findings import Findings
from shapes_training.report.maps import COLOURS, COSTLY, maps_figure, stages
from shapes_training.report.markup import charts, table
from shapes_training.report.sampled_grade import FEWEST_TIMES, LARGE_SHARE

_MAPS_IN_A_CHART = 3
_HANDS_AND_MOVES = 4
"""The first columns of a table of mistakes."""


def policy_maps(findings: Findings) -> Html:
    rules = findings.history.rules
    solution = None if findings.grading is None else findings.grading.solution
    rows = {"agent": stages(findings.agent, rules)}
    if solution is not None:
        rows["optimal"] = stages(finishing_policy(solution), rules)
    figures = []
    for start in range(0, len(rows["agent"]), _MAPS_IN_A_CHART):
        part = {name: panels[start : start + _MAPS_IN_A_CHART] for name, panels in rows.items()}
        description = f"Maps of the policy at {'; '.join(panel.title for panel in part['agent'])}"
        figures.append((maps_figure(rules, part, solution, HALF_WIDTH, has_legend=False), description))
    keys = [tag("li", tag("i", style=f"background:{ink}"), action_name(action)) for action, ink in COLOURS.items()]
    if solution is not None:
        keys.append(tag("li", tag("i", kind="dot"), f"costs over {100 * COSTLY:g} points"))
    return join(
        charts(figures), tag("ul", *keys, kind="keys"), "" if solution else _unsolved(findings, "the optimal policy")
    )


def mistakes(findings: Findings) -> Html:
    grading = findings.grading
    if grading is None:
        return _unsolved(findings, "the agent's mistakes")
    games = f"{grading.games:,} games against optimal"
    if not grading.examples:
        return tag("p", f"It made no mistake in {games}.")
    examples = mistakes_table(f"One of each kind that has {LARGE_SHARE:.0%} of the loss or more.", grading.examples)
    if recurring := grading.losses.costliest[:POSITIONS_SHOWN]:
        title = f"The costliest of those where it erred at least {FEWEST_TIMES} times, by loss a game."
        positions = _titled(mistakes_table(title, recurring), _HANDS_AND_MOVES)
    else:
        positions = tag("p", f"No mistake arose {FEWEST_TIMES} times in one position.")
    return join(
        tag("div", _titled(kinds_table(grading.losses), 1), kind="kinds"),
        tag("div", tag("h3", "Examples"), _titled(examples, _HANDS_AND_MOVES), kind="examples"),
        tag("div", tag("h3", "Positions that recur"), positions, kind="recurring"),
        tag("p", f"These figures are from {games}. ", tag("code", "shapes grade"), " gives the exact ones."),
    )


def _titled(shown: Table, text_columns: int) -> Html:
    return join(
        tag("p", shown.title),
        table(
            shown.header, [[Html(c.html) if isinstance(c, Styled) else c for c in r] for r in shown.rows], text_columns
        ),
    )


def _unsolved(findings: Findings, missing: str) -> Html:
    if findings.history.rules.num_players > 2:
        return tag("p", f"This report leaves out {missing}, since it grades only two-player games.")
    return tag(
        "p",
        f"This run did not solve the game (monitor.quick_grade is false), so this report leaves out {missing}. ",
        tag("code", "shapes report"),
        " fills that in where the game is small enough to solve.",
    )
