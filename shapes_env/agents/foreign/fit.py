"""How a model that was made elsewhere fits a table: its spaces, and what is played where it prefers an illegal action.

Its `illegal_action` says how it was trained. With "mask" it never had that choice, and takes its best legal action.
With "roll" its environment played the first legal action instead, and the network may have learned to rely on that.
None stands for a model that does not record which, and of which nobody has said it.
"""

from collections.abc import Callable

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError, one_of
from shapes_env.game.encoding import MAX_COUNT, flags_of, masks_of, observations_of
from shapes_env.game.rule_list import with_rules
from shapes_env.rule_options import MAX_PLAYERS, Rules
from shapes_env.rules import CIRCLE, TRIANGLE

TABLES = [Rules(players, gift=gift) for players in range(2, MAX_PLAYERS + 1) for gift in ("choose", "next")]
"""One for each pair of spaces that the game can have."""

OWN_FUNCTION = "Write a function policy(observations, masks) that plays as it does, and give that instead."
RECURRENT = "is recurrent, and a policy gets single positions, without the moves that led there."
NAME_THE_GAME = "as in goal=9 (on the command line, --rule goal=9)"

_PROBES = 256


class ForeignModel:
    """A model that is played only in a game that it records in `rules`, or that the user names."""


def probes(rules: Rules, observe_rules: bool = False) -> tuple[Array, Array]:
    """Observations and masks of varied positions, always the same, on which a model's play is checked."""
    rng = np.random.default_rng(0)
    limits = [3 * rules.prices[CIRCLE], 3 * rules.prices[TRIANGLE], rules.goal, 2]
    observations = observations_of(rules, *rng.integers(limits, size=(rules.num_players, _PROBES, len(limits))))
    flags = flags_of(observations)
    for shape in range(flags.shape[1]):
        flags[shape::10, shape] = observations[shape::10, shape] > 0
    return with_rules(rules, observations) if observe_rules else observations, masks_of(rules, observations)


def how_to_add(spec: str | None, **settings: object) -> str:
    """The words that add settings to a file's `spec` or, where that is None, to a call."""
    if spec is None:
        return "pass " + ", ".join(f"{key}={value!r}" for key, value in settings.items())
    written = {key: str(value).lower() if isinstance(value, bool) else value for key, value in settings.items()}
    return f"name it {spec}" + "".join(f",{key}={value}" for key, value in written.items())


def check_spaces(name: str, observations: object, actions: object, fits: Callable[[Rules], bool], rules: Rules) -> None:
    """Refuse a model with other spaces than those of `rules`, naming both, and any table that it does fit."""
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
        f"Box(0, {MAX_COUNT}, ({rules.observation_size},), float32) and actions Discrete({rules.num_actions}).{hint}"
    )


def check_masking(illegal_action: str | None) -> str | None:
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


def choose(
    name: str, spec: str | None, illegal_action: str | None, unmasked: Array, masked: Array, masks: Array
) -> Array:
    """The answer to play, given the network's own and the one under the mask."""
    if illegal_action == "mask":
        return masked
    rolled = first_legal_instead(unmasked, masks)
    if illegal_action == "roll":
        return rolled
    if not np.allclose(rolled, masked, atol=1e-6):
        raise unknown_masking(name, spec)
    return masked


def unknown_masking(name: str, spec: str | None) -> InputError:
    return InputError(
        f"{name} prefers an illegal action in some positions, and nothing says what to play there. "
        f"If it learned with masks, {how_to_add(spec, illegal_action='mask')} for its best legal action. "
        f"If not, {how_to_add(spec, illegal_action='roll')} for the first legal one."
    )
