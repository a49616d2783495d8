"""Game records as JSON. Reading one replays it, so only a game that could have happened is accepted."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from shapes_env.base.documents import Document, KeyPath, read_document
from shapes_env.base.errors import InputError, check_version, suggestion
from shapes_env.base.scalars import to_int
from shapes_env.game.arguments import read_rule_options
from shapes_env.game.messages import refusal
from shapes_env.game.state import Move
from shapes_env.game.stored_rules import stored_options, version_for
from shapes_env.records.record import MAX_NAME, Record, position_after
from shapes_env.rendering.text import labels
from shapes_env.rule_options import Rules
from shapes_env.rules import (
    FACES,
    ROLL,
    Position,
    Throw,
    legal_actions,
    needs_receiver,
    needs_third_die,
    opening,
    winner,
)

FORMAT = "shapes-game"
FORMAT_VERSION = 2
MAX_MOVES = 10_000


def record_text(record: Record) -> str:
    """JSON, with one move to a line."""
    head = {
        "format": FORMAT,
        "version": version_for(record.rules),
        "rules": stored_options(record.rules),
        "players": record.players,
        "winner": record.winner,
    }
    lines = "".join(f'  "{key}": {json.dumps(value)},\n' for key, value in head.items())
    moves = ",".join(f"\n    {json.dumps(_written(record.rules, move))}" for move in record.moves)
    return f'{{\n{lines}  "moves": [{moves}\n  ]\n}}\n'


def _written(rules: Rules, move: Move) -> dict[str, Any]:
    written: dict[str, Any] = {"seat": move.before.to_move, "action": move.action}
    if move.throw is not None:
        written["dice"] = move.throw.dice
        if needs_receiver(rules, *move.throw.dice[:2]):
            written["receiver"] = (move.before.to_move + move.throw.receiver) % rules.num_players
    return written


def read_record(path: str | os.PathLike[str]) -> Record:
    """The game in a record file. Reading replays it, and an error names the line and the turn.

    Args:
        path: A file from `shapes play`, the browser or `shapes evaluate --save`.
    """
    return _Reader(read_document(Path(os.path.expanduser(path)))).record()  # noqa: PTH111


class _Reader:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.turn: int | None = None

    def refuse(self, path: KeyPath, cause: str) -> NoReturn:
        turn = "" if self.turn is None else f", turn {self.turn}"
        raise InputError(f"{self.document.where(path)}{turn}: {cause.rstrip('.')}{'.' * (cause[-1] != '?')}")

    def record(self) -> Record:
        data = self.document.data
        if not isinstance(data, dict) or str(data.get("format")).strip().lower() != FORMAT:
            self.refuse((), f'this is not a game record: it lacks "format": "{FORMAT}"')
        check_version(self.document.source, self.number(("version",), data.get("version")), FORMAT_VERSION)
        self.check_keys((), data, ("format", "version", "rules", "players", "winner", "moves"))
        if "moves" not in data:
            self.refuse((), "a record needs its moves")
        players = self.players(data.get("players"))
        rules = self.rules(data.get("rules") or {}, len(players))
        record = Record(rules, players, self.moves(rules, labels(players), data["moves"] or []))
        if "winner" in data:
            stated = None if data["winner"] is None else self.number(("winner",), data["winner"])
            if stated != record.winner:
                found = "nobody wins" if record.winner is None else f"seat {record.winner} wins"
                self.refuse(("winner",), f"the winner is given as {json.dumps(stated)}, but by the moves {found}")
        return record

    def check_keys(self, path: KeyPath, given: dict[str, Any], known: Sequence[str]) -> None:
        for key in given:
            if key not in known:
                self.refuse((*path, key), f"unknown key {key!r:.40}. {suggestion(key, known)}")

    def number(self, path: KeyPath, given: Any, name: str = "") -> int:
        try:
            number = to_int(given)
        except InputError as error:
            self.refuse(path, f"{name or path[-1]}: {error}")
        if abs(number) > 10**9:
            self.refuse(path, f"{name or path[-1]}: {given} is too large")
        return number

    def players(self, given: Any) -> tuple[str, ...]:
        if not isinstance(given, list):
            self.refuse(("players",), "players must be a list of names, one for each seat")
        for seat, name in enumerate(given):
            if not isinstance(name, str) or not name.strip() or len(name) > MAX_NAME:
                self.refuse(("players", seat), f"a player's name is text of 1 to {MAX_NAME} characters")
        return tuple(given)

    def rules(self, given: Any, players: int) -> Rules:
        if not isinstance(given, dict):
            self.refuse(("rules",), 'rules must be a mapping, such as {"goal": 9}')
        try:
            rules = Rules.of(**{"num_players": players} | read_rule_options(given))
        except InputError as error:
            self.refuse(("rules",), str(error))
        if rules.num_players != players:
            self.refuse(("players",), f"the rules are for {rules.num_players} players, and {players} are named")
        return rules

    def moves(self, rules: Rules, names: Sequence[str], given: Any) -> tuple[Move, ...]:
        if not isinstance(given, list):
            self.refuse(("moves",), "moves must be a list")
        if len(given) > MAX_MOVES:
            self.refuse(("moves",), f"{len(given):,} moves are more than the limit of {MAX_MOVES:,}")
        moves: list[Move] = []
        position, self.turn = opening(rules), 0
        for index, written in enumerate(given):
            self.turn += position.gift is None
            if (seat := winner(rules, position)) is not None:
                self.refuse(("moves", index), f"{names[seat]} has already won")
            moves.append(self.move(("moves", index), written, rules, position, names[position.to_move]))
            position = position_after(rules, moves[-1])
        self.turn = None
        return tuple(moves)

    def move(self, path: KeyPath, given: Any, rules: Rules, position: Position, mover: str) -> Move:
        if not isinstance(given, dict):
            self.refuse(path, 'a move is a mapping, such as {"seat": 0, "action": 0, "dice": [1, 3]}')
        self.check_keys(path, given, ("seat", "action", "dice", "receiver"))
        if "seat" in given and (seat := self.number((*path, "seat"), given["seat"])) != position.to_move:
            self.refuse(path, f"seat {position.to_move} is to move, not seat {seat}")
        action = self.number((*path, "action"), given.get("action"))
        if not 0 <= action < rules.num_actions:
            self.refuse(path, f"actions are 0 to {rules.num_actions - 1}, not {action}")
        if action not in legal_actions(rules, position):
            self.refuse(path, refusal(rules, position, action, mover))
        if action == ROLL:
            return Move(position, action, self.throw(path, given, rules, position))
        if given.get("dice") or given.get("receiver"):
            self.refuse(path, "only a roll has dice or a receiver")
        return Move(position, action, None)

    def throw(self, path: KeyPath, given: dict[str, Any], rules: Rules, position: Position) -> Throw:
        if not isinstance(given.get("dice"), list) or len(given["dice"]) not in (2, 3):
            self.refuse(path, "a roll needs a list of two or three dice")
        dice = tuple(self.number((*path, "dice"), die, "a die") for die in given["dice"])
        if any(die not in FACES for die in dice):
            self.refuse(path, f"a die shows 1 to 6, so the dice {list(dice)} are impossible")
        third = needs_third_die(rules, position.hands[position.to_move], dice[0], dice[1])
        if len(dice) != 2 + third:
            self.refuse(path, f"{dice[0]}-{dice[1]} takes {'a' if third else 'no'} third die here")
        if not needs_receiver(rules, *dice[:2]):
            if given.get("receiver") is not None:
                self.refuse(
                    path, "only a double that costs a gift, under gift=random with three or more, has a receiver"
                )
            return Throw(dice)
        receiver = self.number((*path, "receiver"), given.get("receiver"))
        if not 0 <= receiver < rules.num_players or receiver == position.to_move:
            self.refuse(path, f"the receiver must be another player's seat, not {receiver}")
        return Throw(dice, (receiver - position.to_move) % rules.num_players)
