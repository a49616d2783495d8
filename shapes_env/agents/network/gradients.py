"""The compiled parts of a gradient step: the first layer as sums of rows, the activations, and the masked softmax."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy import float32, uint64

from shapes_env.agents.network.forward import RELU, SILU, exp_plus, feature_values
from shapes_env.base.arrays import Array
from shapes_env.engine.kernels.jit import borrowing_kernel


class Sparse(NamedTuple):
    """A matrix, as a list of its entries."""

    rows: Array
    columns: Array
    entries: Array
    shape: tuple[int, int]

    def transposed(self) -> "Sparse":
        return Sparse(self.columns, self.rows, self.entries, self.shape[::-1])

    def times(self, matrix: Array) -> Array:
        product = np.zeros((self.shape[0], matrix.shape[1]), np.float32)
        _add_rows(product, self.rows, self.columns, self.entries, np.ascontiguousarray(matrix))
        return product


def factored_features(weight: Array, bias: Array, observations: Array) -> tuple[Sparse, Sparse]:
    """Two matrices whose product is the features, which a feature layer gives for whole counts.

    The first has a 1 for the value of each measure, such as a count. The second has each such value's features.
    """
    measures, bounds, by_value = _by_value(weight.tobytes(), bias.tobytes())
    found = np.minimum(measures @ observations.T + bounds[:-1], bounds[1:] - 1).T.astype(np.uint32, order="C")
    rows = np.arange(len(found), dtype=np.uint32).repeat(len(measures))
    return Sparse(rows, found.ravel(), np.ones(found.size, np.float32), (len(found), by_value.shape[0])), by_value


@lru_cache(maxsize=4)
def _by_value(weight: bytes, bias: bytes) -> tuple[Array, Array, Sparse]:
    measures, bounds, blocks = feature_values(weight, bias)
    matrix = np.zeros((bounds[-1], sum(len(features) for features, _ in blocks)), np.float32)
    for start, (features, values) in zip(bounds, blocks, strict=False):
        matrix[start : start + len(values), features] = values
    rows, columns = (places.astype(np.uint32) for places in np.nonzero(matrix))
    return measures, bounds[:, None].astype(np.float32), Sparse(rows, columns, matrix[rows, columns], matrix.shape)


@borrowing_kernel
def _add_rows(target: Array, rows: Array, columns: Array, entries: Array, source: Array) -> None:
    for at in range(len(entries)):
        row, column, entry = rows[at], columns[at], entries[at]
        for unit in range(uint64(target.shape[1])):
            target[row, unit] += entry * source[column, unit]


@borrowing_kernel
def activate(numbers: Array, slopes: Array, activation: int) -> None:
    """Apply the activation to flat `numbers` in place, and write its derivative at each to `slopes`."""
    one = float32(1)
    if activation == RELU:
        for at in range(len(numbers)):
            slopes[at] = one if numbers[at] > 0 else float32(0)
            numbers[at] *= slopes[at]
    elif activation == SILU:
        for at in range(len(numbers)):
            sigmoid = one / exp_plus(-numbers[at], one)
            numbers[at] *= sigmoid
            slopes[at] = sigmoid + numbers[at] * (one - sigmoid)
    else:
        for at in range(len(numbers)):
            numbers[at] = float32(2) / exp_plus(float32(-2) * numbers[at], one) - one
            slopes[at] = one - numbers[at] * numbers[at]


@borrowing_kernel
def judge(
    logits: Array, masks: Array, actions: Array, probabilities: Array, log_probs: Array, entropies: Array
) -> None:
    """The masked softmax, with the actions' log probabilities and the entropies. `logits` become log probabilities."""
    for row in range(len(logits)):
        highest, total, entropy = float32(-np.inf), float32(0), float32(0)
        for action in range(logits.shape[1]):
            highest = max(highest, logits[row, action]) if masks[row, action] else highest
        for action in range(logits.shape[1]):
            logits[row, action] -= highest
            probabilities[row, action] = exp_plus(logits[row, action], float32(0)) if masks[row, action] else 0
            total += probabilities[row, action]
        scale, shift = float32(1) / total, np.log(total)
        for action in range(logits.shape[1]):
            logits[row, action] -= shift
            probabilities[row, action] *= scale
            entropy -= probabilities[row, action] * logits[row, action]
        log_probs[row], entropies[row] = logits[row, actions[row]], entropy


@borrowing_kernel
def logit_gradients(
    logits: Array,
    actions: Array,
    probabilities: Array,
    entropies: Array,
    of_log_probs: Array,
    of_entropies: Array,
    of_logits: Array,
) -> None:
    """Write `of_logits`, from what `judge` left and the gradients of its results."""
    for row in range(len(logits)):
        for action in range(logits.shape[1]):
            surprise = logits[row, action] + entropies[row]
            of_logits[row, action] = -probabilities[row, action] * (of_log_probs[row] + of_entropies[row] * surprise)
        of_logits[row, actions[row]] += of_log_probs[row]
