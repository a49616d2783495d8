import json

import pytest

from shapes_env.agents.identity import identity_of_spec
from shapes_training import Run, load_config
from shapes_training.results.run_folder import write_about, write_config, write_metrics

TOTAL_STEPS = 1000


def rows_of(figures, steps):
    """`figures` are each one number, for the last row alone, or a list with one for each of `steps`."""
    rows = [{"steps": each, "seconds": each / 100, "score": 0.5} for each in steps]
    for key, values in figures.items():
        listed = values if isinstance(values, list) else [values]
        for row, value in zip(rows[-len(listed) :], listed, strict=True):
            row[key] = value
    return rows


@pytest.fixture
def run(tmp_path):
    """Writes a run folder with these figures, and no agent."""

    def write(name, seed=0, settings=None, steps=(500, TOTAL_STEPS), **figures):
        folder = Run(tmp_path / name)
        folder.path.mkdir(parents=True)
        write_about(folder, {})
        usual = {"game.goal": 3, "total_steps": TOTAL_STEPS, "seed": seed}
        config, rows = load_config({}, usual | (settings or {})), rows_of(figures, steps)
        write_config(folder, config)
        write_metrics(folder, rows, [identity_of_spec(config.monitor.against)] * len(rows))
        return folder.path

    return write


@pytest.fixture
def recording(tmp_path):
    """Writes a recording of format version 1."""

    def write(name, about=None, steps=(500, TOTAL_STEPS), **figures):
        folder = tmp_path / name
        folder.mkdir(parents=True)
        usual = {"format": "recording", "version": 1, "label": "mine", "settings": {}, "seed": None}
        usual |= {"rules": {"goal": 3}, "max_cycles": load_config({}).game.max_cycles, "against": "trader"}
        (folder / "recording.json").write_text(json.dumps(usual | (about or {})))
        (folder / "metrics.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows_of(figures, steps)))
        return folder

    return write
