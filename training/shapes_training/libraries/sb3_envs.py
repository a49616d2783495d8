"""Vector environments for Stable-Baselines3: fixed opponents, a league, and rewards without their luck."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper, unwrap_vec_normalize
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn

from shapes_env.agents.identity import identify
from shapes_env.agents.loading import AgentSpec, load_all
from shapes_env.base.arrays import Array
from shapes_env.base.documents import lowered
from shapes_env.base.errors import InputError
from shapes_env.base.schema import validated
from shapes_env.engine.outcomes import ValueFunction
from shapes_env.engine.storage import GameStorage
from shapes_env.envs.many_games import AgainstOpponents
from shapes_env.envs.opponents import ChosenOpponents, Opponents
from shapes_env.game.arguments import MAX_CYCLES
from shapes_env.game.encoding import hands_of
from shapes_env.game.mixture import Mixture, needs_one_policy
from shapes_env.game.policies import Policy, name_of
from shapes_env.game.rule_list import GivenRules
from shapes_env.rule_options import Rules
from shapes_training.config.settings import PAST, SELF, LeagueConfig
from shapes_training.migrations import start_weights
from shapes_training.self_play.league import League, grown_pool
from shapes_training.self_play.snapshot import Snapshot
from shapes_training.self_play.vec_env import LearnerSeatVecEnv


class ShapesVecEnv(LearnerSeatVecEnv, AgainstOpponents):
    """Many games of the Gymnasium environment as a Stable-Baselines3 `VecEnv`, in compiled code.

    A win gives a reward of 1, and a loss `-1 / (players - 1)`.

    Args:
        opponent: An agent's name or path, a policy, a `Mixture`, or a list of one for each other seat in order.
        seat: The learner's seat, from 0. By default it is drawn for each game.
        num_players: 2 to 6. By default that of the opponent's file, or 2.
        max_cycles: Rounds until a game is truncated, with reward 0. The default is 500, as are `None` and -1.
        illegal_action: What an action that the mask forbids does: `"raise"`, `"roll"` or `"lose"`.
        seed: Decides the dice, the seats and the opponents' draws.
        render_mode: `"ansi"` for text, or `"rgb_array"` for pictures.
        max_episode_steps: Truncates a game after this many of the learner's steps.
        rules: A list of `Rules` for one table, in place of the rule options. Each game draws one.
        observe_rules: Whether each observation ends with 13 numbers that state its game's rules.
        **rule_options: Any field of `Rules`, such as `goal=3`.

    Attributes:
        num_envs: As given.
        render_mode: As given.
        metadata: Gymnasium's description of the environment.
    """

    def __init__(
        self,
        num_envs: int,
        opponent: Opponents = "trader",
        seat: int | None = None,
        num_players: int | None = None,
        max_cycles: int | None = MAX_CYCLES,
        illegal_action: str = "roll",
        seed: int | None = None,
        *,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        rules: GivenRules | None = None,
        observe_rules: bool = False,
        **rule_options: Any,
    ) -> None:
        game = {"num_players": num_players, "rules": rules, "observe_rules": observe_rules, **rule_options}
        learners = ChosenOpponents(num_envs, opponent, seat, max_cycles, illegal_action, max_episode_steps, **game)
        super().__init__(learners, render_mode)
        self.seed(seed)


_OPPONENTS: dict[AgentSpec, float] = {SELF: 0.8, PAST: 0.1, "trader": 0.05, "heuristic": 0.05}


class LeagueVecEnv(LearnerSeatVecEnv):
    """A `ShapesVecEnv` for self-play: each other seat of each game is drawn from a league of opponents.

    Args:
        opponents: Weights by `"self"`, `"past"`, an agent's name or path, or a policy, as a mapping or a `Mixture`.
            The first two play what `set_policy` hands over. By default 0.8 and 0.1 for those, and 0.05 each for
            `trader` and `heuristic`.
        pool_size: How many past selves are kept. The oldest makes room.
        snapshot_every: Steps between additions to that pool.
        exploring_starts: The share of games that begin from random hands.
        wide_starts: The share that begin from random hands with any number of triangles.
        late_starts: The share that begin with the learner about to win. The two shares above split the rest.
        max_cycles: Rounds until a game is truncated, with reward 0. The default is 500.
        illegal_action: What an action that the mask forbids does: `"raise"`, `"roll"` or `"lose"`.
        seed: Decides the dice, the seats and the opponents.
        render_mode: `"ansi"` for text, or `"rgb_array"` for pictures.
        **rule_options: Any field of `Rules`, such as `goal=3`.

    Attributes:
        rules: The `Rules` of the games.
        settings: The league's arguments, in the form of a config's `league` section.
        max_cycles: As given.
        illegal_action: As given.
        metadata: Gymnasium's description of the environment.
    """

    rules: Rules

    def __init__(
        self,
        num_envs: int,
        opponents: Mapping[AgentSpec, float] | Mixture | None = None,
        *,
        pool_size: int = 4,
        snapshot_every: int = 250_000,
        exploring_starts: float = 0.2,
        wide_starts: float = 0.0,
        late_starts: float = 0.0,
        max_cycles: int = MAX_CYCLES,
        illegal_action: str = "roll",
        seed: int | None = None,
        render_mode: str | None = None,
        **rule_options: Any,
    ) -> None:
        specs, weights = _by_name(_OPPONENTS if opponents is None else opponents)
        starts = start_weights(
            "LeagueVecEnv", exploring_starts=exploring_starts, wide_starts=wide_starts, late_starts=late_starts
        )
        given = {"opponents": weights, "pool_size": pool_size, "snapshot_every": snapshot_every, "starts": starts}
        self.settings = validated(LeagueConfig, given, lambda _: "LeagueVecEnv")
        fixed = [name for name in specs if name not in (SELF, PAST)]
        rules, (*players, stand_in) = load_all([*(specs[name] for name in fixed), "random"], **rule_options)
        games = GameStorage(num_envs, rules, max_cycles, "num_envs")
        self.max_cycles, self.illegal_action, self._specs = games.max_cycles, illegal_action, specs
        self._league = League(games, self.settings, dict(zip(fixed, players, strict=True)), illegal_action)
        # SB3 resets the games before any callback runs, and an opponent may have the first move.
        self._league.pool = grown_pool([], stand_in, self.settings)
        self._league.set_self(stand_in)
        self._awaits_policy = bool(self.settings.opponents.get(SELF) or self.settings.opponents.get(PAST))
        self._snapshot: Snapshot | None = None
        self._steps_since_snapshot = 0
        super().__init__(self._league, render_mode)
        self.seed(seed)

    def set_policy(self, policy: AgentSpec) -> None:
        """Hand over the current self. If `snapshot_every` steps have passed, a copy also joins the past selves."""
        if isinstance(policy, Mixture):
            raise needs_one_policy("set_policy")
        league = self._league
        _, (current,) = load_all([policy], **self.rules.as_dict())
        is_due = self._snapshot is None or self._steps_since_snapshot >= self.settings.snapshot_every
        if is_due and self.settings.opponents.get(PAST):
            snapshot = Snapshot(current, self.rules)
            if self._snapshot is None:
                league.pool = []  # the stand-in
            else:
                self._snapshot.check_unchanged()
            league.pool = grown_pool(league.pool, snapshot.policy, self.settings)
            self._snapshot, self._steps_since_snapshot = snapshot, 0
        league.set_self(current)
        self._awaits_policy = False

    def described_opponents(self) -> list[dict[str, Any]]:
        """Each one's `name` and `weight`, and for a file or a function the `fingerprint` of its moves."""
        known = {name: identify(self._specs[name], each, self.rules) for name, each in self._league.fixed.items()}
        return [
            {"name": name, "weight": weight} | (known[name]._asdict() if name in known else {})
            for name, weight in self.settings.opponents.items()
        ]

    @property
    def past_selves(self) -> list[Policy]:
        """The pool of past policies, the oldest first."""
        return [] if self._snapshot is None else list(self._league.pool)

    def step_wait(self) -> VecEnvStepReturn:
        """The second half of `step`: observations, rewards, dones and infos. A finished game restarts at once."""
        if self._awaits_policy:
            raise InputError(
                "The league has not been given the learner's policy, which 'self' and 'past' play. "
                "Pass callback=LeagueCallback() to learn(), or call set_policy(policy) first."
            )
        self._steps_since_snapshot += self.num_envs
        return super().step_wait()


def _by_name(opponents: Mapping[Any, float] | Mixture) -> tuple[dict[str, AgentSpec], dict[str, float]]:
    """Each opponent, and its weight, under a name of its own."""
    population = opponents if isinstance(opponents, Mixture) else Mixture(opponents)
    specs: dict[str, AgentSpec] = {}
    weights: dict[str, float] = {}
    for spec, weight in zip(population.members, population.weights, strict=True):
        if lowered(spec) in (SELF, PAST):
            name = lowered(spec)
            if name in specs:
                raise InputError(f"The opponent {name!r} is given twice.")
        else:
            name = name_of(spec) if callable(spec) else str(spec)
            if name in (*specs, SELF, PAST):  # two functions may have one name
                name = f"{name} ({len(specs) + 1})"
        specs[name], weights[name] = spec, weight
    return specs, weights


class LuckAdjustment(VecEnvWrapper):
    """A control variate for the dice: subtracts from each reward the luck of every roll in the step.

    A roll's luck is the value of the position reached, minus its expected value before the dice fell. That has mean
    zero for any value function, so the best policy stays the same. The opponents' rolls count too.

    Args:
        venv: A `ShapesVecEnv` or `LeagueVecEnv`, with any wrappers.
        value: Maps `(n, features)` observations to `(n, players)` expected rewards, the mover's first.

    Attributes:
        value: That function. Replace it at any time, or set it from a model with `use_critic`.
    """

    def __init__(self, venv: VecEnv, value: ValueFunction | None = None) -> None:
        games = venv.unwrapped
        if not isinstance(games, LearnerSeatVecEnv):
            raise InputError(f"LuckAdjustment wraps a ShapesVecEnv, not a {type(games).__name__}.")
        if not games._learners.games.listed.is_plain:
            raise InputError("LuckAdjustment judges the positions of one game: leave out `rules` and `observe_rules`.")
        super().__init__(venv)
        self.value = value
        self._games = games
        games.watch()

    def use_critic(self, model: Any) -> None:
        """Judge luck by the critic of a Stable-Baselines3 model, such as `MaskablePPO` or `PPO`, as it learns."""
        policy, players = model.policy, self._games._learners.rules.num_players
        if not hasattr(policy, "predict_values"):
            raise InputError(f"A {type(model).__name__} has no critic. Set `value` to a function instead.")
        if policy.observation_space != self._games.observation_space:
            raise InputError("This critic sees other observations than the game's. Set `value` to a function instead.")
        normalizer = model.get_vec_normalize_env()
        # The critic's values are in the units of the rewards that it gets, and this wrapper may see them unscaled.
        is_scaled_later = normalizer is not None and normalizer is not unwrap_vec_normalize(self.venv)

        @torch.no_grad()
        def critic(observations: Array) -> Array:
            seen = observations if normalizer is None else normalizer.normalize_obs(observations)
            values: Array = policy.predict_values(torch.as_tensor(seen, device=policy.device)).cpu().numpy()
            if is_scaled_later:
                values = normalizer.unnormalize_reward(values)
            return values

        def value(observations: Array) -> Array:
            if players == 2:
                return critic(observations) * [1, -1]
            # This critic knows the mover's value only, so each other seat is judged as if it were to move.
            by_seat = np.zeros((players, *observations.shape), np.float32)
            by_seat[0] = observations
            for seats_on in range(1, players):
                hands_of(by_seat[seats_on])[:] = np.roll(hands_of(observations), -seats_on, axis=1)
            return critic(by_seat.reshape(-1, observations.shape[1])).reshape(players, -1).T

        self.value = value

    def reset(self) -> VecEnvObs:
        """Reset the wrapped environment, and return its observations."""
        return self.venv.reset()

    def step_wait(self) -> VecEnvStepReturn:
        """The wrapped environment's step, with the luck taken out of its `(num_envs,)` rewards."""
        if self.value is None:
            raise InputError("LuckAdjustment has no value function yet: call use_critic(model) first.")
        observations, rewards, dones, infos = self.venv.step_wait()
        luck = self._games.luck(self.value)
        if not np.isfinite(luck).all():
            raise InputError(
                "LuckAdjustment needs a finite value for every position. Of a solution, use solution.estimates.values."
            )
        return observations, (rewards - luck).astype(np.float32), dones, infos
