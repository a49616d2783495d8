"""A game as it was played: the rules, the players, and every action and die."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.engine.playouts import play_games
from shapes_env.engine.runner import Moves
from shapes_env.game.encoding import action_mask, observe
from shapes_env.game.policies import Policy, ask, draw
from shapes_env.game.state import Game, Move
from shapes_env.rendering.notebook import game_html
from shapes_env.rendering.text import labels, printable, status_text
from shapes_env.rule_options import Rules
from shapes_env.rules import (
    GIVE,
    ROLL,
    Position,
    Throw,
    exchange,
    give,
    needs_receiver,
    needs_third_die,
    opening,
    roll,
    winner,
)

MAX_NAME = 200


@dataclass(frozen=True)
class Record:
    """A game as it was played, from the opening on. It need not be finished.

    In a notebook it shows its last position and its moves.

    Attributes:
        rules: The game's rules.
        players: A name for each seat, from the one that moves first.
        moves: In order. Each has the position `before` it, the `action`, and for a roll the `throw`.
    """

    rules: Rules
    players: tuple[str, ...]
    moves: tuple[Move, ...] = ()

    @property
    def labels(self) -> list[str]:
        """The players' names, shortened and told apart, by seat."""
        return labels(self.players)

    @property
    def position(self) -> Position:
        """After the last move."""
        return position_after(self.rules, self.moves[-1]) if self.moves else opening(self.rules)

    @property
    def positions(self) -> list[Position]:
        """The opening, then the position after each move."""
        return [*(move.before for move in self.moves), self.position]

    @property
    def turns(self) -> list[int]:
        """Each move's turn, from 1. Choosing who gets a gift belongs to the turn of the roll."""
        return list(accumulate(int(move.before.gift is None) for move in self.moves))

    @property
    def winner(self) -> int | None:
        """The seat that won, from 0, or None in an unfinished game."""
        return winner(self.rules, self.position)

    @property
    def ending(self) -> str:
        """How the game ended, in words."""
        if self.winner is None:
            return "The game stopped with no winner."
        return status_text(self.rules, self.position, self.labels)

    def _repr_html_(self) -> str:
        return game_html(self.rules, self.moves, self.positions, self.labels, self.ending)


def position_after(rules: Rules, move: Move) -> Position:
    if move.throw is not None:
        return roll(rules, move.before, move.throw)
    return give(move.before, move.action - GIVE) if move.action > GIVE else exchange(rules, move.before, move.action)


def agent_action(policy: Policy, rules: Rules, position: Position, rng: np.random.Generator) -> int:
    view, mask = (part(rules, position, position.to_move)[None] for part in (observe, action_mask))
    return int(draw(ask(policy, rules, view, mask), rng)[0])


class RecordedGame:
    """One game, played a move at a time. Agents draw from a stream of their own, so a seed fixes the dice."""

    def __init__(self, rules: Rules, players: Sequence[str], seed: int | None = None) -> None:
        dice, self._draws = np.random.default_rng(seed).spawn(2)
        self._game = Game(rules)
        self._game.reset(dice)
        self.record = Record(rules, _names(players))

    @property
    def over(self) -> bool:
        """Won, or truncated as in the environments."""
        return self._game.over

    def play(self, action: int) -> Move:
        """An illegal action raises, and leaves the game as it was."""
        self._game.step(action)
        move = self._game.last_move
        assert move is not None
        self.record = Record(self.record.rules, self.record.players, (*self.record.moves, move))
        return move

    def play_for(self, policy: Policy) -> Move:
        return self.play(agent_action(policy, self._game.rules, self._game.position, self._draws))


def record_games(rules: Rules, lineup: Sequence[Policy], names: Sequence[str], count: int, seed: int) -> list[Record]:
    """Play a match of `count` games, which fits in one wave of `play_games`."""
    batches: list[Moves] = []

    def keep(moves: Moves, seats: Array) -> Array:
        batches.append(moves)
        return np.zeros(1)

    (_,) = play_games(rules, lineup, count, seed, keep)
    return records_of(rules, names, count, batches)


def records_of(rules: Rules, names: Sequence[str], count: int, batches: Sequence[Moves]) -> list[Record]:
    """The first `count` games of a match, from all their moves. `names` are its lineup's."""
    played: list[list[Move]] = [[] for _ in range(count)]
    positions = [opening(rules)] * count
    for moves in batches:
        for game, action, drawn in zip(
            moves.games.tolist(), moves.actions.tolist(), moves.throws.tolist(), strict=True
        ):
            before = positions[game]
            played[game].append(Move(before, action, _throw(rules, before, drawn) if action == ROLL else None))
            positions[game] = position_after(rules, played[game][-1])
    return [
        Record(rules, _names([names[(seat - first) % len(names)] for seat in range(len(names))]), tuple(its_moves))
        for first, its_moves in enumerate(played)
    ]


def _throw(rules: Rules, position: Position, drawn: list[int]) -> Throw:
    """The part of a compiled game's draws that the roll used."""
    first, second, third, receiver = drawn
    if needs_third_die(rules, position.hands[position.to_move], first, second):
        return Throw((first, second, third))
    return Throw((first, second), receiver if needs_receiver(rules, first, second) else 1)


def _names(players: Sequence[str]) -> tuple[str, ...]:
    return tuple(printable(name, MAX_NAME) for name in players)
