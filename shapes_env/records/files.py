"""Game records as JSON. Reading one replays it, so only a game that could have happened is accepted."""

import json
import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from shapes_env.base.documents import Document, KeyPath, lowered, parse_document, read_bytes
from shapes_env.base.errors import InputError, check_version
from shapes_env.base.schema import Count, Section, converted, validated
from shapes_env.game.arguments import read_rule_options
from shapes_env.game.messages import refusal
from shapes_env.game.state import Move
from shapes_env.migrations import RECORD_VERSION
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
MAX_MOVES = 150_000

_Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME)]


class _WrittenMove(Section):
    seat: Count | None = None
    action: Count
    dice: tuple[Count, ...] | None = None
    receiver: Count | None = None


class _WrittenGame(Section):
    format: str
    version: Count
    rules: dict[str, Any] | None = None
    players: tuple[_Name, ...]
    agents: tuple[_Name | None, ...] | None = None
    winner: Count | None = None
    moves: list[Any] | None = Field(max_length=MAX_MOVES)
    """Each is checked as it is replayed, when its turn is known."""


def record_text(record: Record) -> str:
    """JSON, with one move to a line."""
    head = {
        "format": FORMAT,
        "version": RECORD_VERSION,
        "rules": record.rules.as_dict(),
        "players": record.players,
        "agents": record.agents,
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
    """The game in a file from `shapes play`, the browser or `shapes evaluate --save`.

    Reading replays it, and an error names the line and the turn.
    """
    file = Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises on an unknown user)
    return parse_record(read_bytes(file), str(file))


def parse_record(content: bytes, name: str) -> Record:
    """The content is JSON, unless `name` says YAML."""
    document = parse_document(content, name, usually_json=True)
    head = {lowered(key): value for key, value in document.data.items()} if isinstance(document.data, dict) else {}
    if lowered(head.get("format")) != FORMAT:
        raise InputError(f'{name}: this is not a game record: it lacks "format": "{FORMAT}".')
    check_version(name, converted(int, f"{name}: version", head.get("version")), RECORD_VERSION)
    written = validated(_WrittenGame, document.data, document.where)
    rules = _rules(written, document)
    if written.agents is not None and len(written.agents) != rules.num_players:
        raise InputError(
            f"{document.where(('agents',))}: agents needs one item for each of the {rules.num_players} seats."
        )
    record = Record(rules, written.players, _replay(rules, written, document), written.agents or ())
    if "winner" in head and written.winner != record.winner:
        found = "nobody wins" if record.winner is None else f"seat {record.winner} wins"
        place = document.where(("winner",))
        raise InputError(f"{place}: the winner is given as {json.dumps(written.winner)}, but by the moves {found}.")
    return record


def _rules(written: _WrittenGame, document: Document) -> Rules:
    named = len(written.players)
    try:
        rules = Rules.of(**{"num_players": named} | read_rule_options(written.rules or {}))
    except InputError as error:
        raise InputError(f"{document.where(('rules',))}: {error}") from None
    if rules.num_players != named:
        place = document.where(("players",))
        raise InputError(f"{place}: the rules are for {rules.num_players} players, and {named} are named.")
    return rules


def _replay(rules: Rules, written: _WrittenGame, document: Document) -> tuple[Move, ...]:
    moves: list[Move] = []
    position, turn, names = opening(rules), 0, labels(written.players)

    def where(path: KeyPath) -> str:
        return f"{document.where(('moves', len(moves), *path))}, turn {turn}"

    for given in written.moves or []:
        turn += position.gift is None
        move = validated(_WrittenMove, given, where)
        try:
            _check_action(rules, position, move, names)
            moves.append(Move(position, move.action, _throw(rules, position, move)))
        except InputError as error:
            raise InputError(f"{where(())}: {error}") from None
        position = position_after(rules, moves[-1])
    return tuple(moves)


def _check_action(rules: Rules, position: Position, move: _WrittenMove, names: list[str]) -> None:
    if (seat := winner(rules, position)) is not None:
        raise InputError(f"{names[seat]} has already won.")
    if move.seat not in (None, position.to_move):
        raise InputError(f"seat {position.to_move} is to move, not seat {move.seat}.")
    if move.action not in range(rules.num_actions):
        raise InputError(f"actions are 0 to {rules.num_actions - 1}, not {move.action}.")
    if move.action not in legal_actions(rules, position):
        raise InputError(refusal(rules, position, move.action, names[position.to_move]))


def _throw(rules: Rules, position: Position, move: _WrittenMove) -> Throw | None:
    dice, receiver = move.dice or (), move.receiver
    if move.action != ROLL:
        if dice or receiver is not None:
            raise InputError("only a roll has dice or a receiver.")
        return None
    if len(dice) not in (2, 3):
        raise InputError("a roll needs a list of two or three dice.")
    if any(die not in FACES for die in dice):
        raise InputError(f"a die shows 1 to 6, so the dice {list(dice)} are impossible.")
    third = needs_third_die(rules, position.hands[position.to_move], dice[0], dice[1])
    if len(dice) != 2 + third:
        raise InputError(f"{dice[0]}-{dice[1]} takes {'a' if third else 'no'} third die here.")
    if not needs_receiver(rules, dice[0], dice[1]):
        if receiver is not None:
            raise InputError("only a double that costs a gift, under gift=random with three or more, has a receiver.")
        return Throw(dice)
    if receiver is None or receiver not in range(rules.num_players) or receiver == position.to_move:
        raise InputError(f"the receiver must be another player's seat, not {json.dumps(receiver)}.")
    return Throw(dice, (receiver - position.to_move) % rules.num_players)
