"""Many games in which each seat has its own player: a built-in, any other policy, or the caller."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, NoReturn, Self

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.engine.built_ins import BuiltIn
from shapes_env.engine.kernels.layout import LANES, WAIT
from shapes_env.engine.kernels.runner import CALLER, NOT_COMPILED, play_seated
from shapes_env.engine.storage import GameStorage
from shapes_env.game.mixture import Mixture
from shapes_env.game.policies import Policy, ask, draw
from shapes_env.game.rule_list import RuleList
from shapes_env.rule_options import Rules
from shapes_env.rules import ROLL


class Moves(NamedTuple):
    """Moves that were played, one a row."""

    games: Array
    """`(n,)`: the index of each move's game."""
    seats: Array
    """`(n,)`: the mover's seat."""
    actions: Array
    observations: Array
    """`(n, features)`: what the mover saw before the move."""
    throws: Array
    """`(n, 4)`, for rolls: three dice, the third drawn even where it is not used, and a gift's receiver."""

    def where(self, rows: Array) -> Self:
        """`rows` are indices, or a mask."""
        rows = np.flatnonzero(rows) if rows.dtype == np.bool_ else rows
        return type(self)(*(column.take(rows, axis=0) for column in self))

    def by(self, seats: Array) -> Self:
        """The moves of one player in each game, given by their seat."""
        return self.where(np.flatnonzero(self.seats == seats[self.games]))

    def rolls(self) -> Self:
        return self.where(np.flatnonzero(self.actions == ROLL))


@dataclass(frozen=True, eq=False)
class ByRules:
    """One player in games of several rules: a policy for each of the storage's listed rules, in their order."""

    policies: tuple[Policy, ...]
    code: int
    """The built-in that they all are, each for its own rules, or NOT_COMPILED."""

    @classmethod
    def of(cls, policies: Sequence[Policy], listed: RuleList) -> Self:
        codes = set(map(_code_of, policies, listed.each))
        return cls(tuple(policies), codes.pop() if len(codes) == 1 else NOT_COMPILED)

    def __call__(self, observations: Array, masks: Array) -> NoReturn:
        raise TypeError("Observations do not say which of the policies is meant.")


def policy_under(player: Policy, chosen: int) -> Policy:
    """Who plays under the listed rules at this place."""
    return player.policies[chosen] if isinstance(player, ByRules) else player


def _code_of(player: Policy, rules: Rules) -> int:
    if isinstance(player, ByRules):
        return player.code
    # A built-in that was made for another goal plays by that goal, which the loop does not know.
    return player.code if isinstance(player, BuiltIn) and player.rules == rules else NOT_COMPILED


class Runner:
    """Plays the seats that `seating` gives to policies. Finished games stay as they are until restarted.

    `seating[game, seat]` is an index into `policies`, or CALLER. After any play, `waiting_on[game]` is the
    entry of the seat to move, or OVER.
    """

    def __init__(self, games: GameStorage, policies: Sequence[Policy]) -> None:
        self.games = games
        self.policies = list(policies)
        self.seating = np.full((games.count, games.rules.num_players), CALLER, np.int64)
        self.waiting_on = np.full(games.count, CALLER, np.int64)
        self.rng = np.random.default_rng()
        self.own_rngs: dict[int, np.random.Generator] = {}
        """For the games that were seeded one by one, in place of `rng`."""
        self._actions = np.full(games.count, WAIT, np.int64)
        self.watch(None)

    @classmethod
    def of_lineup(cls, games: GameStorage, lineup: Sequence[Policy]) -> tuple[Self, Array]:
        """A runner, and each entry's index in it."""
        runner = cls(games, [])
        return runner, np.array([runner.enlist(policy) for policy in lineup], np.int64)

    def enlist(self, policy: Policy) -> int:
        """The policy's index, which may be new. A repeated policy is listed once: one call serves it."""
        for index, known in enumerate(self.policies):
            if known is policy:
                return index
        self.policies.append(policy)
        return len(self.policies) - 1

    def draw_members(self, games: Array, entries: Array) -> Array:
        """`entries` are `(games, seats)` indices into `policies`. In the copy, each mixture has become a member."""
        entries = entries.copy()
        mixtures = {index: each for index, each in enumerate(self.policies) if isinstance(each, Mixture)}
        for column in entries.T:
            for index, mixture in mixtures.items():
                rows = np.flatnonzero(column == index)
                drawn = mixture.draw(self.rng, len(rows))
                for row, rng in self.with_own_rngs(games[rows]):
                    drawn[row] = mixture.draw(rng)
                column[rows] = np.array([self.enlist(member) for member in mixture.members])[drawn]
        return entries

    def watch(self, watcher: Callable[[Moves], None] | None) -> None:
        """Pass all moves to `watcher` from now on, some at a time, each game's in the order played."""
        self._watcher = watcher
        rows = 0 if watcher is None else 2 * self.games.count + LANES
        self._log = np.empty((rows, 7), np.int32)
        self._log_observations = np.empty((rows, self.games.rules.observation_size), np.float32)

    def seed(self, rng: np.random.Generator) -> None:
        """Take the dice, and the draws of policies that return probabilities, from `rng`."""
        self.renew(self.games.all)
        self.rng = rng
        self.games.seed(rng)
        for game, own in self.own_rngs.items():
            self.seed_game(game, own)

    def seed_game(self, game: int, rng: np.random.Generator) -> None:
        """Give one game a generator of its own, so that it depends on no other game."""
        self.own_rngs[game] = rng
        self.games.seed_games(np.array([game]), rng)

    def renew(self, games: Array) -> None:
        """Before games restart: those that came from a pickle part from its other copies, in dice and in draws."""
        if len(renewed := self.games.renew(games)) > 0:
            self.rng = np.random.default_rng()
            for game in renewed.tolist():
                self.own_rngs.pop(game, None)

    def with_own_rngs(self, games: Array) -> list[tuple[int, np.random.Generator]]:
        """The rows of `games` that have a generator of their own, each with it."""
        if not self.own_rngs:
            return []
        return [(row, self.own_rngs[game]) for row, game in enumerate(games.tolist()) if game in self.own_rngs]

    def play(self, caller_actions: Array | None = None) -> None:
        """Play the caller's actions, which are legal or WAIT, then on until each game ends or needs more."""
        self._actions[:] = WAIT if caller_actions is None else caller_actions
        self._play_built_ins()
        while self._ask_policies():
            self._play_built_ins()

    def _ask_policies(self) -> bool:
        """Call each policy once, for all the games of the same rules that wait on it. Tells whether any game did."""
        waiting = np.flatnonzero(np.bincount(self.waiting_on[self.waiting_on >= 0]))
        for player in waiting:
            for games in self.games.by_rules(np.flatnonzero(self.waiting_on == player)):
                policy = policy_under(self.policies[player], self.games.chosen[games[0]])
                answer = ask(policy, self.games.rules_of(games[0]), *self.games.observe(games))
                self._actions[games] = draw(answer, self.rng)
                if answer.ndim == 2:
                    for row, rng in self.with_own_rngs(games):
                        self._actions[games[row]] = draw(answer[row, None], rng)[0]
        return len(waiting) > 0

    def _play_built_ins(self) -> None:
        """Play the actions chosen so far, then the built-in players until no game waits on one."""
        games = self.games
        codes = np.array([_code_of(policy, games.rules) for policy in self.policies], np.int64)
        finished = False
        while not finished:
            rows, finished = play_seated(
                games.blocks,
                games.setup,
                games.preset_dice,
                games.dice_used,
                self.seating,
                codes,
                self._actions,
                self.waiting_on,
                self._log,
                self._log_observations,
            )
            if self._watcher is not None and rows > 0:
                log = self._log[:rows]
                played, seats, actions = log[:, :3].T.astype(np.int64, order="C")
                self._watcher(Moves(played, seats, actions, self._log_observations[:rows].copy(), log[:, 3:].copy()))
