"""SOAP (Vyas et al., 2024): Adam, run in the eigenbasis of each weight matrix's gradient covariances.

Step features overlap heavily, so a few directions dominate the first layer's gradients, and Adam crawls along
the others. Turning to the eigenbasis evens them out, at little cost for layers this small.
"""

from collections.abc import Iterable
from typing import Any

import torch

_MOMENTUM = 0.9
_MEMORY = 0.99
_STEPS_BETWEEN_TURNS = 20
_EPSILON = 1e-9
_WIDEST = 512
"""A side of a matrix that is wider than this keeps its plain basis, since turning it would cost too much."""


class Soap(torch.optim.Optimizer):
    """All its state is flat tensors, so a checkpoint holds it without pickle."""

    def __init__(self, parameters: Iterable[torch.Tensor], lr: float) -> None:
        super().__init__(parameters, {"lr": lr})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    matrix, gradient = (each.view(len(parameter), -1) for each in (parameter, parameter.grad))
                    _update(matrix, gradient, self.state[parameter], group["lr"])


def _update(matrix: torch.Tensor, gradient: torch.Tensor, state: dict[str, Any], rate: float) -> None:
    sides = [side for side, width in enumerate(gradient.shape) if 1 < width <= _WIDEST]
    if not state:  # the first gradient only sets the bases
        state.update(step=torch.zeros(()), mean=torch.zeros_like(gradient), squares=torch.zeros_like(gradient))
        for side in sides:
            rows = gradient.transpose(0, side).nan_to_num()
            state[f"covariance{side}"] = covariance = (1 - _MEMORY) * rows @ rows.T
            state[f"basis{side}"] = _eigenvectors(covariance)
        return

    step = int(state["step"].add_(1))
    for side in sides:
        rows = gradient.transpose(0, side)
        state[f"covariance{side}"].addmm_(rows, rows.T, beta=_MEMORY, alpha=1 - _MEMORY)
        if step % _STEPS_BETWEEN_TURNS == 0:
            _turn_basis(state, side)

    def turned(values: torch.Tensor, back: bool = False) -> torch.Tensor:
        for side in sides:
            basis = state[f"basis{side}"].T if back else state[f"basis{side}"]
            values = values @ basis if side else basis.T @ values
        return values

    state["mean"].lerp_(gradient, 1 - _MOMENTUM)
    state["squares"].lerp_(turned(gradient).square(), 1 - _MEMORY)
    direction = turned(turned(state["mean"]) / state["squares"].sqrt().add_(_EPSILON), back=True)
    matrix.sub_(direction, alpha=rate * (1 - _MEMORY**step) ** 0.5 / (1 - _MOMENTUM**step))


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
