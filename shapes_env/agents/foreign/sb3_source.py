"""What a Stable-Baselines3 model shows of its training: its game, and what it saw of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from gymnasium import spaces
from sb3_contrib.ars.policies import ARSPolicy

from shapes_env.agents.foreign.fit import NAME_THE_GAME, OWN_FUNCTION, TABLES, check_spaces, how_to_add, probes
from shapes_env.agents.foreign.normalization import VECTOR, Stated, Statistics, vector_of
from shapes_env.agents.foreign.wrappers import check_wrappers
from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError
from shapes_env.game.encoding import hands_of, observation_space
from shapes_env.game.rule_list import RuleList
from shapes_env.game.stamp import Stamp
from shapes_env.rule_options import Rules
from shapes_env.rules import SQUARE


@dataclass(frozen=True)
class Source:
    """A live model, its zip, or its bare policy."""

    name: str
    spec: str | None
    """How the zip was named."""
    network: Any
    saved: Mapping[str, Any]
    """The model's attributes. A zip has no `env`, and a bare policy has none at all."""

    @cached_property
    def stamp(self) -> Stamp | None:
        return Stamp.on((self.saved.get("env") or self.network).observation_space, self.name)

    @property
    def observes_rules(self) -> bool:
        return self.stamp is not None and self.stamp.games.observed

    @cached_property
    def table(self) -> Rules:
        """Some game with the model's spaces."""
        tables = [self.stamp.games.first] if self.stamp else TABLES
        fits = partial(has_spaces_of, self.network, observe_rules=self.observes_rules)
        table = next(filter(fits, tables), tables[0])
        check_spaces(self.name, self.network.observation_space, self.network.action_space, fits, table)
        return table

    def probes(self) -> tuple[Array, Array]:
        return probes(self.table, self.observes_rules)

    def games(self, statistics: Statistics) -> RuleList | None:
        """The stamp's games, unless the model is seen to have moved: `load(path, env)` keeps the first stamp."""
        if self.stamp is None:
            return None
        games, first = self.stamp.games, Stamp.on(self.network.observation_space, self.name) or self.stamp
        counts = None if self._last is None else statistics.counts(self._last)
        squares = 0 if counts is None else hands_of(counts[..., : self.table.observation_size])[..., SQUARE].max()
        return None if first.games != games or squares > max(rules.goal for rules in games.each) else games

    def normalizer(self, stated: Stated) -> Stated:
        """What stood between the game and the model. Refused if that is unknown, or if the model contradicts it."""
        env, own = self._open_env, self.saved.get("_vec_normalize_env")
        unchecked = [] if env is None else check_wrappers(self.name, env, own, self.probes())
        normalizer = own if stated is None else stated
        if normalizer and normalizer.norm_obs:
            self._check_statistics(normalizer, is_own=normalizer is own)
        elif (own and own.norm_obs) or (self._last is not None and Statistics({}).counts(self._last) is None):
            raise InputError(
                f"{self.name} saw scaled observations, and a model does not hold what scaled them. "
                f"If that was VecNormalize, {self._name_the_statistics(stated)}. If not: {OWN_FUNCTION}"
            )
        if stated is None and (doubt := self._doubt(unchecked)) is not None:
            game = f" Also name its game, {NAME_THE_GAME}." * (self.stamp is None)
            raise InputError(
                f"{self.name} {doubt}. If it saw plain observations, {how_to_add(self.spec, vecnormalize=False)} "
                f"to say so. If VecNormalize scaled them, {self._name_the_statistics(stated)}.{game}"
            )
        return normalizer

    @property
    def _open_env(self) -> Any:
        """Once its workers have ended, a model shows no more than its zip does."""
        env = self.saved.get("env")
        return None if env is None or getattr(env.unwrapped, "closed", False) else env

    @property
    def _last(self) -> Array | None:
        """The last vectors that it saw. Giving a model an environment erases them."""
        last = self.saved.get("_last_obs")
        return None if last is None else vector_of(last)

    def _doubt(self, unchecked: list[str]) -> str | None:
        """Why what the model saw is unknown, if it is."""
        if unchecked:
            return f"plays through {unchecked[0]}, which cannot be checked"
        if self.stamp is None:
            return "does not record its game: it is from an older release, or a wrapper made its observation space"
        if not self.saved:
            return "is only the policy of a model, and does not show what it saw"
        own, last = self.saved.get("_vec_normalize_env"), self._last
        if not self.saved.get("num_timesteps") or (own and own.norm_obs):
            return None
        if self._open_env is None:  # empty hands look the same at any scale
            shown = last is not None and bool(last.any())
        else:  # VecNormalize leaves an original observation behind, and so does any replay buffer
            shown = last is not None or self.saved.get("_last_original_obs") is None
        return None if shown else "does not show whether its observations were scaled"

    def _check_statistics(self, normalizer: Any, is_own: bool) -> None:
        if normalizer.observation_space != self.network.observation_space:
            both = f"{normalizer.observation_space}, and {self.name} has {self.network.observation_space}"
            raise InputError(f"The VecNormalize statistics are for the observations {' '.join(both.split())}.")
        statistics = Statistics.of(normalizer)
        if self.saved.get("num_timesteps") and any(moments.count < 1 for moments in statistics.moments.values()):
            advice = self._name_the_statistics(normalizer)
            raise InputError(f"{self.name} is trained, and its VecNormalize is new and has no statistics: {advice}.")
        if not is_own and not self._were_used(normalizer, statistics):
            raise InputError(
                f"These VecNormalize statistics are not those that {self.name} was saved with: they are of another "
                "run, or of another moment. Name the file that was saved together with it. To pair the two all the "
                "same, load them with Stable-Baselines3, and pass the model with its environment to from_sb3."
            )

    def _were_used(self, normalizer: Any, statistics: Statistics) -> bool:
        stamp = Stamp.on(normalizer.observation_space, "The VecNormalize")
        if self._last is None or isinstance(self.network, ARSPolicy):  # ARS keeps only its first observation
            return not (stamp and self.stamp) or stamp.games == self.stamp.games
        if statistics.counts(self._last) is not None:
            return True
        # A callback saves once the statistics have taken in a step that the model has yet to see.
        if VECTOR not in statistics.moments or (batch := getattr(normalizer, "old_obs", None)) is None:
            return False
        return statistics.before(vector_of(batch)).counts(self._last) is not None

    def _name_the_statistics(self, stated: Stated) -> str:
        if self.spec is not None and stated is not None:
            return "set vecnormalize to the file that VecNormalize.save wrote"
        return f"{how_to_add(self.spec, vecnormalize='FILE')} with the file that VecNormalize.save wrote"


def has_spaces_of(network: Any, rules: Rules, observe_rules: bool = False) -> bool:
    """Those of the Gymnasium forms, or of the PettingZoo forms."""
    # The bounds count too: LunarLander also has 8 observations and 4 actions.
    vector = observation_space(RuleList((rules,), observe_rules))
    with_mask = spaces.Dict(observation=vector, action_mask=spaces.Box(0, 1, (rules.num_actions,), np.int8))
    observations, actions = network.observation_space, network.action_space
    return bool(observations in (vector, with_mask) and actions == spaces.Discrete(rules.num_actions))


def check_spaces_of(name: str, network: Any, rules: Rules) -> None:
    check_spaces(name, network.observation_space, network.action_space, partial(has_spaces_of, network), rules)
