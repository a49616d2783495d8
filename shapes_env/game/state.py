"""One game in progress: the rules, with dice, a clock and a way to treat illegal actions."""

from typing import Any, NamedTuple

import numpy as np

from shapes_env.base.errors import InputError, whole_number
from shapes_env.game.arguments import MAX_CYCLES, Start, check_illegal_action, check_max_cycles
from shapes_env.game.messages import refusal
from shapes_env.rule_options import Rules
from shapes_env.rules import (
    FACES,
    GIVE,
    ROLL,
    Position,
    Throw,
    exchange,
    give,
    legal_actions,
    needs_receiver,
    needs_third_die,
    opening,
    roll,
    winner,
)

# One call to the generator costs as much as a whole turn, so dice are drawn many at a time.
_DICE_AT_ONCE = 128
_TWO_DICE = {first: {second: Throw((first, second)) for second in FACES} for first in FACES}


class Move(NamedTuple):
    """One move of a game."""

    before: Position
    """The position that it was played in."""
    action: int
    """The environment's action."""
    throw: Throw | None
    """The dice. None unless the action was a roll."""


class Game:
    """`rewards`, by seat, are zero until the game is `terminated`."""

    def __init__(self, rules: Rules, max_cycles: int | None = MAX_CYCLES, illegal_action: str = "raise") -> None:
        self.rules = rules
        self.max_cycles = check_max_cycles(max_cycles)
        self.illegal_action = check_illegal_action(illegal_action)
        self.reset(np.random.default_rng())

    def reset(self, rng: np.random.Generator, start: Start | None = None) -> None:
        self.rng = rng
        if start is None:
            self.position = opening(self.rules)
            self._dice: list[int] = []
        else:
            self.position = Position(tuple(map(tuple, start.hands.tolist())), int(start.to_move))
            self._dice = start.dice[::-1].tolist()
        self._drawn = 0
        """How many of the first `_dice` came from `rng`. Preset ones follow them, and dice are taken from the end."""
        self.turns = 0
        self.terminated = self.truncated = self.over = False
        self.rewards = (0.0,) * self.rules.num_players
        self._last: tuple[Position, int, Throw | None] | None = None

    def seed(self, rng: np.random.Generator) -> None:
        """Take all further dice from `rng`, after any that were preset."""
        del self._dice[: self._drawn]
        self.rng, self._drawn = rng, 0

    def forget_dice(self) -> None:
        """Drop the dice that were preset or drawn ahead, so that the next throw comes from `rng`."""
        self._dice = []

    @property
    def last_move(self) -> Move | None:
        return None if self._last is None else Move(*self._last)

    def check_in_space(self, action: Any) -> int:
        return whole_number("An action", action, 0, self.rules.num_actions - 1)

    def step(self, action: Any) -> bool:
        """Play the mover's action, and tell whether it was illegal. An error leaves the game unchanged."""
        rules, before = self.rules, self.position
        if type(action) is not int or not 0 <= action < rules.num_actions:
            action = self.check_in_space(action)
        plain_roll = action == ROLL and before.gift is None
        illegal = not plain_roll and action not in legal_actions(rules, before)
        if illegal:
            if self.illegal_action == "raise":
                raise InputError(refusal(rules, before, action))
            if self.illegal_action == "lose":
                self._finish(before.to_move, -1.0)
                return True
            action = legal_actions(rules, before)[0]

        throw = None
        if action == ROLL:
            throw = self._throw()
            after = roll(rules, before, throw)
        elif action > GIVE:
            after = give(before, action - GIVE)
        else:
            after = exchange(rules, before, action)
        self.position, self._last = after, (before, action, throw)

        self.turns += after.gift is None
        if (seat := winner(rules, after)) is not None:
            self._finish(seat, 1.0)
        elif self.turns >= self.max_cycles * rules.num_players:
            self.truncated = self.over = True
        return illegal

    def _finish(self, seat: int, reward: float) -> None:
        players = self.rules.num_players
        self.rewards = tuple(reward if other == seat else -reward / (players - 1) for other in range(players))
        self.terminated = self.over = True

    def _throw(self) -> Throw:
        supply = self._dice
        if len(supply) < 3:
            supply[:0] = self.rng.integers(1, 7, _DICE_AT_ONCE).tolist()
            self._drawn += _DICE_AT_ONCE
        first, second = supply.pop(), supply.pop()
        if first != second:
            return _TWO_DICE[first][second]
        if needs_third_die(self.rules, self.position.hands[self.position.to_move], first, second):
            return Throw((first, second, supply.pop()))
        if needs_receiver(self.rules, first, second):
            return Throw((first, second), int(self.rng.integers(1, self.rules.num_players)))
        return Throw((first, second))
