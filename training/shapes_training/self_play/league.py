"""The learner's games, against opponents that are drawn anew for each seat of each game."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from shapes_env.agents.network.agent import Agent
from shapes_env.base.arrays import Array
from shapes_env.engine.kernels.runner import CALLER
from shapes_env.engine.storage import GameStorage
from shapes_env.envs.learner_seat import LearnerSeat
from shapes_env.game.mixture import Mixture
from shapes_env.game.policies import Policy
from shapes_env.rule_options import Rules
from shapes_env.rules import SQUARE, TRIANGLE
from shapes_training.config.settings import HOUSE_LEAGUES, PAST, SELF, Config, LeagueConfig

PastSelf = TypeVar("PastSelf", bound=Policy)

_ROUNDS_A_GAME = 8
"""Rollouts that a league plays under one set of house rules: enough to reach the positions that those lead to."""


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
        self.is_new = np.ones(games.count, np.bool_)
        """Set for each game that is dealt, and cleared by whoever plays it."""

    def set_self(self, current: Policy) -> None:
        opponents = self.settings.opponents
        self.runner.policies = [*self.fixed.values(), current, *self.pool]
        weights = [opponents.get(name, 0) for name in (*self.fixed, SELF)]
        weights += [opponents[PAST] / len(self.pool) for _ in self.pool]
        self._population: Mixture | None = Mixture(zip(self.runner.policies, weights, strict=True))

    def dismiss(self) -> None:
        """Let go of all the players, until the next `set_self`."""
        self.fixed, self.pool, self.runner.policies, self._population = {}, [], [], None

    def lineups(self, games: Array) -> Array:
        assert self._population is not None
        drawn = self._population.draw(self.runner.rng, (len(games), self.rules.num_players - 1))
        return np.where(drawn == len(self.fixed), CALLER, drawn) if self._every_seat else drawn

    def observe(self) -> None:
        if self._every_seat:
            self.seats = np.where(self.runner.waiting_on == CALLER, self.games.read("to_move"), self.seats)
        super().observe()

    def deal(self, games: Array) -> None:
        super().deal(games)
        self.is_new[games] = True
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
        held = rng.geometric(1 / 2, shape) if rules.octagon_spent else 1  # then several can be worth having
        return np.stack((circles, triangles, squares, octagons * held), axis=-1)

    def _spare_triangles(self, shape: tuple[int, ...]) -> Array:
        return self.runner.rng.integers(5 * self.rules.prices[TRIANGLE], size=shape)


class Leagues:
    """A run's leagues, and the selves that they share. Each league's games pause while others are played.

    A mix of tables has a league for each. In a mix of house rules, each league plays one drawn game for a while, and
    then another. Only the leagues in play hold agents, which can be large.
    """

    def __init__(self, config: Config, opponents: Callable[[Rules], dict[str, Policy]], every_seat: bool) -> None:
        self._config, self._opponents, self._every_seat = config, opponents, every_seat
        self._mix = config.game.mix
        self._tables = self._mix.tables()
        self._distinct = list(dict.fromkeys([self._mix.main, *self._tables]))
        self.pool: list[Agent] = []
        """The past selves, the oldest first."""
        self._leagues: dict[int, League] = {}
        self.main = self._league_at(0, self._mix.main)

    def _league_at(self, place: int, rules: Rules) -> League:
        """A new one, unless the league there has these rules."""
        if place not in self._leagues or self._leagues[place].rules != rules:
            config = self._config
            games = GameStorage(config.learning.n_envs // config.games_at_once, rules, config.game.max_cycles)
            self._leagues[place] = League(games, config.league, {}, every_seat=self._every_seat)
        return self._leagues[place]

    def _league_of(self, draw: int) -> League:
        """The leagues come in rounds, each once and in a new order."""
        seed, count = self._config.seed, HOUSE_LEAGUES if self._mix.house_rules else len(self._tables)
        rounds, turn = divmod(draw, count)
        chosen = int(np.random.default_rng([seed, rounds, 2]).permutation(count)[turn])
        if not self._mix.house_rules:
            return self._league_at(self._distinct.index(self._tables[chosen]), self._tables[chosen])
        changes = (rounds + chosen) // _ROUNDS_A_GAME  # not all at once, or every game would be near its start
        return self._league_at(1 + chosen, self._mix.draw(np.random.default_rng([seed, chosen, changes, 4])))

    def publish(self, current: Agent, add_to_pool: bool) -> None:
        """Take the present weights. The main league plays on with them, and the others do once they are drawn."""
        self._current = current
        if add_to_pool:
            self.pool = grown_pool(self.pool, self._as_opponent(current), self._config.league)
        self._seat(self.main)

    def drawn(self, steps: int) -> Iterator[tuple[League, Agent]]:
        """The leagues of the rollout that starts at `steps`, each ready to play, and the present weights for it."""
        config = self._config
        first = steps // config.learning.rollout * config.games_at_once
        for draw in range(first, first + config.games_at_once):
            league = self._league_of(draw)
            current = self._current if league is self.main else self._seat(league)
            if not league.started:
                league.reset(np.random.default_rng([config.seed, draw, 3]))
            yield league, current
            if league is not self.main:
                league.dismiss()

    def _seat(self, league: League) -> Agent:
        current = self._current.under(league.rules)
        league.fixed = self._opponents(league.rules)
        league.pool = [past_self.under(league.rules) for past_self in self.pool]
        league.set_self(self._as_opponent(current))
        return current

    def _as_opponent(self, agent: Agent) -> Agent:
        return replace(agent, sample=self._config.league.sample)

    def state(self) -> tuple[dict[str, dict[str, Array]], dict[str, Any]]:
        """Groups of tensors, and JSON."""
        groups = {f"pool.{place}": past_self.tensors() for place, past_self in enumerate(self.pool)}
        details: dict[str, Any] = {"pool": len(self.pool)}
        for place, league in sorted(self._leagues.items()):
            if league.started:
                seats = {"seating": league.runner.seating, "seats": league.seats}
                groups[_name("games", place)] = league.games.state() | seats
                details[_name("rng", place)] = league.runner.rng.bit_generator.state
                if self._mix.house_rules:
                    details[_name("rules", place)] = league.rules.as_dict()
        return groups, details

    def restore(self, current: Agent, group: Callable[[str], dict[str, Array]], details: dict[str, Any]) -> None:
        """`group(name)` gives back one group of `state`."""
        self.pool = [self._as_opponent(current.with_tensors(group(f"pool.{at}"))) for at in range(details["pool"])]
        self.publish(current, add_to_pool=False)
        for place in range(1 + HOUSE_LEAGUES if self._mix.house_rules else len(self._distinct)):
            if place == 0 or _name("rng", place) in details:
                rules = Rules(**details[_name("rules", place)]) if self._mix.house_rules else self._distinct[place]
                league, games = self._league_at(place, rules), group(_name("games", place))
                league.games.restore(games)
                league.runner.seating[:], league.seats[:] = games["seating"], games["seats"]
                league.runner.rng.bit_generator.state = details[_name("rng", place)]
                league.play()  # every game waits on the learner, so this only rebuilds what they see


def _name(part: str, place: int) -> str:
    return f"{part}.{place}" if place else part
