import json
import shlex
import shutil
import signal
import time
from contextlib import suppress
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from shapes_env import InputError
from shapes_training import Run, resume, train
from shapes_training.algorithms.learner import DivergedError
from shapes_training.runs.seeds import resume_seeds, train_seeds
from shapes_training.runs.session import Session
from shapes_training.runs.stopping import Interrupted
from shapes_training.runs.summary import summarise

TINY = {
    "total_steps": 256,
    "report": False,
    "game": {"goal": 3},
    "league": {"opponents": "self"},
    "network": {"actor": [8], "critic": [8], "features": {"circles": 3, "triangles": 3}},
    "ppo": {"n_envs": 32, "n_steps": 2, "batch_size": 32},
    "monitor": {"every": 128, "games": 20, "quick_grade": False},
}


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def weights(run):
    return {name: array.tobytes() for name, array in run.agent.tensors().items()}


def times(run):
    return [point.wall_time for point in EventAccumulator(str(run.path / "tensorboard")).Reload().Scalars("score")]


@pytest.fixture
def run(tmp_path):
    return train(TINY, tmp_path / "my run")


@pytest.fixture
def stopped_seeds(tmp_path, monkeypatch):
    """Three seeds, with a Ctrl-C in the second one's first update."""
    update = Session._update

    def update_with_ctrl_c(session):
        if session.config.seed == 1:
            signal.raise_signal(signal.SIGINT)
        return update(session)

    with monkeypatch.context() as patch:
        patch.setattr(Session, "_update", update_with_ctrl_c)
        with pytest.raises(Interrupted) as stop:
            train_seeds(TINY, 3, tmp_path / "s", {})
    assert stop.value.folder == tmp_path / "s"
    return stop.value.folder


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(b"cut")], ids=["missing", "damaged"])
def test_a_run_without_a_checkpoint_keeps_its_agent_and_points_to_start_from(run, harm):
    harm(run.checkpoint_file)
    before = contents(run)
    with pytest.raises(InputError, match=r"checkpoint\.safetensors is (missing|damaged)") as refusal:
        resume(run, overrides={"total_steps": 512})
    assert contents(run) == before
    command = shlex.split(str(refusal.value).partition("begin a new run: ")[2])
    assert command == ["shapes", "train", str(run.config_file), "--set", f"start_from={run.path}"]


def test_an_older_checkpoint_does_not_replace_a_newer_agent(run):
    older = run.checkpoint_file.read_bytes()
    resume(run, overrides={"total_steps": 512})
    run.checkpoint_file.write_bytes(older)
    before = contents(run)
    with pytest.raises(InputError, match="512 steps and the checkpoint only 256"):
        resume(run)
    assert contents(run) == before


def test_a_damaged_agent_comes_back_from_the_checkpoint(run):
    before = weights(run)
    run.agent_file.write_bytes(b"cut")
    assert weights(resume(run)) == before


def test_a_run_that_starts_over_keeps_its_earlier_rows(run):
    rows = (run.path / "metrics.jsonl").read_bytes()
    run.agent_file.unlink()
    run.checkpoint_file.unlink()
    resume(run)
    assert (run.path / "metrics-before-restart.jsonl").read_bytes() == rows


def test_a_run_leaves_another_page_in_its_reports_place(run):
    run.report_file.write_text("my notes")
    with pytest.warns(UserWarning, match="is not a report"):
        resume(run, overrides={"report": True})
    assert run.report_file.read_text() == "my notes"


def test_resuming_the_folder_finishes_every_seed_as_if_never_stopped(stopped_seeds, tmp_path):
    with pytest.raises(InputError, match=r"go on with `shapes train --resume .*s`"):
        train_seeds(TINY, 3, stopped_seeds, {})
    (stopped_seeds / "seed-0" / "checkpoint.safetensors").unlink()
    finished = contents(stopped_seeds / "seed-0")
    runs = resume_seeds(stopped_seeds, {})
    assert list(map(weights, runs)) == list(map(weights, train_seeds(TINY, 3, tmp_path / "straight", {})))
    assert contents(stopped_seeds / "seed-0") == finished


def test_the_command_resumes_a_folder_of_seeds_and_gives_their_spread(stopped_seeds, shapes):
    document = json.loads(shapes("train", "--resume", "s", "--jobs", 1, "--json").stdout)
    assert [run["steps"] for run in document["runs"]] == [256] * 3
    assert "against trader" in document["spread"]


def test_a_change_reaches_every_seed_or_none(stopped_seeds):
    before = contents(stopped_seeds)
    for overrides, message in (({"total_steps": 64}, "has done 256"), ({"ppo.gamma": 0.5}, "cannot change ppo")):
        with pytest.raises(InputError, match=message):
            resume_seeds(stopped_seeds, overrides)
        assert contents(stopped_seeds) == before
    runs = resume_seeds(stopped_seeds, {"total_steps": 384})
    assert [(run.agent_steps, run.config.schedule_steps) for run in runs] == [(384, 256)] * 3


def test_without_a_list_the_seeds_that_were_begun_are_finished(stopped_seeds):
    (stopped_seeds / "seeds.json").unlink()
    with pytest.warns(UserWarning, match="begun are finished: 0, 1"):
        assert [run.agent_steps for run in resume_seeds(stopped_seeds, {})] == [256, 256]


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"version": 2}', "newer release"), ('{"version": 1, "seeds": 3}', "damaged"), ("", "damaged")],
)
def test_a_list_of_seeds_that_is_newer_or_damaged_says_so(tmp_path, text, message):
    (tmp_path / "seeds.json").write_text(text)
    with pytest.raises(InputError, match=message):
        resume_seeds(tmp_path, {})


def test_seeds_with_bad_input_leave_no_folder(tmp_path):
    with pytest.raises(InputError, match="abacus"):
        train_seeds(TINY, 2, tmp_path / "s", {"device": "abacus"})
    assert not (tmp_path / "s").exists()


def test_a_run_cut_short_to_the_steps_it_has_done_ends_with_a_row(stopped_seeds):
    run = resume(stopped_seeds / "seed-1", overrides={"total_steps": 64})
    assert [row["steps"] for row in run.metrics] == [64]


def test_curves_have_real_times_which_a_resume_keeps(tmp_path):
    started = time.time()
    run = train(TINY, tmp_path / "run", on_row=lambda row: True)
    (first,), stopped = times(run), time.time()
    kept, second = times(resume(run))
    assert started <= first == kept <= stopped <= second <= time.time()


@pytest.mark.parametrize("content", [b"", b"not events at all, but long enough to be read"])
def test_curves_that_lost_their_times_are_dated_by_the_checkpoint(run, content):
    (run.path / "tensorboard" / "events.out.tfevents.shapes").write_bytes(content)
    saved = run.checkpoint_file.stat().st_mtime
    assert times(resume(run))[-1] == saved


def test_a_run_stored_in_version_1_gets_real_times(tmp_path):
    run = Run(shutil.copytree(Path(__file__).parents[2] / "fixtures" / "run-v1", tmp_path / "run"))
    saved = run.checkpoint_file.stat().st_mtime
    assert min(times(resume(run))) >= saved - run.metrics[-1]["seconds"]


def test_the_closing_table_plays_the_runs_game(tmp_path):
    run = train(TINY, tmp_path / "run", overrides={"game.max_cycles": 1})
    assert max(match.mean_turns for match in summarise(run)["matches"]) <= 2


@pytest.mark.parametrize("optimizer", ["soap", "adam"])
@pytest.mark.parametrize(
    "ppo",
    [
        {"clip_range": 1e30},
        {"vf_coef": 1e30, "max_grad_norm": 1e300},
        {"ent_coef": 1e30, "max_grad_norm": 1e300},
        {"learning_rate": 1e30},
        {"learning_rate": {"start": 1e-3, "end": 1e300, "shape": "geometric"}},
    ],
    ids=str,
)
def test_the_largest_values_allowed_train_or_diverge_with_a_message(tmp_path, ppo, optimizer):
    with suppress(DivergedError):
        run = train(TINY, tmp_path / "run", overrides={"ppo": ppo | {"optimizer": optimizer}})
        assert run.agent_steps == 256
