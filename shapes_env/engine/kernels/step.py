"""One decision in each game of a block."""

from numpy import int32

from shapes_env.base.arrays import Array
from shapes_env.engine.kernels.dice import throw_dice, use_preset_dice
from shapes_env.engine.kernels.jit import inlined, kernel
from shapes_env.engine.kernels.layout import (
    LANES,
    NO_GIFT,
    RUNNING,
    TRUNCATED,
    WAIT,
    WON,
    Block,
    Counts,
    Int,
    Setup,
    hand_of,
    setup_in,
)
from shapes_env.engine.kernels.turn import after_exchange, after_roll, gift_owed, pick, turn_rules
from shapes_env.rules import CIRCLE, GIVE, OCTAGON, ROLL, SQUARE, TRIANGLE


@inlined
def _set_hand(block: Block, seats_on: Int, lane: int, hand: Counts) -> None:
    hands = block.hands
    hands[seats_on, CIRCLE.value, lane] = hand[0]
    hands[seats_on, TRIANGLE.value, lane] = hand[1]
    hands[seats_on, SQUARE.value, lane] = hand[2]
    hands[seats_on, OCTAGON.value, lane] = hand[3]


@inlined
def _with_card(hand: Counts, shape: Int, change: int) -> Counts:
    circles, triangles, squares, octagons = hand
    return (
        int32(circles + pick(shape == CIRCLE.value, change, 0)),
        int32(triangles + pick(shape == TRIANGLE.value, change, 0)),
        int32(squares + pick(shape == SQUARE.value, change, 0)),
        octagons,
    )


@inlined
def _either(condition: bool, hand: Counts, other: Counts) -> Counts:
    return (
        pick(condition, hand[0], other[0]),
        pick(condition, hand[1], other[1]),
        pick(condition, hand[2], other[2]),
        pick(condition, hand[3], other[3]),
    )


@inlined
def _play_movers(block: Block, setups: Array, index: int) -> None:
    """Change each mover's hand and the clock.

    Afterwards `receiver` is 0 in the games whose turn has not passed. In the others, `gift` is the card, if
    any, that has left the mover's hand and has yet to arrive.
    """
    setup = setup_in(setups, index, 0)
    rules, chosen = turn_rules(setup), setup.chosen_gifts
    players, goal, max_turns = setup.num_players, setup.goal, setup.max_turns
    for lane in range(LANES):
        if setups.ndim == 2:
            rules, goal = turn_rules(setups[index, lane]), setups[index, lane].goal
        action, hand = block.action[lane], hand_of(block, 0, lane)
        first, second, third = block.dice[0, lane], block.dice[1, lane], block.dice[2, lane]
        rolls = action == ROLL
        gift = pick(rolls, gift_owed(rules, hand, first, second), block.gift[lane])
        passes = (action != WAIT) & ~(chosen & rolls & (gift != NO_GIFT))
        hand = _either(rolls, after_roll(rules, hand, first, second, third), after_exchange(rules, hand, action))
        hand = _with_card(hand, pick(passes, gift, NO_GIFT), -1)
        _set_hand(block, 0, lane, hand)
        block.gift[lane] = gift
        block.receiver[lane] = pick(passes, pick(action > GIVE, action - GIVE, block.receiver[lane]), 0)

        to_move, turns = int32(block.to_move[lane] + passes), int32(block.turns[lane] + passes)
        block.to_move[lane] = pick(to_move == players, 0, to_move)
        block.turns[lane] = turns
        ending = pick(hand[SQUARE.value] >= goal, WON, pick(turns >= max_turns, TRUNCATED, RUNNING))
        block.status[lane] |= pick(passes, ending, RUNNING)


@inlined
def _pass_turn(block: Block, setups: Array, index: int, seats_on: int) -> None:
    """Hand over any gift to the player `seats_on`, and move that hand one place up."""
    goal = setup_in(setups, index, 0).goal
    for lane in range(LANES):
        if setups.ndim == 2:
            goal = setups[index, lane].goal
        receiver = block.receiver[lane]
        hand = _with_card(hand_of(block, seats_on, lane), pick(receiver == seats_on, block.gift[lane], -1), 1)
        movers = hand_of(block, seats_on - 1, lane)
        _set_hand(block, seats_on - 1, lane, _either(receiver > 0, hand, movers))
        _set_hand(block, seats_on, lane, _either(receiver > 0, movers, hand))
        block.status[lane] = pick(hand[SQUARE.value] >= goal, WON, block.status[lane])


@kernel
def step_block(blocks: Array, index: int, setups: Array, preset_dice: Array, dice_used: Array) -> None:
    """Play `action`, which is legal or WAIT, in each game of a block. A finished game stays as it ended."""
    block, setup = blocks[index], setup_in(setups, index, 0)
    throw_dice(block, setup)
    if preset_dice.shape[1] > 0:
        use_preset_dice(block, setups, index, preset_dice, dice_used)
    _play_movers(block, setups, index)
    # Spelled out, because only constant seats let the compiler see that two hands never overlap.
    _pass_turn(block, setups, index, 1)
    if setup.num_players > 2:
        _pass_turn(block, setups, index, 2)
    if setup.num_players > 3:
        _pass_turn(block, setups, index, 3)
    if setup.num_players > 4:
        _pass_turn(block, setups, index, 4)
    if setup.num_players > 5:
        _pass_turn(block, setups, index, 5)
    for lane in range(LANES):
        block.gift[lane] |= pick(block.receiver[lane] > 0, NO_GIFT, 0)


@inlined
def reward_of(block: Block, setup: Setup, lane: int, seats_on: Int) -> float:
    """What a game that is WON pays the player `seats_on` from its mover."""
    won = block.hands[seats_on, SQUARE.value, lane] >= setup.goal
    return 1.0 if won else -1.0 / (setup.num_players - 1)


@inlined
def restart(block: Block, setup: Setup, lane: int) -> None:
    for seats_on in range(setup.num_players):
        _set_hand(block, seats_on, lane, (int32(0), int32(0), int32(0), int32(0)))
    block.to_move[lane] = block.turns[lane] = 0
    block.gift[lane] = NO_GIFT
    block.status[lane] = RUNNING
