"""The model that `train` shows to a callback keeps Stable-Baselines3's contract."""

from pathlib import Path

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN
from stable_baselines3.common.callbacks import BaseCallback, CheckpointCallback

from shapes_agents import load
from shapes_env import InputError
from shapes_training import ShapesVecEnv, train

FIXTURES = Path(__file__).parents[2] / "fixtures"
TINY = {
    "total_steps": 512,
    "report": False,
    "game": {"goal": 2},
    "league": {"opponents": {"self": 2, "random": 1}},
    "network": {"actor": [8], "critic": [8], "features": {"circles": 3, "triangles": 3}},
    "ppo": {"n_envs": 32, "n_steps": 4, "batch_size": 32, "learning_rate": 0.002},
    "dqn": {"n_envs": 32, "batch_size": 32, "buffer_size": 200, "learning_rate": 0.002, "exploration_rate": 0.3},
    "monitor": {"games": 2, "quick_grade": False},
}
KINDS = {
    "two": {},
    "three": {"game.num_players": 3},
    "mix": {"game.num_players": [2, 3]},
    "dqn": {"algorithm": "dqn"},
}


class AfterRollout(BaseCallback):
    """Calls `then(callback)`. `steps` are the locals of each step of that rollout."""

    def __init__(self, then):
        super().__init__()
        self.then = then

    def _on_rollout_start(self):
        self.steps = []

    def _on_step(self):
        self.steps.append(dict(self.locals))
        return True

    def _on_rollout_end(self):
        self.then(self)


def weights(policy):
    return torch.nn.utils.parameters_to_vector(policy.parameters()).detach()


def assert_learns_on(model):
    before = weights(model.policy)
    model.learn(64, reset_num_timesteps=False).learn(64)
    assert 0 < (weights(model.policy) - before).abs().max() < 10


@pytest.mark.parametrize("kind", KINDS)
def test_a_checkpoint_knows_its_game_learns_on_at_the_runs_rates_and_its_policy_saves_alone(tmp_path, kind):
    run = train(TINY, tmp_path / "run", overrides=KINDS[kind], callback=CheckpointCallback(12, tmp_path, "model"))
    env = ShapesVecEnv(8, **run.config.game.rules.as_dict())
    model = (DQN if kind == "dqn" else MaskablePPO).load(min(tmp_path.glob("*.zip")), env)
    assert load(min(tmp_path.glob("*.zip"))).rules == env.rules
    assert_learns_on(model)
    assert model.policy.optimizer.param_groups[0]["lr"] == pytest.approx(0.002)
    assert model.ep_info_buffer.maxlen == 100
    if kind == "dqn":
        assert model.exploration_schedule(1) == pytest.approx(0.3)
    for network in (model.policy, model.q_net) if kind == "dqn" else (model.policy,):
        network.save(tmp_path / "network")
        assert weights(type(network).load(tmp_path / "network")).equal(weights(network))


@pytest.mark.parametrize("folder", ["sb3-one-seat-v1", "sb3-every-seat-v1", "sb3-general-v1", "sb3-dqn-v1"])
def test_a_stored_checkpoint_learns_on(folder):
    algorithm = DQN if "dqn" in folder else MaskablePPO
    assert_learns_on(algorithm.load(FIXTURES / folder / "model.zip", ShapesVecEnv(16, goal=3)))


@pytest.mark.parametrize("kind", ["two", "three", "mix"])
def test_the_rollout_buffer_holds_the_steps_that_were_played(tmp_path, kind):
    rewards = []

    def check(callback):
        buffer, steps = callback.model.rollout_buffer, callback.steps
        assert buffer is callback.locals["rollout_buffer"]
        assert buffer.size() == len(steps) == len(buffer.observations) == len(buffer.action_masks)
        np.testing.assert_array_equal(buffer.rewards, [step["rewards"] for step in steps])
        np.testing.assert_array_equal(buffer.actions, [step["actions"][:, None] for step in steps])
        np.testing.assert_array_equal(buffer.episode_starts[1:4], [step["dones"] for step in steps[:3]])
        for place in range(1, len(steps), 4):
            np.testing.assert_array_equal(buffer.observations[place], steps[place - 1]["new_obs"])
        if kind != "mix":
            np.testing.assert_allclose(buffer.returns - buffer.values, buffer.advantages, atol=1e-5)
            seen, played, masks = map(torch.tensor, (buffer.observations[0], buffer.actions[0], buffer.action_masks[0]))
            values, log_probs, _ = callback.model.policy.evaluate_actions(seen, played[:, 0], masks)
            np.testing.assert_allclose(buffer.values[0], values.detach()[:, 0], atol=1e-5)
            np.testing.assert_allclose(buffer.log_probs[0], log_probs.detach(), atol=1e-5)
        rewards.extend(buffer.rewards.ravel())

    train(TINY, tmp_path / "run", overrides=KINDS[kind], callback=AfterRollout(check))
    assert 1 in rewards


def test_what_a_callback_changes_in_the_buffer_is_learned_from(tmp_path):
    def learned(name, change):
        agent = train(TINY, tmp_path / name, overrides={"total_steps": 128}, callback=AfterRollout(change)).agent
        return np.concatenate([array.ravel() for array in agent.tensors().values()]).tobytes()

    def negate(name):
        return lambda callback: setattr(buffer := callback.model.rollout_buffer, name, -getattr(buffer, name))

    assert len({learned("plain", id), *(learned(name, negate(name)) for name in ("advantages", "returns"))}) == 3
    with pytest.raises(InputError, match=r"Change rollout_buffer\.advantages"):
        learned("again", lambda callback: callback.model.rollout_buffer.compute_returns_and_advantage(None, None))
