import pytest

from shapes_agents import load
from shapes_training import Run, evaluate, resume, train
from shapes_training.runs import best

# Updates are large and rows frequent, so the curve goes up and down.
TINY = {
    "total_steps": 512,
    "report": False,
    "game": {"goal": 2},
    "league": {"opponents": "self"},
    "network": {"actor": [8], "critic": [8], "features": {"circles": 3, "triangles": 3}},
    "ppo": {"n_envs": 32, "n_steps": 2, "batch_size": 32, "learning_rate": 0.03, "optimizer": "adam"},
    "monitor": {"every": 64, "games": 200, "quick_grade": False, "keep_best": True},
}


def steps_of(file):
    return load(str(file)).provenance["steps"]


def best_steps(rows, figure="score", sign=1):
    return max(rows, key=lambda row: sign * row[figure])["steps"]


@pytest.mark.parametrize(
    ("monitor", "figure", "sign"),
    [
        ({}, "score", 1),
        ({"quick_grade": True}, "score_vs_optimal", 1),
        ({"quick_grade": True, "exploitability": True}, "exploitability", -1),
    ],
)
def test_the_best_rows_agent_is_kept_beside_the_last(tmp_path, monitor, figure, sign):
    run = train(TINY, tmp_path / "run", overrides={"monitor": monitor | {"keep_agents": True}})
    steps = best_steps(run.metrics, figure, sign)
    assert 64 < steps < run.agent_steps == 512
    assert run.best_agent_file.read_bytes() == run.kept_agent_file(steps).read_bytes()


def test_a_kill_just_after_the_best_rows_checkpoint_loses_nothing(tmp_path, monkeypatch):
    whole = train(TINY, tmp_path / "whole")
    steps, write_agent = steps_of(whole.best_agent_file), best.write_agent

    def write_or_die(agent, path):
        if agent.provenance["steps"] == steps:
            raise SystemExit
        write_agent(agent, path)

    with monkeypatch.context() as patch:
        patch.setattr(best, "write_agent", write_or_die)
        with pytest.raises(SystemExit):
            train(TINY, tmp_path / "killed")
    assert resume(tmp_path / "killed").best_agent_file.read_bytes() == whole.best_agent_file.read_bytes()
    (row,) = (row for row in whole.metrics if row["steps"] == steps)
    assert evaluate(str(whole.best_agent_file), games=200, luck_adjustment=False).score == row["score"]


@pytest.mark.parametrize(
    ("change", "figure"),
    [({"monitor.against": "greedy"}, "score"), ({"monitor.quick_grade": True}, "score_vs_optimal")],
)
def test_another_opponent_or_figure_starts_the_ranking_again_and_the_earlier_best_stays(tmp_path, change, figure):
    run = train(TINY, tmp_path / "run", overrides={"monitor.against": "roller"})
    earlier, steps = run.best_agent_file.read_bytes(), steps_of(run.best_agent_file)
    rows = resume(run, overrides=change | {"total_steps": 768}).metrics
    assert steps_of(run.best_agent_file) == best_steps(rows[8:], figure)
    assert run.kept_agent_file(steps).read_bytes() == earlier


def test_an_opponent_that_cannot_be_recognised_is_not_trusted_across_a_resume(tmp_path):
    (tmp_path / "coin.py").write_text(
        "import numpy as np\nrng = np.random.default_rng(0)\n"
        "def policy(observations, masks):\n    return (rng.random(masks.shape) * masks).argmax(axis=1)\n"
    )
    run = train(TINY, tmp_path / "run", overrides={"monitor.against": f"{tmp_path / 'coin.py'}:policy"})
    assert (steps := steps_of(run.best_agent_file)) == best_steps(run.metrics)
    resume(run, overrides={"total_steps": 576})
    assert (steps_of(run.best_agent_file), steps_of(run.kept_agent_file(steps))) == (576, steps)


def test_by_default_only_the_last_agent_is_kept(tmp_path):
    train(TINY | {"monitor": {"games": 20, "quick_grade": False}}, tmp_path / "run")
    assert not Run(tmp_path / "run").best_agent_file.exists()
