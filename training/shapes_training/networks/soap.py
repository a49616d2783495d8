"""SOAP (Vyas et al., 2024): Adam, run in the eigenbasis of each weight matrix's gradient covariances.

Step features overlap heavily, so a few directions dominate the first layer's gradients, and Adam crawls along
the others. Turning to the eigenbasis evens them out, at little cost for layers this small.
"""

import inspect
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

_MOMENTUM = 0.9
_MEMORY = 0.99
_STEPS_BETWEEN_SAMPLES = 2
"""Of the covariances, which change slowly."""
_STEPS_BETWEEN_TURNS = 30
_EPSILON = 1e-9
_WIDEST = 512
"""A side of a matrix that is wider than this keeps its plain basis, since turning it would cost too much."""


class Soap(torch.optim.Optimizer):
    """All its state is flat tensors, so a checkpoint holds it without pickle."""

    # Torch wraps this to keep its compiler out of it, and imports that compiler to do so, which takes over a second.
    add_param_group = inspect.unwrap(torch.optim.Optimizer.add_param_group)

    def __init__(self, parameters: Iterable[Tensor], lr: float) -> None:
        super().__init__(parameters, {"lr": lr})
        self._batches: dict[int, _Batch] = {}
        """By group."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Checkpoints and zips both come in here. Those of release 0.1 have the momentum in the plain basis."""
        super().__setstate__(state)
        self._batches = {}
        for own in self.state.values():
            if "mean" in own:
                own["turned_mean"] = _turned(own.pop("mean"), own)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Torch's own is wrapped likewise, and takes longer over its profiler than over this."""
        for group in self.param_groups:
            for parameter in group["params"]:
                parameter.grad = None if set_to_none or parameter.grad is None else torch.zeros_like(parameter)

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for index, group in enumerate(self.param_groups):
            learning = [parameter for parameter in group["params"] if parameter.grad is not None]
            if index in self._batches and self._batches[index].ids == list(map(id, learning)):
                self._batches[index].update(group["lr"])
                continue
            if begun := [parameter for parameter in learning if self.state[parameter]]:
                self._batches[index] = _Batch(begun, [self.state[parameter] for parameter in begun])
                self._batches[index].update(group["lr"])
            for parameter in learning:
                if not self.state[parameter]:
                    _begin(_as_matrix(parameter.grad), self.state[parameter])


class _Batch:
    """Layers this small cost more in calls than in arithmetic. So their moments become views of one tensor each."""

    def __init__(self, parameters: Sequence[Tensor], states: Sequence[dict[str, Tensor]]) -> None:
        self.ids, self._parameters, self._states = list(map(id, parameters)), parameters, states
        self._steps, self._mean, self._squares = (_join(states, key) for key in ("step", "turned_mean", "squares"))
        self._work = torch.empty_like(self._mean)
        self._work_by_layer = _views(self._work, [state["squares"] for state in states])
        # Even a view takes as long to make as a small product.
        self._bases = [_Bases.of(state) for state in states]

    def update(self, rate: float) -> None:
        steps = self._steps.add_(1).tolist()
        for parameter, state, bases, work, step in zip(
            self._parameters, self._states, self._bases, self._work_by_layer, steps, strict=True
        ):
            assert parameter.grad is not None
            gradient = _as_matrix(parameter.grad)
            if step % _STEPS_BETWEEN_SAMPLES == 0:
                _add_to_covariances(gradient, state)
            if step % _STEPS_BETWEEN_TURNS == 0:
                _turn_bases(state)
            _multiply(bases.left_inverse, gradient, bases.right, work, size=None)

        self._mean.lerp_(self._work, 1 - _MOMENTUM)
        self._squares.lerp_(self._work.square_(), 1 - _MEMORY)
        torch.div(self._mean, self._squares.sqrt().add_(_EPSILON), out=self._work)

        for parameter, bases, work, step in zip(self._parameters, self._bases, self._work_by_layer, steps, strict=True):
            size = rate * (1 - _MEMORY**step) ** 0.5 / (1 - _MOMENTUM**step)
            _multiply(bases.left, work, bases.right_inverse, _as_matrix(parameter), -size)


class _Bases(NamedTuple):
    """Views of a layer's, and None for a side that keeps its plain basis."""

    left: Tensor | None
    left_inverse: Tensor | None
    right: Tensor | None
    right_inverse: Tensor | None

    @classmethod
    def of(cls, state: dict[str, Tensor]) -> "_Bases":
        left, right = state.get("basis0"), state.get("basis1")
        return cls(left, None if left is None else left.t(), right, None if right is None else right.t())


def _multiply(left: Tensor | None, middle: Tensor, right: Tensor | None, target: Tensor, size: float | None) -> None:
    """Add the product, times `size`, to `target`. Without a `size` it replaces it."""
    factors = [each for each in (left, middle, right) if each is not None]
    if len(factors) == 3:
        factors = [factors[0].mm(factors[1]), factors[2]]
    if len(factors) == 2:
        target.addmm_(*factors, beta=size is not None, alpha=1 if size is None else size)
    elif size is None:
        target.copy_(middle)
    else:
        target.add_(middle, alpha=size)


def _as_matrix(values: Tensor) -> Tensor:
    """A bias is a column."""
    return values if values.ndim == 2 else values.view(values.shape[0], -1)


def _join(states: Sequence[dict[str, Tensor]], key: str) -> Tensor:
    parts = [state[key] for state in states]
    flat = torch.cat([part.flatten() for part in parts])
    for state, view in zip(states, _views(flat, parts), strict=True):
        state[key] = view
    return flat


def _views(flat: Tensor, like: Sequence[Tensor]) -> list[Tensor]:
    pieces = torch.split(flat, [part.numel() for part in like])
    return [piece.view(part.shape) for piece, part in zip(pieces, like, strict=True)]


def _begin(gradient: Tensor, state: dict[str, Tensor]) -> None:
    """The first gradient only sets the bases. A bias gets none, since it learns as well without."""
    state.update(step=torch.zeros(()), turned_mean=torch.zeros_like(gradient), squares=torch.zeros_like(gradient))
    for side, width in enumerate(gradient.shape):
        if 1 < width <= _WIDEST and gradient.shape[1] > 1:
            rows = gradient.transpose(0, side).nan_to_num()
            state[f"covariance{side}"] = covariance = (1 - _MEMORY) * rows @ rows.T
            state[f"basis{side}"] = _eigenvectors(covariance)


def _turned(values: Tensor, state: dict[str, Tensor]) -> Tensor:
    values = state["basis0"].t().mm(values) if "basis0" in state else values
    return values.mm(state["basis1"]) if "basis1" in state else values


def _turned_back(values: Tensor, state: dict[str, Tensor]) -> Tensor:
    values = state["basis0"].mm(values) if "basis0" in state else values
    return values.mm(state["basis1"].t()) if "basis1" in state else values


def _add_to_covariances(gradient: Tensor, state: dict[str, Tensor]) -> None:
    kept, transposed = _MEMORY**_STEPS_BETWEEN_SAMPLES, gradient.t()
    if "covariance0" in state:
        state["covariance0"].addmm_(gradient, transposed, beta=kept, alpha=1 - kept)
    if "covariance1" in state:
        state["covariance1"].addmm_(transposed, gradient, beta=kept, alpha=1 - kept)


def _eigenvectors(covariance: Tensor) -> Tensor:
    """As columns, the largest first. They are found on the CPU, since MPS has neither float64 nor `eigh`."""
    vectors: Tensor = torch.linalg.eigh(covariance.cpu().double().nan_to_num(0, 0, 0))[1]
    return vectors.flip(1).float().contiguous().to(covariance.device)


def _turn_bases(state: dict[str, Tensor]) -> None:
    """One round of power iteration, with the directions and their second moments kept in order of size."""
    mean = _turned_back(state["turned_mean"], state)
    for side in (side for side in range(2) if f"basis{side}" in state):
        basis = state[f"basis{side}"]
        stretched = state[f"covariance{side}"] @ basis
        order = (basis * stretched).sum(dim=0).argsort(descending=True, stable=True)
        state["squares"].copy_(state["squares"].index_select(side, order))
        basis.copy_(torch.linalg.qr(stretched[:, order].cpu())[0])  # MPS has no qr
    state["turned_mean"].copy_(_turned(mean, state))
