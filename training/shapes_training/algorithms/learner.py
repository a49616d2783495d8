"""A Stable-Baselines3 algorithm in the league, one rollout and update at a time, with all its state to hand."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback, CallbackList
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import FloatSchedule
from stable_baselines3.common.vec_env import VecEnv

from shapes_env.agents.network.agent import Agent
from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError
from shapes_env.game.policies import Policy
from shapes_env.rule_options import Rules
from shapes_training.config.settings import MAX_COEFFICIENT, Config, Schedule
from shapes_training.networks.policy import EverySeatPolicy
from shapes_training.networks.torch_state import seed_globals
from shapes_training.self_play.collector import Rollout
from shapes_training.self_play.league import Leagues
from shapes_training.self_play.vec_env import LearnerSeatVecEnv

# Weights stay near 1 in a healthy run. Far above this, the next rollout's arithmetic would overflow.
_LARGEST_WEIGHT = 1e3
_EPISODES = 100
"""SB3's window of episode statistics, which a saved model goes on with."""


class DivergedError(InputError):
    """The weights are no longer usable numbers."""


class Learner(ABC):
    """What all algorithms share. Each says how to build its model, how to play, and how to learn from that.

    `agent` is the result so far: the present weights, or their moving average.
    """

    every_seat: ClassVar[bool]
    """Whether it plays, and learns from, every seat that is drawn for `self`. Otherwise it has one seat in a game."""

    def __init__(
        self, config: Config, opponents: Callable[[Rules], dict[str, Policy]], initial_agent: Agent | None
    ) -> None:
        """`opponents(rules)` are the fixed ones for one of the games. `initial_agent` has the config's network."""
        self.config, self.steps = config, 0
        self.leagues = Leagues(config, opponents, self.every_seat)
        self._seed_globals()
        self.model, self.policy = self._build(LearnerSeatVecEnv(self.leagues.main))
        if initial_agent is not None:
            self.policy.take_weights(initial_agent)
        self.leagues.publish(self._copy_weights(), add_to_pool=True)
        self.agent = self._current
        self.leagues.main.reset(np.random.default_rng(config.seed))
        self.begin(CallbackList([]))

    @abstractmethod
    def _build(self, env: VecEnv) -> tuple[BaseAlgorithm, EverySeatPolicy]:
        """The model, which takes its spaces from `env`, and the network in it whose weights are the agent."""

    @abstractmethod
    def _play(self) -> Sequence[Rollout]:
        """Collect `config.learning.rollout` steps with the weights in `_current`, and store them for `_train`."""

    @abstractmethod
    def _train(self) -> dict[str, float]:
        """Take the gradient steps, and return statistics for the row of metrics."""

    def _own_state(self) -> dict[str, Array]:
        """What the next update depends on, besides the network, its optimiser and the league."""
        return {}

    def _restore_own(self, state: dict[str, Array]) -> None:  # noqa: B027
        """Take back what `_own_state` gave."""

    def begin(self, callback: BaseCallback) -> None:
        """What SB3's `learn` does before its loop. `callback` gets the steps from here on."""
        model, self._callback = self.model, callback
        model.set_logger(Logger(None, []))
        model.num_timesteps, model._total_timesteps = self.steps, self.config.total_steps
        model.ep_info_buffer, model.ep_success_buffer = deque(maxlen=_EPISODES), deque(maxlen=_EPISODES)
        model._last_obs = self.leagues.main.observations  # a saved model shows by these that it saw plain counts
        callback.init_callback(model)
        names = {"self": model, "total_timesteps": self.config.total_steps, "callback": callback, "env": model.env}
        names |= {name: getattr(model, name) for name in ("rollout_buffer", "replay_buffer") if hasattr(model, name)}
        callback.on_training_start(names, {})

    def update(self) -> dict[str, float]:
        """Play one rollout, learn from it, and return the algorithm's own statistics."""
        config, rollout = self.config, self.config.learning.rollout
        self._seed_globals()
        self.model.learning_rate = self._scheduled(config.learning.learning_rate)  # a saved model goes on with it
        self.model.lr_schedule = FloatSchedule(self.model.learning_rate)
        self._callback.on_rollout_start()
        self._show(self._play())
        statistics = self._train()
        if not all(parameter.abs().max() < _LARGEST_WEIGHT for parameter in self.policy.parameters()):
            raise DivergedError(f"The run diverged after {self.steps:,} steps: its weights are NaN or huge.")

        self.steps += rollout
        self.leagues.publish(self._copy_weights(), add_to_pool=self.steps % config.league.snapshot_every < rollout)
        averaged_steps = max(config.weight_averaging * self._horizon, rollout)
        self.agent = _blend(self.agent, self._current, rollout / averaged_steps)
        return statistics

    @property
    def _horizon(self) -> int:
        return self.config.schedule_steps or self.config.total_steps

    def _scheduled(self, schedule: Schedule) -> float:
        if (value := schedule.at(self.steps / self._horizon)) > MAX_COEFFICIENT:
            raise DivergedError(f"The run diverged after {self.steps:,} steps: a schedule passed {MAX_COEFFICIENT:g}.")
        return value

    def _logged(self, *names: str) -> dict[str, float]:
        """Those of the model's statistics that its last update logged."""
        logged = self.model.logger.name_to_value
        return {name: float(logged[f"train/{name}"]) for name in names if f"train/{name}" in logged}

    def _show(self, rollouts: Sequence[Rollout]) -> None:
        """Take the callback through the steps, once they have all been played."""
        infos: list[dict[str, Any]] = [{}] * self.model.n_envs
        for rollout in rollouts:
            rewards = rollout.for_mover(rollout.rewards)
            for step, actions in enumerate(rollout.actions):
                self.model.num_timesteps += len(actions)
                seen = {"new_obs": rollout.observations[step + 1], "actions": actions, "infos": infos}
                self._callback.update_locals(seen | {"rewards": rewards[step], "dones": rollout.dones[step]})
                self._callback.on_step()
        self._callback.on_rollout_end()

    def _seed_globals(self) -> None:
        """Seeded anew for each update, the global generators need no saving."""
        seed_globals(np.random.SeedSequence([self.config.seed, self.steps, 1]), self.config.device)

    def _copy_weights(self) -> Agent:
        self._current = self.policy.to_agent()
        return self._current

    def state(self) -> tuple[dict[str, Array], dict[str, Any]]:
        """All that the next update depends on, as tensors and JSON."""
        groups, details = self.leagues.state()
        groups |= {
            "policy": {name: tensor.numpy(force=True) for name, tensor in self.policy.state_dict().items()},
            "agent": self.agent.tensors(),
            "algorithm": self._own_state(),
        }
        for name, parameter in self.policy.named_parameters():
            moments = self.policy.optimizer.state.get(parameter, {})
            groups[f"optimizer.{name}"] = {key: tensor.numpy(force=True) for key, tensor in moments.items()}
        tensors = {f"{group}/{name}": array for group, named in groups.items() for name, array in named.items()}
        return tensors, details | {"steps": self.steps}

    def restore(self, tensors: dict[str, Array], details: dict[str, Any]) -> None:
        def group(name: str) -> dict[str, Array]:
            return {key.partition("/")[2]: array for key, array in tensors.items() if key.startswith(f"{name}/")}

        def in_torch(name: str) -> dict[str, torch.Tensor]:
            return {key: torch.tensor(array) for key, array in group(name).items()}

        optimizer = self.policy.optimizer
        self.steps, self.agent = details["steps"], self.agent.with_tensors(group("agent"))
        self.policy.load_state_dict(in_torch("policy"))
        moments = [in_torch(f"optimizer.{name}") for name, _ in self.policy.named_parameters()]
        optimizer.load_state_dict(
            optimizer.state_dict() | {"state": {index: own for index, own in enumerate(moments) if own}}
        )
        self._restore_own(group("algorithm"))
        self.model.num_timesteps = self.steps
        self.leagues.restore(self._copy_weights(), group, details)


def _blend(old: Agent, new: Agent, share: float) -> Agent:
    if share >= 1:
        return new
    before = old.tensors()
    mixed = {name: before[name] + np.float32(share) * (array - before[name]) for name, array in new.tensors().items()}
    return new.with_tensors(mixed)
