"""The server's agents, and its games."""

import os
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from threading import Lock

from shapes_agents import load
from shapes_app import saved_games
from shapes_app.saved_games import SavedGame
from shapes_app.web.judging import Judges, JudgeStatus
from shapes_env.agents.specs import NAMES, Spec
from shapes_env.base.documents import read_bytes
from shapes_env.base.errors import InputError
from shapes_env.game.messages import refusal
from shapes_env.game.policies import Policy
from shapes_env.records.files import parse_record
from shapes_env.records.record import MAX_NAME, PERSON, Record, agent_name, new_record
from shapes_env.rendering.text import printable
from shapes_env.rule_options import Rules
from shapes_env.rules import legal_actions
from shapes_env.solver.solving import solvability

GAMES_IN_MEMORY = 500

_FIRST = ("pretrained", "optimal", "lookahead", "heuristic")
_GONE = "This game is gone: it was deleted, or the server has another folder of games now."


class Roster:
    def __init__(self, specs: Sequence[str] = ()) -> None:
        """Files and modules are read now, once. Agents with a name are made anew for each table's rules."""
        self._agents: dict[str, str | Policy] = {}
        for spec in specs:
            policy = load(spec)
            self._agents[printable(spec, MAX_NAME)] = spec if Spec.parse(spec).name else policy
        self._agents |= {name: name for name in (*_FIRST, *NAMES)}
        self._in_records = {name: agent_name(name) for name in self._agents}
        load("pretrained")  # so that no game waits for its libraries to load

    @property
    def names(self) -> list[str]:
        return list(self._agents)

    def called(self, recorded: str | None) -> str | None:
        """The one agent on offer that records call so. They leave out folders, so two may share a name there."""
        fitting = [name for name, own in self._in_records.items() if own == recorded]
        return fitting[0] if len(fitting) == 1 else None

    def policy(self, name: str, rules: Rules) -> Policy:
        """Raises InputError if that agent cannot play under these rules."""
        if name not in self._agents:
            raise InputError(f"No agent {name!r:.60} is on offer. Name further agents when starting `shapes serve`.")
        agent = self._agents[name]
        if isinstance(agent, str) and Spec.parse(agent).name == "optimal":
            _require_solvable(rules)
        return load(agent, **rules.as_dict())


def _require_solvable(rules: Rules) -> None:
    if rules.num_players > 3:
        raise InputError("optimal plays only at tables of two or three.")
    if solvability(rules, trials=False).is_at_hand:
        return
    if rules.num_players == 3:
        raise InputError(
            "With three seats, optimal needs a goal up to 3 and the standard prices, "
            "or a game that `shapes solve` has solved."
        )
    raise InputError("This game is too large to solve here, so optimal cannot play. Choose a lower goal.")


class UnknownGameError(InputError):
    pass


class OutOfTurnError(InputError):
    """A request that does not fit the moment that its game is at."""


@dataclass
class HostedGame:
    """A game and its players. Hold `lock` to read or change it."""

    game: SavedGame
    policies: list[Policy | None]
    """By seat, with None for a person, and for a vacant seat."""
    agents: list[str | None]
    """By seat, the player's name in the roster, if it has one."""
    lock: Lock = field(default_factory=Lock)
    log: list[dict[str, object]] = field(default_factory=list)
    """The page's lines for the moves that have been judged so far."""
    is_deleted: bool = False

    @property
    def id(self) -> str:
        return self.game.path.stem

    @property
    def mover(self) -> Policy | None:
        return self.policies[self.game.record.position.to_move]

    @property
    def is_vacant(self) -> bool:
        """Whether the seat to move has no player: its record does not say who, or names an agent that is not here."""
        record = self.game.record
        return not record.over and self.mover is None and record.agents[record.position.to_move] != PERSON

    def record_now(self) -> Record:
        """Without a move that is still being saved."""
        with self.lock:
            return self.game.record

    def move(self, at: int, action: int | None, status: JudgeStatus) -> None:
        """Play move number `at`, from 0: a person's action or, for None, the choice of the agent to move."""
        record, mover = self.game.record, self.mover
        name = record.labels[record.position.to_move]
        self._require_turn(at)
        if self.is_vacant:
            raise OutOfTurnError(f"Choose first who plays on for {name}.")
        if mover is not None:
            if action is not None:
                raise OutOfTurnError(f"It is the turn of the agent {name}, which chooses for itself.")
            if obstacle := status.obstacle_to(mover):
                raise OutOfTurnError(obstacle)
            self.game.play_for(status.player(mover))
        elif action is None:
            raise OutOfTurnError(f"It is the turn of {name}, who must choose an action.")
        elif action in range(record.rules.num_actions) and action not in legal_actions(record.rules, record.position):
            raise InputError(refusal(record.rules, record.position, action, name))
        else:
            self.game.play(action)

    def fill_seat(self, at: int, agent: str | None, roster: Roster) -> None:
        """Give the vacant seat to an agent or, for None, to a person."""
        self._require_turn(at)
        if not self.is_vacant:
            raise OutOfTurnError("The seat to move has a player already.")
        record, seat = self.game.record, self.game.record.position.to_move
        self.policies[seat] = None if agent is None else roster.policy(agent, record.rules)
        self.agents[seat] = agent
        self.game.resume(record.seating(seat, PERSON if agent is None else agent_name(agent)))
        self.log.clear()  # it may have the seat's former name
        self.game.save()

    def _require_turn(self, at: int) -> None:
        played = len(self.game.record.moves)
        if self.is_deleted:
            raise UnknownGameError(_GONE)
        if self.game.over:
            raise OutOfTurnError("The game is over.")
        if at != played:
            raise OutOfTurnError(f"That was meant as move {at}, and the game is at move {played}.")


class Lobby:
    """The games in `folder`, each under its file's name. With a seed, each new game takes the next one.

    Memory holds the `capacity` games that were last used, and any that could not be saved.
    """

    def __init__(self, roster: Roster, folder: Path, seed: int | None = None, capacity: int = GAMES_IN_MEMORY) -> None:
        self.roster, self.folder, self.judges = roster, folder, Judges()
        self._seeds = None if seed is None else count(seed)
        self._capacity = capacity
        self._games: OrderedDict[str, HostedGame] = OrderedDict()
        self._lock = Lock()

    def open(self, rules: Rules, names: Sequence[str], agents: Sequence[str | None]) -> HostedGame:
        policies = [None if agent is None else self._seat(seat, agent, rules) for seat, agent in enumerate(agents)]
        status = self.judges.of(rules, retry=True)
        for seat, policy in enumerate(policies):
            if status.judge is not None and (obstacle := status.obstacle_to(policy)):
                raise InputError(f"Seat {seat + 1}: {obstacle}")
        with self._lock:
            seed = None if self._seeds is None else next(self._seeds)
        game = SavedGame(new_record(rules, agents, names), saved_games.new_path(self.folder), seed)
        game.save()
        return self._keep(HostedGame(game, policies, list(agents)))

    def _seat(self, seat: int, agent: str, rules: Rules) -> Policy:
        try:
            return self.roster.policy(agent, rules)
        except InputError as error:
            raise InputError(f"Seat {seat + 1}: {error}") from None

    def open_copy(self, record: Record) -> HostedGame:
        game = SavedGame(record, saved_games.new_path(self.folder))
        game.save()
        return self._host(game)

    def _host(self, game: SavedGame) -> HostedGame:
        """Seat the record's agents, as far as they are on offer and can play."""
        record = game.record
        self.judges.of(record.rules, retry=True)
        agents = [None if agent == PERSON else self.roster.called(agent) for agent in record.agents]
        policies: list[Policy | None] = [None] * len(agents)
        for seat, agent in enumerate(agents):
            with suppress(InputError):
                policies[seat] = None if agent is None or record.over else self.roster.policy(agent, record.rules)
        return self._keep(HostedGame(game, policies, agents))

    def _keep(self, hosted: HostedGame) -> HostedGame:
        with self._lock:
            self._games[hosted.id] = hosted
            self._games.move_to_end(hosted.id)
            saved = [id for id, each in self._games.items() if not each.game.problem]
            for id in saved[: -self._capacity]:
                del self._games[id]
        return hosted

    def find(self, id: str) -> HostedGame:
        """The game as its file has it now, or as it stands here if it cannot be saved."""
        if hosted := self._games.get(id):
            with hosted.lock:
                if hosted.game.problem and not hosted.is_deleted:
                    hosted.game.save()
                if hosted.id == id and not hosted.is_deleted and (hosted.game.problem or not hosted.game.is_stale):
                    return self._keep(hosted)
        path = self._file(id)
        content = read_bytes(path)
        return self._host(SavedGame(parse_record(content, path.name), path, stored=content))

    def ids(self) -> list[str]:
        """Of all games, those begun last first. After them come the files that someone has named."""
        with self._lock:
            unsaved = [hosted.id for hosted in self._games.values() if hosted.game.problem]
        ids = list(filter(_can_be_an_id, saved_games.names_in(self.folder)))
        ids += [id for id in unsaved if id not in ids]
        ids.sort(reverse=True)
        return sorted(ids, key=lambda id: not id[0].isdigit())

    def glance(self, id: str) -> tuple[Record, float | None]:
        """A game's record and when it was saved, if it is. Unlike `find`, this starts no solve."""
        if (hosted := self._games.get(id)) and hosted.game.problem:
            return hosted.game.record, None
        path = self._file(id)
        return parse_record(read_bytes(path), path.name), path.stat().st_mtime

    def delete(self, id: str) -> None:
        """A damaged record can be deleted too."""
        if (hosted := self._games.get(id)) is None or hosted.id != id:
            saved_games.delete(self._file(id))
            return
        with hosted.lock:
            if hosted.game.path.exists():
                saved_games.delete(hosted.game.path)
            hosted.is_deleted = True
        with self._lock:
            self._games.pop(id, None)

    def _file(self, id: str) -> Path:
        path = self.folder / f"{id}.json"
        if not (_can_be_an_id(id) and path.stem == id and os.path.isfile(path)):  # noqa: PTH113 (Path.is_file may raise)
            raise UnknownGameError(_GONE)
        return path


def _can_be_an_id(name: str) -> bool:
    """Not a hidden file's name, nor one whose bytes are no text."""
    return name[:1] not in ("", ".") and name.encode(errors="replace").decode() == name
