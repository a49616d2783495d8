"""The models, records, recordings and Gymnasium specs that a release stored open in every later one."""

import csv
import json

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN

import shapes_agents
from shapes_env import InputError, Rules, read_record
from shapes_training import ShapesFeatures

from .stored import FIXTURES, expected_in, positions


@pytest.mark.parametrize(
    ("folder", "file", "rules"),
    [
        ("sb3-v1", "model.zip", {"goal": 3}),
        ("sb3-features-v1", "model.zip", {"goal": 3}),
        ("sb3-one-seat-v1", "model.zip", {"goal": 3}),
        ("sb3-every-seat-v1", "model.zip", {"goal": 3}),
        ("sb3-general-v1", "model.zip", {"goal": 3}),
        ("sb3-dqn-v1", "model.zip", {"goal": 3}),
        ("one-seat-run-v1", "agent.safetensors", {}),
        ("every-seat-run-v1", "agent.safetensors", {}),
        ("dqn-run-v1", "agent.safetensors", {}),
        ("onnx-v1", "agent.onnx", {}),
        ("house-rules-v2", "agent.onnx", {}),
        ("house-rules-v2", "agent.safetensors", {}),
        ("mixed-run-v3", "agent.safetensors", {"num_players": 4, "goal": 3}),
        ("mixed-run-v3", "agent.onnx", {}),
    ],
)
def test_a_stored_model_plays_as_it_did(folder, file, rules):
    path, expected = FIXTURES / folder / file, expected_in(folder)
    if file == "model.zip":  # these have no stamp
        with pytest.raises(InputError, match=r"name it \S+model.zip,vecnormalize=false .* --rule goal="):
            shapes_agents.load(path, **rules)
        path = f"{path},vecnormalize=false"
        with pytest.raises(InputError, match="does not record its game"):
            shapes_agents.load(path)
    assert shapes_agents.load(path, **rules)(*positions(expected)).tolist() == expected["actions"]
    if folder != "sb3-dqn-v1":  # it has action values, and no probabilities
        probabilities = shapes_agents.load(f"{path},sample=true", **rules)(*positions(expected))
        assert probabilities == pytest.approx(np.array(expected["probabilities"]), abs=1e-5)


def test_files_stored_under_house_rules_still_know_them():
    folder, expected = FIXTURES / "house-rules-v2", expected_in("house-rules-v2")
    rules = Rules.of(goal=3, doubles="perilous", prices=(2, 3, 1))
    record = read_record(folder / "game.json")
    assert (record.rules, record.winner, len(record.moves)) == (rules, expected["winner"], expected["moves"])
    assert [shapes_agents.load(folder / file).rules for file in ("agent.safetensors", "agent.onnx")] == [rules] * 2


@pytest.mark.parametrize(
    ("folder", "label", "against", "seeds"),
    [("recording-v1", "trader", "trader", [4]), ("house-recordings-v1", "by hand", "greedy", [4, 5])],
)
def test_stored_recordings_are_compared_with_all_their_rows(shapes, tmp_path, folder, label, against, seeds):
    shapes("compare", FIXTURES / folder, "--csv", "rows.csv")
    rows = list(csv.DictReader((tmp_path / "rows.csv").read_text().splitlines()))
    assert {(row["group"], row["against"]) for row in rows} == {(label, against)}
    assert sorted({int(row["seed"]) for row in rows}) == seeds

    files = sorted((FIXTURES / folder).rglob("metrics.jsonl"))
    stored = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    for figure in ("steps", "score", "score_vs_optimal", "exploitability"):
        assert [float(row[figure]) for row in rows] == [row[figure] for row in stored]


@pytest.mark.parametrize(
    ("folder", "options"),
    [("recording-v1", {}), ("house-recordings-v1", {"doubles": "perilous", "prices": (2, 3, 1)})],
)
def test_stored_recordings_know_their_rules(shapes, folder, options):
    comparison = json.loads(shapes("compare", FIXTURES / folder, "--json").stdout)
    assert Rules.of(**comparison["rules"]) == Rules.of(goal=2, **options)


@pytest.mark.parametrize("folder", ["sb3-v1", "sb3-features-v1"])
def test_stable_baselines_itself_opens_a_zip_that_names_our_features(folder):
    """The two name the class by different modules."""
    model, expected = MaskablePPO.load(FIXTURES / folder / "model.zip", device="cpu"), expected_in(folder)
    assert isinstance(model.policy.features_extractor, ShapesFeatures)
    observations, masks = positions(expected)
    assert model.predict(observations, action_masks=masks, deterministic=True)[0].tolist() == expected["actions"]


@pytest.mark.parametrize("folder", ["sb3-one-seat-v1", "sb3-every-seat-v1", "sb3-general-v1"])
def test_stable_baselines_itself_opens_the_ppo_that_a_callback_saved_from_a_run(folder):
    model, expected = MaskablePPO.load(FIXTURES / folder / "model.zip", device="cpu"), expected_in(folder)
    observations, masks = positions(expected)
    assert model.predict(observations, action_masks=masks, deterministic=True)[0].tolist() == expected["actions"]


def test_stable_baselines_itself_opens_the_dqn_that_a_callback_saved_from_a_run():
    model, expected = DQN.load(FIXTURES / "sb3-dqn-v1" / "model.zip", device="cpu"), expected_in("sb3-dqn-v1")
    observations, _ = positions(expected)
    assert model.predict(observations, deterministic=True)[0].tolist() == expected["actions"]


def test_an_onnx_export_still_knows_its_rules():
    path = FIXTURES / "onnx-v1" / "agent.onnx"
    env = gymnasium.make("shapes_env:Shapes-v0", opponent=shapes_agents.load(path))
    assert (env.unwrapped.rules.num_players, env.unwrapped.rules.goal) == (3, 3)
    with pytest.raises(InputError, match="3 players"):
        shapes_agents.load(path, num_players=2)


@pytest.mark.parametrize(
    ("use", "make", "rolls"), [("single", gymnasium.make, 0), ("vector", gymnasium.make_vec, np.zeros(2, int))]
)
def test_a_stored_gymnasium_spec_makes_the_same_environment(use, make, rolls):
    env = make(EnvSpec.from_json((FIXTURES / "gymnasium-v1" / f"{use}.json").read_text()))
    env.reset(seed=3)
    expected = expected_in("gymnasium-v1")[use]
    assert [env.step(rolls)[0].tolist() for _ in expected] == expected
