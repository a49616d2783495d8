"""A general network, compiled for the grader.

A unit of its first layer sees one hand and the waiting gift. So all that a hand adds to the second layer can be worked
out once for each hand, and that layer, which is most of the arithmetic, becomes one look-up a seat.
"""

import math
from collections.abc import Sequence

import numpy as np

from shapes_env.agents.network.forward import DEFINITIONS, GROUP, Forward, Layer, from_lookup
from shapes_env.base.arrays import Array
from shapes_env.game.encoding import flags_of, hands_of, observations_of
from shapes_env.rule_options import Rules

_MOST_HANDS = 50_000
"""With each gift. More would take longer to look up than to compute."""


def compile_by_hand(
    rules: Rules, features: Layer, layers: Sequence[Layer], activation: str, largest: Array
) -> Forward | None:
    """The folded `layers`, for hands with no count above those of `largest`. None if those hands are too many."""
    players, columns = rules.num_players, np.eye(rules.observation_size, dtype=np.float32)
    flags = flags_of(columns).T
    shape = (len(flags) + 1, *(int(count) + 1 for count in largest))
    if math.prod(shape) > _MOST_HANDS:
        return None
    gifts, *hands = np.indices(shape).reshape(len(shape), -1)
    observations = observations_of(rules, *[np.column_stack(hands)] * players)
    flags_of(observations)[:] = gifts[:, None] == np.arange(1, len(flags) + 1)

    first, (weight, bias), *later = layers
    units = DEFINITIONS[activation]((observations @ features[0].T + features[1]).clip(0, 1) @ first[0].T + first[1])
    by_seat = zip(np.split(units, players, axis=1), np.split(weight, players, axis=1), strict=True)
    added = [own @ onwards.T for own, onwards in by_seat]
    added[0] += bias

    # A seat's row is a linear function of the observation. The kernel wants whole groups, and the last hand last.
    gift_stride, *strides = np.cumprod((*shape[1:], 1)[::-1])[::-1]
    measures = (
        np.array(strides) @ hands_of(columns).transpose(1, 2, 0) + gift_stride * np.arange(1, len(flags) + 1) @ flags
    )
    spare = 2 * GROUP - players
    measures = np.pad(measures.astype(np.float32), ((0, spare), (0, 0)))
    added += [np.zeros((1, len(bias)), np.float32)] * spare
    order = [*range(players - 1), *range(players, 2 * GROUP), players - 1]
    bounds = np.cumsum([0, *(len(added[measure]) for measure in order)])
    return from_lookup(
        measures[order], bounds, np.concatenate([added[measure] for measure in order]), later, activation
    )
