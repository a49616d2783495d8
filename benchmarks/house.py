"""How well the agent `pretrained` plays under house rules that it never saw. Name some parts to measure only those."""

import argparse
import statistics
from collections.abc import Iterator

import numpy as np

import shapes_training
from benchmarks.pretrained import match_text, share_of_wins_taken
from benchmarks.timing import print_table
from shapes_agents import load
from shapes_env import Rules, draw_rules, exact, to_position
from shapes_env.agents.loading import PRETRAINED
from shapes_env.base.arrays import Array
from shapes_env.engine.playouts import play_games
from shapes_env.engine.runner import Moves
from shapes_env.game.encoding import masks_of
from shapes_env.game.mix import RANDOM, GameMix
from shapes_env.records.review import VERDICTS, Judge
from shapes_env.rule_options import GIFTS, MAX_GOAL, SHORTFALLS
from shapes_env.solver.core.costs import action_costs

TEST_GAMES = 100
LARGER_GAMES = 20
ANY_GAMES = 1000
GAMES_REVIEWED = 100
OPPONENTS = ("roller", "trader", "greedy", "hoarder", "heuristic", "lookahead")


def unseen(given: argparse.Namespace) -> Iterator[list[str]]:
    gaps = exact.grade_suite(given.agent, draw_rules(TEST_GAMES, split="test")).gaps
    result = f"median {0.5 - statistics.median(gaps):.5f}, worst {0.5 - max(gaps):.5f}"
    yield [f"{TEST_GAMES} test games for two", "Exact score against `optimal`", result]


def false_mistakes(agent: str, rules: Rules) -> tuple[int, int]:
    """In games of perfect play, the moves that the agent's critic calls a mistake or worse, and all unforced moves."""
    optimal, seen = load("optimal", **rules.as_dict()), []

    def keep(moves: Moves, seats: Array) -> Array:
        seen.append(moves.observations)
        return np.zeros(len(seats))

    for _ in play_games(rules, [optimal] * 2, GAMES_REVIEWED, 0, keep):
        pass
    observations = np.concatenate(seen)
    observations = observations[masks_of(rules, observations).sum(axis=1) > 1]
    judge = Judge(rules, load(agent, **rules.as_dict()).values)
    costs = action_costs(judge.action_win_probabilities(list(map(to_position, observations)))[:, :, 0])
    played = costs[np.arange(len(costs)), optimal(observations, masks_of(rules, observations))]
    return int((played > VERDICTS["mistake"]).sum()), len(played)


def critic(given: argparse.Namespace) -> Iterator[list[str]]:
    wrong, moves = np.transpose([false_mistakes(given.agent, rules) for rules in draw_rules(TEST_GAMES, split="test")])
    result = f"{wrong.sum() / moves.sum():.2%}, and {(wrong / moves).max():.2%} in the worst game"
    yield ["The same", "Perfect moves, where there was a choice, that its critic calls a mistake", result]


def perilous(given: argparse.Namespace) -> Iterator[list[str]]:
    yield ["`perilous`", "Exact score against `optimal`", f"{exact.score(given.agent, doubles='perilous').score:.5f}"]


def tables(given: argparse.Namespace) -> Iterator[list[str]]:
    hardest = []
    for rules in draw_rules(LARGER_GAMES, split="test", num_players=range(3, 7), gift=list(GIFTS.meanings)):
        matches = [shapes_training.evaluate(given.agent, each, given.games, **rules.as_dict()) for each in OPPONENTS]
        hardest.append(min(matches, key=lambda match: match.score))
    hardest.sort(key=lambda match: match.score - 1 / match.rules.num_players)
    least, middle = (match_text(match, match.rules.num_players) for match in (hardest[0], hardest[len(hardest) // 2]))
    below = sum(match.interval[1] < 1 / match.rules.num_players for match in hardest)
    result = f"median {middle}, least {least}. The interval lies below 0 in {below} games"
    yield [f"{LARGER_GAMES} test games for 3 to 6", "Gain at a table of the hardest hand-written player", result]


def wins(given: argparse.Namespace) -> Iterator[list[str]]:
    rng = np.random.default_rng(0)
    tables = {"num_players": range(2, 7), "goal": range(1, MAX_GOAL + 1), "gift": list(GIFTS.meanings)}
    options = {"shortfall": list(SHORTFALLS.meanings), "octagon_spent": [False, True]}
    mix = GameMix.over(**tables, **options, doubles=[RANDOM], prices=[RANDOM])
    shares = [share_of_wins_taken(mix.draw(rng, "test"), rng, given.agent) for _ in range(ANY_GAMES)]
    result = f"{np.mean(shares):.2%}, and {min(shares):.2%} at worst"
    yield [f"{ANY_GAMES:,} test games of every table and goal", "Immediate wins taken, from drawn hands", result]


def specialists(given: argparse.Namespace) -> Iterator[list[str]]:
    """What the weights for all rules do where others are shipped."""
    house = PRETRAINED / "house.safetensors"
    yield ["`perilous`", "Exact score of `house`", f"{exact.score(house, doubles='perilous').score:.5f}"]
    for players, goal in ((2, 9), (3, 3)):
        found = exact.exploitability(house, num_players=players, goal=goal).exploitability
        yield [f"Standard rules, {players} players, goal {goal}", "Exact exploitability of `house`", f"{found:.5f}"]
    for players in (4, 6):
        match = shapes_training.evaluate(house, "pretrained", 10 * given.games, num_players=players)
        measure = "Gain of `house` at a table of `general`"
        yield [f"Standard rules, {players} players, goal 9", measure, match_text(match, players)]


PARTS = {part.__name__: part for part in (unseen, critic, perilous, tables, wins, specialists)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--agent", default="pretrained")
    parser.add_argument("--games", type=int, default=1000)
    given = parser.parse_args()
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"unknown parts: {', '.join(sorted(unknown))}")
    print_table(["Game", "Measure", "Result"], (row for name in given.parts or PARTS for row in PARTS[name](given)))
