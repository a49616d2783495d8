"""Between a user's observations and `Position`, with the checks that the functions in `encoding` do without."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError, whole_number
from shapes_env.game.encoding import HAND_SIZE, MAX_COUNT, flags_of, hands_of, observe, position_of
from shapes_env.game.messages import shape_name
from shapes_env.rule_options import MAX_PLAYERS, Rules
from shapes_env.rules import GIFT_OF_COST, Position, Shape


def to_position(observation: ArrayLike, seat: int = 0) -> Position:
    """The `Position` that a mover's `(features,)` observation shows, with the mover at `seat`."""
    numbers = as_numbers(observation)
    players, flags = divmod(numbers.size, HAND_SIZE)
    rules = Rules(players, gift="choose" if flags else "next") if 2 <= players <= MAX_PLAYERS else None
    if rules is None or numbers.shape != (rules.observation_size,):
        raise InputError(
            f"An observation is {HAND_SIZE} counts for each of 2 to {MAX_PLAYERS} players and, where gifts are chosen, "
            f"3 flags. This has the shape {numbers.shape}."
        )
    seat = whole_number("seat", seat, 0, players - 1)
    hands, _, gift = position_of(rules, checked_observations(rules, numbers[np.newaxis])[0])
    return Position(hands[-seat:] + hands[:-seat], seat, gift)


def to_observation(position: Position, seat: int | None = None, **rule_options: Any) -> Array:
    """What `seat`, by default the mover, sees of a position. Of the rule options only `gift` changes it."""
    if not isinstance(position, Position):
        raise InputError(f"Give a shapes_env.rules.Position, not {position!r:.60}.")
    counts = as_numbers(position.hands, "A position's hands")
    if counts.shape[1:] != (HAND_SIZE,) or not _are_counts(counts, np.inf):
        raise InputError(f"A hand is (circles, triangles, squares, octagons), and these are {position.hands!r:.80}.")
    rules = Rules.of(**{"num_players": len(counts)} | rule_options)
    if rules.num_players != len(counts):
        raise InputError(f"num_players is {rules.num_players}, and the position has {len(counts)} hands.")
    mover, gift = whole_number("to_move", position.to_move, 0, len(counts) - 1), position.gift
    if gift is not None:
        if not rules.gifts_are_chosen:
            raise InputError("A gift waits only where it is chosen: with three or more players, and gift='choose'.")
        gift = Shape(whole_number("gift", gift, 0, max(GIFT_OF_COST.values())))
        if counts[mover, gift] == 0:
            raise InputError(f"The mover has no {shape_name(gift)} to give.")
    seat = mover if seat is None else whole_number("seat", seat, 0, len(counts) - 1)
    return observe(rules, Position(tuple(map(tuple, counts.tolist())), mover, gift), seat)


def as_numbers(given: ArrayLike, name: str = "Observations") -> Array:
    try:
        return np.asarray(given, np.float32, order="C")
    except (TypeError, ValueError):
        hint = ' Take the entry "observation".' * isinstance(given, dict)
        raise InputError(f"{name} must be an array of numbers, not {given!r:.60}.{hint}") from None


def checked_observations(rules: Rules, given: ArrayLike) -> Array:
    """`(n, features)` float32, if these can be movers' observations."""
    observations = as_numbers(given)
    if observations.shape[1:] != (rules.observation_size,):
        table = f"{rules.num_players} players" + f" and gift={rules.gift!r}" * (rules.num_players > 2)
        raise InputError(
            f"Observations must have the shape (n, {rules.observation_size}) with {table}, not {observations.shape}."
        )
    if not _are_counts(observations, MAX_COUNT):
        raise InputError(f"Observations must be plain counts from 0 to {MAX_COUNT}.")
    flags = flags_of(observations)
    if (flags.sum(axis=1) > 1).any() or (flags > hands_of(observations)[:, 0, : flags.shape[1]]).any():
        raise InputError("A mover's observation flags at most one gift, and the mover holds that card.")
    return observations


def _are_counts(numbers: Array, most: float) -> bool:
    return bool((np.isfinite(numbers) & (numbers >= 0) & (numbers <= most) & (numbers == np.floor(numbers))).all())
