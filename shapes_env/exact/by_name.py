"""The loader, for the solver's public functions."""

from shapes_agents.loading import AgentSpec as Opponent
from shapes_agents.loading import load_all as resolve_all
from shapes_agents.loading import load_for as resolve
from shapes_env.exact.solution import OptimalPolicy
from shapes_env.exact.three.equilibrium import EquilibriumPolicy
from shapes_env.game.policies import Policy
from shapes_env.rule_options import Rules

__all__ = ["Opponent", "is_optimal", "optimal_policy", "resolve", "resolve_all"]


def optimal_policy(rules: Rules) -> Policy:
    return OptimalPolicy(rules) if rules.num_players == 2 else EquilibriumPolicy(rules)


def is_optimal(policy: object) -> bool:
    return isinstance(policy, OptimalPolicy | EquilibriumPolicy)
