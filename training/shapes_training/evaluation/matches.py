"""Matches with rotating seats, scored with and without the luck of the dice."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shapes_agents.value_functions import ValueSource, best_values
from shapes_env.agents.loading import AgentSpec, load_all, load_for
from shapes_env.base.arrays import Array
from shapes_env.base.cores import usable_cores
from shapes_env.base.display import Block, Displayed, Table, interval_text
from shapes_env.base.errors import InputError, whole_number
from shapes_env.base.intervals import Mean, margins, mean_of_strata, score_interval
from shapes_env.base.progress import progress as progress_bar
from shapes_env.engine.playouts import Wave, play_games
from shapes_env.game.arguments import MAX_CYCLES, check_max_cycles
from shapes_env.game.messages import COMPILED, NAMES
from shapes_env.game.policies import Policy, name_of
from shapes_env.rendering.text import printable, rules_text
from shapes_env.rule_options import Rules
from shapes_env.solver.solving import solvability
from shapes_training.evaluation.luck import LuckTally

MAX_GAMES = 10**10
LONGEST_NAME = 100
"""In letters, where a result is shown."""

# The adjusted interval takes each seat's spread from that seat's own games, so it needs a good many.
FEWEST_TO_ADJUST = 200


@dataclass(frozen=True)
class Match(Displayed):
    """The result of a match, from the agent's point of view. `print` and a notebook show it as a table.

    A score is the agent's share of games won, from 0 to 1, with seats rotating. An even share is `1 / num_players`,
    and a truncated game counts as that.

    Attributes:
        agent: The agent's name.
        against: The opponent's name, or the opponents' names in playing order.
        rules: The rules that were played.
        games: How many games were played.
        score: The best estimate of the score. It is luck-adjusted if `luck_adjusted_by` is set.
        interval: The low and high end of the 95% interval of `score`.
        luck_adjusted_by: The value function of the control variate that takes out the luck of the dice: `"solution"`,
            `"equilibrium"` or `"critic"`. None where `score` is the raw score.
        raw_score: The plain share of games won.
        raw_interval: The 95% interval of `raw_score`.
        by_seat: `score` in each seat, from the one that moves first. None where the agent never sat there.
        mean_turns: The mean length of a game, in turns of all players together.
        truncated: How many games reached `max_cycles` with no winner.
    """

    agent: str
    against: str
    rules: Rules
    games: int
    score: float
    interval: tuple[float, float]
    luck_adjusted_by: str | None
    raw_score: float
    raw_interval: tuple[float, float]
    by_seat: tuple[float | None, ...]
    mean_turns: float
    truncated: int

    def describe(self) -> list[Block]:
        return [matches_table([self])]


def matches_table(matches: Sequence[Match]) -> Table:
    """A row for each of one agent's matches, which have the same rules and size."""
    first = matches[0]
    games = "1 game" if first.games == 1 else f"{first.games:,} games"
    title = f"{printable(first.agent, LONGEST_NAME)}: {rules_text(first.rules)}. {games} a match. "
    title += f"An even share is {1 / first.rules.num_players:.3g}."
    if first.luck_adjusted_by:
        title += f"\nScores are luck-adjusted by the {first.luck_adjusted_by}."
    rows = [_cells(match, with_raw=first.luck_adjusted_by is not None) for match in matches]
    return Table(title, list(rows[0]), [list(row.values()) for row in rows])


def _cells(match: Match, with_raw: bool) -> dict[str, str]:
    cells = {
        "against": printable(match.against, LONGEST_NAME),
        "score": f"{match.score:.4f}",
        "95% interval": interval_text(match.interval),
        "by seat": " ".join("-" if score is None else f"{score:.3f}" for score in match.by_seat),
        "turns": f"{match.mean_turns:.1f}" + (f" ({match.truncated:,} truncated)" if match.truncated else ""),
    }
    if with_raw:
        margin = max(abs(end - match.raw_score) for end in match.raw_interval)
        cells["raw score"] = f"{match.raw_score:.3f} ±{margin:.3f}"
    return cells


def evaluate(
    agent: AgentSpec,
    against: AgentSpec | Sequence[AgentSpec] = "trader",
    games: int = 100_000,
    seed: int = 0,
    *,
    luck_adjustment: bool = True,
    max_cycles: int = MAX_CYCLES,
    progress: bool = False,
    **rule_options: Any,
) -> Match:
    """Play a match with rotating seats, and give the agent's score with its 95% interval.

    Args:
        agent: A `policy(observations, masks)`, a `Run`, or an agent's name or path.
        against: One opponent for all other seats, or a list of `num_players - 1` in playing order after the agent.
        seed: Decides the dice, and the draws of policies that return probabilities.
        luck_adjustment: Whether to subtract the luck of each roll as a control variate, which keeps the score
            unbiased. Luck is judged by the solution or an equilibrium where that is at hand, and else by a trained
            critic. With neither, or with fewer than 200 games, the score is the raw one.
        max_cycles: The number of rounds after which a game is truncated, and counts as an even share.
        progress: Show it on standard error.
        **rule_options: Fields of `Rules`, such as `num_players=4`. A trained agent supplies those that are left out.
    """
    games, seed = whole_number("games", games, 1, MAX_GAMES), whole_number("seed", seed, 0)
    max_cycles = check_max_cycles(max_cycles)
    others: list[Any] = list(against) if isinstance(against, list | tuple) else [against]
    rules, (own, *opponents) = load_all([agent, *others], **rule_options)
    players = rules.num_players
    lineup = [own, *opponents] if isinstance(against, list | tuple) else [own, *opponents * (players - 1)]
    if len(lineup) != players:
        raise InputError(f"With {players} players, list {players - 1} opponents, not {len(opponents)}.")
    source = best_values(rules, lineup) if luck_adjustment and games >= FEWEST_TO_ADJUST else None
    if source is not None and source.for_other_rules:
        source = None  # such a critic may well add more noise than it takes out
    match = play_match(rules, lineup, games, seed, source, max_cycles, progress)
    return replace(match, against=", ".join(map(name_of, opponents)))


def play_match(
    rules: Rules,
    lineup: Sequence[Policy],
    games: int,
    seed: int,
    source: ValueSource | None,
    max_cycles: int = MAX_CYCLES,
    progress: bool = False,
) -> Match:
    """The first policy's match against the others, with luck judged by `source`."""
    players = rules.num_players
    own, opponent, *_ = lineup
    raw_by_seat = [Mean() for _ in range(players)]
    adjusted_by_seat = [Mean() for _ in range(players)]
    wins, turns, truncated = Mean(), Mean(), 0
    with progress_bar(f"Playing {name_of(opponent)}", progress) as on_progress:
        for wave, won, without_luck in game_scores(rules, lineup, games, seed, source, max_cycles):
            for seat in range(players):
                raw_by_seat[seat].add(won[wave.seats == seat])
                adjusted_by_seat[seat].add(without_luck[wave.seats == seat])
            wins.add(won)
            turns.add(wave.turns)
            truncated += int(wave.truncated.sum())
            on_progress(turns.count / games)

    raw_score = mean_of_strata(raw_by_seat[:games]).value
    low, high = raw_interval(wins)
    # Where the seats had unequal numbers of games, the mean over seats is not quite the mean over games.
    interval = min(low, raw_score), max(high, raw_score)
    return Match(
        agent=name_of(own),
        against=name_of(opponent),
        rules=rules,
        games=games,
        score=_share(mean_of_strata(adjusted_by_seat[:games]).value),
        interval=adjusted_interval(adjusted_by_seat) if source else interval,
        luck_adjusted_by=None if source is None else source.name,
        raw_score=raw_score,
        raw_interval=interval,
        by_seat=tuple(_share(seat.value) if seat.count else None for seat in adjusted_by_seat),
        mean_turns=turns.value,
        truncated=truncated,
    )


def evaluate_each(
    agent: str,
    opponents: Sequence[str],
    games: int | None = None,
    seed: int = 0,
    *,
    luck_adjustment: bool = True,
    max_cycles: int = MAX_CYCLES,
    **rule_options: Any,
) -> list[Match]:
    """One match for each opponent or, with none, for each built-in that can play at the table."""
    rules, (policy, *others) = load_all([agent, *opponents], **rule_options)
    if not opponents:
        with_optimal = luck_adjustment and rules.num_players == 2 and solvability(rules).is_quick
        opponents = NAMES if with_optimal else COMPILED
        others = [load_for(name, rules) for name in opponents]
    games = default_games(rules) if games is None else games
    settings = {"luck_adjustment": luck_adjustment, "max_cycles": max_cycles, "progress": True, **rules.as_dict()}
    return [
        replace(evaluate(policy, other, games, seed, **settings), agent=agent, against=name)
        for name, other in zip(opponents, others, strict=True)
    ]


def default_games(rules: Rules) -> int:
    """Larger tables get fewer, since a critic takes far longer over luck than the solution does."""
    return 100_000 if rules.num_players == 2 else 10_000


def game_scores(
    rules: Rules,
    lineup: Sequence[Policy],
    games: int,
    seed: int,
    source: ValueSource | None,
    max_cycles: int = MAX_CYCLES,
) -> Iterator[tuple[Wave, Array, Array]]:
    """Each wave of games, with the first policy's raw and luck-adjusted score in each game."""
    players = rules.num_players
    with ThreadPoolExecutor(usable_cores()) as threads:
        luck = LuckTally(rules, source, seed, threads) if source else None
        for wave in play_games(rules, lineup, games, seed, luck.measure if luck else None, max_cycles):
            won = np.where(wave.truncated, 1 / players, wave.rewards > 0)
            lucky = wave.measured + luck.rest() if luck else 0
            yield wave, won, won - lucky * (players - 1) / players


def raw_interval(wins: Mean) -> tuple[float, float]:
    """Seats are pooled. That errs on the wide side, and holds where a seat has only a game or two."""
    return score_interval(wins.value, *margins(wins, lowest=0.0, highest=1.0))


def adjusted_interval(by_seat: Sequence[Mean]) -> tuple[float, float]:
    """An adjusted score has no fixed range. But a slip not yet seen, by either side, can cost at most the game."""
    mean = mean_of_strata(by_seat)
    return score_interval(_share(mean.value), *margins(mean, lowest=mean.value - 1, highest=mean.value + 1))


def _share(number: float) -> float:
    return min(max(number, 0.0), 1.0)
