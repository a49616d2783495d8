"""Which value function a table gets, for luck adjustment, hints and reviews."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

from shapes_env.agents.loading import pretrained
from shapes_env.agents.network import Agent
from shapes_env.base.errors import InputError
from shapes_env.engine.outcomes import ValueFunction
from shapes_env.game.policies import Policy, untrained_note
from shapes_env.records.review import Judge
from shapes_env.rule_options import Rules
from shapes_env.solver.core.solution import Solved
from shapes_env.solver.solving import OptimalPolicy, solution_of, solvability


@dataclass(frozen=True)
class ValueSource:
    values: ValueFunction
    solution: Solved | None = None
    """The solution that the values come from. Without one they are a critic's."""
    precise: bool = False
    """Whether the values are so good that a sample of the doubles, in place of all, would add to a match's error."""
    asks_policies: bool = False
    """Whether `values` calls a policy, and so has to stay in the thread that plays."""

    @property
    def name(self) -> str:
        return "critic" if self.solution is None else self.solution.source


def best_values(rules: Rules, players: Sequence[Policy] = (), threads: int | None = None) -> ValueSource:
    """The solution if it is quick to solve, else the critic of a player trained for the rules, else `pretrained`'s.

    Three players get the equilibrium where that costs next to no wait: it is cached or tiny, or `optimal` plays.
    """
    game = solvability(rules)
    if rules.num_players == 3:
        optimal_plays = any(isinstance(player, OptimalPolicy) and player.rules == rules for player in players)
        worth_solving = optimal_plays or game.is_cached or (game.is_quick and rules.goal <= 2)
    else:
        worth_solving = game.is_quick
    return _source(rules, players, worth_solving, threads)


def judge_for(rules: Rules, threads: int | None = None) -> Judge:
    """The judge of hints and reviews. This solves the game, unless its solution is cached or too large."""
    source = _source(rules, (), solvability(rules).is_at_hand, threads)
    return Judge(rules, source.values, source.solution)


def _source(rules: Rules, players: Sequence[Policy], worth_solving: bool, threads: int | None) -> ValueSource:
    if worth_solving:
        try:
            solution = solution_of(rules, threads=threads)
            return ValueSource(solution.estimates.values, solution, precise=True)
        except InputError as refusal:  # games that are longer than the trials showed, or too little memory
            warnings.warn(f"A critic's estimates stand in for the solution. {refusal}", stacklevel=1)
    trained = [player for player in players if isinstance(player, Agent) and untrained_note(player, rules) is None]
    return ValueSource((trained[0] if trained else pretrained(rules)).values)
