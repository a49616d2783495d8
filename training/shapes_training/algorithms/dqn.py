"""Stable-Baselines3's `DQN`, in one seat of each game. It explores among the legal actions only."""

from typing import Any

import numpy as np
import torch
from stable_baselines3 import DQN
from stable_baselines3.common.vec_env import VecEnv

from shapes_env.base.arrays import Array
from shapes_env.game.policies import probabilities
from shapes_training.algorithms.learner import Learner
from shapes_training.networks.dueling import DuelingPolicy
from shapes_training.networks.policy import EverySeatPolicy
from shapes_training.self_play.collector import Rollout, by_seat, collect, from_mover, with_exploration

_OUR_KEYS = {"n_envs", "optimizer", "learning_rate", "exploration_rate"}
"""The other keys of the section `dqn` are arguments of `DQN`."""
_REPLAYED = ("observations", "next_observations", "actions", "rewards", "dones", "timeouts")


class DQNLearner(Learner):
    every_seat = False
    model: DQN

    def _build(self, env: VecEnv) -> tuple[DQN, EverySeatPolicy]:
        config = self.config
        network = {"rules": config.game.rules, "network": config.network, "optimizer": config.dqn.optimizer}
        settings = config.dqn.model_dump(exclude=_OUR_KEYS)
        model = DQN(DuelingPolicy, env, policy_kwargs=network, device=config.device, **settings)
        assert isinstance(model.policy, DuelingPolicy)
        assert model.replay_buffer is not None
        self._replay = model.replay_buffer
        return model, model.policy.network

    def _play(self) -> list[Rollout]:
        model, settings, agent = self.model, self.config.dqn, self._current
        model.exploration_rate = self._scheduled(settings.exploration_rate)
        model.exploration_initial_eps = model.exploration_final_eps = model.exploration_rate  # for a saved model
        rate = 1 if self.steps < settings.learning_starts else model.exploration_rate

        def epsilon_greedy(observations: Array, masks: Array) -> Array:
            return with_exploration(probabilities(agent(observations, masks), agent.rules), masks, rate)

        rollout = collect(
            self.leagues.main, epsilon_greedy, agent.values, settings.train_freq, self.config.luck_adjustment
        )
        # A truncated game is paid the value of where it stopped, so to the replay buffer it has simply ended.
        self._rollout, self._rewards = rollout, rollout.rewards + settings.gamma * rollout.cut_off - rollout.luck
        infos: list[dict[str, Any]] = [{}] * settings.n_envs
        for step, rewards in enumerate(rollout.for_mover(self._rewards)):
            seen, seen_next = rollout.observations[step : step + 2]
            self._replay.add(seen, seen_next, rollout.actions[step], rewards, rollout.dones[step], infos)
        return [rollout]

    def _train(self) -> dict[str, float]:
        model, settings = self.model, self.config.dqn
        steps = self.steps + settings.rollout
        # At the start, the run may have put in another agent's weights.
        if self.steps == 0 or steps % settings.target_update_interval < settings.rollout:
            model.q_net_target.load_state_dict(model.q_net.state_dict())
        if steps > settings.learning_starts:
            model.train(settings.gradient_steps, settings.batch_size)
            if self.config.luck_adjustment and self._rollout.rules.num_players > 2:
                self._fit_waiting_seats()
        return self._logged("learning_rate", "loss") | {"exploration_rate": model.exploration_rate}

    def _fit_waiting_seats(self) -> None:
        """One pass of TD learning for the values of the players who are not to move.

        Q-learning trains the mover's only, and judging the luck of an opponent's roll needs the rest. With two players
        the other's value is the negative.
        """
        rollout, settings, policy = self._rollout, self.config.dqn, self.policy
        ahead = by_seat(rollout.values(self._current.values), rollout.movers)[1:] * ~rollout.dones[..., None]
        returns = from_mover(self._rewards + settings.gamma * ahead, rollout.movers[:-1])
        observations, targets = (
            torch.as_tensor(steps.reshape(settings.rollout, -1), dtype=torch.float32, device=policy.device)
            for steps in (rollout.observations[:-1], returns)
        )
        for rows in torch.randperm(settings.rollout).split(settings.batch_size):  # type: ignore[no-untyped-call]
            _, values = policy.outputs(rollout.rules, observations[rows])
            loss = torch.nn.functional.mse_loss(values[:, 1:], targets[rows, 1:])
            policy.optimizer.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            policy.optimizer.step()

    def _own_state(self) -> dict[str, Array]:
        target = {
            f"target.{name}": each.numpy(force=True) for name, each in self.model.q_net_target.state_dict().items()
        }
        replay = {name: getattr(self._replay, name) for name in _REPLAYED}
        return target | replay | {"place": np.array([self._replay.pos, self._replay.full])}

    def _restore_own(self, state: dict[str, Array]) -> None:
        target = self.model.q_net_target
        target.load_state_dict({name: torch.tensor(state[f"target.{name}"]) for name in target.state_dict()})
        for name in _REPLAYED:
            getattr(self._replay, name)[:] = state[name]
        self._replay.pos, self._replay.full = int(state["place"][0]), bool(state["place"][1])


LEARNER = DQNLearner
