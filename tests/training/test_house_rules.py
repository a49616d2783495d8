"""Configs and runs under house rules."""

import numpy as np
import pytest

from shapes_agents.features import feature_layer
from shapes_env import InputError, Rules
from shapes_training import ShapesVecEnv, load_config, resume, train
from shapes_training.config.files import config_text
from shapes_training.libraries.networks import mlp

HOUSE = {"doubles": "perilous", "prices": [4, 2, 1]}
COSTS = list(Rules(**HOUSE).doubles)


@pytest.mark.parametrize(
    "text",
    [
        "game: {doubles: perilous, prices: [4,2,1]}",
        f"game:\n  Doubles: {COSTS}\n  prices: 4,2,1",
        "extends: perilous\ngame:\n  prices:\n    - '4'\n    - 2\n    - 1",
    ],
)
def test_a_config_reads_and_writes_house_rules(tmp_path, text):
    (path := tmp_path / "my.yaml").write_text(text)
    config = load_config(path)
    assert config.game.rules == Rules(**HOUSE)
    path.write_text(config_text(config))
    assert load_config(path) == config


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("doubles: risky", "game.doubles: must be standard or perilous, or a list of 6 of give_circle"),
        ("prices: [3, 9, 3]", "game.prices: for a square must be a whole number from 1 to 6"),
        ("prices: {a: 1}", "game.prices: must be a list of 3"),
        ("prices:", "game.prices: must be a list of 3"),
    ],
)
def test_a_wrong_value_gets_its_line_and_the_right_ones(tmp_path, text, message):
    (path := tmp_path / "my.yaml").write_text(f"game:\n  {text}")
    with pytest.raises(InputError, match=f"line 2: {message}"):
        load_config(path)


def test_the_vec_env_and_the_plain_network_take_them():
    envs = ShapesVecEnv(1, "roller", seat=0, **HOUSE)
    envs.set_options({"hands": [[3, 2, 4, 0], [0, 0, 0, 0]], "dice": [1, 1, 2, 1, 2]})
    envs.reset()
    assert envs.action_masks().tolist() == [[1, 0, 1, 1]]
    assert envs.step(np.array([0]))[0][0, :4].tolist() == [3, 2, 2, 0]
    features = mlp(envs.observation_space, 4, **HOUSE)[0]
    np.testing.assert_array_equal(features.weight, feature_layer(Rules(**HOUSE))[0])


def test_a_run_trains_and_resumes_under_them_and_under_no_others(tmp_path):
    config = {
        "total_steps": 256,
        "report": False,
        "game": {"goal": 2, **HOUSE},
        "network": {"actor": [8], "critic": [8]},
        "ppo": {"n_envs": 64, "n_steps": 4, "batch_size": 64},
        "monitor": {"games": 50},
    }
    rules = Rules(goal=2, **HOUSE)
    run = resume(train(config, out=tmp_path / "run"), overrides={"total_steps": 512})
    assert (run.agent.rules, run.agent_steps) == (rules, 512)
    np.testing.assert_array_equal(run.agent.features[0], feature_layer(rules)[0])

    run.config_file.write_text(config_text(load_config(run.config, {"game.doubles": "standard"})))
    with pytest.raises(InputError, match="another doubles"):
        resume(run, overrides={"total_steps": 768})
