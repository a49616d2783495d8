"""Keeping the agent of a run's best row of metrics."""

from collections.abc import Sequence
from contextlib import suppress

from shapes_env.agents.identity import UNKNOWN, Identity
from shapes_env.agents.network.agent import Agent
from shapes_env.agents.network.agent_file import read_agent, write_agent
from shapes_env.base.errors import InputError
from shapes_training.results.comparison import FIGURES
from shapes_training.results.histories import EXPLOITABILITY, SCORE
from shapes_training.results.run_folder import Row, Run


def keep_if_best(run: Run, agent: Agent, rows: Sequence[Row], opponents: Sequence[Identity], resumed_at: int) -> None:
    """Store `agent`, which the last row measured, unless the stored one's row is as good.

    Doing so twice changes nothing. `resumed_at` is the number of rows that earlier stretches of the run measured.
    """

    def contest(place: int) -> tuple[object, ...]:
        """The row's figure, and what another row must share to be compared by it."""
        figure = _figure_of(rows[place])
        if figure != SCORE:
            return (figure,)
        # An opponent that cannot be recognised may have been changed between two stretches.
        return figure, opponents[place], opponents[place].fingerprint == UNKNOWN and place >= resumed_at

    if (steps := _steps_of_best(run)) is not None:
        place = next((place for place, row in enumerate(rows) if row["steps"] == steps), None)
        if place is None or contest(place) != contest(len(rows) - 1):
            run.kept_agent_file(steps).parent.mkdir(exist_ok=True)
            run.best_agent_file.replace(run.kept_agent_file(steps))
        elif _merit(rows[place]) >= _merit(rows[-1]):
            return
    write_agent(agent, run.best_agent_file)


def _figure_of(row: Row) -> str:
    return next(figure for figure in FIGURES if figure in row)


def _merit(row: Row) -> float:
    figure = _figure_of(row)
    return -row[figure] if figure == EXPLOITABILITY else row[figure]


def _steps_of_best(run: Run) -> int | None:
    """None if the file is missing or damaged."""
    with suppress(InputError):
        return int(read_agent(run.best_agent_file).provenance.get("steps", 0))
    return None
