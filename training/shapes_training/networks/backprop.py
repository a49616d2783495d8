"""The ordinary network's passes in a gradient step on the CPU, in a third of the time that torch's modules take.

The first layer sums a few rows of a table, as in `shapes_env.agents.network.forward`. The actor and the critic share no
weights, so they take a core each where there is one to spare. That changes no number, unlike torch's own threads.
`ShapesPolicy.outputs` is the definition, and tests hold these outputs and gradients equal to its own.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from shapes_env.agents.network.forward import ACTIVATIONS
from shapes_env.agents.network.gradients import Sparse, activate, factored_features

Layers = Sequence[tuple[Tensor, Tensor]]


def both_networks(
    observations: Tensor, features: tuple[Tensor, Tensor], actor: Layers, critic: Layers, activation: str
) -> tuple[Tensor, Tensor]:
    """The logits and the values. Their gradients reach the layers' weights and biases."""
    factors = factored_features(features[0].numpy(), features[1].numpy(), observations.numpy())
    passes = [_Passes(*factors, layers, ACTIVATIONS.index(activation)) for layers in (actor, critic)]
    parameters = [parameter for layer in (*actor, *critic) for parameter in layer]
    outputs: tuple[Tensor, Tensor] = _BothNetworks.apply(passes, *parameters)  # type: ignore[no-untyped-call]
    return outputs


class _Passes:
    """One network on one batch, whose features are `chosen @ by_value`."""

    def __init__(self, chosen: Sparse, by_value: Sparse, layers: Layers, activation: int) -> None:
        self._chosen, self._by_value, self._activation = chosen, by_value, activation
        self._layers = [(weight.detach(), bias.detach()) for weight, bias in layers]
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
            units = torch.addmm(bias, units, weight.t())
        return units

    def backward(self, gradient: Tensor) -> list[Tensor]:
        """From the outputs' gradient to those of each weight and bias, in order."""
        found: list[Tensor] = []
        for (weight, _), (units, slopes) in zip(self._layers[:0:-1], self._hidden[::-1], strict=True):
            found = [gradient.t() @ units, gradient.sum(dim=0), *found]
            gradient = (gradient @ weight).mul_(slopes)
        of_table = self._chosen.transposed().times(gradient.numpy())
        of_weight = self._by_value.transposed().times(of_table)
        return [torch.from_numpy(of_weight.T.copy()), gradient.sum(dim=0), *found]


class _BothNetworks(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, passes: list[_Passes], *parameters: Tensor) -> tuple[Tensor, Tensor]:
        actor, critic = context.passes = passes
        return actor.forward(), critic.forward()

    @staticmethod
    def backward(context: Any, of_logits: Tensor, of_values: Tensor) -> tuple[Tensor | None, ...]:
        actor, critic = context.passes
        return None, *actor.backward(of_logits), *critic.backward(of_values)
