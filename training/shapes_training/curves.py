"""A run's metrics as TensorBoard curves."""

from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from shapes_training.run_folder import Row


def write_curves(folder: Path, rows: list[Row], anew: bool) -> None:
    """Add rows to the event file, or replace its contents with them.

    This writes in the caller's thread, unlike `SummaryWriter`, so that a full disk is an ordinary error.
    """
    folder.mkdir(exist_ok=True)
    events = [Event(file_version="brain.Event:2")] if anew else []
    for row in rows:
        values = [Summary.Value(tag=name, simple_value=value) for name, value in row.items() if name != "steps"]
        events.append(Event(step=int(row["steps"]), wall_time=row["seconds"], summary=Summary(value=values)))
    with (folder / "events.out.tfevents.shapes").open("wb" if anew else "ab") as file:
        writer = RecordWriter(file)
        for event in events:
            writer.write(event.SerializeToString())
