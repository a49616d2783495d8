import gymnasium
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv

from shapes_agents.adapters import from_sb3
from shapes_env import Rules, exact
from shapes_training import ShapesVecEnv
from shapes_training.config.settings import NetworkConfig
from shapes_training.networks.policy import ShapesPolicy

ID = "shapes_env:Shapes-v0"
SMALL = {"n_steps": 64, "batch_size": 64, "n_epochs": 1, "device": "cpu"}


@pytest.mark.parametrize("players", range(2, 7))
def test_sb3_conformance(players):
    check_env(gymnasium.make(ID, num_players=players))


@pytest.mark.parametrize("algorithm", [MaskablePPO, PPO])
def test_stock_algorithms_learn_with_no_wrapper(algorithm):
    def score():
        return exact.quick_grade(from_sb3(model, sample=True), games=4000, goal=2).score_vs_optimal

    settings = {"n_steps": 64, "batch_size": 256, "n_epochs": 4, "learning_rate": 3e-3, "gae_lambda": 0.8}
    model = algorithm("MlpPolicy", make_vec_env(ID, 16, env_kwargs={"goal": 2}), seed=0, device="cpu", **settings)
    untrained = score()
    model.learn(6144)
    assert score() > untrained + 0.01


@pytest.mark.parametrize("algorithm", [MaskablePPO, PPO])
@pytest.mark.parametrize("make", [lambda: gymnasium.make(ID), lambda: ID], ids=["environment", "id"])
def test_stock_algorithms_take_one_environment_or_its_id(algorithm, make):
    model = algorithm("MlpPolicy", make(), seed=0, **SMALL).learn(256)
    assert {episode["r"] for episode in model.ep_info_buffer} <= {-1, 1}
    assert len(model.ep_info_buffer) > 0


@pytest.mark.slow
def test_masks_reach_maskable_ppo_from_spawned_workers():
    settings = {"env_kwargs": {"illegal_action": "raise"}, "vec_env_kwargs": {"start_method": "spawn"}}
    envs = make_vec_env(ID, 1, vec_env_cls=SubprocVecEnv, **settings)
    try:
        assert MaskablePPO("MlpPolicy", envs, **SMALL).learn(128).num_timesteps == 128
    finally:
        envs.close()


def test_the_vec_env_marks_a_truncation_for_bootstrapping_and_not_a_last_turn_win():
    envs = ShapesVecEnv(2, seat=1, max_cycles=1, opponent="roller")
    envs.set_options({"hands": [[0, 0, 0, 0], [0, 3, 8, 0]], "dice": [1, 2, 4, 5]})
    envs.reset()
    views, rewards, dones, infos = envs.step(np.array([2, 0]))
    assert (rewards.tolist(), dones.tolist()) == ([1, 0], [True, True])
    assert [info["TimeLimit.truncated"] for info in infos] == [False, True]
    assert infos[1]["terminal_observation"].tolist() == [0, 5, 8, 0, 2, 0, 0, 0]
    assert not views[:, :4].any()


def test_the_models_seed_decides_the_games_of_the_vec_env():
    def rewards(seed):
        envs = ShapesVecEnv(8, num_players=3, illegal_action="raise")
        return MaskablePPO("MlpPolicy", envs, seed=seed, **SMALL).learn(512).rollout_buffer.rewards.tolist()

    assert rewards(0) == rewards(0) != rewards(1)


@pytest.mark.parametrize("activation", ["silu", "relu", "tanh"])
@pytest.mark.parametrize(("players", "features"), [(2, {}), (3, {"progress": False}), (6, {"steps": False})])
def test_the_compiled_agent_computes_what_the_torch_network_does(activation, players, features):
    envs = ShapesVecEnv(1, num_players=players)
    network = NetworkConfig(actor=(24,), critic=(33, 17, 8), activation=activation, features=features)

    def new_policy():
        return ShapesPolicy(envs.observation_space, envs.action_space, lambda _: 1, Rules(players), network)

    torch.manual_seed(0)
    policy = new_policy().requires_grad_(False)
    for parameter in policy.parameters():
        parameter.normal_(0, 0.3)
    views = torch.tensor(
        np.random.default_rng(0).geometric(0.15, (9000, Rules(players).observation_size)) - 1.0
    ).float()
    views[:, 4 * players :].clamp_(0, 1)
    agent, masks = policy.to_agent(), np.ones((len(views), envs.action_space.n), np.int8)

    values = agent.values(views.numpy())
    np.testing.assert_allclose(values, policy.outputs(policy.rules, views)[1], atol=3e-5)
    np.testing.assert_allclose(values[:, :1], policy.predict_values(views), atol=3e-5)
    np.testing.assert_allclose(values.sum(axis=1), 0, atol=3e-5)
    assert (agent(views.numpy(), masks) == policy.predict(views.numpy(), deterministic=True)[0]).mean() > 0.999

    heir = new_policy()
    heir.take_weights(agent)
    np.testing.assert_allclose(heir.to_agent().values(views.numpy()), values, atol=3e-5)
