"""A run's metrics as TensorBoard events.

These are written in the caller's thread, unlike `SummaryWriter`'s, so that a full disk is an ordinary error.
"""

import time
from collections.abc import Iterable
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from shapes_env.agents.identity import Identity
from shapes_training.results.run_folder import Row, Run


def add_to_curves(run: Run, row: Row) -> None:
    """The row is the last of those stored."""
    opponents = run.opponents
    _write(run, [_event(row, time.time(), opponents[-1], opponents[0])], "ab")


def rewrite_curves(run: Run, rows: list[Row]) -> None:
    """Leave only these rows, which are those stored, each with the time at which it was measured."""
    stored = _stored_times(run) if rows else {}
    saved = (run.checkpoint_file if run.checkpoint_file.exists() else run.path).stat().st_mtime
    events, opponents = [], run.opponents
    for row, opponent in zip(rows, opponents, strict=True):
        when = stored.get(int(row["steps"]))
        if when is None:
            when = saved - (rows[-1]["seconds"] - row["seconds"])
        events.append(_event(row, when, opponent, opponents[0]))
    start = events[0].wall_time if events else time.time()
    _write(run, [Event(file_version="brain.Event:2", wall_time=start), *events], "wb")


def _file(run: Run) -> Path:
    return run.path / "tensorboard" / "events.out.tfevents.shapes"


def _event(row: Row, when: float, opponent: Identity, first_opponent: Identity) -> Event:
    """Scores against a later opponent get curves of their own."""
    suffix = "" if opponent == first_opponent else f" against {' #'.join(filter(None, opponent))}"
    tags = {name: name + suffix if name in ("score", "score_low", "score_high") else name for name in row}
    values = [Summary.Value(tag=tags[name], simple_value=value) for name, value in row.items() if name != "steps"]
    return Event(step=int(row["steps"]), wall_time=when, summary=Summary(value=values))


def _write(run: Run, events: Iterable[Event], mode: str) -> None:
    # In place, since a board that is running follows the file that it has open.
    _file(run).parent.mkdir(exist_ok=True)
    with _file(run).open(mode) as file:
        writer = RecordWriter(file)
        for event in events:
            writer.write(event.SerializeToString())


def _stored_times(run: Run) -> dict[int, float]:
    """By step, up to any damage in the file."""
    from tensorboard.backend.event_processing.event_file_loader import RawEventFileLoader  # slow to import

    if not _file(run).exists():
        return {}
    events = map(Event.FromString, RawEventFileLoader(str(_file(run))).Load())
    return {event.step: event.wall_time for event in events if event.HasField("summary")}
