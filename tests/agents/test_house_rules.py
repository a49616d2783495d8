"""Players, features and agent files under house rules."""

from dataclasses import replace

import numpy as np
import pytest

from shapes_agents import load
from shapes_agents.export import write_onnx
from shapes_agents.features import feature_layer
from shapes_env import InputError, Rules
from shapes_env.agents.network.agent_file import write_agent
from shapes_env.agents.specs import NAMES
from shapes_env.base.tensor_file import read_tensors, write_tensors
from shapes_env.game.encoding import masks_of, observations_of
from shapes_training import evaluate

HOUSE = {"doubles": "perilous", "prices": [4, 2, 1]}
RULES = Rules(**HOUSE)


def actions_of(policy, hands, rules=RULES):
    seen = observations_of(rules, hands)
    return policy(seen, masks_of(rules, seen)).tolist()


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("prices", [(4, 2, 1), (1, 5, 6)], ids=str)
def test_every_named_agent_plays_only_legal_moves(name, prices):
    match = evaluate(name, "random", 100, goal=2, doubles="perilous", prices=prices, luck_adjustment=False)
    assert (match.rules.prices, match.truncated) == (prices, 0)


def test_the_heuristics_thresholds_follow_the_prices():
    hands = [[0, 2, 0, 0], [4, 1, 8, 0], [3, 1, 8, 0], [0, 0, 1, 0]]
    assert actions_of(load("heuristic,squares=1", **HOUSE), hands[:1] + hands[3:]) == [2, 3]
    assert actions_of(load("heuristic", **HOUSE), hands) == [2, 1, 0, 0]
    with pytest.raises(InputError, match="circles must be at least 4"):
        load("heuristic,circles=3", **HOUSE)


def test_a_heuristic_that_was_made_for_lower_prices_keeps_to_the_mask():
    assert actions_of(load("heuristic"), [[0, 3, 0, 0], [0, 4, 0, 0]], Rules(prices=[3, 4, 3])) == [0, 2]


@pytest.mark.parametrize("price", [1, 2, 6])
def test_the_features_count_a_square_as_its_price_in_triangles(price):
    rules = Rules(prices=[3, price, 3])
    weight, _ = feature_layer(rules)
    progress = weight[(weight[:, 1] > 0) & (weight[:, 2] > 0)]
    one, other = observations_of(rules, [[0, price, 0, 0], [0, 0, 1, 0]]) @ progress.T
    assert len(progress) == 9 * price + 1
    assert one == pytest.approx(other)


def test_an_agent_file_keeps_its_house_rules(tmp_path):
    write_agent(
        replace(load("pretrained", **HOUSE), general=None, trained_for=None), path := tmp_path / "agent.safetensors"
    )
    assert evaluate(path, "trader", 2, luck_adjustment=False).rules == RULES
    with pytest.raises(InputError, match="format version 5, from a newer release"):
        read_tensors(path, "agent", version=1)


def test_a_file_with_an_unknown_rule_option_is_not_called_damaged(tmp_path):
    details = {"rules": {"jokers": 2}, "activation": "silu", "provenance": {}}
    write_tensors(tmp_path / "file", "agent", 2, load("pretrained").tensors(), details)
    with pytest.raises(InputError, match="the rule option 'jokers', from a newer release"):
        load(tmp_path / "file")


def test_an_onnx_export_plays_as_its_agent_does(tmp_path):
    write_onnx(agent := load("pretrained", **HOUSE), tmp_path / "agent.onnx")
    exported = load(tmp_path / "agent.onnx")
    hands = np.random.default_rng(0).integers([6, 6, 9, 2], size=(500, 4))
    assert exported.rules == RULES
    assert actions_of(exported, hands) == actions_of(agent, hands) != actions_of(agent, hands, Rules())
