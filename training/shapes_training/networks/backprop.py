"""The ordinary network's part of a gradient step on the CPU, by hand and partly compiled.

The first layer sums a few rows of a table, as in `shapes_env.agents.network.forward`, and autograd sees one operation.
`EverySeatPolicy.evaluate_games` is the definition, and tests hold these outputs and gradients equal to its own.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from shapes_env.agents.network.forward import ACTIVATIONS
from shapes_env.agents.network.gradients import Sparse, activate, factored_features, judge, logit_gradients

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
    """One network on one batch, whose features are `chosen @ by_value`. Autograd is off in both passes."""

    def __init__(self, chosen: Sparse, by_value: Sparse, layers: Layers, activation: int) -> None:
        self._chosen, self._by_value, self._layers, self._activation = chosen, by_value, layers, activation
        self._hidden: list[tuple[Tensor, Tensor]] = []
        """Each hidden layer's outputs, and the activation's slopes there."""

    def forward(self) -> Tensor:
        (weight, bias), *later = self._layers
        table = self._by_value.times(weight.numpy().T)
        units = torch.from_numpy(self._chosen.times(table)).add_(bias)
        for weight, bias in later:
            slopes = torch.empty_like(units)
            activate(units.numpy().ravel(), slopes.numpy().ravel(), self._activation)
            self._hidden.append((units, slopes))
            units = torch.nn.functional.linear(units, weight, bias)
        return units

    def backward(self, gradient: Tensor) -> list[Tensor]:
        """From the outputs' gradient to those of each weight and bias, in order."""
        found: list[Tensor] = []
        for (weight, _), (units, slopes) in zip(self._layers[:0:-1], self._hidden[::-1], strict=True):
            found = [gradient.t().mm(units), gradient.sum(dim=0), *found]
            gradient = gradient.mm(weight).mul_(slopes)
        of_table = self._chosen.transposed().times(gradient.numpy())
        of_weight = self._by_value.transposed().times(of_table)
        return [torch.from_numpy(of_weight.T.copy()), gradient.sum(dim=0), *found]


class _Evaluation(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, networks: list[_Network], actions: Tensor, masks: Tensor, *_: Tensor) -> Any:
        actor, critic = context.networks = networks
        logits, played = actor.forward().numpy(), actions.numpy()
        probabilities, (log_probs, entropies) = np.empty_like(logits), np.empty((2, len(logits)), np.float32)
        judge(logits, masks.numpy(), played, probabilities, log_probs, entropies)
        context.distribution = logits, played, probabilities, entropies
        return critic.forward().view(-1), torch.from_numpy(log_probs), torch.from_numpy(entropies)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, of_values: Tensor, of_log_probs: Tensor, of_entropies: Tensor) -> Any:
        actor, critic = context.networks
        logits, played, probabilities, entropies = context.distribution
        of_logits = np.empty_like(logits)
        of_played, of_spread = of_log_probs.contiguous().numpy(), of_entropies.contiguous().numpy()
        logit_gradients(logits, played, probabilities, entropies, of_played, of_spread, of_logits)
        of_critic = critic.backward(of_values.reshape(len(of_logits), -1))
        return None, None, None, *actor.backward(torch.from_numpy(of_logits)), *of_critic
