"""Many games with one learner in each: what the Gymnasium and SB3 vector environments share."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError
from shapes_env.engine.kernels.layout import FORFEITED, TRUNCATED, WAIT
from shapes_env.engine.kernels.runner import CALLER, OVER
from shapes_env.engine.runner import Runner
from shapes_env.engine.storage import GameStorage
from shapes_env.game.arguments import (
    NO_GAME,
    Start,
    check_illegal_action,
    check_max_episode_steps,
    check_seat,
    read_start,
)
from shapes_env.game.messages import refusal
from shapes_env.game.policies import as_actions


class Results(NamedTuple):
    """For each game, from the learner's side."""

    rewards: Array
    terminated: Array
    truncated: Array
    illegal: Array


class LearnerSeat(ABC):
    """A subclass says who the opponents are. `seats` are the learners' in the current games.

    `observations` and `masks` are new arrays after every call that plays.
    """

    observations: Array
    masks: Array

    def __init__(
        self, games: GameStorage, seat: int | None, illegal_action: str, max_episode_steps: int | None = None
    ) -> None:
        self.games, self.rules = games, games.rules
        self._fixed_seat = check_seat(games.rules, seat)
        self.illegal_action = check_illegal_action(illegal_action)
        self._max_steps = check_max_episode_steps(max_episode_steps)
        self._steps = np.zeros(games.count, np.int64)
        self.runner = Runner(games, [])
        self.seats = np.zeros(games.count, np.int64)
        self.started = False

    @abstractmethod
    def lineups(self, games: Array) -> Array:
        """For games that are being dealt, the runner's policies in playing order after the learner, by index."""

    def check_started(self) -> None:
        if not self.started:
            raise InputError(NO_GAME)

    def reset(self, rng: np.random.Generator | None, start: Start | None = None) -> None:
        """Start all games. Without `rng`, the streams go on."""
        if rng is not None:
            self.runner.seed(rng)
        self.restart(self.games.all, start)
        self.play()

    def restart(self, games: Array, start: Start | None) -> None:
        """Deal some games as a reset does, with the batch's reset options. Call `play` next."""
        if len(games) == self.games.count:
            self.games.reset(None)  # with no preset dice left, steps are faster
        self.deal(games)
        self.games.set_up(games, start)

    def deal(self, games: Array) -> None:
        """Restart some games with new seats. Call `play` or `step` to bring them to the learner's turn."""
        self.runner.renew(games)
        players = self.rules.num_players
        fixed = self._fixed_seat
        self.seats[games] = self.runner.rng.integers(players, size=len(games)) if fixed is None else fixed
        if fixed is None:
            for row, rng in self.runner.with_own_rngs(games):
                self.seats[games[row]] = rng.integers(players)
        if self.games.listed.is_several:
            self._draw_rules(games)
        lineups = np.column_stack((np.full(len(games), CALLER), self.lineups(games)))
        seats_on = (np.arange(players) - self.seats[games, None]) % players
        self.runner.seating[games] = np.take_along_axis(lineups, seats_on, axis=1)
        self.games.restart(games)
        self._steps[games] = 0

    def _draw_rules(self, games: Array) -> None:
        listed = self.games.listed
        chosen = listed.draw(self.runner.rng, len(games))
        for row, rng in self.runner.with_own_rngs(games):
            chosen[row] = listed.draw(rng)
        self.games.choose_rules(games, chosen)

    def play(self, actions: Array | None = None) -> None:
        self.runner.play(actions)
        self.observe()
        self.started = True

    def observe(self) -> None:
        self.observations, self.masks = self.games.observe(self.games.all, self.seats)
        if (listed := self.games.listed).observed:
            self.observations = np.hstack((self.observations, listed.numbers.take(self.games.chosen, axis=0)))

    def extra_info(self) -> dict[str, Array]:
        """What an info has only where there are several rules."""
        return {"rules_index": self.games.chosen.copy()} if self.games.listed.is_several else {}

    def read_start(self, options: dict[str, Any] | None) -> Start | None:
        return read_start(self.games.listed.shortest, options, self.games.count)

    def step(self, given: object, deal: Array | None = None, paused: Array | None = None) -> Results:
        """Play the learners' actions and the opponents' replies. An illegal action that raises moves no game.

        A game that is already over ignores its action and gives its result. One that is listed in `deal`
        ignores its action too, starts anew, and gives no result in this step. Where the bools `paused` are true, a game
        stays as it is, and gives no result.
        """
        self.check_started()
        games = self.games
        if (self.runner.waiting_on >= 0).any():
            raise InputError("An opponent failed in the middle of the last step: call reset().")
        actions = games.one_action_each(given)
        playing = np.ones(games.count, np.bool_) if paused is None else ~paused
        actions = as_actions(actions * playing, self.rules, "A learner gave")
        if deal is not None:
            playing[deal] = False
        moving = playing & (self.runner.waiting_on == CALLER)
        illegal = moving & (self.masks[games.all, actions] == 0)
        actions = np.where(moving, actions, WAIT)
        if illegal.any():
            self._treat_illegal(np.flatnonzero(illegal), actions)
        if self._max_steps is not None:
            self._steps += playing
        if deal is not None and len(deal) > 0:
            self.deal(deal)
        self.play(actions)

        over = playing & (self.runner.waiting_on == OVER)
        ended = np.flatnonzero(over)
        rewards = np.zeros(games.count, np.float32)
        rewards[ended] = games.rewards(ended)[np.arange(len(ended)), self.seats[ended]]
        truncated = over & (games.read("status") == TRUNCATED)
        terminated = over & ~truncated
        if self._max_steps is not None:
            truncated |= playing & (self._steps >= self._max_steps)  # also beside a win, as in Gymnasium's TimeLimit
        return Results(rewards, terminated, truncated, illegal)

    def _treat_illegal(self, offenders: Array, actions: Array) -> None:
        if self.illegal_action == "raise":
            game = int(offenders[0])
            raise InputError(
                f"Game {game}: {refusal(self.games.rules_of(game), self.games.position(game), actions[game])}"
            )
        if self.illegal_action == "lose":
            self.games.write("status", offenders, FORFEITED)
        else:
            actions[offenders] = self.masks[offenders].argmax(axis=1)
