"""The kernels of `Runner`: games in which each seat has its own player, so that not all move at once."""

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.engine.kernels.built_ins import RANDOM, choose
from shapes_env.engine.kernels.dice import digit, next_fraction
from shapes_env.engine.kernels.jit import inlined, kernel
from shapes_env.engine.kernels.layout import (
    FORFEITED,
    LANES,
    NO_GIFT,
    RUNNING,
    WAIT,
    WON,
    Block,
    Int,
    Setup,
    flag_column,
    hand_column,
    hand_of,
    setup_in,
)
from shapes_env.engine.kernels.step import restart, reward_of, step_block
from shapes_env.engine.kernels.turn import is_legal, turn_rules
from shapes_env.game.encoding import MAX_COUNT
from shapes_env.rules import GIVE

CALLER = -1
"""In `seating`, a seat whose actions come from outside the runner."""

OVER = -2
"""In `waiting_on`, a game that has ended."""

NOT_COMPILED = -1
"""In `codes`, a policy that Python must call."""


@inlined
def _observe(block: Block, setup: Setup, lane: int, seats_on: Int, observation: Array) -> None:
    """Write the observation of the player `seats_on` from the mover."""
    for place in range(setup.num_players):
        for shape in range(4):
            observation[hand_column(place, shape)] = min(block.hands[seats_on, shape, lane], MAX_COUNT)
        seats_on = seats_on + 1 if seats_on + 1 < setup.num_players else 0
    if setup.chosen_gifts:
        for shape in range(3):
            observation[flag_column(setup.num_players, shape)] = block.gift[lane] == shape


@inlined
def _mask(block: Block, setup: Setup, lane: int, seats_on: Int, mask: Array) -> None:
    rules, hand = turn_rules(setup), hand_of(block, seats_on, lane)
    gift = block.gift[lane] if seats_on == 0 else NO_GIFT
    for action in range(GIVE + 1):  # a loop of fixed length is unrolled, and each action's test then shrinks
        mask[action] = is_legal(rules, hand, gift, action)
    for action in range(GIVE + 1, len(mask)):
        mask[action] = is_legal(rules, hand, gift, action)


@inlined
def _random_action(block: Block, setup: Setup, lane: int, mask: Array) -> int:
    _mask(block, setup, lane, 0, mask)
    rank, _ = digit(next_fraction(block, lane, True), mask.sum())
    action = -1
    while rank > 0:
        action += 1
        rank -= mask[action]
    return action


@kernel
def observe(blocks: Array, setups: Array, games: Array, seats: Array, observations: Array, masks: Array) -> None:
    """Write what `seats` see in `games`. A negative seat stands for the mover."""
    for row in range(len(games)):
        index, lane = games[row] // LANES, games[row] % LANES
        block, setup = blocks[index], setup_in(setups, index, lane)
        seats_on = 0 if seats[row] < 0 else (seats[row] - block.to_move[lane]) % setup.num_players
        _observe(block, setup, lane, seats_on, observations[row])
        _mask(block, setup, lane, seats_on, masks[row])


@kernel
def rewards_of(blocks: Array, setups: Array, games: Array) -> Array:
    """`(len(games), players)` rewards by seat. They are zero unless the game is WON or FORFEITED."""
    rewards = np.zeros((len(games), setup_in(setups, 0, 0).num_players), np.float32)
    for row in range(len(games)):
        index, lane = games[row] // LANES, games[row] % LANES
        block, setup = blocks[index], setup_in(setups, index, lane)
        for seats_on in range(setup.num_players):
            seat = (block.to_move[lane] + seats_on) % setup.num_players
            if block.status[lane] == WON:
                rewards[row, seat] = reward_of(block, setup, lane, seats_on)
            elif block.status[lane] == FORFEITED:
                rewards[row, seat] = -1.0 if seats_on == 0 else 1.0 / (setup.num_players - 1)
    return rewards


@kernel
def restart_games(blocks: Array, setups: Array, games: Array) -> None:
    for game in games:
        restart(blocks[game // LANES], setup_in(setups, 0, 0), game % LANES)


@kernel
def play_seated(
    blocks: Array,
    setups: Array,
    preset_dice: Array,
    dice_used: Array,
    seating: Array,
    codes: Array,
    actions: Array,
    waiting_on: Array,
    log: Array,
    log_observations: Array,
) -> tuple[int, bool]:
    """Play the `actions` that are not WAIT, then the built-in players until no game waits on one.

    `waiting_on` gets each game's next player. If `log` has rows, each move fills one with game, seat, action,
    three dice and receiver, and `log_observations` with what the mover saw. Returns the number of rows filled, and
    whether all was played: a full log stops the work early, and a further call goes on with it.
    """
    table = setup_in(setups, 0, 0)
    observation = np.empty(log_observations.shape[1], np.float32)
    mask = np.empty(GIVE + (table.num_players if table.chosen_gifts else 1), np.int8)
    logged = 0
    for index in range(len(blocks)):
        block, first = blocks[index], index * LANES
        lanes = min(LANES, len(actions) - first)
        while True:
            if len(log) > 0 and logged + lanes > len(log):
                return logged, False
            moves, log_start = 0, logged
            for lane in range(lanes):
                game, setup = first + lane, setup_in(setups, index, lane)
                player = seating[game, block.to_move[lane]] if block.status[lane] == RUNNING else OVER
                action = actions[game] if player != OVER else WAIT
                if action == WAIT and player >= 0 and codes[player] == RANDOM:
                    action = _random_action(block, setup, lane, mask)
                elif action == WAIT and player >= 0 and codes[player] != NOT_COMPILED:
                    _observe(block, setup, lane, 0, observation)
                    action = choose(codes[player], setup, observation)
                block.action[lane], actions[game], waiting_on[game] = action, WAIT, player
                moves += action != WAIT
                if len(log) > 0 and action != WAIT:
                    log[logged, 0], log[logged, 1], log[logged, 2] = game, block.to_move[lane], action
                    _observe(block, setup, lane, 0, log_observations[logged])
                    logged += 1
            if moves == 0:
                break
            step_block(blocks, index, setups, preset_dice, dice_used)
            for row in range(log_start, logged):
                lane = log[row, 0] - first
                for die in range(3):
                    log[row, 3 + die] = block.dice[die, lane]
                log[row, 6] = max(block.receiver[lane], 1)
    return logged, True
