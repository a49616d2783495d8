"""How finished runs fare."""

import statistics
from typing import Any

from shapes_env.game.messages import COMPILED
from shapes_training.results.run_folder import Run


def summarise(run: Run) -> dict[str, Any]:
    """The run's folder, its last row of metrics, and its `matches` against the built-in opponents.

    At a larger table `pretrained` joins them: with no solution there, the built-ins alone can rank agents wrongly.
    """
    from shapes_training.evaluation.matches import evaluate_each  # numba loads only once the config has proved sound

    config, rules = run.config, run.config.game.rules
    # Solving a game for the sake of this table would take longer than a small run does.
    adjust = config.has_quick_grade or rules.num_players > 2
    games, options = config.monitor.games, config.game.match_options
    opponents = [*COMPILED, "pretrained"] if rules.num_players > 2 else []
    matches = evaluate_each(str(run.agent_file), opponents, games, config.seed, luck_adjustment=adjust, **options)
    return {"run": str(run.path), **run.metrics[-1], "against": run.opponents[-1].name, "matches": matches}


def spread(results: list[dict[str, Any]]) -> dict[str, dict[str, float]]:
    """The lowest, median and highest of each score among some runs' summaries."""
    scores: dict[str, list[float]] = {}
    for result in results:
        for match in result["matches"]:
            scores.setdefault(f"against {match.against}", []).append(match.score)
        if "score_vs_optimal" in result:
            scores.setdefault("quick grade", []).append(result["score_vs_optimal"])
        if "exploitability" in result:
            scores.setdefault("exploitability", []).append(result["exploitability"])
    return {
        name: {"lowest": min(values), "median": statistics.median(values), "highest": max(values)}
        for name, values in scores.items()
    }
