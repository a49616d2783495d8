"""A game as it was played: the rules, the players, and every action and die."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Self

import numpy as np

from shapes_env.agents.identity import without_folders
from shapes_env.agents.specs import NAMES, Spec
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
MAX_ROUNDS = 500
"""Where a game that is played a move at a time stops, since some rules and players never end one."""

PERSON = "human"


@dataclass(frozen=True)
class Record:
    """A game as it was played, from the opening on. It need not be finished.

    In a notebook it shows its last position and its moves.

    Attributes:
        rules: The game's rules.
        players: A name for each seat, from the one that moves first.
        moves: In order. Each has the position `before` it, the `action`, and for a roll the `throw`.
        agents: Who plays on in each seat: `"human"`, an agent's name, or None where that is not known. By default
            the player's name, if it is `human` or a built-in agent's.
    """

    rules: Rules
    players: tuple[str, ...]
    moves: tuple[Move, ...] = ()
    agents: tuple[str | None, ...] = ()

    def __post_init__(self) -> None:
        if not self.agents:
            known = tuple(name if name in (PERSON, *NAMES) else None for name in self.players)
            object.__setattr__(self, "agents", known)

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
    def over(self) -> bool:
        """Whether it cannot be played on: someone has won, or it has lasted 500 rounds."""
        whole_turns = sum(position.gift is None for position in self.positions[1:])
        return self.winner is not None or whole_turns >= MAX_ROUNDS * self.rules.num_players

    @property
    def ending(self) -> str:
        """How the game ended, in words."""
        if self.winner is not None:
            return status_text(self.rules, self.position, self.labels)
        if self.over:
            return f"The game stopped with no winner. At the table, the limit is {MAX_ROUNDS} rounds."
        return "The game stopped with no winner."

    def seating(self, seat: int, agent: str) -> Self:
        """The same game, with `agent` to play on in a seat. The seat's name then tells of both of its players."""
        name, before = self.players[seat], self.agents[seat]
        is_same_player = agent in (before, name) or (before, agent) == (None, PERSON)
        players, agents = list(self.players), list(self.agents)
        players[seat], agents[seat] = name if is_same_player else f"{name}, then {agent}", agent
        return replace(self, players=_names(players), agents=tuple(agents))

    def _repr_html_(self) -> str:
        return game_html(self.rules, self.moves, self.positions, self.labels, self.ending)


def new_record(rules: Rules, agents: Sequence[str | None], names: Sequence[str]) -> Record:
    """Before the first move. `agents` has a spec for each seat, or None for a person, who may have one of `names`."""
    seated = [PERSON if spec is None else agent_name(spec) for spec in agents]
    players = [
        (spec is None and name.strip()) or agent for spec, agent, name in zip(agents, seated, names, strict=True)
    ]
    return Record(rules, _names(players), agents=tuple(seated))


def agent_name(spec: str) -> str:
    """What a record calls an agent: its spec without folders. A file never passes for a built-in agent or a person."""
    if (parsed := Spec.parse(spec)).name is not None:
        return printable(str(parsed), MAX_NAME)
    name = without_folders(spec)
    return printable(f"./{name}" if name.partition(",")[0].strip().lower() in (PERSON, *NAMES) else name, MAX_NAME)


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
        self._game, self._seed = Game(rules), seed
        self.resume(Record(rules, _names(players)))

    def resume(self, record: Record) -> None:
        """Stand where a record under the same rules ends. Not even the same seed throws its dice again."""
        stream = (len(record.moves),) if record.moves else ()
        dice, self._draws = np.random.default_rng(np.random.SeedSequence(self._seed, spawn_key=stream)).spawn(2)
        self._game.reset(dice)
        self._game.position, self.record = record.position, record

    @property
    def over(self) -> bool:
        return self.record.over

    def play(self, action: int) -> Move:
        """An illegal action raises, and leaves the game as it was."""
        self._game.step(action)
        move = self._game.last_move
        assert move is not None
        self.record = replace(self.record, moves=(*self.record.moves, move))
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
    names = [agent_name(name) for name in names]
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
        Record(rules, tuple(names[(seat - first) % len(names)] for seat in range(len(names))), tuple(its_moves))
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
