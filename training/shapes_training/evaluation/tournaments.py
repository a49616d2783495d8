"""A round robin, with Bradley-Terry ratings on the Elo scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, permutations
from typing import Any

import numpy as np

from shapes_agents.loading import AgentSpec, load_all
from shapes_env.base.display import Block, Displayed, Table, interval_text
from shapes_env.base.errors import InputError, whole_number
from shapes_env.game.policies import name_of
from shapes_env.rendering.text import printable, rules_text
from shapes_env.rule_options import Rules
from shapes_training.evaluation.matches import LONGEST_NAME, evaluate
from shapes_training.evaluation.ratings import fit_ratings


@dataclass(frozen=True)
class Rating:
    """One agent's Bradley-Terry rating.

    Attributes:
        agent: The agent's name.
        elo: The rating on the Elo scale, where a lead of 400 means odds of 10 to 1. A tournament's mean is 0.
        interval: The low and high end of its 95% interval. It covers the matches' sampling error, and not a poor fit.
    """

    agent: str
    elo: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class Tournament(Displayed):
    """The result of a round robin. `print` and a notebook show it as a cross-table, the best agent first.

    Attributes:
        rules: The rules that were played.
        agents: The agents' names, in the order given.
        scores: `scores[i][j]` is agent i's share of games won, from 0 to 1, with agent j in every other seat. The
            diagonal is None.
        ratings: In the order of `agents`.
        games: How many games each pairing played.
    """

    rules: Rules
    agents: list[str]
    scores: list[list[float | None]]
    ratings: list[Rating]
    games: int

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
        return [Table(title, ["agent", "Elo", "95% interval", *(f"vs {rank + 1}" for rank in range(len(order)))], rows)]


def tournament(agents: Sequence[AgentSpec], games: int = 100_000, seed: int = 0, **options: Any) -> Tournament:
    """Play a round robin, and fit ratings to it. With three or more players, each agent plays a table of each other.

    Args:
        agents: From 2 to 100 policies, runs, or agents' names or paths.
        games: How many games each pairing plays.
        seed: Decides all matches. Each gets dice of its own.
        **options: `luck_adjustment`, `max_cycles`, `progress` and rule options, as for `evaluate`.

    Returns:
        The scores of all pairings, and the ratings.
    """
    if isinstance(agents, str) or not 2 <= len(agents) <= 100:
        raise InputError("A tournament needs from 2 to 100 agents.")
    settings = {key: options.pop(key) for key in ("luck_adjustment", "max_cycles", "progress") if key in options}
    rules, policies = load_all(agents, **options)
    names = [spec if isinstance(spec, str) else name_of(policy) for spec, policy in zip(agents, policies, strict=True)]
    count, players = len(policies), rules.num_players
    pairs = list((combinations if players == 2 else permutations)(range(count), 2))
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    matches = {
        (i, j): evaluate(policies[i], policies[j], games, int(rng.integers(2**62)), **settings, **rules.as_dict())
        for i, j in pairs
    }
    scores: list[list[float | None]] = [[None] * count for _ in range(count)]
    for (i, j), match in matches.items():
        scores[i][j] = match.score
        if players == 2:
            scores[j][i] = 1 - match.score

    elos, lows, highs = (column.tolist() for column in fit_ratings(count, matches))
    ratings = [Rating(name, elo, (low, high)) for name, elo, low, high in zip(names, elos, lows, highs, strict=True)]
    return Tournament(rules, names, scores, ratings, matches[0, 1].games)
