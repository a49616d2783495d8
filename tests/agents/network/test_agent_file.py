import json
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

from shapes_agents import load
from shapes_agents.features import feature_layer
from shapes_env import InputError, Rules, exact
from shapes_env.agents.network.agent import Agent
from shapes_env.agents.network.agent_file import write_agent
from shapes_env.base.tensor_file import write_tensors
from shapes_env.game.encoding import masks_of
from shapes_training import evaluate, load_config

RULES = Rules(3, goal=4, shortfall="whole")


def random_agent(rules=RULES):
    rng = np.random.default_rng(0)
    features = feature_layer(rules, circles=3, triangles=3)

    def stack(outputs):
        shapes = [(5, len(features[1])), (outputs, 5)]
        return tuple(
            (rng.standard_normal(shape, np.float32), rng.standard_normal(shape[0], np.float32)) for shape in shapes
        )

    return Agent(rules, features, stack(rules.num_actions), stack(rules.num_players), "silu", {"steps": 1})


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("agent") / "agent.safetensors"
    write_agent(random_agent(), path)
    return path


def test_a_file_holds_plain_weights_and_json(path):
    np.testing.assert_equal(safetensors.numpy.load_file(path), random_agent().tensors())
    with safetensors.safe_open(path, "numpy") as file:
        details = json.loads(file.metadata()["shapes"])
    rules = json.loads(json.dumps(RULES.as_dict()))
    assert (details["format"], details["version"], details["rules"]) == ("agent", 5, rules)


def test_the_files_rules_are_the_defaults_wherever_it_is_used(path):
    assert load(path).rules == RULES
    assert load(path, goal=6).rules == replace(RULES, goal=6)
    assert evaluate("trader", path, games=10).rules == RULES
    assert gymnasium.make("shapes_env:Shapes-v0", opponent=load(path)).unwrapped.rules == RULES


def test_an_agent_for_another_table_is_refused(path):
    with pytest.raises(InputError, match="made for 3 players, and this game has 2"):
        load(path, num_players=2)
    with pytest.raises(InputError, match="made for gift='choose'"):
        load(path, gift="next")


def test_a_loaded_agent_keeps_to_the_mask(path):
    views = np.random.default_rng(0).integers(0, 4, (500, 15)).astype(np.float32)
    views[:, 12:] = np.eye(6)[np.arange(500) % 6, :3]
    masks = masks_of(RULES, views)
    actions, chances = load(path)(views, masks), load(f"{path},sample=yes")(views, masks)
    assert masks[np.arange(500), actions].all()
    assert not chances[masks == 0].any()
    assert np.array_equal(chances.argmax(axis=1), actions)


@given(data=st.data())
def test_a_damaged_file_is_refused_or_unchanged(path, data):
    content = bytearray(path.read_bytes())
    start = data.draw(st.integers(0, 1500) | st.integers(0, len(content) - 1))
    content[start : start + data.draw(st.sampled_from([0, 1, 1, 1, 4, 10**6]))] = data.draw(st.binary(max_size=4))
    damaged = path.with_name("damaged.safetensors")
    damaged.write_bytes(content)
    try:
        agent = load(damaged)
    except InputError as error:
        refusal = str(error)
    else:
        np.testing.assert_equal(agent.tensors(), random_agent().tensors())
        assert (agent.rules, agent.activation) == (RULES, "silu")
        return
    assert "damaged.safetensors" in refusal


@pytest.mark.parametrize(
    ("kind", "version", "changes", "message"),
    [
        ("agent", 6, {}, "newer release"),
        ("checkpoint", 1, {}, "checkpoint file, where the agent file is needed"),
        ("agent", 3, {"actor.1.bias": np.zeros(2, np.float32)}, "do not make a network"),
        ("agent", 3, {"actor.0.bias": np.full(5, np.nan, np.float32)}, "do not make a network"),
    ],
)
def test_a_sound_container_with_other_contents_is_refused(tmp_path, kind, version, changes, message):
    details = {"rules": RULES.as_dict(), "activation": "silu", "provenance": {}}
    write_tensors(tmp_path / "file", kind, version, random_agent().tensors() | changes, details)
    with pytest.raises(InputError, match=message):
        load(tmp_path / "file")


def test_the_pretrained_agents_record_what_made_them():
    for players in range(2, 7):
        agent = load("pretrained", players)
        assert agent.rules == Rules(players)
        assert agent.provenance.keys() == {"config", "steps", "shapes_env"}
        preset = load_config("pretrained2" if players == 2 else "general", {"monitor.quick_grade": True})
        assert load_config(agent.provenance["config"]) == preset


@pytest.mark.parametrize("players", range(3, 7))
def test_the_pretrained_agents_beat_a_table_of_traders(players):
    assert evaluate("pretrained", "trader", 800, num_players=players).interval[0] > 1 / players


@pytest.mark.slow
def test_the_pretrained_agent_for_two_is_within_a_hair_of_perfect_play():
    assert exact.score("pretrained").score > 0.4999
