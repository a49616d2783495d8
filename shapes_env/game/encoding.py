"""Positions as the arrays that learners see: observations, masks and their spaces.

An observation is the observer's hand, the other hands in playing order and then, where gifts are chosen, a flag
for each shape that may be waiting. Only this module knows at which columns those lie.
"""

from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError, whole_number
from shapes_env.game.messages import shape_name
from shapes_env.game.rule_list import MOST_OF_RULES, RuleList
from shapes_env.game.stamp import Stamp
from shapes_env.rule_options import MAX_PLAYERS, Rules
from shapes_env.rules import CIRCLE, GIFT_OF_COST, GIVE, PAID_IN, SQUARE, TRIANGLE, Position, Shape, legal_actions

HAND_SIZE = len(Shape)

MAX_COUNT = 255
"""Larger counts are reported as this, so that the observation space is finite."""

_FLOAT32 = np.dtype(np.float32)
_GIFT_FLAGS = {None: (0, 0, 0), CIRCLE: (1, 0, 0), TRIANGLE: (0, 1, 0), SQUARE: (0, 0, 1)}
_KNOWN_MASKS: dict[tuple[int, ...], Array] = {}


def hand_column(seats_on: int, shape: int) -> int:
    """Where an observation counts a shape in the hand `seats_on` from the observer's."""
    return HAND_SIZE * seats_on + shape


def flag_column(players: int, shape: int) -> int:
    """Where an observation flags that a card of this shape waits to be given."""
    return HAND_SIZE * players + shape


def hands_of(observations: Array) -> Array:
    """A `(..., players, 4)` view of the hands in observations, the observer's first."""
    players = observations.shape[-1] // HAND_SIZE
    return observations[..., : HAND_SIZE * players].reshape(*observations.shape[:-1], players, HAND_SIZE)


def flags_of(observations: Array) -> Array:
    """A `(..., 3)` view of the gift flags in observations. It is `(..., 0)` where gifts are not chosen."""
    players = observations.shape[-1] // HAND_SIZE
    return observations[..., HAND_SIZE * players :]


def observations_of(rules: Rules, *hands: ArrayLike) -> Array:
    """`(n, features)` observations with no gift waiting. Give one hand, or `n`, for each seat from the observer's.

    Seats that are left out hold nothing.
    """
    by_seat = np.broadcast_arrays(*(np.atleast_2d(np.asarray(hand)) for hand in hands))
    observations = np.zeros((len(by_seat[0]), rules.observation_size), np.float32)
    for seats_on, hand in enumerate(by_seat):
        hands_of(observations)[:, seats_on] = hand
    return observations


def observation_space(games: RuleList, illegal_action: str | None = None) -> spaces.Box:
    """An environment gives its `illegal_action`, and so gets a space with its stamp."""
    high = np.ones(games.first.observation_size, np.float32)
    hands_of(high)[:] = MAX_COUNT
    if games.observed:
        high = np.append(high, np.array(MOST_OF_RULES, np.float32))
    space = spaces.Box(np.zeros_like(high), high)
    if illegal_action is not None:
        Stamp(games, illegal_action).put_on(space)
    return space


def observe(rules: Rules, position: Position, seat: int) -> Array:
    """A new float32 vector: the hand at `seat`, the others in playing order, then any gift flags."""
    hands = position.hands
    numbers = sum(hands[seat:] + hands[:seat], ())
    if rules.gifts_are_chosen:
        numbers += _GIFT_FLAGS[position.gift]
    if sum(numbers) > MAX_COUNT:  # quicker than max, and nearly as rare
        numbers = tuple(min(number, MAX_COUNT) for number in numbers)
    return np.array(numbers, _FLOAT32)


def action_mask(rules: Rules, position: Position, seat: int) -> Array:
    """A new int8 mask: the legal actions of the mover, or what a waiting player's hand allows."""
    hands, mover, gift = position
    if gift is not None and seat == mover:
        return _mask(rules, position)
    # `legal_actions` is slow, and its answer depends only on which prices the hand can pay.
    (circles, triangles, squares, _), prices = hands[seat], rules.prices
    means = rules.num_actions, circles >= prices[0], triangles >= prices[1], squares >= prices[2]
    if (mask := _KNOWN_MASKS.get(means)) is None:
        mask = _KNOWN_MASKS[means] = _mask(rules, Position(hands, seat))
    return mask.copy()


def _mask(rules: Rules, position: Position) -> Array:
    mask = np.zeros(rules.num_actions, np.int8)
    mask[legal_actions(rules, position)] = 1
    return mask


def masks_of(rules: Rules, observations: Array) -> Array:
    """The `(n, actions)` masks that go with movers' observations: `legal_actions` for a batch."""
    masks = np.ones((len(observations), rules.num_actions), np.int8)
    for action, shape in PAID_IN.items():
        masks[:, action] = observations[:, shape] >= rules.prices[shape]
    if rules.gifts_are_chosen:
        giving = flags_of(observations).any(axis=1)
        masks[giving, : GIVE + 1] = 0
        masks[~giving, GIVE + 1 :] = 0
    return masks


def position_of(rules: Rules, observation: Array) -> Position:
    """The position that a mover's observation shows, with that player in seat 0."""
    counts = hands_of(observation).astype(int).tolist()
    flags = flags_of(observation)
    return Position(tuple(map(tuple, counts)), 0, Shape(int(flags.argmax())) if flags.any() else None)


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
