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

from shapes_env.agents.network.dense import TILE_ROWS, UNITS, aligned_zeros, dense, head, packed, packed_head, padded
from shapes_env.base.arrays import Array
from shapes_env.base.cores import in_threads, split_evenly, usable_cores
from shapes_env.engine.kernels.jit import borrowing_kernel, inlined, inlined_with_fma
from shapes_env.engine.kernels.lanes import Lanes, bits_as_exponent, filled, larger, load, load_padded, smaller, store
from shapes_env.game.encoding import hands_of
from shapes_env.rule_options import Rules

Layer = tuple[Array, Array]
"""A weight, `(outputs, inputs)`, and a bias."""

DEFINITIONS: dict[str, Callable[[Array], Array]] = {
    "silu": lambda x: x * (1 + np.tanh(x / 2)) / 2,  # x times its sigmoid, in a form that cannot overflow
    "relu": lambda x: np.maximum(x, 0),
    "tanh": np.tanh,
}
"""Of the activations, in plain NumPy."""
ACTIVATIONS = tuple(DEFINITIONS)
SILU, RELU, TANH, _LINEAR = range(4)

_ROWS_AT_ONCE = 6 * TILE_ROWS
"""Few enough to stay in the nearest cache."""
_LARGEST_MEASURE = 2048
_LN2 = math.log(2)
_SERIES = tuple(float32(_LN2**order / math.factorial(order)) for order in range(6, -1, -1))
"""Of `2 ** x`, the highest order first."""
_ROUNDER = float32(1.5 * 2**23 + 127)
"""Added to a small number, it leaves no room for a fraction. The sum's lowest bits are a float's exponent field."""
GROUP = 5
"""A hand has five measures, and adding five rows of the look-up in one pass saves most loads and stores."""


class Forward(NamedTuple):
    """A network in the form that the kernel runs."""

    measures: Array
    """A packed layer, from an observation to the whole numbers that the features depend on. Its bias is `starts`."""
    starts: Array
    ends: Array
    lookup: Array
    """Row `starts[m] + v`, up to row `ends[m]`, is what the value `v` of measure `m` adds to the first layer."""
    groups: int
    """Of measures. The last group is about the last hand."""
    widths: Array
    """Of the hidden layers, padded to whole vectors."""
    weights: Array
    """The later layers, packed and joined."""
    activation: int
    ends_in_logits: bool
    """Whether the last layer's outputs are logits of win probabilities, which become expected rewards."""
    outputs: int
    room: int
    """The numbers that a layer has in the rows that are run at once, at most, and a vector more."""

    def __call__(self, observations: Array, threaded: bool) -> Array:
        outputs = np.empty((len(observations), self.outputs), np.float32)
        threads = min(usable_cores(), len(observations) // 4096) if threaded else 1
        pieces = [slice(*piece) for piece in split_evenly(len(observations), threads)]

        def run(rows: slice) -> None:
            _run(*self[:-3], observations[rows], outputs[rows], aligned_zeros(4, self.room))
            if self.ends_in_logits:
                _to_rewards(outputs[rows])

        in_threads(run, pieces)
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


def compile_forward_pass(rules: Rules) -> None:
    """Have its kernel compiled, by running a network that does nothing."""
    size = rules.observation_size
    layer = np.eye(size, dtype=np.float32), np.zeros(size, np.float32)
    compile_network(layer, (layer,), "relu")(np.zeros((1, size), np.float32), threaded=False)


def from_lookup(
    measures: Array, bounds: Array, added: Array, later: Sequence[Layer], activation: str, ends_in_logits: bool = False
) -> Forward:
    """The first layer adds up the rows `bounds[m] + v` of `added`, where `v` is the value of measure `m`."""
    *hidden, (weight, bias) = later or [(np.eye(added.shape[1]), np.zeros(added.shape[1]))]
    widths = [padded(added.shape[1]), *(padded(len(layer[1])) for layer in hidden)]
    lookup = aligned_zeros(len(added), widths[0])
    lookup[:, : added.shape[1]] = added
    flat = [packed(*layer, inputs) for layer, inputs in zip(hidden, widths, strict=False)]
    flat.append(packed_head(weight, bias, widths[-1]))
    weights = aligned_zeros(sum(map(len, flat)))
    weights[:] = np.concatenate(flat)
    spare = padded(len(measures)) - len(measures)
    return Forward(
        measures=packed(measures, bounds[:-1], measures.shape[1]),
        starts=np.pad(bounds[:-1], (0, spare)).astype(np.float32),
        ends=np.pad(bounds[1:] - 1, (0, spare)).astype(np.float32),
        lookup=lookup,
        groups=len(measures) // GROUP,
        widths=np.array(widths),
        weights=weights,
        activation=ACTIVATIONS.index(activation) if later else _LINEAR,
        ends_in_logits=ends_in_logits,
        outputs=len(bias),
        room=_ROWS_AT_ONCE * max(*widths, *map(padded, measures.shape)) + UNITS,
    )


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


@inlined_with_fma
def exp_plus(x: Lanes, term: float32) -> Lanes:
    """`exp(x) + term`, of lanes or of a number, to float32's precision. The C library's exp takes no vectors."""
    power = smaller(larger(x * float32(1 / _LN2), -60), 60)  # exp(x) is 2 ** power
    rounded = power + _ROUNDER
    fraction = power - (rounded - _ROUNDER)
    series = _SERIES[0] * fraction + _SERIES[1]
    for coefficient in _SERIES[2:]:
        series = series * fraction + coefficient
    return term + series * bits_as_exponent(rounded)


@inlined
def _activate(numbers: Array, count: int, activation: int) -> None:
    for at in range(0, count, UNITS):
        x = load(numbers, at, UNITS)
        if activation == RELU:
            x = larger(x, 0)
        elif activation == SILU:
            x = x / exp_plus(x * -1, float32(1))
        elif activation == TANH:
            x = 2 / exp_plus(x * -2, float32(1)) - 1
        store(numbers, at, x)


@borrowing_kernel
def _to_rewards(logits: Array) -> None:
    """In place. A softmax gives the win probabilities. The winner gets 1, and the losers share -1."""
    players, flat = logits.shape[1], logits.reshape(-1)
    for row in range(len(logits)):
        highest = logits[row, 0]
        for seat in range(players):
            highest = larger(highest, logits[row, seat])
        for seat in range(players):
            logits[row, seat] -= highest
    for at in range(len(flat)):
        flat[at] = exp_plus(flat[at], float32(0))
    loss = float32(1) / float32(players - 1)
    for row in range(len(logits)):
        total = float32(0)
        for seat in range(players):
            total += logits[row, seat]
        scale = (float32(1) + loss) / total
        for seat in range(players):
            logits[row, seat] = logits[row, seat] * scale - loss


@inlined
def _add_group(lookup: Array, found: Array, first: int, before: Array, target: Array, start: int) -> None:
    """To `target` from `start` on, write `before` and the rows of the look-up that `found` names from `first` on."""
    width, at = lookup.shape[1], uint64(first)
    a, b, c = int(found[at]) * width, int(found[at + uint64(1)]) * width, int(found[at + uint64(2)]) * width
    d, e = int(found[at + uint64(3)]) * width, int(found[at + uint64(4)]) * width
    for unit in range(0, width, UNITS):
        three = load(lookup, a + unit, UNITS) + load(lookup, b + unit, UNITS) + load(lookup, c + unit, UNITS)
        two = load(lookup, d + unit, UNITS) + load(lookup, e + unit, UNITS)
        store(target, start + unit, load(before, unit, UNITS) + (three + two))


@borrowing_kernel
def _run(
    measures: Array,
    starts: Array,
    ends: Array,
    lookup: Array,
    groups: int,
    widths: Array,
    weights: Array,
    activation: int,
    observations: Array,
    outputs: Array,
    room: Array,
) -> None:
    size, count, last_group = observations.shape[1], len(starts), (groups - 1) * GROUP
    current, spare, found, shared = room[0], room[1], room[2], room[3]
    found_bits = found.view(np.int32)
    for first in range(0, len(observations), _ROWS_AT_ONCE):
        rows, width = min(_ROWS_AT_ONCE, len(observations) - first), widths[0]
        for at in range(0, rows * size, UNITS):
            store(spare, at, load_padded(observations, first * size + at, UNITS))
        dense(spare, (size, 1), (rows, size, count), measures, measures[size * count :], found)
        for column in range(0, count, UNITS):
            low, high = load(starts, column, UNITS), load(ends, column, UNITS)
            for at in range(column, rows * count, count):
                store(found, at, smaller(larger(load(found, at, UNITS), low), high))
        for row in range(rows):
            # Most outcomes of a roll differ in the last hand only, so the sum over the others is kept.
            differences = int32(row == 0)
            for group in range(row * count, row * count + last_group if row > 0 else 0, GROUP):
                for member in range(GROUP):
                    differences |= found_bits[uint64(group + member)] ^ found_bits[uint64(group + member - count)]
            if differences != 0:
                for unit in range(0, width, UNITS):
                    store(shared, unit, filled(0, UNITS))
                for at in range(row * count, row * count + last_group, GROUP):
                    _add_group(lookup, found, at, shared, shared, 0)
            _add_group(lookup, found, row * count + last_group, shared, current, row * width)
        offset = 0
        for layer in range(1, len(widths) + 1):
            _activate(current, rows * width, activation)
            if layer < len(widths):
                following = widths[layer]
                bias = weights[offset + width * following :]
                dense(current, (width, 1), (rows, width, following), weights[offset:], bias, spare)
                current, spare, width, offset = spare, current, following, offset + (width + 2) * following
        head(current, width, weights, offset, outputs[first : first + rows])
