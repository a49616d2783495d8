"""The steps of a score, an exploitability and a grade, at either table size."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.base.cores import meanwhile
from shapes_env.base.errors import InputError
from shapes_env.base.progress import OnProgress, ignore, progress
from shapes_env.engine.built_ins import BuiltIn
from shapes_env.engine.playouts import WAVE, affordable_games, play_games
from shapes_env.engine.runner import Moves
from shapes_env.game.encoding import hands_of
from shapes_env.game.policies import Policy, Tabulable, ask, name_of
from shapes_env.rule_options import Rules
from shapes_env.rules import TRIANGLE
from shapes_env.solver.core.grid import Caps, Grid, enough_triangles
from shapes_env.solver.core.machine import require_memory, useful_threads
from shapes_env.solver.core.mistakes import Losses
from shapes_env.solver.core.pairing import Pairing, Residuals, turned
from shapes_env.solver.core.results import Exploitability, Grade, Score
from shapes_env.solver.core.scouts import scout
from shapes_env.solver.core.solution import Solved, TabularPolicy
from shapes_env.solver.core.widening import positions, wider_grids

POSITIONS_A_CALL = 16_384
"""A policy is asked about this many at once."""

_TRIAL_TURNS = 500_000
_NEGLIGIBLE_SHARE = 3e-4

_MOST_WIDENINGS = 8

CHEAP_POSITIONS = 2e6
"""Up to this many, full precision takes about a second."""

_ROUGHNESS = 0.04
"""Times its square, this is the error that is enough for an exploitability: 1e-4 at 0.05, and 0.01 at 0.5."""

_LEAST_EFFORT = 0.1
_MISSES_ALLOWED = 30
"""A count of wins takes so many games that this many misses would be the allowed error."""

SolvedT = TypeVar("SolvedT", bound=Solved)
PairingT = TypeVar("PairingT", bound=Pairing)
ChoicesT = TypeVar("ChoicesT")
"""What a policy plays in every position of some grids."""


@dataclass(frozen=True)
class Checked(Generic[PairingT]):
    """A game that has been held against real ones."""

    pairing: PairingT
    error: float
    """In win probability. It includes what a best response might add with hands that the grids leave out."""

    def plus(self, error: float) -> Self:
        return replace(self, error=min(self.pairing.per_reward, self.error + error))


@dataclass(frozen=True)
class Grader(ABC, Generic[SolvedT, ChoicesT]):
    """Making one refuses a game that is too large. `optimal` is given as its table, which is copied and not asked."""

    rules: Rules
    caps: Caps | None
    """The caller's. Without them, grids are fitted to the policies."""
    threads: int
    shows_progress: bool
    _asked: dict[tuple[int, tuple[Grid, ...]], tuple[Policy, ChoicesT]] = field(default_factory=dict)
    """The last game's choices, by the id of their policy. That is kept too, so that no other gets its id."""
    rough_above: float = math.inf
    """On more positions than this, a large exploitability may have a larger error."""

    bytes_a_position: ClassVar[int]
    allowed_error: ClassVar[float]
    """In win probability. Where the caps cause more, they rise."""
    most_positions: ClassVar[float]
    """They rise no further than this, whatever the memory."""

    def score(self, policy: Policy, *against: Policy) -> Score:
        game = self.play(policy, *against)
        return Score(game.pairing.score, game.pairing.by_seat, game.error)

    def exploitability(self, policy: Policy, start: Any = None, precise: bool = True) -> Exploitability:
        grader = self if precise or self.caps is not None else replace(self, rough_above=self._rough_above())
        return exploitability_in(grader.respond(policy, start))

    def allowed_for(self, exploitability: float, grids: tuple[Grid, ...]) -> float:
        """The error that is enough for such a figure."""
        if positions(grids) <= self.rough_above:
            return self.allowed_error
        return max(self.allowed_error, _ROUGHNESS * max(exploitability, 0) ** 2)

    def _rough_above(self) -> float:
        return CHEAP_POSITIONS

    @abstractmethod
    def grade(self, policy: Policy, solved: SolvedT) -> Grade:
        """From the best response's game, and the losses in the game against `optimal`."""

    @abstractmethod
    def play(self, policy: Policy, *against: Policy) -> Checked[Any]:
        """The game of fixed policies. `against` is one for all other seats, or one for each in playing order."""

    @abstractmethod
    def respond(self, policy: Policy, start: Any, last: Policy | None = None) -> Checked[Any]:
        """The game of a policy and its best response. `start` is a first guess of the values, or None.

        At a table of three, `last` plays the seat before the response's, if that is another policy.
        """

    @abstractmethod
    def tabulate(self, policy: Policy, grids: tuple[Grid, ...], on_progress: OnProgress) -> ChoicesT:
        """Ask the policy about every position in which it has a choice. `grids` start with its own."""

    def checked(self, pairing: PairingT, again: Callable[[tuple[Grid, ...]], PairingT]) -> Checked[PairingT]:
        """The pairing, or the same `again` on wider grids, for as long as its caps cause an error and there is room."""
        for widenings in range(_MOST_WIDENINGS + 1):
            allowed = self.allowed_for(pairing.responders_score - 1 / self.rules.num_players, pairing.grids)
            if (by_wins := self.error_by_wins(pairing)) <= allowed:
                return Checked(pairing, by_wins)
            pairing = replace(pairing, effort=max(self.allowed_error / allowed, _LEAST_EFFORT))
            found, passed_up = self._beyond_the_caps(pairing)
            enough = allowed
            if widenings > 0:  # once begun, a precise figure is done well, and a rough one does not chase its last part
                enough = allowed / 2.5 if pairing.effort == 1 else allowed * 2
            if self.caps is not None or found.total <= enough or widenings == _MOST_WIDENINGS:
                break
            if (grids := wider_grids(pairing, found, allowed / 4, self.has_room)) is None:
                break
            pairing = again(grids)
        return Checked(pairing, min(by_wins, pairing.error.total + passed_up))

    def _beyond_the_caps(self, pairing: PairingT) -> tuple[Residuals, float]:
        """What real games meet there, and how much of it is win probability that a best response passes up."""
        if self.wins_nearly_all(pairing):
            return pairing.error.beyond_caps, 1 - pairing.responders_score
        if not pairing.best_places:
            return pairing.error.beyond_caps, 0.0
        threads = self.threads if all(map(_is_thread_safe, pairing.policies)) else 1
        with meanwhile(partial(scout, pairing), threads) as scouting:
            found, scouted = pairing.error.beyond_caps, scouting(ignore)
        if (passed_up := min(scouted.total, 1 - pairing.responders_score)) > 0:
            found = Residuals.joined([found, scouted._replace(sizes=scouted.sizes * passed_up / scouted.total)])
        return found, passed_up

    def wins_nearly_all(self, pairing: PairingT) -> bool:
        """Whether what its response does not win is within the error that is enough."""
        is_rough = positions(pairing.grids) > self.rough_above
        return is_rough and 1 - pairing.responders_score <= self.allowed_for(pairing.per_reward, pairing.grids)

    def error_by_wins(self, pairing: PairingT) -> float:
        """The truth lies between its response's score in real games and 1, whatever happens beyond the caps."""
        allowed, computed = self.allowed_for(pairing.per_reward, pairing.grids), 1 - pairing.responders_score
        if not self.wins_nearly_all(pairing):
            return pairing.per_reward
        players, (own,) = self.rules.num_players, pairing.best_places
        lineup = [pairing.policy_at((own + later) % players) for later in range(players)]
        games, missed = math.ceil(_MISSES_ALLOWED / allowed), 0
        for wave in play_games(self.rules, lineup, games, 0, light=True):
            missed += int((wave.rewards <= 0).sum())
        # The square root of a count has a standard deviation of one half, so this adds three of them.
        most = (math.sqrt(missed + 1) + 1.5) ** 2 / games
        return min(pairing.per_reward, max(computed, most - computed))

    def choices(self, lineup: dict[int, Policy], grids: tuple[Grid, ...]) -> list[ChoicesT]:
        """The choices of the policies at some places. Those that the last game had too are not asked again."""
        keys = [(id(policy), turned(grids, place)) for place, policy in lineup.items()]
        for key in self._asked.keys() - set(keys):
            del self._asked[key]
        if not self._asked.keys() >= set(keys):  # otherwise this game's arrays already count as taken
            self.require_room(grids)
        for policy, key in zip(lineup.values(), keys, strict=True):
            if key not in self._asked:
                with progress(f"Asking {name_of(policy)}", self.shows_progress) as on_progress:
                    self._asked[key] = policy, self.tabulate(policy, key[1], on_progress)
        return [self._asked[key][1] for key in keys]

    def require_room(self, grids: tuple[Grid, ...], more_bytes: int = 0) -> None:
        require_memory(self.rules, (self.bytes_a_position + more_bytes) * positions(grids))

    def has_room(self, grids: tuple[Grid, ...]) -> bool:
        """Whether the caps may rise so far."""
        try:
            self.require_room(grids, self._more_bytes())
        except InputError:
            return False
        return positions(grids) <= self.most_positions

    def _more_bytes(self) -> int:
        """For each position, what the last game's policies take beyond `bytes_a_position`."""
        return 0


def asker(policy: Policy, grids: tuple[Grid, ...], threads: int) -> tuple[Callable[[Array, Array], Array], int]:
    """What answers as `ask` does about these grids, and how many threads may call it.

    A caller's own policy is called from the caller's thread. A trained agent needs no check of its answers.
    """
    threads = useful_threads(threads, positions(grids)) if _is_thread_safe(policy) else 1
    if isinstance(policy, Tabulable):
        return policy.for_tabulating(np.max([grid.hands.max(axis=0) for grid in grids], axis=0)), threads
    return partial(ask, policy, grids[0].rules), threads


def _is_thread_safe(policy: Policy) -> bool:
    return isinstance(policy, Tabulable | TabularPolicy | BuiltIn)


def grade_of(response: Exploitability, pairing: Pairing, losses: Losses) -> Grade:
    """`pairing` is the game against `optimal`."""
    error = max(pairing.error.total, response.error_estimate, unexplained(pairing, losses))
    return Grade(pairing.score, response.exploitability, error, losses, response.best_response)


def unexplained(pairing: Pairing, losses: Losses) -> float:
    """How far the losses are from adding up to what the score lacks of an even share."""
    return abs(1 / pairing.rules.num_players - pairing.score - losses.total)


def exploitability_in(response: Checked[Any]) -> Exploitability:
    pairing = response.pairing
    gain = max(0.0, pairing.responders_score - 1 / pairing.rules.num_players)
    table = pairing.policy_at(*pairing.best_places)
    assert isinstance(table, TabularPolicy)
    return Exploitability(gain, response.error, table, pairing.start)


def grids_in_play(widest: Grid, policies: tuple[Policy, Policy], generous: bool = False) -> tuple[Grid, Grid]:
    """For each of two policies, the part of `widest` that it reaches in trial games against the other.

    Unless they are to be `generous`, the grids leave out what is rare, and what is reached only in lost games.
    """
    rules, most = widest.rules, np.array(widest.triangles)

    def count_lines(moves: Moves, seats: Array) -> Array:
        """Notes the triangles held, by game, policy, octagons and squares. It measures nothing itself."""
        _, triangles, squares, octagons = hands_of(moves.observations)[:, 0].T.astype(np.int64)
        movers = (moves.seats != seats[moves.games]).astype(np.int64)
        cells = np.ravel_multi_index((moves.games, movers, octagons, squares), held.shape, mode="clip")
        np.maximum.at(held.reshape(-1), cells, triangles)
        return np.zeros(1)

    lineup = [policies[min(place, 1)] for place in range(rules.num_players)]
    games = min(affordable_games(rules, lineup, _TRIAL_TURNS), WAVE)
    held = np.full((games, 2, *most.shape), -1)
    (wave,) = play_games(rules, lineup, games, 1, count_lines, light=True)

    grids, price = [], rules.prices[TRIANGLE]
    for index, rewards in enumerate((wave.rewards, -wave.rewards)):
        if generous:
            reached, spare = held[:, index].max(axis=0), price + 1
        else:  # trained agents do odd things once all is lost
            counted = np.where((rewards >= 0)[:, None, None], held[:, index], -1)
            reached, spare = np.quantile(counted, 1 - _NEGLIGIBLE_SHARE, axis=0, method="higher"), 1
        # Lost squares take a hand's triangles down to the lines with fewer. And the cap would be felt most just short
        # of the triangles that buy every missing square, so one that comes near is raised further.
        held_or_kept = np.maximum.accumulate(np.maximum(reached, price)[:, ::-1], axis=1)[:, ::-1]
        triangles = np.maximum(held_or_kept + spare, np.minimum(held_or_kept * 4 // 3, enough_triangles(rules)))
        octagons = int(np.flatnonzero(reached.max(axis=1) >= 0).max(initial=0))
        grids.append(widest.with_triangles(np.minimum(triangles, most)).with_octagons(octagons))
    return grids[0], grids[1]
