"""A review's figures, rounded so that they add up as they are shown in the terminal and in the browser."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from shapes_env.records.review import Review

_CERTAIN = 10_000


@dataclass(frozen=True)
class Ledger:
    """One player's win probability, in hundredths of a percentage point. `start` plus all `changes` is `result`."""

    start: int
    changes: dict[str, int]
    """By their titles, which are the same for all players."""
    result: int


def hundredths(probability: float) -> int:
    """In hundredths of a percentage point. Halves round up, as they do in the page's JavaScript."""
    return math.floor(_CERTAIN * probability + 0.5)


def parts_of(whole: int, probabilities: Sequence[float]) -> list[int]:
    """Whole numbers in proportion to `probabilities` that add up to `whole`, by the largest remainder method."""
    exact = [whole * probability / sum(probabilities) for probability in probabilities]
    parts = [math.floor(each) for each in exact]
    by_remainder = sorted(range(len(parts)), key=lambda seat: parts[seat] - exact[seat])
    for seat in by_remainder[: whole - sum(parts)]:
        parts[seat] += 1
    return parts


def ledgers(review: Review) -> list[Ledger]:
    """By seat. A player's own rolls and own errors are the sums of their moves' rounded figures."""
    players = review.players
    own_rolls, own_errors = [0] * len(players), [0] * len(players)
    for move in review.moves:
        own_rolls[move.seat] += hundredths(move.luck or 0)
        own_errors[move.seat] -= hundredths(move.cost)
    if len(players) == 2:  # what one loses, the other gains
        others_rolls, others_errors = ([-second, -first] for first, second in (own_rolls, own_errors))
    else:
        others_rolls = [hundredths(player.luck - player.own_luck) for player in players]
        others_errors = [hundredths(player.others_cost) for player in players]
    columns = {
        "own rolls": own_rolls,
        "others' rolls": others_rolls,
        "own errors": own_errors,
        "others' errors": others_errors,
    }
    if any(others_ties := [hundredths(player.others_ties) for player in players]):
        columns["others' ties"] = others_ties
    starts = parts_of(_CERTAIN, [player.start for player in players])
    results = parts_of(_CERTAIN, [player.result for player in players])
    rest = [result - sum(parts) for result, *parts in zip(results, starts, *columns.values(), strict=True)]
    if any(rest):
        judge_erred = any(hundredths(player.residual) for player in players)
        columns["judge's error" if judge_erred else "rounding"] = rest
    return [
        Ledger(starts[seat], {title: column[seat] for title, column in columns.items()}, results[seat])
        for seat in range(len(players))
    ]
