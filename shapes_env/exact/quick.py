"""A grade from a sample of games, quick enough to take during training."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from shapes_env.agents.loading import AgentSpec, load_all
from shapes_env.base.arrays import Array
from shapes_env.base.errors import whole_number
from shapes_env.base.intervals import Mean, margins, score_interval
from shapes_env.engine.playouts import Wave, play_games
from shapes_env.engine.runner import Moves
from shapes_env.game.encoding import hands_of
from shapes_env.game.mixture import members_of
from shapes_env.game.policies import Policy, probes, require_memoryless
from shapes_env.solver.core.costs import move_costs
from shapes_env.solver.core.results import QuickGrade
from shapes_env.solver.solving import two_player_solution
from shapes_env.solver.two.solution import Solution


def quick_grade(policy: AgentSpec, *, games: int = 30_000, seed: int = 0, **rule_options: Any) -> QuickGrade:
    """Estimate a policy's score against `optimal`, in a game for two.

    The estimate is 0.5 minus the win probability that the policy's moves give away in an average game. That leaves
    out the luck of the dice, so it needs far fewer games than a count of wins would.

    Args:
        policy: A `policy(observations, masks)`, a `Mixture`, or an agent's name or path.
        seed: Decides the dice, and the draws of a policy that returns probabilities.
        **rule_options: Fields of `Rules`, such as `goal=3`. A trained agent supplies those that are left out.
    """
    games, seed = whole_number("games", games, 2), whole_number("seed", seed, 0)
    rules, (player,) = load_all([policy], **rule_options)
    solution = two_player_solution(rules)
    for member in members_of([player]):
        require_memoryless(member, rules, *probes(rules, games), may_sample=True)
    return grade_games(games_against_optimal(player, solution, games, seed), solution)


def games_against_optimal(
    policy: Policy, solution: Solution, games: int, seed: int, light: bool = False
) -> Iterator[Wave]:
    """What they measure is the win probability that `policy` gives away in each game."""

    def given_away(moves: Moves, seats: Array) -> Array:
        own = moves.by(seats)
        return np.bincount(own.games, given_away_by(solution, own), len(seats))

    return play_games(solution.rules, [policy, solution.policy], games, seed, given_away, light=light)


def given_away_by(solution: Solution, moves: Moves) -> Array:
    """The cost of each move. Within the caps those of `optimal` have none, so only the others are looked into."""
    table, costs = solution._table, np.zeros(len(moves.actions))
    is_covered = table.grids[0].covers(hands_of(moves.observations)[:, 0])
    rows = np.flatnonzero((table._look_up(moves.observations) != moves.actions) | ~is_covered)
    costs[rows] = move_costs(solution, moves.observations[rows], moves.actions[rows])
    return costs


def grade_games(waves: Iterable[Wave], solution: Solution) -> QuickGrade:
    """From games that measure the win probability given away."""
    loss, most_loss = Mean(), Mean()
    for wave in waves:
        loss.add(wave.measured)
        most_loss.add(wave.measured + wave.truncated)  # the rest of an unfinished game could have thrown away a win
    return grade_of(loss, solution, most_loss)


def grade_of(loss: Mean, solution: Solution, most_loss: Mean | None = None) -> QuickGrade:
    """Where some games are unfinished, `most_loss` is the worst that `loss` could have come to."""
    most_loss = most_loss or loss
    score = max(0.0, 0.5 - loss.value)
    # A game not yet seen may have no mistake, or a slip that throws away a sure win.
    less_loss, _ = margins(loss, lowest=0.0, highest=loss.value + 1)
    _, more_loss = margins(most_loss, lowest=0.0, highest=most_loss.value + 1)
    more_loss += most_loss.value - loss.value
    error = solution.error_estimate
    return QuickGrade(score, score_interval(score, more_loss + error, less_loss + error))
