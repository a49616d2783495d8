"""What a network sees of an observation.

Every feature is `clip(weight @ observation + bias, 0, 1)`. On whole counts that gives both steps, such as
"at least 3 triangles", and ramps, such as "triangles out of 18". So an agent file stores its features as one
more layer, and needs no code from here to be read.
"""

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.game.encoding import flags_of, hands_of
from shapes_env.rule_options import Rules
from shapes_env.rules import SQUARE, TRIANGLE


def feature_layer(
    rules: Rules, circles: int = 12, triangles: int = 12, steps: bool = True, progress: bool = True
) -> tuple[Array, Array]:
    """The weight, `(features, observation size)`, and the bias.

    Each count has a ramp and, with `steps`, one step for each card up to `circles`, `triangles`, the goal and
    one octagon. `progress` adds the same for a hand's squares and triangles together, counted in triangles.
    """
    # Each row of the identity picks one column out of an observation.
    identity = np.eye(rules.observation_size)
    hands, flags = hands_of(identity).transpose(1, 2, 0), flags_of(identity).T
    measures: list[tuple[Array, int]] = []
    for hand in hands:
        measures += zip(hand, (circles, triangles, rules.goal - 1, 1), strict=True)
        if progress:
            price = rules.prices[TRIANGLE]
            measures.append((price * hand[SQUARE] + hand[TRIANGLE], price * rules.goal))
    rows = [(flag, 0) for flag in flags]
    for measure, most in measures:
        # The ramp runs on past the last step, so that large hands still differ.
        rows.append((measure / (2 * max(most, 1)), 0))
        if steps:
            rows += [(measure, -below) for below in range(most)]
    weight, bias = zip(*rows, strict=True)
    return np.array(weight, np.float32), np.array(bias, np.float32)
