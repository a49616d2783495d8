import gymnasium
import numpy as np
import pytest
import torch
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecFrameStack, VecMonitor, VecNormalize

from shapes_env import InputError
from shapes_training import LuckAdjustment, ShapesFeatures, ShapesVecEnv


def test_features_lie_from_zero_to_one_and_tell_hands_apart():
    features = ShapesFeatures(ShapesVecEnv(1).observation_space)
    views = np.unique(np.random.default_rng(0).integers([13, 13, 9, 2] * 2, size=(500, 8)), axis=0)
    encoded = features(torch.tensor(views, dtype=torch.float32))
    assert encoded.shape == (len(views), features.features_dim)
    assert (encoded.min(), encoded.max()) == (0, 1)
    assert len(encoded.unique(dim=0)) == len(views)
    assert not list(features.parameters())


def test_features_refuse_another_games_observations():
    with pytest.raises(InputError, match="observation vector of Shapes"):
        ShapesFeatures(gymnasium.spaces.Box(0, 1, (5,)))


@pytest.mark.parametrize("players", [2, 3])
def test_a_users_ppo_learns_from_adjusted_rewards_while_its_monitor_sees_the_true_ones(players):
    env = LuckAdjustment(VecMonitor(ShapesVecEnv(16, num_players=players, goal=2)))
    features = {"features_extractor_class": ShapesFeatures, "features_extractor_kwargs": {"goal": 2}}
    model = PPO("MlpPolicy", env, n_steps=16, batch_size=256, policy_kwargs=features, seed=0, device="cpu")
    env.use_critic(model)
    opening = np.zeros((1, *env.observation_space.shape), np.float32)
    before = env.value(opening)
    model.learn(256)
    assert {episode["r"] for episode in model.ep_info_buffer} == {1, -1 / (players - 1)}
    assert len(np.unique(model.rollout_buffer.rewards)) > 20
    # The last bits of a product depend on the batch's size and on the processor.
    learned = pytest.approx(model.policy.predict_values(torch.tensor(opening)).item(), abs=1e-6)
    assert env.value(opening)[0, 0] == learned
    assert before[0, 0] != learned


@pytest.mark.parametrize("normalized_last", [True, False])
def test_the_critic_judges_luck_on_its_own_observations_and_in_the_units_of_the_rewards(normalized_last):
    games = ShapesVecEnv(16, goal=2)
    adjusted = LuckAdjustment(games if normalized_last else VecNormalize(games))
    model = PPO("MlpPolicy", VecNormalize(adjusted) if normalized_last else adjusted, n_steps=16, seed=0, device="cpu")
    adjusted.use_critic(model)
    normalizer = model.learn(256).get_vec_normalize_env()
    own = model.policy.predict_values(torch.tensor(model._last_obs)).detach().numpy()[:, 0]
    scale = normalizer.ret_rms.var**0.5 if normalized_last else 1
    assert adjusted.value(normalizer.get_original_obs())[:, 0] == pytest.approx(own * scale, abs=1e-5)


def test_the_luck_adjustment_says_what_it_lacks():
    with pytest.raises(InputError, match="wraps a ShapesVecEnv, not a DummyVecEnv"):
        LuckAdjustment(make_vec_env("shapes_env:Shapes-v0"))
    env = LuckAdjustment(ShapesVecEnv(2))
    with pytest.raises(InputError, match="DQN has no critic"):
        env.use_critic(DQN("MlpPolicy", env, buffer_size=10))
    with pytest.raises(InputError, match="other observations"):
        env.use_critic(PPO("MlpPolicy", VecFrameStack(env, 2)))
    env.reset()
    with pytest.raises(InputError, match="call use_critic"):
        env.step(np.zeros(2, int))
    env.value = lambda observations: np.full((len(observations), 2), np.nan)
    with pytest.raises(InputError, match="finite value"):
        env.step(np.zeros(2, int))
