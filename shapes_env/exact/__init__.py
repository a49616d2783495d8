"""Exact results for two or three players: the solution of the game, and grades for any policy."""

from shapes_env.exact.critics import CriticError, critic_error
from shapes_env.exact.grading import exploitability, grade, score, solve
from shapes_env.exact.quick import quick_grade
from shapes_env.exact.suites import SuiteGrade, grade_suite
from shapes_env.exact.truth import mdp, policy_values
from shapes_env.solver.core.grid import Caps
from shapes_env.solver.core.mdp import MDP
from shapes_env.solver.core.mistakes import Losses, Mistake
from shapes_env.solver.core.results import Exploitability, ExploitabilityBounds, Grade, QuickGrade, Score
from shapes_env.solver.core.truth import PolicyValues
from shapes_env.solver.three.solution import Equilibrium
from shapes_env.solver.two.solution import Solution

__all__ = [
    "MDP",
    "Caps",
    "CriticError",
    "Equilibrium",
    "Exploitability",
    "ExploitabilityBounds",
    "Grade",
    "Losses",
    "Mistake",
    "PolicyValues",
    "QuickGrade",
    "Score",
    "Solution",
    "SuiteGrade",
    "critic_error",
    "exploitability",
    "grade",
    "grade_suite",
    "mdp",
    "policy_values",
    "quick_grade",
    "score",
    "solve",
]
