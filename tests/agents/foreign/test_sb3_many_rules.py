"""A model that learned under many rules plays each game as it did in training."""

from functools import partial

import gymnasium
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from shapes_agents import load
from shapes_agents.adapters import from_sb3
from shapes_env import InputError, Rules, UntrainedRulesWarning, exact
from shapes_training import LuckAdjustment, ShapesFeatures, ShapesVecEnv

GAMES = [Rules(goal=2, prices=(1, 2, 1), doubles="perilous"), Rules(goal=3, prices=(2, 1, 3), octagon_spent=True)]
SMALL = {"n_steps": 16, "batch_size": 16, "n_epochs": 1, "seed": 0, "device": "cpu"}


def assert_plays_as_in_each_game(spec, predict, **options):
    for rules in GAMES:
        env, policy = ShapesVecEnv(64, rules=rules, seed=0, **options), load(spec, **rules.as_dict())
        seen, played = env.reset(), set()
        for _ in range(15):
            masks = env.action_masks()
            actions = predict(seen, masks)
            actions = np.where(masks[np.arange(64), actions], actions, 0)
            assert np.array_equal(policy(seen[:, :8], masks), actions)
            seen, played = env.step(actions)[0], played | set(actions)
        assert len(played) > 1


@pytest.mark.filterwarnings("error::shapes_env.UntrainedRulesWarning")
@pytest.mark.parametrize("observe_rules", [True, False])
def test_a_model_and_its_zip_are_graded_under_each_game(tmp_path, observe_rules):
    env = ShapesVecEnv(4, rules=GAMES, observe_rules=observe_rules)
    features = {"features_extractor_class": ShapesFeatures, "features_extractor_kwargs": {"goal": 3}}
    model = MaskablePPO("MlpPolicy", env, policy_kwargs=features, **SMALL).learn(64)
    torch.nn.init.normal_(model.policy.action_net.weight)  # so that its moves vary
    model.save(file := tmp_path / "model.zip")

    def predict(seen, masks):
        return model.predict(seen, deterministic=True, action_masks=masks)[0]

    for spec in (from_sb3(model), file):
        assert_plays_as_in_each_game(spec, predict, observe_rules=observe_rules)
    with pytest.raises(InputError, match="learned several games"):
        load(file)
    if observe_rules:  # a function around it hides the game from it
        with pytest.raises(InputError, match="got observations without them"):
            exact.grade_suite(partial(from_sb3(model)), GAMES)
    assert exact.grade_suite(file, GAMES).gaps == pytest.approx(exact.grade_suite(from_sb3(model), GAMES).gaps)
    with pytest.warns(
        UntrainedRulesWarning, match="goal=2 to 3, prices=1,2,1 or 2,1,3, so it may play badly with goal=1"
    ):
        load(file, goal=1)
    with pytest.raises(InputError, match="2 players"):
        load(file, 3, goal=2)


def test_the_rules_are_scaled_with_the_rest_of_the_observation(tmp_path):
    def make():
        return gymnasium.Wrapper(gymnasium.make("shapes_env:Shapes-v0", rules=GAMES, observe_rules=True))

    env = VecNormalize(DummyVecEnv([make] * 4))
    model = PPO("MlpPolicy", env, **SMALL).learn(128)
    model.save(tmp_path / "model.zip")
    env.save(tmp_path / "scales.pkl")

    def predict(seen, _):
        return model.predict(env.normalize_obs(seen), deterministic=True)[0]

    for spec in (from_sb3(model), f"{tmp_path / 'model.zip'},vecnormalize={tmp_path / 'scales.pkl'}"):
        assert_plays_as_in_each_game(spec, predict, observe_rules=True)


def test_the_infos_name_each_game_s_rules_and_an_ended_game_s_too():
    env = ShapesVecEnv(50, rules=GAMES, observe_rules=True, seed=0)
    goals, ended = env.reset()[:, 8], 0
    for _ in range(10):
        assert [GAMES[info["rules_index"]].goal for info in env.reset_infos] == goals.tolist()
        seen, _, dones, infos = env.step(np.zeros(50, int))
        assert [GAMES[info["rules_index"]].goal for info in infos] == goals.tolist()
        goals, ended = seen[:, 8], ended + dones.sum()
    assert ended > 20
    with pytest.raises(InputError, match="leave out `rules`"):
        LuckAdjustment(env)
