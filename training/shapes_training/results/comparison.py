"""Learners ranked by their seeds' last rows of metrics."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from shapes_env import exact
from shapes_env.agents.identity import UNKNOWN
from shapes_env.base.display import Block, Displayed, Table
from shapes_env.base.errors import InputError
from shapes_env.rendering.text import rules_text
from shapes_env.rule_options import OPTIONS, Rules
from shapes_training.results.histories import EXPLOITABILITY, GRADE, SCORE, Group, History, find_histories, grouped
from shapes_training.results.over_seeds import OverSeeds, over_seeds, over_seeds_table
from shapes_training.results.spreadsheets import csv_bytes

FIGURES = (EXPLOITABILITY, GRADE, SCORE)
"""The most telling first."""

CSV_COLUMNS = (
    *("group", "folder", "seed", "steps", "seconds"),
    *("exploitability", "exploitability_error"),
    *("score_vs_optimal", "score_vs_optimal_low", "score_vs_optimal_high"),
    *("against", "score", "score_low", "score_high"),
)

_RANKINGS = {
    EXPLOITABILITY: "Ranked by exploitability, where lower is better.",
    GRADE: "Ranked by the score against optimal, where perfect play has 0.5.",
    SCORE: "Ranked by the score against the monitor's opponent.",
    None: "Not ranked.",
}
_SMALLEST_GAP = 1e-4
"""Where `trader` is this near to perfect play, a share of the gap would be noise."""
_FAR_SHORT = 0.75
"""A recording with less than this share of another seed's steps may have been cut off."""


@dataclass(frozen=True)
class Spread:
    median: float
    lowest: float
    highest: float

    @classmethod
    def of(cls, values: Sequence[float]) -> Self:
        return cls(statistics.median(values), min(values), max(values))


@dataclass(frozen=True)
class Standing:
    group: Group
    finals: dict[str, Spread]
    """`steps`, `seconds`, and each figure that the last rows of all counted seeds have."""
    against: str | None
    """None if the seeds' scores are from different matches."""
    gap_closed: float | None

    def cells(self) -> dict[str, str]:
        """Its row of the table, by heading. A figure that it lacks is empty."""
        name = self.group.name
        return {
            "group": f"{name}\n(unfinished)" if self.group.counted[0].is_unfinished else name,
            "seeds": self.group.seeds_text,
            "steps": self._figure("steps", ",.0f"),
            "seconds": self._figure("seconds", ",.1f"),
            "exploitability": self._figure(EXPLOITABILITY, ".5f"),
            "vs optimal": self._figure(GRADE, ".5f"),
            "gap closed": "" if self.gap_closed is None else f"{self.gap_closed:.1%}",
            "score": self._figure(SCORE, ".3f"),
            "against": self.against or "",
        }

    def _figure(self, key: str, form: str) -> str:
        if key not in self.finals:
            return ""
        spread = self.finals[key]
        median, lowest, highest = (format(value, form) for value in (spread.median, spread.lowest, spread.highest))
        return median if lowest == highest else f"{median}\n{lowest} to {highest}"


@dataclass(frozen=True)
class Comparison(Displayed):
    rules: Rules
    standings: list[Standing]
    """The best first, if they are ranked."""
    ranked_by: str | None
    notes: list[str]
    """All that a reader of the figures must know."""

    @property
    def groups(self) -> list[Group]:
        return [each.group for each in self.standings]

    @cached_property
    def over_seeds(self) -> dict[str, OverSeeds]:
        """By group, of the figure that ranks them."""
        if (figure := self.ranked_by) is None:
            return {}
        finals = {group.name: np.array([[each.rows[-1][figure]] for each in group.counted]) for group in self.groups}
        return over_seeds(finals, figure == EXPLOITABILITY, limits=(0, 0.5 if figure == GRADE else 1))

    def describe(self) -> list[Block]:
        rows = [each.cells() for each in self.standings]
        header = [name for name in rows[0] if any(row[name] for row in rows)]
        title = f"{rules_text(self.rules)}. {_RANKINGS[self.ranked_by]}"
        title += "\nEach figure is the median of the seeds' last rows, with their range below it."
        blocks: list[Block] = [Table(title, header, [[row[name] or "-" for name in header] for row in rows])]
        if any(each.seeds > 1 for each in self.over_seeds.values()):
            blocks.append(over_seeds_table("the figure that ranks", self.over_seeds))
        if differences := _differing_settings(self.groups):
            blocks.append(Table("The settings that differ.", ["setting", "value", "groups"], differences, 3))
        if self.notes:
            blocks.append("\n".join(self.notes))
        return blocks

    def document(self) -> dict[str, Any]:
        """What `shapes compare --json` prints."""
        groups = [
            {
                "name": each.group.name,
                "folders": [str(history.path) for history in each.group.counted],
                "seeds": [history.seed for history in each.group.counted],
                **{key: each.finals.get(key) for key in ("steps", "seconds", EXPLOITABILITY, GRADE)},
                "gap_closed": each.gap_closed,
                "against": each.against,
                "score": each.finals.get(SCORE),
                "over_seeds": self.over_seeds.get(each.group.name),
            }
            for each in self.standings
        ]
        return {"rules": self.rules.as_dict(), "ranked_by": self.ranked_by, "groups": groups, "notes": self.notes}

    def as_csv(self) -> bytes:
        """A row for every measurement."""
        rows = []
        for group in self.groups:
            for history in group.histories:
                about = {"group": group.name, "folder": history.shown_path, "seed": history.seed}
                for row, opponent in zip(history.rows, history.opponents, strict=True):
                    rows.append({**row, **about, "against": opponent.name})
        return csv_bytes(CSV_COLUMNS, rows)


def compare(folders: Sequence[Path]) -> Comparison:
    histories, notes = find_histories(folders)
    rules = _one_game(histories)
    groups, kept_apart = grouped(histories)
    notes += kept_apart
    trader = None
    if any(GRADE in row for history in histories for row in history.rows):
        try:
            trader = exact.quick_grade("trader", **rules.as_dict()).score_vs_optimal
        except InputError as error:  # the runs may come from a larger machine
            notes.append(f"The gap from trader to perfect play is not known. {error}")
    standings = [_standing(group, trader) for group in groups]
    notes += [note for standing in standings for note in _notes_on(standing)]

    ranked_by = None
    for figure in FIGURES:
        if (obstacle := _obstacle(figure, standings)) is None:
            ranked_by = figure
            standings.sort(key=lambda each: each.finals[figure].median, reverse=figure != EXPLOITABILITY)
            break
        if figure == SCORE or any(figure in each.finals for each in standings):
            notes.append(f"Not ranked by {figure}: {obstacle}.")
    return Comparison(rules, standings, ranked_by, notes)


def gap_closed(score: float, trader: float) -> float | None:
    """From scores against `optimal`: 0 for `trader`, 1 for perfect play, and below 0 for worse than `trader`."""
    gap = 0.5 - trader
    return (score - trader) / gap if gap > _SMALLEST_GAP else None


def _one_game(histories: Sequence[History]) -> Rules:
    first = histories[0]
    for other in histories:
        if other.rules != first.rules:
            ours, theirs = first.rules.as_dict(), other.rules.as_dict()
            differences = (
                f"{name} is {option.kind.words(ours[name])} in {first.path} "
                f"and {option.kind.words(theirs[name])} in {other.path}"
                for name, option in OPTIONS.items()
                if ours[name] != theirs[name]
            )
            raise InputError(f"Games with different rules cannot share a ranking: {'; '.join(differences)}.")
    return first.rules


def _standing(group: Group, trader: float | None) -> Standing:
    last_rows = [history.rows[-1] for history in group.counted]
    keys = [key for key in ("steps", "seconds", *FIGURES) if all(key in row for row in last_rows)]
    finals = {key: Spread.of([row[key] for row in last_rows]) for key in keys}
    opponents = {history.opponents[-1].name for history in group.counted}
    against = opponents.pop() if len(opponents) == 1 else None
    if against is None:
        del finals[SCORE]
    share = None if trader is None or GRADE not in finals else gap_closed(finals[GRADE].median, trader)
    return Standing(group, finals, against, share)


def _obstacle(figure: str, standings: Sequence[Standing]) -> str | None:
    """Why the groups cannot be ranked by this figure."""
    if figure == SCORE:
        counted = [history for each in standings for history in each.group.counted]
        first, *others = opponents = {history.opponents[-1] for history in counted}
        if others:
            return f"it was measured against different opponents ({', '.join(sorted(each.name for each in opponents))})"
        if first.fingerprint == UNKNOWN and len(standings) > 1:
            return f"nothing shows that the opponent {first.name} was the same player for all"
        if len({history.max_cycles for history in counted}) > 1:
            return "it was measured in games with different max_cycles"
    lacking = [each.group.name for each in standings if figure not in each.finals]
    return f"it is missing for {', '.join(lacking)}" if lacking else None


def _notes_on(standing: Standing) -> Iterator[str]:
    group, counted = standing.group, standing.group.counted
    for history in group.histories:
        steps = history.rows[-1]["steps"]
        if history.is_unfinished:
            fate = "Its figures are those so far" if history in counted else "The table and the curves leave it out"
            yield f"{history.shown_path} is unfinished, at {steps:,.0f} of {history.total_steps:,} steps. {fate}."
        elif history not in counted:
            yield f"{history.shown_path} is left out: it repeats another folder's seed and figures."
        elif steps < _FAR_SHORT * (most := standing.finals["steps"].highest):
            yield f"{history.shown_path} may be unfinished: it has {steps:,.0f} steps, and another seed {most:,.0f}."
    for seed, times in Counter(history.seed for history in counted).items():
        if seed is not None and times > 1:
            yield f"{group.name} has seed {seed} {times} times, with different figures, and each counts."
    for figure in (EXPLOITABILITY, GRADE):
        if figure not in standing.finals and any(figure in history.rows[-1] for history in counted):
            yield f"{group.name} shows no {figure}, since only some of its seeds end with it."
    if counted[0].is_mixed:
        yield f"{group.name} learned a mix of games, and its figures are for this one alone."
    if standing.against is None:
        yield f"{group.name} shows no score, since its seeds were measured against different opponents."


def _differing_settings(groups: Sequence[Group]) -> list[list[str]]:
    """A row for each value of each key that has several. A column for each group would outgrow the page."""
    having: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for group in groups:
        for key, value in group.histories[0].settings.items():
            having[key][value].append(group.name)
    rows = []
    for key, names_by_value in having.items():
        if len(names_by_value) > 1:
            for place, (value, names) in enumerate(names_by_value.items()):
                rows.append(["" if place else key, value, ", ".join(names)])
    return rows
