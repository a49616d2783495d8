"""What is played where a network from elsewhere prefers an illegal action.

Its `illegal_action` says how it was trained. With "mask" it never had that choice, and takes its best legal action.
With "roll" its environment played the first legal action instead, and the network may have learned to rely on that.
"""

import warnings

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.base.errors import one_of


def check_masking(illegal_action: str | None) -> str | None:
    """None stands for a setting that was not given."""
    return None if illegal_action is None else one_of("A model's illegal_action", illegal_action, ("roll", "mask"))


def first_legal_instead(answer: Array, masks: Array) -> Array:
    """Actions or probabilities, as an environment with `illegal_action="roll"` would play them."""
    rows, legal = np.arange(len(masks)), np.asarray(masks, np.bool_)
    first = legal.argmax(axis=1)
    if answer.ndim == 1:
        return np.where(legal[rows, answer], answer, first)
    played = np.where(legal, answer, 0)
    played[rows, first] += np.where(legal, 0, answer).sum(axis=1)
    return played


def choose(name: str, illegal_action: str | None, unmasked: Array, masked: Array, masks: Array) -> Array:
    """The answer to play, given the network's own and the one under the mask.

    If nobody said how the network was trained it is masked, with a warning where that changes its play.
    """
    if illegal_action == "mask":
        return masked
    rolled = first_legal_instead(unmasked, masks)
    if illegal_action == "roll":
        return rolled
    if not np.allclose(rolled, masked, atol=1e-3):
        warnings.warn(
            f"{name} prefers an illegal action in some positions, and plays its best legal one there. "
            "Set illegal_action to 'mask' if it was trained with masks. If not, set it to 'roll' for its real play.",
            stacklevel=1,  # always this line, so that it is shown once for each model
        )
    return masked
