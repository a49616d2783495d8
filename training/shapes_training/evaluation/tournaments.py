"""A round robin, with Bradley-Terry ratings on the Elo scale."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, permutations, product
from typing import Any

import choix
import numpy as np

from shapes_env.agents.loading import AgentSpec, load_all
from shapes_env.base.arrays import Array
from shapes_env.base.display import Block, Displayed, Table, interval_text
from shapes_env.base.errors import InputError, whole_number
from shapes_env.game.policies import name_of
from shapes_env.rendering.text import printable, rules_text
from shapes_env.rule_options import Rules
from shapes_training.evaluation.matches import LONGEST_NAME, Match, match_player, truncation_note

_ELO = 400 / math.log(10)
_LEAST_PROBABILITY = 1e-6
"""A clean sweep sets no limit to a lead. Its interval ends at this win probability, which is 2,400 Elo."""
_REFITS = 3
"""With few games the ratings move far, and the slopes change on the way."""


@dataclass(frozen=True)
class Rating:
    """One agent's Bradley-Terry rating.

    Attributes:
        agent: The agent's name.
        elo: The rating on the Elo scale, where a lead of 400 means 10 wins to 1 loss. A tournament's mean is 0.
        interval: The low and high end of its 95% interval. It covers the matches' sampling error, and not a poor fit.
    """

    agent: str
    elo: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class Tournament(Displayed):
    """The result of a round robin. `print` and a notebook show it as a cross-table, the best agent first.

    Attributes:
        rules: The game.
        agents: The agents' names, in the order given.
        scores: `scores[i][j]` is agent i's share of games won, from 0 to 1, with agent j in every other seat. The
            diagonal is None.
        ratings: In the order of `agents`.
        games: How many games each pairing played.
        truncated: How many games in all reached `max_cycles` with no winner. The intervals allow for either result.
        max_cycles: The limit on a game's rounds.
    """

    rules: Rules
    agents: list[str]
    scores: list[list[float | None]]
    ratings: list[Rating]
    games: int
    truncated: int
    max_cycles: int

    def describe(self) -> list[Block]:
        order = sorted(range(len(self.agents)), key=lambda index: -self.ratings[index].elo)
        rows = []
        for rank, agent in enumerate(order, 1):
            rating, scores = self.ratings[agent], [self.scores[agent][other] for other in order]
            rows.append(
                [
                    f"{rank}. {printable(rating.agent, LONGEST_NAME)}",
                    f"{rating.elo:+.1f}",
                    interval_text(rating.interval, 1),
                    *("" if score is None else f"{score:.4f}" for score in scores),
                ]
            )
        title = f"{rules_text(self.rules)}. Each score is the share of {self.games:,} games that the row's agent won."
        if self.truncated:
            title += "\n" + truncation_note(self.max_cycles)
        return [Table(title, ["agent", "Elo", "95% interval", *(f"vs {rank + 1}" for rank in range(len(order)))], rows)]


def tournament(
    agents: Sequence[AgentSpec],
    games: int = 100_000,
    seed: int = 0,
    *,
    luck_adjustment: bool = True,
    max_cycles: int | None = None,
    progress: bool = False,
    **rule_options: Any,
) -> Tournament:
    """Play a round robin, and fit ratings to it. With three or more players, each agent plays a table of each other.

    Args:
        agents: From 2 to 100 policies, runs, mixtures, or agents' names or paths.
        games: How many each pairing plays.
        seed: Decides all matches. Each gets dice of its own.
        **rule_options: These, `luck_adjustment`, `max_cycles` and `progress` are as for `evaluate`.
    """
    if isinstance(agents, str) or not 2 <= len(agents) <= 100:
        raise InputError("A tournament needs from 2 to 100 agents.")
    rules, policies = load_all(agents, **rule_options)
    names = [spec if isinstance(spec, str) else name_of(policy) for spec, policy in zip(agents, policies, strict=True)]
    count, players = len(policies), rules.num_players
    pairs = combinations(range(count), 2) if players == 2 else permutations(range(count), 2)
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    play = match_player(rules, policies, games, luck_adjustment, max_cycles, progress)
    matches = {(i, j): play([policies[i], *[policies[j]] * (players - 1)], int(rng.integers(2**62))) for i, j in pairs}
    scores: list[list[float | None]] = [[None] * count for _ in range(count)]
    for (i, j), match in matches.items():
        scores[i][j] = match.score
        if players == 2:
            scores[j][i] = 1 - match.score

    elos, lows, highs = (column.tolist() for column in fit_ratings(count, matches))
    ratings = [Rating(name, elo, (low, high)) for name, elo, low, high in zip(names, elos, lows, highs, strict=True)]
    truncated = sum(match.truncated for match in matches.values())
    return Tournament(rules, names, scores, ratings, matches[0, 1].games, truncated, matches[0, 1].max_cycles)


def fit_ratings(count: int, matches: Mapping[tuple[int, int], Match]) -> tuple[Array, Array, Array]:
    """Each agent's rating, and the low and high ends of its 95% interval. `matches[i, j]` is i's against j.

    For each end of each rating, the scores move within their intervals to where they favour that end the most, and the
    ratings are fitted again. With many games this is the delta method. With two agents it is their match's interval.
    """
    pairs = np.array(list(matches))
    first = next(iter(matches.values()))
    games, players = first.games, first.rules.num_players
    scores = np.array([match.score for match in matches.values()])
    truncated = np.array([match.truncated for match in matches.values()]) / games
    if_lost, if_won = (_head_to_head((scores + (won - 1 / players) * truncated).clip(0, 1), players) for won in (0, 1))
    lows, highs = _head_to_head(np.array([match.interval for match in matches.values()]), players).T
    # Half a game for each side keeps a clean sweep's rating finite.
    smoothed = _head_to_head((scores * games + 0.5) / (games + 1), players)
    elos = _fit(count, pairs, smoothed)

    floor = min(_LEAST_PROBABILITY, 0.1 / games)
    # A score near 0 or 1 has little room on that side. A sum of such scores has more, as its skew wears off.
    least_reach = np.sqrt(np.maximum((highs - if_won) * (if_lost - lows), 0))

    def refit(slope: Array) -> Array:
        """The ratings once the scores have moved, together, as far up this slope as their intervals allow."""
        # Smoothing and truncation are biases, which more opponents do not average out. They must not hold an end back.
        starts = np.where(slope > 0, np.maximum(if_won, smoothed), np.minimum(if_lost, smoothed))
        reach = np.where(slope > 0, np.maximum(highs - starts, least_reach), np.minimum(lows - starts, -least_reach))
        # Independent errors add in squares, so each score goes only a part of the way.
        effects = np.abs(slope * reach)
        parts = effects / (np.linalg.norm(effects) or 1)
        probabilities = np.clip(starts + parts * reach, lows, highs)
        return _fit(count, pairs, np.clip(probabilities, floor, 1 - floor))

    fits = [elos]
    for agent, side in product(range(count), (-1, 1)):
        moved = elos
        for _ in range(_REFITS):
            moved = refit(side * _slope(agent, pairs, moved))
            fits.append(moved)
    # Ratings have mean zero, so one agent's extreme can be where another's lies too.
    return elos, np.min(fits, axis=0), np.max(fits, axis=0)


def _head_to_head(scores: Array, players: int) -> Array:
    """From a score against a table of one opponent, to the model's probability of beating that opponent alone.

    One player of strength r among others of strength 1 wins r / (r + others) of the games.
    """
    weighted = scores * (players - 1)
    probabilities: Array = weighted / (weighted + 1 - scores)
    return probabilities


def _fit(count: int, pairs: Array, probabilities: Array) -> Array:
    agents, opponents = pairs.T
    wins = np.zeros((count, count))
    wins[agents, opponents] += probabilities
    wins[opponents, agents] += 1 - probabilities
    elos: Array = _ELO * choix.ilsr_pairwise_dense(wins, max_iter=10_000, tol=1e-6)
    return elos


def _slope(agent: int, pairs: Array, elos: Array) -> Array:
    """How an agent's rating moves with each match's result, up to one factor."""
    expected = 1 / (1 + np.exp((elos - elos[:, None]) / _ELO))
    variances = expected * expected.T
    information = np.diag(variances.sum(axis=1)) - variances
    # Results say nothing of the ratings' mean. The constant fixes it, and cancels in the difference below.
    covariances = np.linalg.solve(information + 1, np.eye(len(elos))[agent])
    agents, opponents = pairs.T
    slope: Array = covariances[agents] - covariances[opponents]
    return slope
