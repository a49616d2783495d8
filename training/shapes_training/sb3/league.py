"""The learner's games, against opponents that are drawn anew for each seat of each game."""

from typing import TypeVar

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.engine.kernels.runner import CALLER
from shapes_env.engine.storage import GameStorage
from shapes_env.envs.learner_seat import LearnerSeat
from shapes_env.game.policies import Policy
from shapes_env.rules import SQUARE, TRIANGLE
from shapes_training.config.settings import PAST, SELF, LeagueConfig

PastSelf = TypeVar("PastSelf", bound=Policy)


def grown_pool(pool: list[PastSelf], past_self: PastSelf, settings: LeagueConfig) -> list[PastSelf]:
    """The newest `pool_size` selves. A league that never plays its past keeps none."""
    return [*pool, past_self][-settings.pool_size :] if settings.opponents.get(PAST) else pool


class League(LearnerSeat):
    """The runner's policies are the fixed opponents, then the current self, then the pool of past selves.

    With `every_seat`, the caller also plays each seat that was drawn for the current self. `seats` then follows the
    turn: it is the seat that the caller is to move in, or last moved in.
    """

    def __init__(
        self,
        games: GameStorage,
        settings: LeagueConfig,
        fixed: dict[str, Policy],
        illegal_action: str = "raise",
        every_seat: bool = False,
    ) -> None:
        super().__init__(games, seat=None, illegal_action=illegal_action)
        self.settings, self.fixed, self._every_seat = settings, fixed, every_seat
        self.pool: list[Policy] = []
        """The oldest first."""

    def add_to_pool(self, past_self: Policy) -> None:
        """Call `set_self` next. A game in progress goes on with whichever past self has its opponent's place then."""
        self.pool = grown_pool(self.pool, past_self, self.settings)

    def set_self(self, current: Policy) -> None:
        opponents = self.settings.opponents
        self.runner.policies = [*self.fixed.values(), current, *self.pool]
        weights = [opponents.get(name, 0) for name in (*self.fixed, SELF)]
        weights += [opponents[PAST] / len(self.pool) for _ in self.pool]
        self._chances = np.array(weights) / sum(weights)

    def dismiss(self) -> None:
        """Let go of all the players, until the next `set_self`."""
        self.fixed, self.pool, self.runner.policies = {}, [], []

    def lineups(self, games: Array) -> Array:
        shape = len(games), self.rules.num_players - 1
        drawn = self.runner.rng.choice(len(self._chances), shape, p=self._chances)
        return np.where(drawn == len(self.fixed), CALLER, drawn) if self._every_seat else drawn

    def observe(self) -> None:
        if self._every_seat:
            self.seats = np.where(self.runner.waiting_on == CALLER, self.games.read("to_move"), self.seats)
        super().observe()

    def deal(self, games: Array) -> None:
        super().deal(games)
        starts, rng = self.settings.starts, self.runner.rng
        # Every game gets one of the three early kinds, and the late starts then replace some.
        early = starts["opening"] + starts["exploring"] + starts["wide"]
        draws = early * rng.random(len(games))
        exploring, wide = games[draws < starts["exploring"]], games[draws > early - starts["wide"]]
        for chosen, hands in ((exploring, self._likely_hands), (wide, self._any_hands)):
            if len(chosen) > 0:
                self.games.place(chosen, hands((len(chosen), self.rules.num_players)), np.array(0))
        if starts["late"]:
            self._deal_endings(games[(early + starts["late"]) * rng.random(len(games)) < starts["late"]])

    def _deal_endings(self, games: Array) -> None:
        """The learner is to move, lacks a square or two, and can pay for them. Long games seldom show it an ending."""
        rng, rules, count = self.runner.rng, self.rules, len(games)
        missing = np.minimum(rng.integers(1, 3, count), rules.goal)
        own = self._any_hands((count, 1))[:, 0]
        own[:, SQUARE] = rules.goal - missing
        own[:, TRIANGLE] = rules.prices[TRIANGLE] * missing + self._spare_triangles((count,))
        hands = self._likely_hands((count, rules.num_players))
        hands[np.arange(count), self.seats[games]] = own
        self.games.place(games, hands, self.seats[games])

    def _likely_hands(self, shape: tuple[int, int]) -> Array:
        """Mostly of the size that play produces, with a tail of hoards and the odd octagon."""
        rng = self.runner.rng
        circles, triangles = rng.geometric(1 / 6, shape) - 1, rng.geometric(1 / 4, shape) - 1
        squares, octagons = rng.integers(self.rules.goal, size=shape), rng.random(shape) < 0.05
        return np.stack((circles, triangles, squares, octagons), axis=-1)

    def _any_hands(self, shape: tuple[int, int]) -> Array:
        """Any hoard of triangles, up to one that buys every missing square. A best response leads an agent there.

        Some hands get more still, so that the agent also learns to finish with triangles to spare.
        """
        rng, rules = self.runner.rng, self.rules
        squares, octagons = rng.integers(rules.goal, size=shape), rng.random(shape) < 0.15
        triangles = rng.integers(rules.prices[TRIANGLE] * (rules.goal - squares) + 1)
        triangles += (rng.random(shape) < 0.3) * self._spare_triangles(shape)
        circles = rng.geometric(1 / 10, shape) - 1
        return np.stack((circles, triangles, squares, octagons), axis=-1)

    def _spare_triangles(self, shape: tuple[int, ...]) -> Array:
        return self.runner.rng.integers(5 * self.rules.prices[TRIANGLE], size=shape)
