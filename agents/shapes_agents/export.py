"""An `Agent` as an ONNX graph that needs nothing but observations."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from shapes_env.agents.foreign.onnx_file import METADATA_KEY
from shapes_env.agents.identity import shareable_provenance
from shapes_env.agents.network.agent import Agent
from shapes_env.agents.network.forward import Layer
from shapes_env.base.arrays import Array
from shapes_env.base.files import write_atomically
from shapes_env.base.version import __version__
from shapes_env.game.encoding import flags_of, hand_column
from shapes_env.game.mix import GameMix
from shapes_env.migrations import ONNX_VERSION
from shapes_env.rule_options import Rules
from shapes_env.rules import GIVE, PAID_IN

# Old enough for any runtime in use. The operator set of 2022 goes with IR version 8.
_OPSET, _IR_VERSION = 17, 8

_MARGIN = 17
"""This far below a legal logit, an illegal one takes less of the softmax than float32 can tell."""


def write_onnx(agent: Agent, path: Path) -> None:
    """The graph takes `observations`, and gives `actions`, `probabilities` and `values`."""
    graph, rules = _Graph(), agent.rules
    zero = graph.constant("zero", np.array(0))
    unclipped = graph.linear("counts", "observations", agent.features)
    features = graph.add("Clip", "features", unclipped, zero, graph.constant("one", np.array(1)))
    legal = _legal_actions(graph, rules)
    logits = graph.network("logits", features, agent.actor, agent.activation)
    _choose(graph, logits, legal)
    if agent.critic_gives_logits:
        critic_logits = graph.network("critic_logits", features, agent.critic, agent.activation)
        loss = np.array(1 / (rules.num_players - 1))
        wins = graph.add("Softmax", "win_probabilities", critic_logits, axis=1)
        gains = graph.add("Mul", "gains", wins, graph.constant("win_over_loss", 1 + loss))
        graph.add("Sub", "values", gains, graph.constant("loss", loss))
    else:
        graph.network("values", features, agent.critic, agent.activation)

    inputs = [helper.make_tensor_value_info("observations", TensorProto.FLOAT, ["n", rules.observation_size])]
    outputs = [
        helper.make_tensor_value_info("actions", TensorProto.INT64, ["n"]),
        helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, ["n", rules.num_actions]),
        helper.make_tensor_value_info("values", TensorProto.FLOAT, ["n", rules.num_players]),
    ]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "shapes_agent", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="shapes-env",
        producer_version=__version__,
    )
    helper.set_model_props(model, {METADATA_KEY: json.dumps(_metadata(agent))})
    onnx.checker.check_model(model, full_check=True)
    write_atomically(path, model.SerializeToString())


def _metadata(agent: Agent) -> dict[str, Any]:
    """The graph is for one game. If the agent learned that game, the others that it learned do not matter."""
    games = agent.trained_for
    if games is None or not games.lacks(agent.rules):
        games = GameMix.of(agent.rules)
    return {
        "version": ONNX_VERSION,
        "rules": agent.rules.as_dict(),
        "trained_for": {"rules": games.main.as_dict(), "games": games.lists()},
        "provenance": shareable_provenance(agent.provenance),
    }


def _choose(graph: "_Graph", logits: str, legal: str) -> None:
    """Adds `actions` and `probabilities`. An infinite or huge logit would use up the whole range of a quantiser."""
    allowed = graph.add("Cast", "allowed", legal, to=TensorProto.FLOAT)
    lowest = graph.add("ReduceMin", "lowest_logit", logits, axes=[1])
    floor = graph.add("Sub", "below_lowest", lowest, graph.constant("margin", np.array(_MARGIN)))
    masked = graph.add("Mul", "masked_logits", graph.add("Sub", "positive_logits", logits, floor), allowed)
    graph.add("ArgMax", "actions", masked, axis=1, keepdims=0)
    graph.add("Mul", "probabilities", graph.add("Softmax", "softmax", masked, axis=1), allowed)


def _legal_actions(graph: "_Graph", rules: Rules) -> str:
    """Adds the mask. It only compares, and halfway between two counts, since a quantiser rounds."""
    # An action that costs nothing asks for 0 cards, of whichever shape.
    columns, prices = np.zeros(rules.num_actions, np.int64), np.zeros(rules.num_actions)
    for action, shape in PAID_IN.items():
        columns[action], prices[action] = hand_column(0, shape), rules.prices[shape]
    held = graph.add("Gather", "held", "observations", graph.constant("paid_in", columns, np.int64), axis=1)
    affordable = graph.add("Greater", "affordable", held, graph.constant("almost_the_prices", prices - 0.5))
    if not rules.gifts_are_chosen:
        return affordable

    flag_columns = graph.constant("flag_columns", flags_of(np.arange(rules.observation_size)), np.int64)
    flags = graph.add("Gather", "flags", "observations", flag_columns, axis=1)
    highest_flag = graph.add("ReduceMax", "highest_flag", flags, axes=[1])
    owes_gift = graph.add("Greater", "owes_gift", highest_flag, graph.constant("half", np.array(0.5)))
    is_gift = graph.constant("is_gift", np.arange(rules.num_actions) > GIVE, np.bool_)
    return graph.add("And", "legal", affordable, graph.add("Equal", "in_turn", owes_gift, is_gift))


class _Graph:
    """Each method adds to the graph, and returns the name of its result."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, name: str, array: Array, dtype: type = np.float32) -> str:
        self.constants.append(numpy_helper.from_array(array.astype(dtype), name))
        return name

    def add(self, operator: str, name: str, *inputs: str, **attributes: int | list[int]) -> str:
        node = helper.make_node(operator, inputs, [name], name)
        node.attribute.extend(helper.make_attribute(key, value) for key, value in attributes.items())
        self.nodes.append(node)
        return name

    def linear(self, name: str, rows: str, layer: Layer) -> str:
        weight, bias = self.constant(f"{name}.weight", layer[0]), self.constant(f"{name}.bias", layer[1])
        return self.add("Gemm", name, rows, weight, bias, transB=1)

    def network(self, name: str, rows: str, layers: tuple[Layer, ...], activation: str) -> str:
        for depth, layer in enumerate(layers[:-1]):
            sums = self.linear(f"{name}.{depth}", rows, layer)
            if activation == "silu":
                rows = self.add("Mul", f"{sums}.silu", sums, self.add("Sigmoid", f"{sums}.sigmoid", sums))
            else:
                rows = self.add({"relu": "Relu", "tanh": "Tanh"}[activation], f"{sums}.{activation}", sums)
        return self.linear(name, rows, layers[-1])
