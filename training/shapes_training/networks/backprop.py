"""The ordinary network's part of a gradient step on the CPU, by hand and compiled.

The first layer sums a few rows of a table, as in `shapes_env.agents.network.forward`, and autograd sees one operation.
`EverySeatPolicy.evaluate_games` is the definition, and tests hold these outputs and gradients equal to its own.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from shapes_env.agents.network.dense import aligned_empty
from shapes_env.agents.network.forward import ACTIVATIONS
from shapes_env.agents.network.gradients import (
    Sparse,
    activate,
    factored_features,
    judge,
    logit_gradients,
    product,
    widened,
)
from shapes_env.base.arrays import Array

Layers = Sequence[tuple[Tensor, Tensor]]


def evaluate_by_hand(
    observations: Tensor,
    actions: Tensor,
    masks: Tensor,
    features: tuple[Tensor, Tensor],
    actor: Layers,
    critic: Layers,
    activation: str,
) -> tuple[Tensor, Tensor, Tensor]:
    """Flat values, log probabilities and entropies, whose gradients reach the layers' weights and biases."""
    factors = factored_features(features[0].numpy(), features[1].numpy(), observations.numpy())
    networks = [_Network(*factors, layers, ACTIVATIONS.index(activation)) for layers in (actor, critic)]
    parameters = [parameter for layer in (*actor, *critic) for parameter in layer]
    outputs: tuple[Tensor, Tensor, Tensor] = _Evaluation.apply(networks, actions, masks, *parameters)  # type: ignore[no-untyped-call]
    return outputs


class _Network:
    """One network on one batch, whose features and a 1 for the bias are `chosen @ by_value`."""

    def __init__(self, chosen: Sparse, by_value: Sparse, layers: Layers, activation: int) -> None:
        self._chosen, self._by_value, self._activation = chosen, by_value, activation
        self._layers = [(weight.detach().numpy(), bias.detach().numpy()) for weight, bias in layers]
        self._hidden: list[tuple[Array, Array]] = []
        """Each hidden layer's outputs, and the activation's slopes there."""

    def forward(self) -> Array:
        (weight, bias), *later = self._layers
        units = self._chosen.times(self._by_value.times(widened(np.vstack((weight.T, bias)))))
        for weight, bias in later:
            slopes = aligned_empty(*units.shape)
            activate(units, slopes, self._activation)
            self._hidden.append((units, slopes))
            units = product(units, widened(weight.T), widened(bias[None]))
        return units[:, : len(bias)].copy()

    def backward(self, gradient: Array) -> list[Tensor]:
        """From the outputs' gradient to those of each weight and bias, in order."""
        (first_weight, _), *later = self._layers
        found: list[Array] = []
        for (weight, _), (units, slopes) in zip(later[::-1], self._hidden[::-1], strict=True):
            outputs, inputs = weight.shape
            of_weight = product(gradient, units, transposes_left=True)
            found = [of_weight[:outputs, :inputs], np.einsum("ro->o", gradient)[:outputs], *found]
            gradient = product(gradient, widened(weight))
            gradient *= slopes
        of_table = self._chosen.transposed().times(gradient if later else widened(gradient))
        of_layer = self._by_value.transposed().times(of_table)[:, : len(first_weight)]
        found = [of_layer[:-1].T, of_layer[-1], *found]
        return [torch.from_numpy(np.ascontiguousarray(each)) for each in found]


class _Evaluation(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, networks: list[_Network], actions: Tensor, masks: Tensor, *_: Tensor) -> Any:
        actor, critic = context.networks = networks
        logits, played = actor.forward(), actions.numpy()
        probabilities, (log_probs, entropies) = np.empty_like(logits), np.empty((2, len(logits)), np.float32)
        judge(logits, masks.numpy(), played, probabilities, log_probs, entropies)
        context.distribution = logits, played, probabilities, entropies
        return torch.from_numpy(critic.forward().ravel()), torch.from_numpy(log_probs), torch.from_numpy(entropies)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, of_values: Tensor, of_log_probs: Tensor, of_entropies: Tensor) -> Any:
        actor, critic = context.networks
        logits, played, probabilities, entropies = context.distribution
        of_logits = np.empty_like(logits)
        of_played, of_spread = of_log_probs.contiguous().numpy(), of_entropies.contiguous().numpy()
        logit_gradients(logits, played, probabilities, entropies, of_played, of_spread, of_logits)
        of_critic = critic.backward(of_values.contiguous().numpy().reshape(len(of_logits), -1))
        return None, None, None, *actor.backward(of_logits), *of_critic
