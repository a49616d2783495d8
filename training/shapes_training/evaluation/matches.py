"""Matches with rotating seats, scored with and without the luck of the dice."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from shapes_agents.value_functions import ValueSource, best_values
from shapes_env.agents.loading import AgentSpec, load_all, load_for
from shapes_env.base.arrays import Array
from shapes_env.base.cores import usable_cores
from shapes_env.base.display import Block, Displayed, Table, interval_text
from shapes_env.base.errors import InputError, whole_number
from shapes_env.base.intervals import Mean, margins, mean_of_strata, score_interval
from shapes_env.base.progress import progress as progress_bar
from shapes_env.engine.playouts import Wave, max_cycles_for, play_games
from shapes_env.engine.runner import Moves
from shapes_env.game.arguments import check_max_cycles
from shapes_env.game.messages import COMPILED, NAMES
from shapes_env.game.mixture import members_of
from shapes_env.game.policies import Policy, name_of, probes, require_memoryless
from shapes_env.rendering.text import printable, rules_text
from shapes_env.rule_options import Rules
from shapes_env.solver.solving import solvability
from shapes_training.evaluation.luck import LuckTally

MAX_GAMES = 10**10
LONGEST_NAME = 100
"""In letters, where a result is shown."""

# The adjusted interval takes each seat's spread from that seat's own games, so it needs a good many.
FEWEST_TO_ADJUST = 200

Watch: TypeAlias = Callable[[Moves], None]
"""Is shown the moves of a match's first wave of games, as they are played."""


@dataclass(frozen=True)
class Match(Displayed):
    """The result of a match, from the agent's point of view. `print` and a notebook show it as a table.

    A score is the agent's share of games won, from 0 to 1, with seats rotating. An even share is `1 / num_players`.
    A truncated game counts as that in a score, as lost at the low end of an interval, and as won at the high end.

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
        max_cycles: The limit on a game's rounds.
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
    max_cycles: int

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
    if any(match.truncated for match in matches):
        title += "\n" + truncation_note(first.max_cycles)
    rows = [_cells(match, with_raw=first.luck_adjusted_by is not None) for match in matches]
    return Table(title, list(rows[0]), [list(row.values()) for row in rows])


def truncation_note(max_cycles: int) -> str:
    return (
        f"The intervals allow for either result of a game that was truncated after {max_cycles:,} rounds. "
        "To play on, raise --max-cycles (max_cycles in Python)."
    )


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
    max_cycles: int | None = None,
    progress: bool = False,
    **rule_options: Any,
) -> Match:
    """Play a match with rotating seats, and give the agent's score with its 95% interval.

    Args:
        agent: A `policy(observations, masks)`, a `Run`, a `Mixture`, or an agent's name or path.
        against: One opponent for all other seats, or a list of `num_players - 1` in playing order after the agent.
        seed: Decides the dice, and the draws of policies that return probabilities.
        luck_adjustment: Whether to subtract the luck of each roll as a control variate, which keeps the score
            unbiased. Luck is judged by the solution or an equilibrium where that is at hand, and else by a trained
            critic. With fewer than 200 games, the score is the raw one.
        max_cycles: The number of rounds after which a game is truncated. By default it suits the rules.
        progress: Show it on standard error.
        **rule_options: Fields of `Rules`, such as `num_players=4`. A trained agent supplies those that are left out.
    """
    others: list[Any] = list(against) if isinstance(against, list | tuple) else [against]
    rules, (own, *opponents) = load_all([agent, *others], **rule_options)
    players = rules.num_players
    lineup = [own, *opponents] if isinstance(against, list | tuple) else [own, *opponents * (players - 1)]
    if len(lineup) != players:
        raise InputError(f"With {players} players, list {players - 1} opponents, not {len(opponents)}.")
    play = match_player(rules, [own, *opponents], games, luck_adjustment, max_cycles, progress)
    return replace(play(lineup, seed), against=", ".join(map(name_of, opponents)))


def match_player(
    rules: Rules, policies: Sequence[Policy], games: int, luck_adjustment: bool, max_cycles: int | None, progress: bool
) -> Callable[..., Match]:
    """Check the settings and the policies, and return what plays a match between some of them."""
    games = whole_number("games", games, 1, MAX_GAMES)
    max_cycles = None if max_cycles is None else check_max_cycles(max_cycles)
    for policy in members_of(policies):
        require_memoryless(policy, rules, *probes(rules, games), may_sample=True)

    def play(lineup: Sequence[Policy], seed: int, watch: Watch | None = None) -> Match:
        seed = whole_number("seed", seed, 0)
        source = best_values(rules, members_of(lineup)) if luck_adjustment and games >= FEWEST_TO_ADJUST else None
        return play_match(rules, lineup, games, seed, source, max_cycles, progress, watch)

    return play


def play_match(
    rules: Rules,
    lineup: Sequence[Policy],
    games: int,
    seed: int,
    source: ValueSource | None,
    max_cycles: int | None = None,
    progress: bool = False,
    watch: Watch | None = None,
) -> Match:
    """The first policy's match against the others, with luck judged by `source`."""
    players = rules.num_players
    own, opponent, *_ = lineup
    max_cycles = max_cycles or max_cycles_for(rules)
    raw, adjusted, turns, truncated = _Scores(players), _Scores(players), Mean(), 0
    with progress_bar(f"Playing {name_of(opponent)}", progress) as on_progress:
        for wave, won, without_luck in game_scores(rules, lineup, games, seed, source, max_cycles, watch):
            raw.add(wave, won)
            adjusted.add(wave, without_luck)
            turns.add(wave.turns)
            truncated += int(wave.truncated.sum())
            on_progress(turns.count / games)

    raw_score = mean_of_strata(raw.by_seat[:games]).value
    low, high = raw.interval(raw_interval)
    # Where the seats had unequal numbers of games, the mean over seats is not quite the mean over games.
    interval = min(low, raw_score), max(high, raw_score)
    return Match(
        agent=name_of(own),
        against=name_of(opponent),
        rules=rules,
        games=games,
        score=_share(mean_of_strata(adjusted.by_seat[:games]).value),
        interval=adjusted.interval(adjusted_interval) if source else interval,
        luck_adjusted_by=None if source is None else source.name,
        raw_score=raw_score,
        raw_interval=interval,
        by_seat=tuple(_share(seat.value) if seat.count else None for seat in adjusted.by_seat),
        mean_turns=turns.value,
        truncated=truncated,
        max_cycles=max_cycles,
    )


class _Scores:
    """Mean scores by seat, with truncated games as an even share, as lost and as won."""

    def __init__(self, players: int) -> None:
        self.by_seat, self._if_lost, self._if_won = ([Mean() for _ in range(players)] for _ in range(3))

    def add(self, wave: Wave, scores: Array) -> None:
        if_lost = scores - wave.truncated / len(self.by_seat)
        for seat in range(len(self.by_seat)):
            games = np.flatnonzero(wave.seats == seat)
            self.by_seat[seat].add(scores[games])
            self._if_lost[seat].add(if_lost[games])
            self._if_won[seat].add(if_lost[games] + wave.truncated[games])

    def interval(self, method: Callable[[Sequence[Mean]], tuple[float, float]]) -> tuple[float, float]:
        return method(self._if_lost)[0], method(self._if_won)[1]


def evaluate_each(
    agent: str,
    opponents: Sequence[str],
    games: int | None = None,
    seed: int = 0,
    *,
    luck_adjustment: bool = True,
    max_cycles: int | None = None,
    watch: Callable[[int, Moves], None] | None = None,
    **rule_options: Any,
) -> list[Match]:
    """One match for each opponent or, with none, for each built-in that can play at the table.

    `watch` is a `Watch` that is first given the index of the match.
    """
    rules, (policy, *others) = load_all([agent, *opponents], **rule_options)
    if not opponents:
        with_optimal = luck_adjustment and rules.num_players == 2 and solvability(rules).is_quick
        opponents = NAMES if with_optimal else COMPILED
        others = [load_for(name, rules) for name in opponents]
    games = default_games(rules) if games is None else games
    play = match_player(rules, [policy, *others], games, luck_adjustment, max_cycles, progress=True)
    matches = []
    for index, (name, other) in enumerate(zip(opponents, others, strict=True)):
        match = play([policy, *[other] * (rules.num_players - 1)], seed, watch and partial(watch, index))
        matches.append(replace(match, agent=agent, against=name))
    return matches


def default_games(rules: Rules) -> int:
    """Larger tables get fewer, since a critic takes far longer over luck than the solution does."""
    return 100_000 if rules.num_players == 2 else 10_000


def game_scores(
    rules: Rules,
    lineup: Sequence[Policy],
    games: int,
    seed: int,
    source: ValueSource | None,
    max_cycles: int | None = None,
    watch: Watch | None = None,
) -> Iterator[tuple[Wave, Array, Array]]:
    """Each wave of games, with the first policy's raw and luck-adjusted score in each game."""
    players = rules.num_players
    with ThreadPoolExecutor(usable_cores()) as threads:
        luck = LuckTally(rules, source, seed, threads) if source else None

        def measure(moves: Moves, seats: Array) -> Array:
            if watch:
                watch(moves)
            return luck.measure(moves, seats) if luck else np.zeros(1)

        for wave in play_games(rules, lineup, games, seed, measure if luck or watch else None, max_cycles):
            watch = None
            won = np.where(wave.truncated, 1 / players, wave.rewards > 0)
            lucky = wave.measured + luck.rest() if luck else 0
            yield wave, won, won - lucky * (players - 1) / players


def raw_interval(by_seat: Sequence[Mean]) -> tuple[float, float]:
    """Seats are pooled. That errs on the wide side, and holds where a seat has only a game or two."""
    wins = Mean()
    for seat in by_seat:
        wins.merge(seat)
    return score_interval(wins.value, *margins(wins, lowest=0.0, highest=1.0))


def adjusted_interval(by_seat: Sequence[Mean]) -> tuple[float, float]:
    """An adjusted score has no fixed range. But a slip not yet seen, by either side, can cost at most the game."""
    mean = mean_of_strata(by_seat)
    return score_interval(_share(mean.value), *margins(mean, lowest=mean.value - 1, highest=mean.value + 1))


def _share(number: float) -> float:
    return min(max(number, 0.0), 1.0)
