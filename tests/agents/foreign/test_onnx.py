import json
import os
import pickle
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import gymnasium
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import CalibrationDataReader, quantize_dynamic, quantize_static

from shapes_agents import load
from shapes_agents.export import write_onnx
from shapes_env import InputError, Rules, UntrainedRulesWarning, exact
from shapes_env.game.encoding import masks_of
from shapes_env.game.policies import ask

RUNTIME_ALONE = """
import sys, numpy, onnxruntime
session = onnxruntime.InferenceSession("agent.onnx")
numpy.save("actions.npy", session.run(["actions"], {"observations": numpy.load("positions.npy")})[0])
assert not any(name.startswith(("shapes", "torch")) for name in sys.modules)
"""


def positions(rules, count):
    """Random hands, a few of them huge, with a gift owed in some where the rules have that."""
    rng = np.random.default_rng(0)
    views = np.zeros((count, rules.observation_size), np.float32)
    hands = rng.integers([14, 14, rules.goal, 2], size=(count, rules.num_players, 4))
    hands[::97, :, :2] = 255
    views[:, : 4 * rules.num_players] = hands.reshape(count, -1)
    if rules.gifts_are_chosen:
        views[:, -3:] = np.eye(10)[rng.integers(10, size=count), :3]
    return views, masks_of(rules, views)


def linear_model(path, weight, rows="n", mask_type=None, argmax=False):
    """A foreign graph that scores `observations @ weight`. Given masks, it picks the last legal action."""
    width, actions = weight.shape
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, [rows, width])]
    nodes = [helper.make_node("MatMul", ["x", "w"], ["scores"])]
    output = helper.make_tensor_value_info("scores", TensorProto.FLOAT, [rows, actions])
    if mask_type is not None:
        inputs.append(helper.make_tensor_value_info("m", mask_type, [rows, actions]))
        nodes = [helper.make_node("Cast", ["m"], ["scores"], to=TensorProto.FLOAT)]
    if argmax:
        nodes.append(helper.make_node("ArgMax", ["scores"], ["a"], axis=1, select_last_index=1))
        output = helper.make_tensor_value_info("a", TensorProto.INT64, [rows, 1])
    graph = helper.make_graph(nodes, "g", inputs, [output], [numpy_helper.from_array(weight.astype(np.float32), "w")])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return path


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    path = tmp_path_factory.mktemp("onnx") / "agent.onnx"
    write_onnx(load("pretrained", 3, goal=5), path)
    return path


def test_an_export_run_by_onnxruntime_alone_picks_the_agents_actions(shapes, tmp_path):
    shapes("export", "pretrained")
    views, masks = positions(Rules(), 100_000)
    np.save(tmp_path / "positions.npy", views)
    quiet = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
    subprocess.run([sys.executable, "-c", RUNTIME_ALONE], cwd=tmp_path, env=quiet, check=True)
    second, first = np.sort(load("pretrained,sample=true")(views, masks))[:, -2:].T
    clear = first - second > 1e-5
    assert clear.mean() > 0.99
    np.testing.assert_array_equal(np.load(tmp_path / "actions.npy")[clear], load("pretrained")(views, masks)[clear])


@pytest.mark.parametrize(("players", "activation"), [(2, "relu"), (3, "silu"), (6, "tanh")])
def test_the_graph_works_out_the_mask_and_the_same_probabilities_and_values(tmp_path, players, activation):
    agent = replace(load("pretrained,sample=true", players), activation=activation)
    write_onnx(agent, tmp_path / "agent.onnx")
    views, masks = positions(agent.rules, 3000)
    session = load(tmp_path / "agent.onnx")._session
    chances, values = session.run(["probabilities", "values"], {"observations": views})
    assert not chances[masks == 0].any()
    np.testing.assert_allclose(chances, agent(views, masks), atol=1e-4)
    np.testing.assert_allclose(values, agent.values(views), atol=1e-4, rtol=1e-4)


def test_an_export_keeps_its_rules_samples_on_request_and_survives_pickling(exported):
    policy = load(f"{exported},sample=true")
    assert policy.rules == Rules(3, goal=5)
    views, masks = positions(policy.rules, 50)
    original = load("pretrained,sample=true", 3, goal=5)
    np.testing.assert_allclose(policy(views, masks), original(views, masks), atol=1e-4)
    with pytest.warns(UntrainedRulesWarning, match="goal=5"):
        copy = pickle.loads(pickle.dumps(load(exported, goal=7)))
    assert copy.rules.goal == 7
    np.testing.assert_array_equal(copy(views, masks), policy(views, masks).argmax(axis=1))
    with pytest.raises(InputError, match="made for 3 players, and this game has 2"):
        load(exported, 2)


def test_an_export_plays_only_at_the_prices_in_its_mask(tmp_path):
    write_onnx(load("pretrained", prices=(2, 4, 3)), path := tmp_path / "agent.onnx")
    policy = load(f"{path},sample=true")
    assert (policy(np.array([[2, 3, 0, 0, 0, 0, 0, 0]]), np.ones((1, 4))) > 0).tolist() == [[True, True, False, False]]
    message = r"for prices=\[2, 4, 3\], and this game has \[3, 3, 3\]"
    with pytest.raises(InputError, match=message):
        load(path, prices=(3, 3, 3))
    with pytest.raises(InputError, match=message):
        gymnasium.make("shapes_env:Shapes-v0", opponent=policy, prices=(3, 3, 3))


@pytest.mark.parametrize("rows", ["n", 1, 7])
def test_a_foreign_graphs_scores_are_masked_whatever_its_batch_size(tmp_path, rows):
    weight = np.random.default_rng(1).normal(size=(8, 4))
    views, masks = positions(Rules(), 100)
    actions = load(f"{linear_model(tmp_path / 'MODEL.ONNX', weight, rows)},illegal_action=mask", goal=9)(views, masks)
    np.testing.assert_array_equal(actions, np.where(masks, views @ weight, -np.inf).argmax(axis=1))


@pytest.mark.parametrize("mask_type", [TensorProto.BOOL, TensorProto.FLOAT, TensorProto.INT8])
def test_a_foreign_graph_may_take_masks_and_give_actions(tmp_path, mask_type):
    policy = load(linear_model(tmp_path / "model.onnx", np.zeros((8, 4)), mask_type=mask_type, argmax=True), goal=9)
    views, masks = positions(Rules(), 100)
    np.testing.assert_array_equal(ask(policy, Rules(), views, masks), 3 - masks[:, ::-1].argmax(axis=1))


def rolled(actions, masks):
    return [action if mask[action] else mask.tolist().index(1) for action, mask in zip(actions, masks, strict=True)]


def test_scores_play_without_masks_on_request_and_are_refused_where_nobody_has_said(tmp_path):
    weight = np.random.default_rng(1).normal(size=(15, 6))
    path, (views, masks) = linear_model(tmp_path / "model.onnx", weight), positions(Rules(3), 300)
    policy = pickle.loads(pickle.dumps(load(f"{path},illegal_action=roll", 3, goal=9)))
    assert policy(views, masks).tolist() == rolled((views @ weight).argmax(axis=1), masks)
    with pytest.raises(InputError, match=f"prefers an illegal action.* name it {path},illegal_action=roll"):
        load(path, 3, goal=9)
    with pytest.raises(InputError, match=r"does not record its game. Name it, as in goal=9"):
        load(f"{path},illegal_action=roll", 3)


def test_a_graph_that_picks_actions_without_masks_plays_as_in_its_environment(tmp_path):
    weight = np.random.default_rng(1).normal(size=(8, 4))
    path, (views, masks) = linear_model(tmp_path / "model.onnx", weight, argmax=True), positions(Rules(), 300)
    policy = load(f"{path},illegal_action=roll", goal=9)
    assert ask(policy, Rules(), views, masks).tolist() == rolled((views @ weight).argmax(axis=1), masks)
    with pytest.raises(InputError, match="prefers an illegal action"):
        load(path, goal=9)
    with pytest.raises(InputError, match="cannot exchange"):
        ask(load(f"{path},illegal_action=mask", goal=9), Rules(), views, masks)


def test_sampling_without_masks_gives_the_chances_of_illegal_actions_to_the_roll(tmp_path):
    model = onnx.load(path := linear_model(tmp_path / "model.onnx", np.zeros((8, 4))))
    model.graph.node.append(helper.make_node("Softmax", ["scores"], ["probabilities"]))
    model.graph.output.append(helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, ["n", 4]))
    onnx.save(model, path)
    views = np.array([[3, 0, 0, 0, 0, 0, 0, 0]], np.float32)
    for setting, chances in (("roll", [0.75, 0.25, 0, 0]), ("mask", [0.5, 0.5, 0, 0])):
        policy = load(f"{path},sample=true,illegal_action={setting}", goal=9)
        assert policy(views, masks_of(Rules(), views)).tolist() == [chances]


@pytest.mark.parametrize("players", [2, 3])
def test_a_quantised_export_keeps_its_mask(tmp_path, players):
    agent = load("pretrained", players)
    write_onnx(agent, tmp_path / "agent.onnx")
    quantize_dynamic(tmp_path / "agent.onnx", tmp_path / "small.onnx")
    assert (tmp_path / "small.onnx").stat().st_size < (tmp_path / "agent.onnx").stat().st_size / 2
    views, masks = positions(agent.rules, 3000)
    actions, chances = load(tmp_path / "small.onnx")._session.run(["actions", "probabilities"], {"observations": views})
    assert masks[np.arange(len(masks)), actions].all()
    assert not chances[masks == 0].any()


class Calibration(CalibrationDataReader):
    def __init__(self, rules):
        self.batches = iter([{"observations": positions(rules, 97)[0][1:]}])

    def get_next(self):
        return next(self.batches, None)


@pytest.mark.slow
def test_a_statically_quantised_export_plays_nearly_as_its_agent(tmp_path):
    agent = load("pretrained", goal=3)
    write_onnx(agent, tmp_path / "agent.onnx")
    quantize_static(tmp_path / "agent.onnx", tmp_path / "small.onnx", Calibration(agent.rules))
    assert exact.score(tmp_path / "small.onnx").score == pytest.approx(exact.score(agent).score, abs=0.01)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_an_export_that_a_quantiser_broke_is_refused(tmp_path):
    """Release 0.1 masked with minus infinity."""
    stored = shutil.copy(Path(__file__).parents[2] / "fixtures/onnx-v1/agent.onnx", tmp_path)
    quantize_static(stored, tmp_path / "small.onnx", Calibration(load(stored).rules))
    with pytest.raises(InputError, match="Export the agent again"):
        load(tmp_path / "small.onnx")


def test_a_foreign_graph_with_the_wrong_spaces_is_told_both(tmp_path):
    with pytest.raises(InputError, match=r"\('n', 4\) .* \('n', 2\)\. Shapes .* \(8,\).* Discrete\(4\)\.$"):
        load(linear_model(tmp_path / "pole.onnx", np.zeros((4, 2))))
    with pytest.raises(InputError, match="It fits 3 players and gift=choose"):
        load(linear_model(tmp_path / "three.onnx", np.zeros((15, 6))))


def test_scores_that_are_nan_are_refused(tmp_path):
    with pytest.raises(InputError, match="NaN"):
        load(linear_model(tmp_path / "model.onnx", np.full((8, 4), np.nan)), goal=9)


def test_a_cut_file_and_a_newer_format_are_refused(exported, tmp_path):
    content, path = exported.read_bytes(), tmp_path / "damaged.onnx"
    for length in (0, 10, len(content) // 2, len(content) - 5):
        path.write_bytes(content[:length])
        with pytest.raises(InputError, match="damaged"):
            load(path)
    model = onnx.load(exported)
    helper.set_model_props(model, {"shapes": json.dumps({"version": 4})})
    onnx.save(model, path)
    with pytest.raises(InputError, match="format version 4"):
        load(path)


def test_a_missing_runtime_gives_the_install_command(exported, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match=r'^This needs onnxruntime\. .* pip install "\.\[onnx\]"$'):
        load(exported)


def test_an_export_overwrites_nothing_and_needs_a_trained_agent(shapes, tmp_path):
    (tmp_path / "agent.onnx").write_text("mine")
    assert "agent.onnx exists" in shapes("export", "pretrained", status=2).stderr
    assert "cannot be exported" in shapes("export", "trader", "--out", "new.onnx", status=2).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
