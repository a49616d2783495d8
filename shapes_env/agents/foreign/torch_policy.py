"""A torch network as a policy."""

import multiprocessing
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import nn

from shapes_env.agents.foreign.fit import OWN_FUNCTION, check_masking, choose
from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError
from shapes_env.rule_options import Rules

# The grader asks about millions of positions at once, and a layer's output for them all would fill the memory.
_ROWS_AT_ONCE = 4096

Scores = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]


@dataclass(frozen=True, eq=False)
class TorchPolicy:
    """Plays the action with the highest score or, with `sample`, returns the scores' softmax."""

    network: nn.Module = field(repr=False)
    scores: Scores = field(repr=False)
    """From observations and boolean masks to `(n, actions)` logits or action values."""
    name: str
    sample: bool = False
    illegal_action: str | None = "mask"
    """As in `shapes_env.agents.foreign.fit`."""
    rules: Rules | None = None
    spec: str | None = None
    """How its file was named, if it has one."""

    @property
    def __name__(self) -> str:
        return self.name

    def __call__(self, observations: Array, masks: Array) -> Array:
        with running(self.network):
            unmasked, masked = map(self._answer, self._scores(observations, masks))
        return choose(self.name, self.spec, self.illegal_action, unmasked, masked, masks)

    def check_against(self, predict: Callable[[Array, Array], Any], positions: tuple[Array, Array]) -> None:
        """Refuse unless the scores give the library's own prediction, on these observations and masks.

        `predict(observations, masks)` gives `(n,)` best actions or `(n, actions)` probabilities. It obeys the masks if
        `illegal_action` is "mask". Otherwise it is the network's own choice, legal or not.
        """
        observations, masks = positions
        with running(self.network):
            unmasked, masked = self._scores(observations, masks)
            scores = (masked if self.illegal_action == "mask" else unmasked).cpu()
            own = torch.as_tensor(predict(observations, masks)).cpu()
            if own.ndim == 1:  # rounding may break a tie either way
                agree = torch.isclose(scores[torch.arange(len(own)), own], scores.amax(dim=1), atol=1e-5)
            else:
                agree = torch.isclose(scores.softmax(dim=1), own.float(), atol=1e-4).all(dim=1)
        if not agree.all():
            raise InputError(
                f"{self.name} does not play as its network's outputs say, in {int((~agree).sum())} of {len(agree)} "
                f"positions. {OWN_FUNCTION}"
            )

    def _scores(self, observations: Array, masks: Array) -> tuple[torch.Tensor, torch.Tensor]:
        """As they are, and with minus infinity for illegal actions."""
        device = next(self.network.parameters(), torch.empty(0)).device
        views = torch.tensor(observations, dtype=torch.float32, device=device)
        legal = torch.tensor(masks, dtype=torch.bool, device=device)
        pieces = zip(torch.split(views, _ROWS_AT_ONCE), torch.split(legal, _ROWS_AT_ONCE), strict=True)
        scores = torch.cat([self.scores(*piece) for piece in pieces]).float()
        if scores.shape != legal.shape:
            raise InputError(f"{self.name} must give scores of shape {tuple(legal.shape)}, not {tuple(scores.shape)}.")
        masked = scores.masked_fill(~legal, -torch.inf)
        if (scores if self.illegal_action == "roll" else masked).isnan().any():
            raise InputError(f"{self.name} gives scores that are NaN.")
        return scores, masked

    def _answer(self, scores: torch.Tensor) -> Array:
        if self.sample:
            return scores.softmax(dim=1).numpy(force=True)
        best: Array = scores.numpy(force=True).argmax(axis=1)  # torch is slow along a short axis
        return best


@contextmanager
def safe_after_fork() -> Iterator[None]:
    """A forked worker has none of its parent's OpenMP threads, and torch would wait for them for ever."""
    if multiprocessing.parent_process() is None or multiprocessing.get_start_method() != "fork":
        yield
        return
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def running(network: nn.Module) -> Iterator[None]:
    """No gradients and no dropout. Exported modules refuse `eval()`, and frozen ones have no mode."""
    training = [module for module in network.modules() if getattr(module, "training", False)]
    for module in training:
        module.training = False
    try:
        with torch.no_grad(), safe_after_fork():
            yield
    finally:
        for module in training:
            module.training = True


def from_torch(network: nn.Module, *, sample: bool = False, illegal_action: str | None = None) -> TorchPolicy:
    """A policy from a torch module, which may be compiled, scripted, frozen or exported.

    Args:
        network: Maps `(n, features)` plain counts to `(n, actions)` logits or Q-values.
        sample: Whether the policy returns their softmax. Otherwise it plays the best action.
        illegal_action: `"mask"` for a network that was trained with masks, and `"roll"` for one that was not.
            Left out, the policy is refused where the two would play differently.
    """
    if isinstance(network, torch.export.ExportedProgram):
        network = network.module()
    if not isinstance(network, nn.Module):
        raise InputError(f"from_torch takes a torch.nn.Module, not a {type(network).__name__}.")
    scores = partial(_plain_scores, network, _fixed_rows(network), sample)
    return TorchPolicy(network, scores, type(network).__name__, sample, check_masking(illegal_action))


def _fixed_rows(network: nn.Module) -> int | None:
    """`torch.export` fixes the batch size to that of its example, unless it is told otherwise."""
    if not isinstance(network, torch.fx.GraphModule):
        return None
    example = network.graph.find_nodes(op="placeholder")[0].meta.get("val")
    return example.shape[0] if example is not None and isinstance(example.shape[0], int) else None


def _plain_scores(
    network: nn.Module, rows: int | None, sample: bool, observations: torch.Tensor, masks: torch.Tensor
) -> torch.Tensor:
    # A network of mixed precision does its own casting.
    dtypes = {each.dtype for each in (*network.parameters(), *network.buffers()) if each.is_floating_point()}
    views = observations.to(dtypes.pop()) if len(dtypes) == 1 else observations
    if rows is None:
        scores: torch.Tensor = network(views)
    else:
        padded = nn.functional.pad(views, (0, 0, 0, -len(views) % rows))
        scores = torch.cat([network(piece) for piece in torch.split(padded, rows)])[: len(views)]
    if sample and _ends_in_softmax(scores):
        raise InputError(f"{type(network).__name__} gives probabilities, and not logits: leave out its last softmax.")
    return scores


def _ends_in_softmax(scores: torch.Tensor) -> bool:
    """One row of logits may add up to 1 by chance, so it takes many."""
    return len(scores) > 8 and bool((scores >= 0).all() and ((scores.sum(dim=-1) - 1).abs() < 1e-2).all())
