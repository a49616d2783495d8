"""How well the agent `pretrained` plays, across tables and goals. Name some parts to measure only those."""

import argparse
from collections.abc import Iterator
from itertools import product

import numpy as np

import shapes_training
from benchmarks.timing import print_table
from shapes_agents import load
from shapes_env import Rules, exact
from shapes_env.game.encoding import hands_of, masks_of
from shapes_env.rule_options import GIFTS, MAX_GOAL, MAX_PLAYERS
from shapes_env.rules import EXCHANGE_TRIANGLES, SQUARE, TRIANGLE

LARGER_TABLES = (3, 4, 5, 6)
EXACT_GOALS = range(1, 13)
HANDS_A_GAME = 2000
MOST_CARDS = 15


def match_text(match: shapes_training.Match, players: int) -> str:
    gain, low, high = (score - 1 / players for score in (match.score, *match.interval))
    return f"{gain:+.4f} ({low:+.4f} to {high:+.4f})"


def goals(given: argparse.Namespace) -> Iterator[list[str]]:
    scores = {goal: exact.score("pretrained", goal=goal).score for goal in EXACT_GOALS}
    worst, best = min(scores, key=scores.get), max(scores, key=scores.get)
    span = f"{scores[worst]:.5f} (goal {worst}) to {scores[best]:.5f} (goal {best})"
    yield ["2 players, each goal from 1 to 12", "Exact score against `optimal`", span]


def exactly(given: argparse.Namespace) -> Iterator[list[str]]:
    for players, goal in ((2, 9), (3, 3)):
        found = exact.exploitability("pretrained", num_players=players, goal=goal)
        yield [f"{players} players, goal {goal}", "Exact exploitability", f"{found.exploitability:.6f}"]


def exploit(given: argparse.Namespace) -> Iterator[list[str]]:
    for players in given.players:
        found = shapes_training.exploit("pretrained", given.effort, num_players=players)
        measure = f"What `shapes exploit --effort {given.effort:g}` gains"
        yield [f"{players} players, goal 9", measure, match_text(found.match, players)]


def matches(given: argparse.Namespace) -> Iterator[list[str]]:
    for players in given.players:
        for opponent in ("hoarder", "trader"):
            match = shapes_training.evaluate("pretrained", opponent, given.games, num_players=players)
            yield [f"{players} players, goal 9", f"Gain at a table of `{opponent}`", match_text(match, players)]


def share_of_wins_taken(rules: Rules, rng: np.random.Generator, agent: str = "pretrained") -> float:
    """The mover is one square short and can pay for it. All else is drawn evenly."""
    observations = np.zeros((HANDS_A_GAME, rules.observation_size), np.float32)
    hands = hands_of(observations)
    hands[:] = rng.integers((MOST_CARDS + 1, MOST_CARDS + 1, rules.goal, 2), size=hands.shape)
    hands[:, 0, SQUARE] = rules.goal - 1
    hands[:, 0, TRIANGLE] = rng.integers(rules.prices[TRIANGLE], MOST_CARDS + 1, HANDS_A_GAME)
    actions = load(agent, **rules.as_dict())(observations, masks_of(rules, observations))
    return float(np.mean(actions == EXCHANGE_TRIANGLES))


def wins(given: argparse.Namespace) -> Iterator[list[str]]:
    rng = np.random.default_rng(0)
    games = product(range(2, MAX_PLAYERS + 1), range(1, MAX_GOAL + 1), GIFTS.meanings)
    shares = {game: share_of_wins_taken(Rules(*game), rng) for game in games}
    worst = min(shares, key=shares.get)
    result = (
        f"{np.mean([*shares.values()]):.2%}, and {shares[worst]:.2%} at worst ({worst[0]} players, goal {worst[1]})"
    )
    yield ["Every table, goal and gift rule", "Immediate wins taken, from drawn hands", result]


PARTS = {part.__name__: part for part in (goals, exactly, exploit, matches, wins)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--players", type=int, nargs="+", default=LARGER_TABLES)
    parser.add_argument("--effort", type=float, default=3)
    parser.add_argument("--games", type=int, default=10_000)
    given = parser.parse_args()
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"unknown parts: {', '.join(sorted(unknown))}")
    print_table(["Game", "Measure", "Result"], (row for name in given.parts or PARTS for row in PARTS[name](given)))
