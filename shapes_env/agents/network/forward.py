"""A network's forward pass, compiled.

Luck adjustment asks the critic about some 25 positions for each step of training, and the grader asks the
actor about 50 million. Most of a general library's time would go into the wide first layer. Here that layer
is a few table look-ups, since each feature depends on one small whole number, such as a count.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy import float32, int32, uint64

from shapes_env.agents.network.dense import TILE_ROWS, TILE_WIDTH, dense, packed, padded
from shapes_env.base.arrays import Array
from shapes_env.base.cores import in_threads, split_evenly, usable_cores
from shapes_env.engine.kernels.jit import borrowing_kernel, inlined, inlined_with_fma, kernel
from shapes_env.engine.kernels.layout import Int
from shapes_env.game.encoding import hands_of

Layer = tuple[Array, Array]
"""A weight, `(outputs, inputs)`, and a bias."""

DEFINITIONS: dict[str, Callable[[Array], Array]] = {
    "silu": lambda x: x * (1 + np.tanh(x / 2)) / 2,  # x times its sigmoid, in a form that cannot overflow
    "relu": lambda x: np.maximum(x, 0),
    "tanh": np.tanh,
}
"""Of the activations, in plain NumPy."""
ACTIVATIONS = tuple(DEFINITIONS)
SILU, RELU, TANH = range(3)

_ROWS_AT_ONCE = 8 * TILE_ROWS
"""Few enough to stay in the nearest cache."""
_LARGEST_MEASURE = 2048
_LN2 = math.log(2)
_SERIES = tuple(float32(_LN2**order / math.factorial(order)) for order in range(6, -1, -1))
"""Of `2 ** x`, the highest order first."""
GROUP = 5
"""A hand has five measures, and adding five rows of the look-up in one pass saves most loads and stores."""


class Forward(NamedTuple):
    """A network in the form that the kernel runs."""

    measures: Array
    """A packed layer, from an observation to the whole numbers that the features depend on. Its bias is `starts`."""
    starts: Array
    """Like `ends`, it is repeated for each of the rows that are run at once."""
    ends: Array
    lookup: Array
    """Row `starts[m] + v`, up to row `ends[m]`, is what the value `v` of measure `m` adds to the first layer."""
    groups: int
    """Of measures. The last group is about the last hand."""
    widths: Array
    """Padded to whole tiles."""
    weights: Array
    """The later layers, packed and joined."""
    activation: int
    ends_in_logits: bool
    """Whether the last layer's outputs are logits of win probabilities, which become expected rewards."""
    outputs: int

    def __call__(self, observations: Array, threaded: bool) -> Array:
        outputs = np.empty((len(observations), self.outputs), np.float32)
        threads = min(usable_cores(), len(observations) // 4096) if threaded else 1
        pieces = [slice(*piece) for piece in split_evenly(len(observations), threads)]
        in_threads(lambda rows: _run(*self[:-1], observations[rows], outputs[rows]), pieces)
        return outputs


def compile_network(
    features: Layer, layers: tuple[Layer, ...], activation: str, ends_in_logits: bool = False
) -> Forward:
    """Raises ValueError unless each feature's weights are a multiple of a row of small whole numbers."""
    measures, bounds, blocks = feature_values(features[0].tobytes(), features[1].tobytes())
    (weight, bias), *later = layers
    by_feature = np.ascontiguousarray(weight.T)
    # Row by row, which wakes no BLAS thread.
    added = np.concatenate([(by_value[:, None, :] @ by_feature[own])[:, 0] for own, by_value in blocks])
    added[: bounds[1]] += bias
    return from_lookup(measures, bounds, added, later, activation, ends_in_logits)


def from_lookup(
    measures: Array, bounds: Array, added: Array, later: Sequence[Layer], activation: str, ends_in_logits: bool = False
) -> Forward:
    """The first layer adds up the rows `bounds[m] + v` of `added`, where `v` is the value of measure `m`."""
    sizes = [added.shape[1], *(len(bias) for _, bias in later)]
    widths = list(map(padded, sizes))
    lookup = _aligned_zeros(len(added), widths[0])
    lookup[:, : sizes[0]] = added
    flat = [packed(*layer, inputs) for layer, inputs in zip(later, widths, strict=False)]
    weights = _aligned_zeros(sum(map(len, flat)))
    weights[:] = np.concatenate([lookup[0, :0], *flat])
    spare = padded(len(measures)) - len(measures)
    return Forward(
        measures=packed(measures, bounds[:-1], measures.shape[1]),
        starts=np.tile(np.pad(bounds[:-1], (0, spare)), _ROWS_AT_ONCE).astype(np.float32),
        ends=np.tile(np.pad(bounds[1:] - 1, (0, spare)), _ROWS_AT_ONCE).astype(np.float32),
        lookup=lookup,
        groups=len(measures) // GROUP,
        widths=np.array(widths),
        weights=weights,
        activation=ACTIVATIONS.index(activation),
        ends_in_logits=ends_in_logits,
        outputs=sizes[-1],
    )


def _aligned_zeros(*shape: int) -> Array:
    """They start at a cache line, so that no vector lies across two."""
    size = math.prod(shape)
    room = np.zeros(size + TILE_WIDTH, np.float32)
    start = -room.ctypes.data // room.itemsize % TILE_WIDTH
    return room[start : start + size].reshape(shape)


@lru_cache(maxsize=16)
def feature_values(weight_bytes: bytes, bias_bytes: bytes) -> tuple[Array, Array, list[tuple[Array, Array]]]:
    """The measures, where each starts in the look-up, and for each its features and what they are at each value.

    A measure's values go up to where nothing changes.
    """
    bias = np.frombuffer(bias_bytes, np.float32)
    weight = np.frombuffer(weight_bytes, np.float32).reshape(len(bias), -1)
    scales = np.where(weight > 0, weight, np.inf).min(axis=1)
    multiples = weight / scales[:, None]
    full_at = np.ceil((1 - bias) / scales).clip(0)
    whole = np.abs(multiples - multiples.round()).max() < 1e-4 and multiples.min() >= 0
    if not (whole and np.isfinite(scales).all() and full_at.max() <= _LARGEST_MEASURE):
        raise ValueError("The features do not depend on small whole numbers.")
    features_of: dict[bytes, list[int]] = {}
    for feature, measure in enumerate(multiples.round() + np.float32(0)):  # adding 0 turns -0 into 0
        features_of.setdefault(measure.tobytes(), []).append(feature)
    found = np.array(sorted(np.frombuffer(key, np.float32).tolist() for key in features_of), np.float32)
    found = found[np.argsort(hands_of(found)[:, -1].any(axis=1), kind="stable")]
    measures = np.pad(found, ((-len(found) % GROUP, 0), (0, 0)))  # the added ones set no feature
    blocks = []
    for measure in measures:
        own = np.array(features_of.get(measure.tobytes(), []), np.int64)
        values = np.arange(full_at[own].max(initial=0) + 1, dtype=np.float32)[:, None]
        blocks.append((own, (values * scales[own] + bias[own]).clip(0, 1)))
    return measures, np.cumsum([0, *(len(by_value) for _, by_value in blocks)]), blocks


@borrowing_kernel
def best_legal(logits: Array, masks: Array, actions: Array) -> None:
    """Write each row's first legal action with the highest logit. NumPy is slow along so short an axis."""
    for row in range(len(logits)):
        best, highest = 0, float32(-np.inf)
        for action in range(logits.shape[1]):
            logit = logits[row, action] if masks[row, action] else float32(-np.inf)
            best = action if logit > highest else best
            highest = max(highest, logit)
        actions[row] = best


@inlined
def _clip(x: float32, low: float32, high: float32) -> float32:
    """Unlike `min` and `max`, this is two instructions. NaN becomes `low`."""
    x = x if x > low else low
    return x if x < high else high


@inlined_with_fma
def exp_plus(x: float32, term: float32) -> float32:
    """`exp(x) + term`, to float32's precision. Unlike the C library's exp, it compiles to vector instructions."""
    power = _clip(x * float32(1 / _LN2), float32(-60), float32(60))  # exp(x) is 2 ** power
    whole = np.rint(power)
    series = _SERIES[0]
    for coefficient in _SERIES[1:]:
        series = series * (power - whole) + coefficient
    scale = int32((int32(whole) + 127) << 23).view(np.float32)
    return float32(term + series * scale)


@inlined
def _activate(numbers: Array, count: int, activation: int) -> None:
    if activation == RELU:
        for at in range(count):
            numbers[at] = numbers[at] if numbers[at] > 0 else float32(0)
    elif activation == SILU:
        for at in range(count):
            numbers[at] /= exp_plus(-numbers[at], float32(1))
    else:
        for at in range(count):
            numbers[at] = float32(2) / exp_plus(float32(-2) * numbers[at], float32(1)) - float32(1)


@inlined
def _to_rewards(numbers: Array, rows: int, width: int, players: int) -> None:
    """A softmax gives the win probabilities. The winner gets 1, and the losers share -1."""
    for row in range(rows):
        start = uint64(row * width)
        highest = numbers[start]
        for seat in range(players):
            highest = max(highest, numbers[start + uint64(seat)])
        for seat in range(players):
            numbers[start + uint64(seat)] -= highest
    for at in range(rows * width):
        numbers[at] = exp_plus(numbers[at], float32(0))
    loss = float32(1) / float32(players - 1)
    for row in range(rows):
        start, total = uint64(row * width), float32(0)
        for seat in range(players):
            total += numbers[start + uint64(seat)]
        scale = (float32(1) + loss) / total
        for seat in range(players):
            numbers[start + uint64(seat)] = numbers[start + uint64(seat)] * scale - loss


@inlined
def _group_sum(lookup: Array, found: tuple[Int, ...], unit: int) -> float32:
    a, b, c, d, e = found
    return float32(lookup[a, unit] + lookup[b, unit] + lookup[c, unit] + (lookup[d, unit] + lookup[e, unit]))


@inlined
def _group(found: Array, first: int) -> tuple[Int, ...]:
    at = uint64(first)
    return found[at], found[at + uint64(1)], found[at + uint64(2)], found[at + uint64(3)], found[at + uint64(4)]


@kernel
def _run(
    measures: Array,
    starts: Array,
    ends: Array,
    lookup: Array,
    groups: int,
    widths: Array,
    weights: Array,
    activation: int,
    ends_in_logits: bool,
    observations: Array,
    outputs: Array,
) -> None:
    size, count, last_group = observations.shape[1], len(starts) // _ROWS_AT_ONCE, (groups - 1) * GROUP
    widest = 0
    for width in widths:  # NumPy's `max` takes half a second to compile
        widest = max(widest, width)
    current = np.zeros(_ROWS_AT_ONCE * max(widest, size), np.float32)
    spare, shared = np.zeros_like(current), np.empty(widths[0], np.float32)
    values, found = np.zeros_like(starts), np.empty(len(starts), np.uint32)
    flat = observations.reshape(-1)
    for first in range(0, len(observations), _ROWS_AT_ONCE):
        rows, width = min(_ROWS_AT_ONCE, len(observations) - first), widths[0]
        for at in range(rows * size):
            spare[at] = flat[uint64(first * size + at)]
        dense(spare, rows, size, measures, 0, values, count)
        for at in range(len(found)):
            found[at] = int32(_clip(values[at], starts[at], ends[at]))
        for row in range(rows):
            # Most outcomes of a roll differ in the last hand only, so the sum over the others is kept.
            changed = row == 0
            for at in range(row * count, row * count + last_group, GROUP):
                changed = changed or _group(found, at) != _group(found, at - count)
            if changed:
                for unit in range(width):
                    shared[unit] = 0
                for at in range(row * count, row * count + last_group, GROUP):
                    group = _group(found, at)
                    for unit in range(width):
                        shared[unit] += _group_sum(lookup, group, unit)
            group = _group(found, row * count + last_group)
            for unit in range(width):
                current[uint64(row * width + unit)] = shared[unit] + _group_sum(lookup, group, unit)
        offset = 0
        for following in widths[1:]:
            _activate(current, rows * width, activation)
            offset = dense(current, rows, width, weights, offset, spare, following)
            current, spare, width = spare, current, following
        if ends_in_logits:
            _to_rewards(current, rows, width, outputs.shape[1])
        for row in range(rows):
            for unit in range(outputs.shape[1]):
                outputs[first + row, unit] = current[uint64(row * width + unit)]
