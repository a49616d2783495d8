"""How a model that was made elsewhere fits a table: its spaces, and what is played where it prefers an illegal action.

Its `illegal_action` says how it was trained. With "mask" it never had that choice, and takes its best legal action.
With "roll" its environment played the first legal action instead, and the network may have learned to rely on that.
"""

import math
import warnings
from collections.abc import Callable, Sequence

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError, one_of
from shapes_env.game.encoding import MAX_COUNT, flags_of, masks_of, observations_of
from shapes_env.rule_options import MAX_PLAYERS, Rules
from shapes_env.rules import CIRCLE, TRIANGLE

_PROBES = 256

TABLES = [Rules(players, gift=gift) for players in range(2, MAX_PLAYERS + 1) for gift in ("choose", "next")]
"""One for each pair of spaces that the game can have."""

NO_MEMORY = "cannot be played or graded: a policy is asked about single positions, without the moves that led there."
OWN_FUNCTION = "Write a function policy(observations, masks) that plays as it does, and give that instead."


def probes(rules: Rules) -> tuple[Array, Array]:
    """Observations and masks of varied positions, always the same, on which a model's play is checked."""
    rng = np.random.default_rng(0)
    limits = [3 * rules.prices[CIRCLE], 3 * rules.prices[TRIANGLE], rules.goal, 2]
    observations = observations_of(rules, *rng.integers(limits, size=(rules.num_players, _PROBES, len(limits))))
    flags = flags_of(observations)
    for shape in range(flags.shape[1]):
        flags[shape::10, shape] = observations[shape::10, shape] > 0
    return observations, masks_of(rules, observations)


def check_spaces(
    name: str,
    observations: object,
    actions: object,
    fits: Callable[[Rules], bool],
    rules: Rules,
    shape: Sequence[object] = (),
) -> None:
    """Refuse a model with other spaces than those of `rules`, naming both, and any table that it does fit.

    `shape` is that of one of the model's observations.
    """
    if fits(rules):
        return
    hint = ""
    if table := next(filter(fits, TABLES), None):
        gift = (
            "" if table.num_players == 2 else " and gift=" + ("choose" if table.gifts_are_chosen else "next or random")
        )
        hint = f" It fits {table.num_players} players{gift}."
    own = " ".join(f"observations {observations!s:.200} and actions {actions!s:.200}".split())
    raise InputError(
        f"{name} has {own}. Shapes for {rules.num_players} players has observations "
        f"Box(0, {MAX_COUNT}, ({rules.observation_size},), float32) and actions Discrete({rules.num_actions})."
        f"{hint}{stacking_hint(shape, rules.observation_size)}"
    )


def stacking_hint(shape: Sequence[object], observation_size: int) -> str:
    """A sentence to append, if `shape` holds several observations. Only a hint: two frames look like four players."""
    frames, rest = divmod(math.prod(size for size in shape if isinstance(size, int)), observation_size)
    return f" If it sees a stack of {frames} frames, it {NO_MEMORY}" if frames > 1 and not rest else ""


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
