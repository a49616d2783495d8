"""The quick forms of a gradient step, held equal to plain ones."""

import copy

import numpy as np
import pytest
import torch

from shapes_env.game.policies import draw, probes
from shapes_training import load_config
from shapes_training.algorithms.ppo import PPOLearner
from shapes_training.networks import soap
from shapes_training.networks.policy import EverySeatPolicy


@pytest.mark.parametrize(
    "overrides",
    [
        {},
        {"network.activation": "relu", "network.actor": [], "network.critic": [7, 5, 3]},
        {"network.activation": "tanh", "game.num_players": 4, "network.features.steps": False},
    ],
    ids=str,
)
def test_the_passes_by_hand_give_the_outputs_and_gradients_of_autograd(overrides):
    config = load_config("smoke", {"league.opponents": "self", "game.goal": 4} | overrides)
    policy, rules, rng = PPOLearner(config, lambda _: {}, None).policy, config.game.rules, np.random.default_rng(0)
    with torch.no_grad():  # new heads are nearly zero, which would hide the layers below
        for parameter in policy.parameters():
            parameter.add_(torch.from_numpy(rng.normal(0, 0.2, parameter.shape)))
    observations, masks = probes(rules, 300)
    observations[:20, :2] = 200  # beyond every feature
    seen, actions, legal = [torch.from_numpy(each) for each in (observations, draw(masks.astype(float), rng), masks)]

    def outputs_and_gradients(evaluate):
        policy.zero_grad()
        outputs, weights = evaluate(policy, [(rules, seen)], actions, [legal]), np.random.default_rng(1)
        sum((each * torch.from_numpy(weights.normal(size=each.shape))).sum() for each in outputs).backward()
        return [*outputs, *(each.grad for each in policy.parameters() if each.grad is not None)]

    by_hand, plain = map(outputs_and_gradients, (type(policy).evaluate_games, EverySeatPolicy.evaluate_games))
    for found, expected in zip(by_hand, plain, strict=True):
        torch.testing.assert_close(found, expected, rtol=0, atol=1e-5 * max(1, expected.abs().max().item()))


def least_squares(steps, optimizer=None, layer=None):
    """Inputs as correlated as a thermometer code's."""
    generator = torch.Generator().manual_seed(0)
    inputs = (torch.rand(256, 1, generator=generator) > torch.linspace(0, 1, 12)).float()
    targets = inputs @ torch.randn(12, 3, generator=generator)
    for _ in range(steps):
        optimizer.zero_grad()
        loss = (layer(inputs) - targets).square().mean()
        loss.backward()
        optimizer.step()
    return loss.item()


@pytest.fixture
def layer():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return torch.nn.Linear(12, 3)


def test_soap_without_bases_is_adam(layer, monkeypatch):
    monkeypatch.setattr(soap, "_WIDEST", 1)
    twin = copy.deepcopy(layer)
    least_squares(71, soap.Soap(layer.parameters(), 0.02), layer)  # its first step only looks
    least_squares(70, torch.optim.Adam(twin.parameters(), 0.02, (0.9, 0.99), eps=1e-12), twin)
    torch.testing.assert_close(layer.weight, twin.weight, rtol=0, atol=1e-4)


def test_soap_fits_correlated_inputs_far_sooner_than_adam(layer):
    twin = copy.deepcopy(layer)
    by_soap = least_squares(200, soap.Soap(layer.parameters(), 0.03), layer)
    assert by_soap < least_squares(200, torch.optim.Adam(twin.parameters(), 0.03), twin) / 10


def test_soap_goes_on_learning_after_the_weights_get_new_storage(layer):
    optimizer = soap.Soap(layer.parameters(), 0.02)
    before = least_squares(5, optimizer, layer)
    torch.nn.utils.vector_to_parameters(torch.nn.utils.parameters_to_vector(layer.parameters()), layer.parameters())
    assert least_squares(50, optimizer, layer) < before / 2


def test_soap_goes_on_from_a_momentum_in_the_plain_basis(layer):
    optimizer = soap.Soap(layer.parameters(), 0.02)
    least_squares(20, optimizer, layer)
    twin, stored = copy.deepcopy(layer), copy.deepcopy(optimizer.state_dict())
    for state in stored["state"].values():
        turned = state.pop("turned_mean")
        state["mean"] = state["basis0"] @ turned if "basis0" in state else turned
        if "basis1" in state:
            state["mean"] = state["mean"] @ state["basis1"].T
    loaded = soap.Soap(twin.parameters(), 0.02)
    loaded.load_state_dict(stored)
    least_squares(5, optimizer, layer)
    least_squares(5, loaded, twin)
    torch.testing.assert_close(layer.weight, twin.weight, rtol=0, atol=1e-4)
