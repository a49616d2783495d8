"""sb3-contrib's `MaskablePPO` in the league."""

from typing import Any

from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.callbacks import BaseCallback

from shapes_agents.network.agent import Agent
from shapes_env.base.arrays import Array
from shapes_training.config.settings import Config
from shapes_training.sb3.algorithm import scheduled
from shapes_training.sb3.every_seat import EverySeatBuffer, EverySeatPolicy
from shapes_training.sb3.general_policy import GeneralPolicy
from shapes_training.sb3.league import League
from shapes_training.sb3.leagues import Leagues
from shapes_training.sb3.rollouts import Rollout, Rollouts
from shapes_training.sb3.stepwise import StepwisePPO
from shapes_training.sb3.vec_env import LearnerSeatVecEnv

_OUR_KEYS = {"n_envs", "optimizer", "learning_rate", "ent_coef", "impatience"}
_STATISTICS = ("learning_rate", "entropy_loss", "value_loss", "approx_kl", "clip_fraction")


class EverySeatPPO:
    """Stock updates, on rollouts that a compiled copy of the weights plays, in every seat of the current self."""

    def __init__(self, config: Config, leagues: Leagues) -> None:
        self._config, self._leagues, env = config, leagues, LearnerSeatVecEnv(leagues.main)
        if config.is_general:
            self.model = _model(config, GeneralPolicy, env, games=config.game.mix)
        else:
            self.model = _model(config, EverySeatPolicy, env, rules=config.game.rules)
        assert isinstance(self.model.policy, GeneralPolicy | EverySeatPolicy)
        self.network = self.model.policy
        self._buffer = self.model.rollout_buffer = EverySeatBuffer(self.model)
        self._rollouts = {each: Rollouts(each, config.ppo, config.luck_adjustment) for each in leagues.all.values()}

    def update(self, current: Agent, done: float, callback: BaseCallback) -> dict[str, float]:
        model = self.model
        _prepare(model, self._config, self._leagues.main, done)
        rollouts = [self._rollouts[league].play(agent) for league, agent in self._leagues.drawn(model.num_timesteps)]
        self._buffer.fill(rollouts)
        callback.on_rollout_start()
        for rollout in rollouts:
            self._show(rollout, callback)
        callback.on_rollout_end()
        model.train()
        return model.statistics(*_STATISTICS) | {"ent_coef": model.ent_coef}

    def _show(self, rollout: Rollout, callback: BaseCallback) -> None:
        """Take the callback through the rollout's steps, once they have all been played."""
        infos: list[dict[str, Any]] = [{}] * self.model.n_envs
        for step, actions in enumerate(rollout.actions):
            self.model.num_timesteps += len(actions)
            seen = {"new_obs": rollout.observations[step + 1], "actions": actions, "infos": infos}
            callback.update_locals(seen | {"rewards": rollout.rewards[step], "dones": rollout.dones[step]})
            callback.on_step()

    def state(self) -> dict[str, Array]:
        return {}

    def restore(self, state: dict[str, Array]) -> None:
        """Each update starts afresh."""


def _model(config: Config, policy: type[MaskableActorCriticPolicy], env: Any, **game: Any) -> StepwisePPO:
    """To SB3, the mixed games of a rollout come one after the other."""
    settings = config.ppo.model_dump(exclude=_OUR_KEYS)
    settings["n_steps"] *= config.games_at_once
    arguments = game | {"network": config.network, "optimizer": config.ppo.optimizer}
    return StepwisePPO(policy, env, policy_kwargs=arguments, device=config.device, **settings)


def _prepare(model: StepwisePPO, config: Config, league: League, done: float) -> None:
    model.prepare(league.observations, scheduled(config.ppo.learning_rate, done))
    model.ent_coef = scheduled(config.ppo.ent_coef, done)
