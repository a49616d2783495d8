"""How games lie in memory.

Games are stored in blocks of `LANES`, with one int32 array for each count. The compiler knows every offset
within a block, so a loop over its lanes that has no branches becomes vector instructions.
"""

from typing import Any, TypeAlias

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.engine.kernels.jit import inlined
from shapes_env.game import encoding
from shapes_env.game.arguments import MAX_CYCLES
from shapes_env.rule_options import MAX_PLAYERS, OPTIONS, Rules
from shapes_env.rules import CIRCLE, OCTAGON, SQUARE, TRIANGLE

LANES = 128

NO_GIFT = -1
WAIT = -1
"""The action of a game that sits a step out."""

RUNNING, WON, TRUNCATED, FORFEITED, UNUSED = range(5)

BLOCK = np.dtype(
    [
        ("stream", np.uint32, (4, LANES)),  # each game's own generator
        ("to_move", np.int32, LANES),
        ("gift", np.int32, LANES),  # the shape waiting to be given, or NO_GIFT
        ("turns", np.int32, LANES),
        ("status", np.int32, LANES),
        ("action", np.int32, LANES),  # what the next step plays
        ("dice", np.int32, (3, LANES)),
        ("receiver", np.int32, LANES),  # in seats on from the giver
        ("hands", np.int32, (MAX_PLAYERS, 4, LANES)),  # the mover's first, then in playing order
    ]
)

Block: TypeAlias = Any
"""One record of the dtype `BLOCK`."""

Int: TypeAlias = Any
"""An integer in a kernel. numba widens arithmetic to 64 bits, so the hot loops cast results back."""

Counts: TypeAlias = tuple[Int, Int, Int, Int]
"""A hand in a kernel."""

Setup: TypeAlias = Any
"""A record like the one in the array that `setup_of` returns."""

hand_column = inlined(encoding.hand_column)
flag_column = inlined(encoding.flag_column)

_DERIVED = {"chosen_gifts": np.bool_, "receivers": np.int32, "max_turns": np.int32}
_SETUP = np.dtype([*((name, np.int32) for name in OPTIONS), *_DERIVED.items()], align=True)


@inlined
def hand_of(block: Block, seats_on: Int, lane: int) -> Counts:
    hands = block.hands
    return (
        hands[seats_on, CIRCLE.value, lane],
        hands[seats_on, TRIANGLE.value, lane],
        hands[seats_on, SQUARE.value, lane],
        hands[seats_on, OCTAGON.value, lane],
    )


@inlined
def setup_in(setups: Array, index: Int, lane: Int) -> Setup:
    """A game's rules. `setups` has one for all games, or is `(blocks, LANES)` with one table and any other rules.

    numba compiles each kernel once for either, so games that share their rules pay nothing for this choice.
    """
    if setups.ndim == 1:
        return setups[0]
    return setups[index, lane]


def setup_of(rules: Rules, max_cycles: int = MAX_CYCLES) -> Array:
    """The rules as plain numbers, in an array: numba takes one in faster than a named tuple.

    Each rule option is there under its own name, as its kind encodes it.
    """
    setup = np.zeros(1, _SETUP)
    for name, option in OPTIONS.items():
        setup[name] = option.kind.encode(getattr(rules, name))
    setup["chosen_gifts"] = rules.gifts_are_chosen
    setup["receivers"] = rules.num_players - 1 if rules.gifts_are_random else 1  # of a gift that is not chosen
    setup["max_turns"] = max_cycles * rules.num_players
    return setup
