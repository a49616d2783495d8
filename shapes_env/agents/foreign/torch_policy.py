"""A torch network as a policy."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import nn

from shapes_env.agents.foreign.fit import check_masking, choose
from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError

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

    @property
    def __name__(self) -> str:
        return self.name

    @torch.no_grad()
    def __call__(self, observations: Array, masks: Array) -> Array:
        device = next(self.network.parameters(), torch.empty(0)).device
        views = torch.tensor(observations, dtype=torch.float32, device=device)
        legal = torch.tensor(masks, dtype=torch.bool, device=device)
        modes = [(module, module.training) for module in self.network.modules()]
        self.network.eval()  # dropout would make the answers differ
        try:
            pieces = [slice(start, start + _ROWS_AT_ONCE) for start in range(0, max(len(views), 1), _ROWS_AT_ONCE)]
            scores = torch.cat([self.scores(views[rows], legal[rows]) for rows in pieces]).float()
        finally:
            for module, training in modes:
                module.training = training
        if scores.shape != legal.shape:
            raise InputError(f"{self.name} must give scores of shape {tuple(legal.shape)}, not {tuple(scores.shape)}.")
        masked = scores.masked_fill(~legal, -torch.inf)
        if (scores if self.illegal_action == "roll" else masked).isnan().any():
            raise InputError(f"{self.name} gives scores that are NaN.")
        return choose(self.name, self.illegal_action, self._answer(scores), self._answer(masked), masks)

    def _answer(self, scores: torch.Tensor) -> Array:
        return (scores.softmax(dim=1) if self.sample else scores.argmax(dim=1)).numpy(force=True)


def from_torch(network: nn.Module, *, sample: bool = False, illegal_action: str | None = None) -> TorchPolicy:
    """A policy from a torch module.

    Args:
        network: Maps `(n, features)` plain counts to `(n, actions)` logits or Q-values.
        sample: Whether the policy returns their softmax. Otherwise it plays the best action.
        illegal_action: `"mask"` for a network that was trained with masks, and `"roll"` for one that was not.
            Left out, it is `"mask"`, with a warning if the two would play differently.
    """
    scores = partial(_plain_scores, network)
    return TorchPolicy(network, scores, type(network).__name__, sample, check_masking(illegal_action))


def _plain_scores(network: nn.Module, observations: torch.Tensor, masks: torch.Tensor) -> Any:
    # A network of mixed precision does its own casting.
    dtypes = {each.dtype for each in (*network.parameters(), *network.buffers()) if each.is_floating_point()}
    return network(observations.to(dtypes.pop()) if len(dtypes) == 1 else observations)
