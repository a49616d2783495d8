"""A plain torch network on the feature encoding, for any library."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from gymnasium import spaces

from shapes_env.base.errors import explaining_missing_libraries

with explaining_missing_libraries():
    from torch import nn

    from shapes_training.networks.policy import ShapesFeatures


def mlp(
    observation_space: spaces.Space[Any],
    outputs: int,
    hidden: Sequence[int] = (64, 64),
    goal: int = 9,
    **rule_options: Any,
) -> nn.Sequential:
    """`ShapesFeatures`, then hidden layers with SiLU, then a linear layer: `(n, features)` in, `(n, outputs)` out.

    `outputs` is the number of actions for an actor, or 1 for a critic. The features depend on `goal` and `prices`.
    """
    features = ShapesFeatures(observation_space, goal, **rule_options)
    widths = [features.features_dim, *hidden]
    layers = [layer for sizes in pairwise(widths) for layer in (nn.Linear(*sizes), nn.SiLU())]
    return nn.Sequential(features, *layers, nn.Linear(widths[-1], outputs))
