"""The matches in a run's report. They need no matplotlib, so a run can play them while its helper has that loaded."""

from dataclasses import replace

from shapes_env.game.messages import COMPILED
from shapes_training.evaluation.matches import Match, evaluate
from shapes_training.results.run_folder import Run

_MOST_GAMES = 6000
_MOST_ADJUSTED_GAMES = 2000
"""Taking out the luck makes a game both slower and more telling."""


def report_games(run: Run) -> int:
    return max(2, min(run.config.monitor.games, _MOST_GAMES))


def report_matches(run: Run, solved: bool) -> dict[str, Match]:
    """By opponent. Luck is taken out if the game may be `solved`."""
    agent, name = run.agent, run.path.resolve().name
    games = min(report_games(run), _MOST_ADJUSTED_GAMES) if solved else report_games(run)
    settings = {"luck_adjustment": solved, **run.config.game.match_options}
    opponents = [*COMPILED, "heuristic"]  # the grade gives the score against optimal, and far more precisely
    return {other: replace(evaluate(agent, other, games, **settings), agent=name) for other in opponents}
