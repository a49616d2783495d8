"""A run's leagues, one for each of its games, and the selves that they share."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from shapes_agents.network.agent import Agent
from shapes_env.base.arrays import Array
from shapes_env.engine.storage import GameStorage
from shapes_env.game.policies import Policy
from shapes_env.rule_options import Rules
from shapes_training.config.settings import Config
from shapes_training.sb3.league import League, grown_pool


class Leagues:
    """Each league's games pause while others are played. Only those in play hold agents, which can be large."""

    def __init__(self, config: Config, opponents: Callable[[Rules], dict[str, Policy]]) -> None:
        self._config, self._opponents = config, opponents
        self._games = config.game.mix.games()
        self._every_seat = config.algorithm == "ppo"
        self.pool: list[Agent] = []
        """The past selves, the oldest first."""
        self.all = {
            rules: League(
                GameStorage(config.learning.n_envs // config.games_at_once, rules, config.game.max_cycles),
                config.league,
                {},
                every_seat=self._every_seat,
            )
            for rules in dict.fromkeys([config.game.rules, *self._games])
        }
        self.main = self.all[config.game.rules]

    def publish(self, current: Agent, add_to_pool: bool) -> None:
        """Take the present weights. The main league plays on with them, and the others do once they are drawn."""
        self._current = current
        if add_to_pool:
            self.pool = grown_pool(self.pool, self._as_opponent(current), self._config.league)
        self._seat(self.main)

    def start(self) -> None:
        """Deal the main league's games."""
        self.main.reset(np.random.default_rng(self._config.seed))

    def drawn(self, steps: int) -> Iterator[tuple[League, Agent]]:
        """The leagues of the rollout that starts at `steps`, each ready to play, and the present weights for it.

        The games come in rounds, each once and in a new order.
        """
        config = self._config
        first = steps // config.learning.rollout * config.games_at_once
        for draw in range(first, first + config.games_at_once):
            rounds, place = divmod(draw, len(self._games))
            chosen = np.random.default_rng([config.seed, rounds, 2]).permutation(len(self._games))[place]
            league = self.all[self._games[chosen]]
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
        return replace(agent, sample=self._config.league.sample, threaded=self._config.threads > 1)

    def state(self) -> tuple[dict[str, dict[str, Array]], dict[str, Any]]:
        """Groups of tensors, and JSON."""
        groups = {f"pool.{place}": past_self.tensors() for place, past_self in enumerate(self.pool)}
        details: dict[str, Any] = {"pool": len(self.pool)}
        for suffix, league in self._named().items():
            if league.started:
                seats = {"seating": league.runner.seating, "seats": league.seats}
                groups[f"games{suffix}"] = league.games.state() | seats
                details[f"rng{suffix}"] = league.runner.rng.bit_generator.state
        return groups, details

    def restore(self, current: Agent, group: Callable[[str], dict[str, Array]], details: dict[str, Any]) -> None:
        """`group(name)` gives back one group of `state`."""
        self.pool = [self._as_opponent(current.with_tensors(group(f"pool.{at}"))) for at in range(details["pool"])]
        self.publish(current, add_to_pool=False)
        for suffix, league in self._named().items():
            if league is self.main or f"rng{suffix}" in details:
                games = group(f"games{suffix}")
                league.games.restore(games)
                league.runner.seating[:], league.seats[:] = games["seating"], games["seats"]
                league.runner.rng.bit_generator.state = details[f"rng{suffix}"]
                league.play()  # every game waits on the learner, so this only rebuilds what they see

    def _named(self) -> dict[str, League]:
        return {f".{place}" if place else "": league for place, league in enumerate(self.all.values())}
