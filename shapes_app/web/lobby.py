"""The server's agents, and its games in progress."""

import secrets
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from threading import Lock

from shapes_agents import load
from shapes_app.web.judging import Judges, JudgeStatus
from shapes_env.agents.specs import NAMES, Spec
from shapes_env.base.errors import InputError
from shapes_env.game.messages import refusal
from shapes_env.game.policies import Policy
from shapes_env.records.record import MAX_NAME, Record, RecordedGame
from shapes_env.rendering.text import printable
from shapes_env.rule_options import Rules
from shapes_env.rules import legal_actions
from shapes_env.solver.solving import solvability

_FIRST = ("pretrained", "optimal", "lookahead", "heuristic")


class Roster:
    def __init__(self, specs: Sequence[str] = ()) -> None:
        """Files and modules are read now, once. Agents with a name are made anew for each table's rules."""
        self._agents: dict[str, str | Policy] = {}
        for spec in specs:
            policy = load(spec)
            self._agents[printable(spec, MAX_NAME)] = spec if Spec.parse(spec).name else policy
        self._agents |= {name: name for name in (*_FIRST, *NAMES)}
        load("pretrained")  # so that no game waits for its libraries to load

    @property
    def names(self) -> list[str]:
        return list(self._agents)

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


MAX_GAMES = 500


class UnknownGameError(InputError):
    pass


class OutOfTurnError(InputError):
    """A request that does not fit the moment that its game is at."""


@dataclass(frozen=True)
class SavedGame:
    """A game from a file. It takes no more moves, even if nobody has won."""

    record: Record

    over = True


@dataclass
class HostedGame:
    """A game and its players. Hold `lock` to read or change it."""

    game: RecordedGame | SavedGame
    policies: Sequence[Policy | None]
    """By seat, with None for a person, and for everyone in a saved game."""
    agents: Sequence[str | None]
    """By seat, the player's name in the roster, if it has one."""
    id: str = field(default_factory=lambda: secrets.token_hex(12))
    lock: Lock = field(default_factory=Lock)

    @property
    def mover(self) -> Policy | None:
        return self.policies[self.game.record.position.to_move]

    def move(self, at: int, action: int | None, status: JudgeStatus) -> None:
        """Play move number `at`, from 0: a person's action or, for None, the choice of the agent to move."""
        record, mover = self.game.record, self.mover
        name = record.labels[record.position.to_move]
        if isinstance(self.game, SavedGame) or self.game.over:
            raise OutOfTurnError("The game is over.")
        if at != len(record.moves):
            raise OutOfTurnError(f"That was meant as move {at}, and the game is at move {len(record.moves)}.")
        if mover is not None:
            if action is not None:
                raise OutOfTurnError(f"It is the turn of the agent {name}, which chooses for itself.")
            if obstacle := status.obstacle_to(mover):
                raise OutOfTurnError(obstacle)
            self.game.play_for(mover)
        elif action is None:
            raise OutOfTurnError(f"It is the turn of {name}, who must choose an action.")
        elif action in range(record.rules.num_actions) and action not in legal_actions(record.rules, record.position):
            raise InputError(refusal(record.rules, record.position, action, name))
        else:
            self.game.play(action)


class Lobby:
    """Keeps the `capacity` games that were last used. With a seed, each new game takes the next one."""

    def __init__(self, roster: Roster, seed: int | None = None, capacity: int = MAX_GAMES) -> None:
        self.roster, self.judges = roster, Judges()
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
        return self._keep(HostedGame(RecordedGame(rules, names, seed), policies, agents))

    def open_saved(self, record: Record) -> HostedGame:
        self.judges.of(record.rules, retry=True)
        agents = [name if name in self.roster.names else None for name in record.players]
        return self._keep(HostedGame(SavedGame(record), [None] * len(agents), agents))

    def _seat(self, seat: int, agent: str, rules: Rules) -> Policy:
        try:
            return self.roster.policy(agent, rules)
        except InputError as error:
            raise InputError(f"Seat {seat + 1}: {error}") from None

    def _keep(self, hosted: HostedGame) -> HostedGame:
        with self._lock:
            self._games[hosted.id] = hosted
            if len(self._games) > self._capacity:
                self._games.popitem(last=False)
        return hosted

    def find(self, id: str) -> HostedGame:
        with self._lock:
            if id not in self._games:
                raise UnknownGameError("This game is gone: the server was restarted, or has since had many others.")
            self._games.move_to_end(id)
            return self._games[id]
