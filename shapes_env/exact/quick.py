"""A grade from a sample of games, quick enough to take during training."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from shapes_env.agents.loading import AgentSpec, load_all
from shapes_env.base.arrays import Array
from shapes_env.base.errors import whole_number
from shapes_env.base.intervals import Mean, margins, score_interval
from shapes_env.engine.playouts import play_games
from shapes_env.engine.runner import Moves
from shapes_env.game.policies import Policy
from shapes_env.solver.core.costs import move_costs
from shapes_env.solver.core.results import QuickGrade
from shapes_env.solver.solving import two_player_solution
from shapes_env.solver.two.solution import Solution


def quick_grade(policy: AgentSpec, *, games: int = 30_000, seed: int = 0, **rule_options: Any) -> QuickGrade:
    """Estimate a policy's score against `optimal`, in a game for two.

    The estimate is 0.5 minus the win probability that the policy's moves give away in an average game. That leaves
    out the luck of the dice, so it needs far fewer games than a count of wins would.

    Args:
        policy: A `policy(observations, masks)`, or an agent's name or path.
        seed: Decides the dice, and the draws of a policy that returns probabilities.
        **rule_options: Fields of `Rules`, such as `goal=3`. A trained agent supplies those that are left out.
    """
    games, seed = whole_number("games", games, 2), whole_number("seed", seed, 0)
    rules, (player,) = load_all([policy], **rule_options)
    solution = two_player_solution(rules)
    loss = Mean()
    for losses in game_losses(player, solution, games, seed):
        loss.add(losses)
    return grade_of(loss, solution)


def game_losses(policy: Policy, solution: Solution, games: int, seed: int, light: bool = False) -> Iterator[Array]:
    """The win probability that `policy` gives away in each game against `optimal`, a wave at a time."""

    def given_away(moves: Moves, seats: Array) -> Array:
        own = moves.by(seats)
        return np.bincount(own.games, move_costs(solution, own.observations, own.actions), len(seats))

    lineup = [policy, solution.policy]
    for wave in play_games(solution.rules, lineup, games, seed, given_away, light=light):
        yield wave.measured


def grade_of(loss: Mean, solution: Solution) -> QuickGrade:
    score = max(0.0, 0.5 - loss.value)
    # A game not yet seen may have no mistake, or a slip that throws away a sure win.
    less_loss, more_loss = margins(loss, lowest=0.0, highest=loss.value + 1)
    error = solution.error_estimate
    return QuickGrade(score, score_interval(score, more_loss + error, less_loss + error))
