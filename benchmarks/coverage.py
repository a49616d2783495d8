"""Whether 95% intervals hold the true score, and how wide they are.

Each policy plays one large pool of games to a goal of 3. Matches are drawn from the pool, with replacement and with
rotating seats, and get the product's own interval. The true score is `exact.score` for two players. For three it is the
pool's mean, which is the true score of the matches drawn from it.
"""

import argparse
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from statistics import NormalDist

import numpy as np

from benchmarks.timing import print_table
from shapes_agents import load
from shapes_agents.value_functions import ValueSource, best_values
from shapes_env import exact
from shapes_env.base.arrays import Array
from shapes_env.base.intervals import Mean
from shapes_env.engine.outcomes import ValueFunction, action_values
from shapes_env.exact.quick import games_against_optimal, grade_of
from shapes_env.game.policies import Policy, ask, probabilities
from shapes_env.rule_options import Rules
from shapes_env.solver.core.costs import action_costs
from shapes_training import evaluate, train
from shapes_training.evaluation.matches import adjusted_interval, game_scores, raw_interval

GOAL = 3
SIZES = (200, 1000, 10_000)
MATCHES = 2000
POOL = {2: 600_000, 3: 120_000}
"""Games for each policy, by the number of players. A critic takes far longer over luck than the solution does."""
COSTLY = 0.25
SLIP_RATE = 0.02
Z_95 = NormalDist().inv_cdf(0.975)

Interval = tuple[float, float]


def with_rare_slips(policy: Policy, rules: Rules, values: ValueFunction, observations: Array, masks: Array) -> Array:
    """Play as `policy` does. But where the worst move costs a lot, sometimes play that."""
    answer = probabilities(ask(policy, rules, observations, masks), rules)
    choosing = np.flatnonzero(masks.sum(axis=1) > 1)
    rewards = action_values(rules, observations[choosing], values)[:, :, 0]
    costs = action_costs(rewards * (rules.num_players - 1) / rules.num_players)
    costly = np.nanmax(costs, axis=1) > COSTLY
    answer[choosing[costly]] *= 1 - SLIP_RATE
    answer[choosing[costly], np.nanargmax(costs[costly], axis=1)] += SLIP_RATE
    return answer


def trained_agent(players: int, folder: Path) -> Policy:
    out = folder / f"players{players}"
    if not out.exists():
        game = {"game.goal": GOAL, "game.num_players": players}
        train({"total_steps": 300_000, "report": False}, out, overrides=game)
    return load(out)


def mean_of(samples: Array) -> Mean:
    mean = Mean()
    mean.add(samples.ravel())
    return mean


def normal_interval(scores: Array) -> Interval:
    margin = Z_95 * np.sqrt(scores.var(axis=1, ddof=1).mean() / scores.size)
    return scores.mean() - margin, scores.mean() + margin


def cells(pool: Array, true: float, interval_of: Callable[[Array], Interval]) -> Iterator[str]:
    """For each size: the coverage, that of the normal interval, and the ratio of their mean widths.

    The pool, and each match drawn from it, is `(seats, games)` scores.
    """
    rng = np.random.default_rng(0)
    for size in SIZES:
        intervals = []
        for _ in range(MATCHES):
            match = np.stack([seat[rng.integers(len(seat), size=size // len(pool))] for seat in pool])
            intervals.append([interval_of(match), normal_interval(match)])
        lows, highs = np.transpose(intervals)
        held, normal_held = ((lows <= true) & (true <= highs)).mean(axis=1)
        width, normal_width = (highs - lows).mean(axis=1)
        yield f"{held:.1%} ({normal_held:.0%}), {width / normal_width:.2f}"


def rows_of(players: int, folder: Path) -> Iterator[list[str]]:
    """The opponent is `optimal` for two players. For three it is the trained agent, whose critic judges the luck."""
    rules = Rules.of(num_players=players, goal=GOAL)
    agent = trained_agent(players, folder)
    opponent = load("optimal", goal=GOAL) if players == 2 else agent
    source = best_values(rules) if players == 2 else ValueSource(agent.values)
    policies = {
        "Rare slips": partial(with_rare_slips, opponent, rules, source.values),
        "Trained": agent,
        "`heuristic`": load("heuristic", players, goal=GOAL),
        "`random`": load("random", players, goal=GOAL),
    }

    def by_seat(waves: Iterable[Array]) -> Array:
        return np.concatenate(list(waves)).reshape(-1, players).T.copy()

    for name, policy in policies.items():
        waves = list(game_scores(rules, [policy, *[opponent] * (players - 1)], POOL[players], 0, source))
        raw, adjusted = by_seat(won for _, won, _ in waves), by_seat(without_luck for _, _, without_luck in waves)
        kinds: dict[str, tuple[Array, Callable[[Array], Interval]]] = {
            "Raw": (raw, lambda match: raw_interval([mean_of(match)])),
            "Adjusted": (adjusted, lambda match: adjusted_interval([mean_of(seat) for seat in match])),
        }
        true = None
        if isinstance(solution := source.solution, exact.Solution):
            true = exact.score(policy, goal=GOAL).score
            losses = by_seat(wave.measured for wave in games_against_optimal(policy, solution, POOL[players], 0))
            kinds["Quick grade"] = (0.5 - losses, partial(quick_interval, solution))
        for kind, (pool, interval_of) in kinds.items():
            yield [str(players), name, kind, *cells(pool, pool.mean() if true is None else true, interval_of)]


def quick_interval(solution: exact.Solution, scores: Array) -> Interval:
    return grade_of(mean_of(0.5 - scores), solution).interval


def standard_game() -> Iterator[list[str]]:
    """What luck adjustment saves, and what the allowance for a slip costs, in one match of each size."""
    rules = Rules()
    lineup = [load("pretrained"), load("trader")]
    for size in SIZES:
        match = evaluate(lineup[0], lineup[1], size)
        ((_, _, scores),) = game_scores(rules, lineup, size, 0, best_values(rules))
        intervals = match.raw_interval, match.interval, normal_interval(scores.reshape(-1, 2).T)
        raw, adjusted, normal = (high - low for low, high in intervals)
        yield [f"{size:,}", f"{raw:.4f}", f"{adjusted:.4f}", f"{(raw / adjusted) ** 2:.0f}", f"{adjusted / normal:.2f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=Path, help="a folder that keeps the trained agents for the next time")
    runs = parser.parse_args().runs
    print(f"Coverage in {MATCHES:,} matches (the normal interval's), and the width over the normal interval's:\n")
    with tempfile.TemporaryDirectory() as scratch:
        rows = (row for players in POOL for row in rows_of(players, runs or Path(scratch)))
        print_table(["Players", "Policy", "Score", *(f"{size:,} games" for size in SIZES)], rows)
    print("`pretrained` against `trader` in the standard game:\n")
    header = ["Games", "Raw width", "Adjusted width", "Raw games that one game is worth", "Over the normal width"]
    print_table(header, standard_game())
