"""The compiled parts of a gradient step: products of matrices, the activations, and the masked softmax.

The results of products are `widened`, so that they are whole vectors wide, and so must their right factors be.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy import float32

from shapes_env.agents.network.dense import UNITS, aligned_empty, aligned_zeros, dense, padded
from shapes_env.agents.network.forward import RELU, SILU, exp_plus, feature_values
from shapes_env.base.arrays import Array
from shapes_env.engine.kernels.jit import borrowing_kernel
from shapes_env.engine.kernels.lanes import above, load, store

_LANES = 2 * UNITS


def widened(matrix: Array) -> Array:
    """A copy, with columns of zeros up to whole vectors."""
    wide = aligned_zeros(len(matrix), padded(matrix.shape[1], _LANES))
    wide[:, : matrix.shape[1]] = matrix
    return wide


def product(left: Array, right: Array, bias: Array | None = None, *, transposes_left: bool = False) -> Array:
    """`left @ right + bias`, or the same of `left.T`. Columns of `left` that `right` has no rows for are left out."""
    rows, steps = (left.shape[1], (1, left.shape[1])) if transposes_left else (len(left), (left.shape[1], 1))
    result = aligned_empty(rows, right.shape[1])
    bias = np.zeros(right.shape[1], np.float32) if bias is None else bias
    _multiply(left.ravel(), steps, (rows, len(right), right.shape[1]), right.ravel(), bias.ravel(), result.ravel())
    return result


@borrowing_kernel
def _multiply(
    left: Array, steps: tuple[int, int], shape: tuple[int, int, int], right: Array, bias: Array, result: Array
) -> None:
    dense(left, steps, shape, right, bias, result)


class Sparse(NamedTuple):
    """A matrix, as a list of its entries."""

    rows: Array
    columns: Array
    entries: Array
    shape: tuple[int, int]

    def transposed(self) -> "Sparse":
        return Sparse(self.columns, self.rows, self.entries, self.shape[::-1])

    def times(self, matrix: Array) -> Array:
        result = aligned_zeros(self.shape[0], matrix.shape[1])
        _add_rows(result, self.rows, self.columns, self.entries, matrix)
        return result


def factored_features(weight: Array, bias: Array, observations: Array) -> tuple[Sparse, Sparse]:
    """Two matrices whose product is the features, which a feature layer gives for whole counts, and then a 1.

    The first has a 1 for the value of each measure, such as a count. The second has each such value's features.
    """
    measures, bounds, by_value = _by_value(weight.tobytes(), bias.tobytes())
    found = np.minimum(measures @ observations.T + bounds[:-1], bounds[1:] - 1).T.astype(np.uint32, order="C")
    rows, ones = _ones_by_row(*found.shape)
    return Sparse(rows, found.ravel(), ones, (len(found), by_value.shape[0])), by_value


@lru_cache(maxsize=4)
def _ones_by_row(rows: int, in_each: int) -> tuple[Array, Array]:
    return np.arange(rows, dtype=np.uint32).repeat(in_each), np.ones(rows * in_each, np.float32)


@lru_cache(maxsize=4)
def _by_value(weight: bytes, bias: bytes) -> tuple[Array, Array, Sparse]:
    measures, bounds, blocks = feature_values(weight, bias)
    matrix = np.zeros((bounds[-1], sum(len(features) for features, _ in blocks) + 1), np.float32)
    matrix[: bounds[1], -1] = 1
    for start, (features, values) in zip(bounds, blocks, strict=False):
        matrix[start : start + len(values), features] = values
    rows, columns = (places.astype(np.uint32) for places in np.nonzero(matrix))
    return measures, bounds[:, None].astype(np.float32), Sparse(rows, columns, matrix[rows, columns], matrix.shape)


@borrowing_kernel
def _add_rows(target: Array, rows: Array, columns: Array, entries: Array, source: Array) -> None:
    width = target.shape[1]
    for at in range(len(entries)):
        to, start, entry = int(rows[at]) * width, int(columns[at]) * width, entries[at]
        for unit in range(0, width, _LANES):
            store(target, to + unit, load(target, to + unit, _LANES) + entry * load(source, start + unit, _LANES))


@borrowing_kernel
def activate(numbers: Array, slopes: Array, activation: int) -> None:
    """Apply the activation to widened `numbers` in place, and write its derivative at each to `slopes`."""
    for at in range(0, numbers.size, _LANES):
        x = load(numbers, at, _LANES)
        if activation == RELU:
            slope = above(x, 0)
            x = x * slope
        elif activation == SILU:
            sigmoid = 1 / exp_plus(x * -1, float32(1))
            x = x * sigmoid
            slope = sigmoid + x * (1 - sigmoid)
        else:
            x = 2 / exp_plus(x * -2, float32(1)) - 1
            slope = 1 - x * x
        store(numbers, at, x)
        store(slopes, at, slope)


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
