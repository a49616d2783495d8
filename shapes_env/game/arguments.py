"""Checks of the arguments, seeds and reset options that all the environments share."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError, one_of, suggestion, whole_number
from shapes_env.game.mix import is_random, read_values
from shapes_env.rule_options import Rules, option_named
from shapes_env.rules import SQUARE

MAX_CYCLES = 500
"""The default number of rounds before a game is truncated."""

# Together these keep every count and the turn counter inside the compiled code's int32.
_MAX_ROUNDS = 100_000_000
_MAX_START_COUNT = 1_000_000

RENDER_MODES = ["human", "ansi", "rgb_array"]
RENDER_FPS = 2
NO_GAME = "No game is in progress: call reset()."
_RESET_OPTIONS = ("hands", "to_move", "dice")


def read_rule_options(written: Mapping[str, Any]) -> dict[str, Any]:
    """Rule options that were written as text, with their types, and checked."""
    for key, value in written.items():
        option_named(key.lower())
        if isinstance(value, str) and (is_random(key.lower(), value) or len(read_values(key.lower(), value)) > 1):
            raise InputError(f"{key} takes one value here, not {value!r:.60}. Only a training run mixes several.")
    options = {key.lower(): option_named(key.lower()).kind.read(key.lower(), value) for key, value in written.items()}
    if len(options) < len(written):
        raise InputError(f"A rule option is given twice among {', '.join(written)}.")
    return options


def check_max_cycles(max_cycles: int | None) -> int:
    # PettingZoo's registry passes -1 or None for "not given".
    if max_cycles is None or max_cycles == -1:
        return MAX_CYCLES
    return whole_number("max_cycles", max_cycles, 1, _MAX_ROUNDS)


def check_max_episode_steps(steps: int | None) -> int | None:
    # To `gymnasium.make`, -1 means "no limit" too.
    return None if steps is None or steps == -1 else whole_number("max_episode_steps", steps, 1)


def check_illegal_action(illegal_action: str) -> str:
    return one_of("illegal_action", illegal_action, ("raise", "roll", "lose"))


def check_render_mode(render_mode: str | None) -> str | None:
    return None if render_mode is None else one_of("render_mode", render_mode, RENDER_MODES)


def check_seat(rules: Rules, seat: int | None) -> int | None:
    return None if seat is None else whole_number("seat", seat, 0, rules.num_players - 1)


def check_seed(seed: int | None) -> int | None:
    return None if seed is None else whole_number("seed", seed, 0)


class Start(NamedTuple):
    """Checked reset options. In a batch, each may have a leading axis with one entry a game."""

    hands: Array
    to_move: Array
    dice: Array

    def of(self, games: Array) -> "Start":
        """The options of some games of a batch."""
        return Start(
            self.hands[games] if self.hands.ndim == 3 else self.hands,
            self.to_move[games] if self.to_move.ndim == 1 else self.to_move,
            self.dice[games] if self.dice.ndim == 2 else self.dice,
        )


def read_start(rules: Rules, options: Mapping[str, Any] | None, num_games: int | None = None) -> Start | None:
    """Check reset options. None stands for the usual opening."""
    if options is None:
        return None
    if not isinstance(options, Mapping):
        raise InputError(f"Reset options must be a dict, not {options!r}.")
    for key in options:
        if key not in _RESET_OPTIONS:
            raise InputError(f"Unknown reset option {key!r}. {suggestion(key, _RESET_OPTIONS)}")
    if not options:
        return None

    def read(key: str, default: Any, shape: tuple[int, ...], low: int, high: int, wanted: str) -> Array:
        given = options.get(key, default)
        problem = InputError(f"The reset option {key!r} must be {wanted} from {low} to {high:,}: {given!r}")
        try:
            array = np.asarray(given)
        except ValueError:
            raise problem from None
        own = array.shape
        if array.ndim == len(shape) + 1 and own[0] == num_games:
            own = own[1:]
        if len(own) != len(shape) or any(want not in (-1, got) for want, got in zip(shape, own, strict=True)):
            raise problem
        if array.dtype.kind not in "iuf" or not ((array >= low) & (array <= high)).all() or (array % 1).any():
            raise problem
        return array.astype(np.int32)

    players = rules.num_players
    empty = np.zeros((players, 4))
    hands = read("hands", empty, empty.shape, 0, _MAX_START_COUNT, f"{players} hands of 4 whole numbers")
    if (hands[..., SQUARE] >= rules.goal).any():
        raise InputError(
            f"A game cannot start with {hands[..., SQUARE].max()} squares in a hand: {rules.goal} have won."
        )
    return Start(
        hands,
        read("to_move", 0, (), 0, players - 1, "a seat"),
        read("dice", [], (-1,), 1, 6, "a list of whole numbers"),
    )
