from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from shapes_agents import load
from shapes_agents.features import feature_layer
from shapes_env import Rules
from shapes_env.agents.network import Agent
from shapes_env.engine.outcomes import roll_outcomes
from shapes_env.game.encoding import flags_of, observations_of


@pytest.mark.parametrize("activation", ["silu", "relu", "tanh"])
@pytest.mark.parametrize("players", [2, 3, 6])
def test_the_compiled_forward_pass_equals_the_plain_one(players, activation):
    agent = replace(load("pretrained", players), activation=activation, sample=True)
    rng = np.random.default_rng(0)
    observations = (rng.geometric(0.1, (5000, agent.rules.observation_size)) - 1).astype(np.float32)
    flags_of(observations)[:] = rng.random(flags_of(observations).shape) < 0.1
    logits, values = agent.forward(observations)
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    probabilities = agent(observations, np.ones(logits.shape, np.int8))
    np.testing.assert_allclose(probabilities, odds / odds.sum(axis=1, keepdims=True), atol=1e-3)
    np.testing.assert_allclose(agent.values(observations), values, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("hidden", [(), (5,), (33, 17, 100)])
@pytest.mark.parametrize("features", [{}, {"progress": False}, {"steps": False}], ids=str)
def test_any_network_is_compiled_right_and_a_row_does_not_depend_on_its_batch(hidden, features):
    rules, rng = Rules(3, goal=4), np.random.default_rng(0)
    first = feature_layer(rules, **features)
    critic = tuple(
        (rng.normal(0, inputs**-0.5, (outputs, inputs)).astype("f"), rng.normal(size=outputs).astype("f"))
        for inputs, outputs in pairwise((len(first[1]), *hidden, rules.num_players))
    )
    agent = Agent(rules, first, critic, critic, "silu")
    observations = roll_outcomes(observations_of(rules, *rng.integers(0, 4, (3, 9, 4))), 3, goal=4).observations
    values = agent.values(observations)
    np.testing.assert_allclose(values, agent.forward(observations)[1], atol=1e-5)
    np.testing.assert_array_equal(values, [agent.values(row[None])[0] for row in observations])
