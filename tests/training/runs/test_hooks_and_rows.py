import numpy as np
import pytest
import torch
from stable_baselines3.common.callbacks import BaseCallback, CheckpointCallback
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from shapes_agents import load
from shapes_env import InputError, exact
from shapes_env.game.encoding import masks_of, observations_of
from shapes_training import load_config, resume, train

TINY = {
    "total_steps": 512,
    "report": False,
    "game": {"goal": 2},
    "league": {"opponents": {"self": 2, "random": 1}},
    "network": {"actor": [8], "critic": [8], "features": {"circles": 3, "triangles": 3}},
    "ppo": {"n_envs": 32, "n_steps": 2, "batch_size": 32},
    "dqn": {"n_envs": 32, "train_freq": 2, "batch_size": 32, "gradient_steps": 2, "buffer_size": 200},
    "monitor": {"every": 256, "games": 20, "quick_grade": False},
}

each_algorithm = pytest.mark.parametrize("overrides", [{}, {"algorithm": "dqn"}], ids=str)


def weights(agent):
    return {name: array.tobytes() for name, array in agent.tensors().items()}


class Diary(BaseCallback):
    def __init__(self, stop_at=None):
        super().__init__()
        self.events, self.games, self.stop_at = [], 0, stop_at

    def _on_training_start(self):
        self.events.append(("start", self.num_timesteps, self.locals["total_timesteps"]))

    def _on_rollout_start(self):
        self.events.append("rollout")

    def _on_step(self):
        self.events.append(self.num_timesteps)
        self.games += self.locals["dones"].sum()
        assert len(self.locals["infos"]) == len(self.locals["rewards"]) == len(self.locals["new_obs"]) == 32
        return self.num_timesteps != self.stop_at

    def _on_training_end(self):
        self.events.append("end")


@each_algorithm
def test_a_callback_sees_every_step_and_can_stop_a_run_that_then_resumes_as_if_never_stopped(tmp_path, overrides):
    first, second = Diary(stop_at=96), Diary()
    run = train(TINY, tmp_path / "run", overrides=overrides, callback=[first])
    assert first.events == [("start", 0, 512), "rollout", 32, 64, "rollout", 96, 128, "end"]
    assert run.agent_steps == 128
    resume(run, callback=second)
    assert second.events[:3] == [("start", 128, 512), "rollout", 160]
    assert second.games > 0
    assert weights(run.agent) == weights(train(TINY, tmp_path / "straight", overrides=overrides).agent)


@each_algorithm
def test_a_model_that_a_stock_callback_saves_plays_as_the_agent_does(tmp_path, overrides):
    stock = CheckpointCallback(save_freq=9, save_path=tmp_path, name_prefix="model")  # in the update after row one
    run = train(TINY, tmp_path / "run", overrides=overrides | {"monitor.keep_agents": True}, callback=stock)
    agent, model = load(run.kept_agent_file(256)), load(tmp_path / "model_288_steps.zip", goal=2)
    observations = observations_of(agent.rules, *np.random.default_rng(0).integers([7, 7, 2, 1], size=(2, 300, 4)))
    masks = masks_of(agent.rules, observations)
    assert np.array_equal(model(observations, masks), agent(observations, masks))


@pytest.mark.parametrize("hook", ["on_row", "on_agent"])
@pytest.mark.parametrize(
    ("answer", "steps"),
    [(np.mean([1]) > 0.5, 256), (torch.ones(1) > 0.5, 256), (np.False_, 512), (17, 512), (np.ones(2), 512)],
    ids=repr,
)
def test_any_librarys_true_ends_the_run_and_no_other_answer_does(tmp_path, hook, answer, steps):
    assert train(TINY, tmp_path / "run", **{hook: lambda *_: answer}).agent_steps == steps


def test_a_row_its_kept_agent_and_the_runs_file_are_from_one_step(tmp_path):
    seen = []

    def on_agent(row, agent):
        assert weights(agent) == weights(load(tmp_path / "run"))
        assert agent.provenance["steps"] == row["steps"]
        seen.append(weights(agent))

    monitor = {"keep_agents": True, "exploitability": True}
    run = train(TINY, tmp_path / "run", overrides={"monitor": monitor, "checkpoint_seconds": 1e6}, on_agent=on_agent)
    kept = [load(run.kept_agent_file(row["steps"])) for row in run.metrics]
    assert list(map(weights, kept)) == seen
    assert seen[0] != seen[1]
    truths = [exact.exploitability(agent).exploitability for agent in kept]
    assert [row["exploitability"] for row in run.metrics] == truths
    curve = EventAccumulator(str(run.path / "tensorboard")).Reload().Scalars("exploitability")
    assert [point.value for point in curve] == pytest.approx(truths)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"callback": Diary}, "callback takes Stable-Baselines3 callbacks"),
        ({"on_agent": "log"}, "on_agent must be a function"),
        ({"overrides": {"monitor.exploitability": True, "game.num_players": 4}}, "shapes exploit"),
        ({"overrides": {"monitor.exploitability": True, "game.num_players": 3, "game.goal": 9}}, "too large"),
        ({"overrides": {"algorithm": "sac"}}, "'ppo' or 'dqn'"),
        ({"overrides": {"dqn.exploration_rate": 2}}, "at most 1"),
        ({"overrides": {"ppo.target_kl": 0}}, "target_kl"),
    ],
)
def test_bad_input_is_refused_before_any_file_is_written(tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        train(TINY, tmp_path / "run", **arguments)
    assert not (tmp_path / "run").exists()


def test_each_of_sb3s_options_changes_what_is_learned(tmp_path):
    base = load_config(TINY, {"total_steps": 192})
    changes = [{}, {"ppo.target_kl": 1e-9}, {"ppo.normalize_advantage": False}, {"ppo.clip_range_vf": 1e-4}]
    agents = [train(base, tmp_path / str(number), overrides=each).agent for number, each in enumerate(changes)]
    assert len({str(weights(agent)) for agent in agents}) == len(changes)


@each_algorithm
def test_a_network_may_have_no_hidden_layer(tmp_path, overrides):
    agent = train(TINY, tmp_path / "run", overrides=overrides | {"network.actor": "[]", "network.critic": []}).agent
    assert (len(agent.actor), len(agent.critic)) == (1, 1)
    observations = observations_of(agent.rules, *np.random.default_rng(0).integers([7, 7, 2, 1], size=(2, 50, 4)))
    logits, values = agent.forward(observations)
    assert agent.values(observations) == pytest.approx(values, abs=1e-5)
    assert np.array_equal(agent(observations, np.ones((50, 4))), logits.argmax(axis=1))


def test_a_checkpoint_of_another_algorithm_is_refused(tmp_path):
    run = train(TINY, tmp_path / "run")
    run.config_file.write_text(run.config_file.read_text().replace("algorithm: ppo", "algorithm: dqn"))
    with pytest.raises(InputError, match="another algorithm"):
        resume(run)
