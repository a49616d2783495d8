"""The steps of a score, an exploitability and a grade, at either table size."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError
from shapes_env.base.progress import OnProgress, progress
from shapes_env.engine.playouts import WAVE, affordable_games, play_games
from shapes_env.engine.runner import Moves
from shapes_env.game.encoding import HAND_SIZE, flags_of, hands_of, masks_of, observations_of
from shapes_env.game.policies import Policy, ask, name_of, probabilities
from shapes_env.rule_options import Rules
from shapes_env.rules import TRIANGLE
from shapes_env.solver.core.grid import Caps, Grid, enough_triangles
from shapes_env.solver.core.machine import require_memory
from shapes_env.solver.core.mistakes import Losses
from shapes_env.solver.core.pairing import Pairing, turned
from shapes_env.solver.core.results import Exploitability, Grade, Score
from shapes_env.solver.core.solution import Solved

POSITIONS_A_CALL = 32_768
"""A policy is asked about this many at once."""

_TRIAL_TURNS = 500_000
_NEGLIGIBLE_SHARE = 3e-4

SolvedT = TypeVar("SolvedT", bound=Solved)
ChoicesT = TypeVar("ChoicesT")
"""What a policy plays in every position of some grids."""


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

    bytes_a_position: ClassVar[int]

    def score(self, policy: Policy, against: Policy) -> Score:
        pairing = self.play(policy, against)
        return Score(pairing.score, pairing.by_seat, pairing.error.total)

    def exploitability(self, policy: Policy, start: Any = None) -> Exploitability:
        return _exploitability_in(self.respond(policy, start))

    def grade(self, policy: Policy, solved: SolvedT) -> Grade:
        response = self.respond(policy, self.start_from(solved))
        grids, found = response.grids, replace(_exploitability_in(response), _start=None)
        del response  # its arrays make room for the next game's
        pairing, losses = self.count_losses(policy, solved, grids)
        error = max(pairing.error.total, found.error_estimate)
        return Grade(pairing.score, found.exploitability, error, losses, found.best_response)

    @abstractmethod
    def play(self, policy: Policy, against: Policy) -> Pairing:
        """The game of two fixed policies."""

    @abstractmethod
    def respond(self, policy: Policy, start: Any) -> Pairing:
        """The game of a policy and its best response. `start` is a first guess of the values, or None."""

    @abstractmethod
    def start_from(self, solved: SolvedT) -> Any:
        """Perfect play as a first guess. It is close to how most policies fare."""

    @abstractmethod
    def count_losses(self, policy: Policy, solved: SolvedT, grids: tuple[Grid, ...]) -> tuple[Pairing, Losses]:
        """The game against `optimal`. On the `grids` of the best response's game, the policy is not asked again."""

    @abstractmethod
    def tabulate(self, policy: Policy, grids: tuple[Grid, ...], on_progress: OnProgress) -> ChoicesT:
        """Ask the policy about every position in which it has a choice. `grids` start with its own."""

    def choices(self, lineup: dict[int, Policy], grids: tuple[Grid, ...]) -> list[ChoicesT]:
        """The choices of the policies at some places. Those that the last game had too are not asked again."""
        keys = [(id(policy), turned(grids, place)) for place, policy in lineup.items()]
        for key in self._asked.keys() - set(keys):
            del self._asked[key]
        self.require_room(grids)
        for policy, key in zip(lineup.values(), keys, strict=True):
            if key not in self._asked:
                with progress(f"Asking {name_of(policy)}", self.shows_progress) as on_progress:
                    self._asked[key] = policy, self.tabulate(policy, key[1], on_progress)
        return [self._asked[key][1] for key in keys]

    def require_room(self, grids: tuple[Grid, ...], more_bytes: int = 0) -> None:
        require_memory(self.rules, (self.bytes_a_position + more_bytes) * math.prod(grid.size for grid in grids))

    def has_room(self, grids: tuple[Grid, ...], more_bytes: int = 0) -> bool:
        try:
            self.require_room(grids, more_bytes)
        except InputError:
            return False
        return True


def _exploitability_in(response: Pairing) -> Exploitability:
    (place,) = response.best_places
    score = response.score if place == 0 else 1 - response.score
    gain = max(0.0, score - 1 / response.rules.num_players)
    return Exploitability(gain, response.error.total + response.passed_up, response.policies[place], response.start)


def check_repeatable(policy: Policy, rules: Rules) -> None:
    """Refuse a policy that hides its randomness or keeps state: no array could stand for it."""
    rng = np.random.default_rng(0)
    hands = rng.integers(0, [10, 10, rules.goal, 1], (rules.num_players, 4096, HAND_SIZE))
    observations = observations_of(rules, *hands)
    if rules.gifts_are_chosen:  # in every other row, a card that the mover holds is waiting
        rows, shapes = np.arange(0, 4096, 2), rng.integers(0, 3, 2048)
        flags_of(observations)[rows, shapes] = hands[0, rows, shapes] > 0
    masks = masks_of(rules, observations)
    first, second = (probabilities(ask(policy, rules, observations.copy(), masks), rules) for _ in range(2))
    if np.abs(first - second).max() > 1e-5:
        raise InputError(
            f"The policy {name_of(policy)} gave different answers to the same positions. "
            "A policy that plays at random must return its probabilities, and keep no state."
        )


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
