"""Agents and learners side by side on a suite of games: their gaps, a summary and a chart."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from shapes_env.agents.specs import Spec
from shapes_env.base.arrays import Array
from shapes_env.base.display import Block, Displayed, Table
from shapes_env.exact.suites import SuiteGrade, errors_text, game_cells, gaps_table
from shapes_env.rendering.palette import OF_SEAT
from shapes_env.rendering.text import printable
from shapes_env.rule_options import Rules
from shapes_training.results.histories import find_histories, grouped
from shapes_training.results.over_seeds import OverSeeds, over_seeds, over_seeds_table
from shapes_training.results.run_folder import runs_below

_FLOOR = 1e-6
"""A log scale has no place for perfect play, so smaller gaps are drawn here."""
_MARKERS = "osD^v"


def learners_in(agents: Sequence[str]) -> tuple[dict[str, list[str]], list[str]]:
    """By name, each learner's agents: one, or its seeds, grouped as in `shapes compare`. Also notes on any left out."""
    learners: dict[str, list[str]] = {}
    notes = []
    for agent in agents:
        spec = Spec.parse(agent)
        if spec.path is None or not (runs := runs_below(spec.path)):
            learners[agent] = [agent]
            continue
        histories, left_out = find_histories([run.path for run in runs])
        groups, kept_apart = grouped(histories)
        notes += left_out + kept_apart
        for group in groups:
            name = agent if len(groups) == 1 else f"{agent}: {group.name}"
            learners[name] = [str(spec._replace(path=each.path)) for each in group.counted]
            for each in group.histories:
                if each not in group.counted:
                    notes.append(f"{each.path} is left out: it is unfinished, or repeats another folder's seed.")
                elif each.is_unfinished:
                    notes.append(f"{each.path} is unfinished. Its gaps are those so far.")
    return learners, notes


@dataclass(frozen=True)
class SuiteResults(Displayed):
    suite: str
    grades: Mapping[str, Mapping[str, SuiteGrade]]
    """By learner, and then by each of its agents."""
    notes: Sequence[str]

    @cached_property
    def _all(self) -> list[SuiteGrade]:
        return [grade for by_agent in self.grades.values() for grade in by_agent.values()]

    @property
    def games(self) -> Sequence[Rules]:
        return self._all[0].games

    @cached_property
    def gaps(self) -> dict[str, Array]:
        """By learner, `(seeds, games)`."""
        return {name: np.array([each.gaps for each in by_agent.values()]) for name, by_agent in self.grades.items()}

    @cached_property
    def _errors(self) -> Array:
        """The largest in each game."""
        return np.asarray(np.max([each.error_estimates for each in self._all], axis=0))

    @cached_property
    def over_seeds(self) -> dict[str, OverSeeds]:
        return over_seeds(self.gaps, lower_is_better=True, limits=(0, 0.5), tie=2 * self._errors)

    def describe(self) -> list[Block]:
        has_seeds = len(self._all) > len(self.grades)
        medians = {name: np.median(gaps, axis=0).tolist() for name, gaps in self.gaps.items()}
        rows = [[name, *(f"{figure:.5f}" for figure in _summary(gaps).values())] for name, gaps in self.gaps.items()]
        blocks: list[Block] = [
            gaps_table(self.games, medians, " Of seeds, the median." * has_seeds),
            Table(f"Over all games and seeds. {errors_text(self._errors.tolist())}", ["", *_SUMMARIES], rows),
        ]
        if len(self._all) > 1:
            blocks.append(over_seeds_table("the gap", self.over_seeds, drawn=", in a drawn game"))
        return [*blocks, "\n".join(self.notes)] if self.notes else blocks

    def document(self) -> dict[str, Any]:
        """What `shapes grade --suite --json` prints."""
        learners = [
            {
                "name": name,
                "agents": [
                    {"agent": agent, "gaps": grade.gaps, "error_estimates": grade.error_estimates}
                    for agent, grade in by_agent.items()
                ],
                **_summary(self.gaps[name]),
                "over_seeds": self.over_seeds[name],
            }
            for name, by_agent in self.grades.items()
        ]
        return {"suite": self.suite, "games": self.games, "learners": learners, "notes": self.notes}

    def draw(self, path: Path) -> None:
        """A row for each game, with each learner's median gap and the range of its seeds."""
        from shapes_training.results.charts import canvas, drawable, write_chart  # matplotlib loads only when needed

        names, count = [drawable(printable(name, 70)) for name in self.gaps], len(self.games)
        with canvas(8, 1.2 + 0.22 * (count + len(names)), "".join(names)) as figure:
            axes, marks = figure.subplots(), []
            for place, gaps in enumerate(self.gaps.values()):
                low, middle, high = np.quantile(gaps, (0, 0.5, 1), axis=0).clip(_FLOOR)
                rows = np.arange(count) + 0.6 * ((place + 0.5) / len(names) - 0.5)
                colour, marker = OF_SEAT[place % len(OF_SEAT)], _MARKERS[place % len(_MARKERS)]
                axes.hlines(rows, low, high, color=colour, linewidth=1)
                marks += axes.plot(middle, rows, marker, color=colour, markersize=4)
            labels = [f"{row}:  {'  '.join(game_cells(rules))}" for row, rules in enumerate(self.games, start=1)]
            axes.set_yticks(range(count), labels, fontsize=8)
            axes.set(xscale="log", ylim=(count - 0.4, -0.6), title=f"The suite {self.suite}")
            axes.set_xlabel("0.5 minus the exact score against optimal (lower is better)")
            axes.set_ylabel("game: goal, prices, doubles counted by cost, shortfall, octagon")
            axes.xaxis.set_major_formatter(lambda gap, _: np.format_float_positional(gap, 7, trim="-"))
            axes.tick_params("x", which="minor", labelbottom=False)
            axes.set_xlim(10 ** np.floor(np.log10(axes.get_xlim()[0])), 10 ** np.ceil(np.log10(axes.get_xlim()[1])))
            axes.grid()
            figure.legend(marks, names, loc="outside lower left")
        write_chart(path, figure)


_SUMMARIES: dict[str, Any] = {"median": np.median, "mean": np.mean, "worst": np.max}


def _summary(gaps: Array) -> dict[str, float]:
    return {name: float(measure(gaps)) for name, measure in _SUMMARIES.items()}
