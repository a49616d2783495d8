"""What a row of metrics says about a policy. Nothing here feeds back into training."""

from shapes_env import exact
from shapes_env.base.errors import InputError
from shapes_env.exact.solution import solvability
from shapes_env.game.policies import Policy
from shapes_env.rule_options import Rules
from shapes_training.config.settings import MonitorConfig
from shapes_training.evaluation.matches import evaluate
from shapes_training.run_folder import Row


class Monitor:
    """Making it solves the game if need be, so that one that is too large is refused before any learning."""

    def __init__(self, settings: MonitorConfig, rules: Rules, max_cycles: int, opponent: Policy) -> None:
        self._settings, self._rules, self._max_cycles, self._opponent = settings, rules, max_cycles, opponent
        if settings.quick_grade and rules.num_players != 2:
            raise InputError(f"The quick grade is for two players, not {rules.num_players}.")
        if settings.exploitability and rules.num_players > 2:
            if refusal := solvability(rules).refusal:
                raise InputError(refusal)
        elif settings.quick_grade or settings.exploitability:
            exact.solve(**rules.as_dict())

    def measure(self, policy: Policy) -> Row:
        """The seed is fixed and no row depends on another, so curves show the policy's change and nothing else."""
        settings, options = self._settings, self._rules.as_dict()
        match = evaluate(
            policy, self._opponent, settings.games, luck_adjustment=False, max_cycles=self._max_cycles, **options
        )
        row = {"score": match.score}
        row["score_low"], row["score_high"] = match.interval
        if settings.quick_grade:
            grade = exact.quick_grade(policy, games=max(settings.games, 2), **options)
            row["score_vs_optimal"] = grade.score_vs_optimal
            row["score_vs_optimal_low"], row["score_vs_optimal_high"] = grade.interval
        if settings.exploitability:
            found = exact.exploitability(policy, **options)
            row["exploitability"], row["exploitability_error"] = found.exploitability, found.error_estimate
        return row
