"""SOAP (Vyas et al., 2024): Adam, run in the eigenbasis of each weight matrix's gradient covariances.

Step features overlap heavily, so a few directions dominate the first layer's gradients, and Adam crawls along
the others. Turning to the eigenbasis evens them out, at little cost for layers this small.
"""

import inspect
from collections.abc import Iterable
from typing import Any, NamedTuple

import torch

_MOMENTUM = 0.9
_MEMORY = 0.99
_STEPS_BETWEEN_SAMPLES = 4
"""Of the covariances, which change slowly."""
_STEPS_BETWEEN_TURNS = 40
_EPSILON = 1e-9
_WIDEST = 512
"""A side of a matrix that is wider than this keeps its plain basis, since turning it would cost too much."""


class Soap(torch.optim.Optimizer):
    """All its state is flat tensors, so a checkpoint holds it without pickle."""

    # Torch wraps these to keep its compiler out of them, and imports that compiler to do so, which takes over a second.
    add_param_group = inspect.unwrap(torch.optim.Optimizer.add_param_group)
    zero_grad = inspect.unwrap(torch.optim.Optimizer.zero_grad)

    def __init__(self, parameters: Iterable[torch.Tensor], lr: float) -> None:
        super().__init__(parameters, {"lr": lr})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            layers = [
                _Layer(each.view(each.shape[0], -1), each.grad.view(each.shape[0], -1), self.state[each])
                for each in group["params"]
                if each.grad is not None
            ]
            if begun := [layer for layer in layers if layer.state]:
                _update(begun, group["lr"])
            for layer in layers:
                if not layer.state:
                    _begin(layer.gradient, layer.state)


class _Layer(NamedTuple):
    """A weight matrix, or a bias as a column."""

    matrix: torch.Tensor
    gradient: torch.Tensor
    state: dict[str, Any]


def _begin(gradient: torch.Tensor, state: dict[str, Any]) -> None:
    """The first gradient only sets the bases."""
    state.update(step=torch.zeros(()), mean=torch.zeros_like(gradient), squares=torch.zeros_like(gradient))
    for side, width in enumerate(gradient.shape):
        if 1 < width <= _WIDEST:
            rows = gradient.transpose(0, side).nan_to_num()
            state[f"covariance{side}"] = covariance = (1 - _MEMORY) * rows @ rows.T
            state[f"basis{side}"] = _eigenvectors(covariance)


def _update(layers: list[_Layer], rate: float) -> None:
    """Layers this small cost more in calls than in arithmetic, so each elementwise operation takes them all at once."""
    matrices, gradients, states = map(list, zip(*layers, strict=True))
    torch._foreach_add_([state["step"] for state in states], 1)
    steps = [state["step"].item() for state in states]
    for gradient, state, step in zip(gradients, states, steps, strict=True):
        if step % _STEPS_BETWEEN_SAMPLES == 0:
            _follow_gradient(gradient, state, turn=step % _STEPS_BETWEEN_TURNS == 0)
        if "turned_mean" not in state:
            state["turned_mean"] = _turned(state["mean"], state).clone()

    means, turned_means, squares = ([state[key] for state in states] for key in ("mean", "turned_mean", "squares"))
    turned = list(map(_turned, gradients, states))
    torch._foreach_lerp_(means + turned_means, gradients + turned, 1 - _MOMENTUM)
    torch._foreach_lerp_(squares, torch._foreach_mul(turned, turned), 1 - _MEMORY)
    sizes = torch._foreach_sqrt(squares)
    torch._foreach_add_(sizes, _EPSILON)
    directions = torch._foreach_div(turned_means, sizes)
    for matrix, direction, state, step in zip(matrices, directions, states, steps, strict=True):
        size = rate * (1 - _MEMORY**step) ** 0.5 / (1 - _MOMENTUM**step)
        matrix.sub_(_turned_back(direction, state), alpha=size)


def _turned(values: torch.Tensor, state: dict[str, Any]) -> torch.Tensor:
    values = state["basis0"].t().mm(values) if "basis0" in state else values
    return values.mm(state["basis1"]) if "basis1" in state else values


def _turned_back(values: torch.Tensor, state: dict[str, Any]) -> torch.Tensor:
    values = state["basis0"].mm(values) if "basis0" in state else values
    return values.mm(state["basis1"].t()) if "basis1" in state else values


def _follow_gradient(gradient: torch.Tensor, state: dict[str, Any], turn: bool) -> None:
    kept = _MEMORY**_STEPS_BETWEEN_SAMPLES
    for side, rows in enumerate((gradient, gradient.t())):
        if f"covariance{side}" in state:
            state[f"covariance{side}"].addmm_(rows, rows.t(), beta=kept, alpha=1 - kept)
            if turn:
                _turn_basis(state, side)


def _eigenvectors(covariance: torch.Tensor) -> torch.Tensor:
    """As columns, the largest first. They are found on the CPU, since MPS has neither float64 nor `eigh`."""
    vectors: torch.Tensor = torch.linalg.eigh(covariance.cpu().double().nan_to_num(0, 0, 0))[1]
    return vectors.flip(1).float().contiguous().to(covariance.device)


def _turn_basis(state: dict[str, Any], side: int) -> None:
    """One round of power iteration, with the directions and their second moments kept in order of size."""
    basis = state[f"basis{side}"]
    stretched = state[f"covariance{side}"] @ basis
    order = (basis * stretched).sum(dim=0).argsort(descending=True, stable=True)
    state["squares"] = state["squares"].index_select(side, order)
    state[f"basis{side}"] = torch.linalg.qr(stretched[:, order].cpu())[0].contiguous().to(basis.device)  # MPS has no qr
    state.pop("turned_mean", None)
