"""A run whose rows and report come from its helper process is the same run."""

import signal
import time

import psutil
import pytest

from shapes_env.base.cores import usable_cores
from shapes_training import Run, resume, train
from shapes_training.algorithms.learner import DivergedError
from shapes_training.runs import ahead
from shapes_training.runs.session import Session
from shapes_training.runs.stopping import Interrupted

pytestmark = pytest.mark.skipif(usable_cores() < 2, reason="a helper needs a second core")

TINY = {
    "total_steps": 640,
    "report": False,
    "checkpoint_seconds": 0,
    "game": {"goal": 2},
    "league": {"opponents": "self"},
    "network": {"actor": [8], "critic": [8]},
    "ppo": {"n_envs": 32, "n_steps": 2, "batch_size": 32},
    "monitor": {"every": 128, "games": 50, "keep_agents": True, "keep_best": True},
}


def results(run):
    rows = [{key: value for key, value in row.items() if key != "seconds"} for row in run.metrics]
    files = sorted(path for path in run.path.rglob("*.safetensors") if path != run.checkpoint_file)
    return rows, {path.name: path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    return results(train(TINY, tmp_path_factory.mktemp("alone") / "run"))


@pytest.fixture
def at_update(alone, monkeypatch):
    """Gives a short run a helper, which starts so late that learning runs ahead of every row."""
    actions, update, waiting = {}, Session._update, []

    def watched_update(session):
        if session.learner.steps == 0:
            session._helper.submit(time.sleep, 1)
        waiting.append(len(session._waiting))
        actions.pop(session.learner.steps, lambda _: None)(session)
        return update(session)

    monkeypatch.setattr(ahead, "STEPS_WORTH_A_HELPER", 0)
    monkeypatch.setattr(Session, "_update", watched_update)
    yield actions
    assert max(waiting) > 0


def test_it_has_the_same_rows_and_agents_and_a_report(alone, at_update, tmp_path):
    before = psutil.Process().children()
    run = train(TINY | {"report": True}, tmp_path / "run")
    assert results(run)[0] == alone[0]
    assert "score against optimal" in run.report_file.read_text()
    assert set(psutil.Process().children()) <= set(before)


def test_a_signal_waits_for_the_rows_so_far(alone, at_update, tmp_path):
    at_update[384] = lambda _: signal.raise_signal(signal.SIGINT)
    with pytest.raises(Interrupted):
        train(TINY, tmp_path / "run")
    run = Run.open(tmp_path / "run")
    assert (run.agent_steps, [row["steps"] for row in run.metrics]) == (448, [128, 256, 384])
    assert results(resume(run)) == alone


def test_a_death_while_rows_wait_loses_and_doubles_none(alone, at_update, tmp_path):
    def die(_):
        raise SystemExit

    at_update[448] = die
    with pytest.raises(SystemExit):
        train(TINY, tmp_path / "run")
    assert results(resume(tmp_path / "run")) == alone


def test_a_run_that_diverges_keeps_the_rows_before(at_update, tmp_path):
    at_update[320] = lambda session: next(session.learner.policy.parameters()).data.fill_(1e4)
    with pytest.raises(DivergedError, match="last good checkpoint"):
        train(TINY, tmp_path / "run")
    assert [row["steps"] for row in Run.open(tmp_path / "run").metrics] == [128, 256]
