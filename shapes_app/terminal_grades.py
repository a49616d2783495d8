"""What `shapes solve` and `shapes grade` find, printed. A grade here is its JSON form: the agent, and its figures."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from shapes_app.output import say, show, show_table
from shapes_env.base.display import interval_text
from shapes_env.rendering.text import rules_text
from shapes_env.rule_options import Rules

if TYPE_CHECKING:
    from shapes_env.exact import Losses, QuickGrade
    from shapes_env.exact.design import PerfectPlay


def show_design(play: "PerfectPlay", scores: Mapping[str, "QuickGrade"]) -> None:
    figures = [
        ("turns, of both players", play.turns, 1),
        *((f"times a player chooses to {name}", count, 2) for name, count in play.actions.items()),
        ("share of players who buy an octagon", play.octagon_buyers, 4),
    ]
    show_table(
        f"Perfect play, from {play.games:,} games.",
        ["in a game", "mean", "95% interval"],
        ([name, f"{each.mean:.{digits}f}", interval_text(each.interval, digits)] for name, each, digits in figures),
    )
    show_table(
        "The built-in players against optimal, from games. Perfect play scores 0.5.",
        ["player", "score", "95% interval"],
        ([name, f"{each.score_vs_optimal:.3f}", interval_text(each.interval, 3)] for name, each in scores.items()),
    )


def show_grade(grade: Mapping[str, Any], rules: Rules, against: str | None) -> None:
    from shapes_env.exact.results import SEATS, best_score_text

    agent = grade["agent"]
    say(f"{rules_text(rules)}.")
    if "interval" in grade:
        score, interval = grade["score_vs_optimal"], interval_text(grade["interval"], 5)
        say(f"{agent} scores {score:.5f} against optimal ({interval}), where 0.5 is perfect.")
    elif against is not None:
        say(f"{agent} scores {grade['score']:.6f} against {against} (error {grade['error_estimate']:.0e}).")
        say(" ".join(f"Moving {seat}: {score:.6f}." for seat, score in zip(SEATS, grade["by_seat"], strict=False)))
    elif "losses" not in grade:
        exploitability, error = grade["exploitability"], grade["error_estimate"]
        say(f"{agent} has an exploitability of {exploitability:.6f} (error {error:.0e}), where 0 is perfect.")
    else:
        say(f"Score against optimal  {grade['score_vs_optimal']:.6f}  ({best_score_text(rules.num_players)})")
        say(f"Exploitability         {grade['exploitability']:.6f}  (0 is perfect)")
        say(f"Error estimate         {grade['error_estimate']:.0e}\n")
        show(grade["losses"])


def show_grades(grades: Sequence[Mapping[str, Any]], rules: Rules, against: str | None) -> None:
    """One row for each agent, with a column for each figure that was asked for."""
    from shapes_env.exact.results import SEATS, best_score_text

    columns: dict[str, tuple[str, Callable[[Any], str]]] = {
        "agent": ("agent", str),
        "score_vs_optimal": ("score against optimal", "{:.6f}".format),
        "interval": ("95% interval", lambda interval: interval_text(interval, 6)),
        "score": (f"score against {against}", "{:.6f}".format),
        "by_seat": (
            f"moving {', '.join(SEATS[: rules.num_players])}",
            lambda scores: " ".join(f"{score:.6f}" for score in scores),
        ),
        "exploitability": ("exploitability", "{:.6f}".format),
        "error_estimate": ("error", "{:.0e}".format),
        "losses": ("most is lost by", _worst_mistake),
    }
    columns = {key: column for key, column in columns.items() if key in grades[0]}
    note = f" Against optimal, {best_score_text(rules.num_players)}." if "score_vs_optimal" in columns else ""
    show_table(
        f"{rules_text(rules)}.{note}",
        [heading for heading, _ in columns.values()],
        ([text(grade[key]) for key, (_, text) in columns.items()] for grade in grades),
    )


def _worst_mistake(losses: "Losses") -> str:
    return max(losses.by_kind, key=losses.by_kind.__getitem__) if losses.costliest else "no mistake"
