"""sb3-contrib's `MaskablePPO`, learning from every seat that the current policy plays.

The updates are the stock ones. The critic has a value for every seat, so generalised advantage estimation (Schulman et
al., 2016) runs for all seats at once, and each decision takes the advantage of the seat that made it.
"""

from collections.abc import Generator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer, MaskableRolloutBufferSamples
from stable_baselines3.common.vec_env import VecEnv

from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError
from shapes_env.engine.outcomes import ValueFunction
from shapes_training.algorithms.learner import Learner
from shapes_training.config.settings import PPOConfig
from shapes_training.networks.general_policy import GeneralPolicy
from shapes_training.networks.policy import EverySeatPolicy, ShapesPolicy
from shapes_training.self_play.collector import Rollout, by_seat, collect, from_mover

_OUR_KEYS = {"n_envs", "optimizer", "learning_rate", "ent_coef", "impatience"}
"""The other keys of the section `ppo` are arguments of `MaskablePPO`."""


class Estimates(NamedTuple):
    """Each array starts with `(steps, games)`."""

    values: Array
    """Every seat's, starting with the mover's."""
    returns: Array
    """Likewise."""
    advantages: Array
    """The mover's."""


def estimate(rollout: Rollout, value: ValueFunction, settings: PPOConfig) -> Estimates:
    gamma, goes_on = settings.gamma, ~rollout.dones[..., None]
    values = rollout.values(value)
    seat_values = by_seat(values, rollout.movers)
    ahead = gamma * seat_values[1:] * goes_on
    residuals = rollout.rewards + gamma * rollout.cut_off + ahead - seat_values[:-1]
    residuals -= rollout.luck
    for step in reversed(range(len(residuals) - 1)):
        residuals[step] += gamma * settings.gae_lambda * residuals[step + 1] * goes_on[step]
    advantages = from_mover(residuals, rollout.movers[:-1])
    # In a game that is as good as won, nothing else speaks for ending it. The critic stays a win probability.
    cost_of_waiting = settings.impatience * rollout.for_mover(ahead)
    return Estimates(values[:-1], values[:-1] + advantages, advantages[..., 0] - cost_of_waiting)


class EverySeatBuffer(MaskableRolloutBuffer):
    """Holds rollouts of one size, one after the other for the games of a mix. Each gets an equal share of every batch.

    SB3's arrays hold the numbers of the seat that made each decision. In a mix, whose games differ in width,
    `observations` and `action_masks` are lists with an array for each step.
    """

    def fill(self, rollouts: Sequence[Rollout], estimates: Sequence[Estimates]) -> None:
        self._rollouts, self._estimates = rollouts, estimates
        join: Any = np.concatenate if len(rollouts) == 1 else lambda parts: list(chain(*parts))
        self.observations = join([each.observations[:-1] for each in rollouts])
        self.action_masks = join([each.masks for each in rollouts])
        self.actions = np.concatenate([each.actions[..., None] for each in rollouts])
        self.log_probs = np.concatenate([np.log(each.probabilities) for each in rollouts])
        self.rewards = np.concatenate([each.for_mover(each.rewards + self.gamma * each.cut_off) for each in rollouts])
        self.episode_starts = np.concatenate([each.starts for each in rollouts], dtype=np.float32)
        self.values = np.concatenate([each.values[..., 0] for each in estimates])
        self.returns = np.concatenate([each.returns[..., 0] for each in estimates])
        self.advantages = np.concatenate([each.advantages for each in estimates])
        self.pos, self.full = self.buffer_size, True

    def compute_returns_and_advantage(self, last_values: torch.Tensor, dones: Array) -> None:
        raise InputError(
            "A run estimates advantages for all seats at once, so one seat's rewards cannot give them. "
            "Change rollout_buffer.advantages and rollout_buffer.returns instead."
        )

    def get(self, batch_size: int | None = None) -> Generator[MaskableRolloutBufferSamples, None, None]:  # type: ignore[override]
        rollouts = self._rollouts
        size = rollouts[0].actions.size
        order = np.random.permutation(size)  # noqa: NPY002 (the run seeds the global generator, for SB3)
        # From SB3's arrays, so that what a callback changes there is learned from.
        actions, values, log_probs, advantages, returns = (
            np.split(steps, len(rollouts))
            for steps in (self.actions, self.values, self.log_probs, self.advantages, self.returns)
        )
        for each, own_values, own_returns in zip(self._estimates, values, returns, strict=True):
            each.values[..., 0], each.returns[..., 0] = own_values, own_returns
        values, returns = [each.values for each in self._estimates], [each.returns for each in self._estimates]

        rows = order.reshape(-1, batch_size // len(rollouts) if batch_size else size)

        def batches(steps: Array) -> torch.Tensor:
            """`(batches, rows, ...)`"""
            return torch.from_numpy(steps.reshape(-1, *steps.shape[2:]).take(rows, axis=0)).to(self.device)

        observations = zip(*(batches(each.observations) for each in rollouts), strict=True)
        masks = zip(*(batches(each.masks) for each in rollouts), strict=True)
        numbers = [
            torch.cat([batches(part).flatten(1) for part in column], dim=1)
            for column in (actions, values, log_probs, advantages, returns)
        ]
        for seen, *rest in zip(observations, *numbers, masks, strict=True):
            games: Any = [(each.rules, own) for each, own in zip(rollouts, seen, strict=True)]
            yield MaskableRolloutBufferSamples._make((games, *rest))


class PPOLearner(Learner):
    every_seat = True
    model: MaskablePPO

    def _build(self, env: VecEnv) -> tuple[MaskablePPO, EverySeatPolicy]:
        config = self.config
        network: dict[str, Any] = {"network": config.network, "optimizer": config.ppo.optimizer}
        if config.is_general:
            network |= {"games": config.game.mix, "reads_rules": config.reads_rules}
        else:
            network |= {"rules": config.game.rules}
        settings = config.ppo.model_dump(exclude=_OUR_KEYS)
        settings["n_steps"] *= config.games_at_once  # to SB3, the mixed games of a rollout come one after the other
        policy = GeneralPolicy if config.is_general else ShapesPolicy
        model = MaskablePPO(policy, env, policy_kwargs=network, device=config.device, **settings)
        model.rollout_buffer = self._buffer = EverySeatBuffer(
            model.n_steps,
            env.observation_space,
            env.action_space,
            model.device,
            model.gae_lambda,
            model.gamma,
            env.num_envs,
        )
        assert isinstance(model.policy, EverySeatPolicy)
        return model, model.policy

    def _play(self) -> list[Rollout]:
        settings = self.config.ppo
        self.model.ent_coef = self._scheduled(settings.ent_coef)
        rollouts, estimates = [], []
        for league, current in self.leagues.drawn(self.steps):
            agent = replace(current, sample=True)
            rollouts.append(collect(league, agent, agent.values, settings.n_steps, self.config.luck_adjustment))
            estimates.append(estimate(rollouts[-1], agent.values, settings))
        if settings.normalize_advantage and len(rollouts) > 1:
            for each in estimates:  # or the decisions of short games would drown those of long ones
                each.advantages[:] /= each.advantages.std() + np.float32(1e-8)
        # The network takes neighbouring games together if their observations are alike.
        order = sorted(range(len(rollouts)), key=lambda game: rollouts[game].rules.observation_size)
        rollouts = [rollouts[game] for game in order]
        self._buffer.fill(rollouts, [estimates[game] for game in order])
        return rollouts

    def _train(self) -> dict[str, float]:
        self.model.train()
        statistics = self._logged("learning_rate", "entropy_loss", "value_loss", "approx_kl", "clip_fraction")
        return statistics | {"ent_coef": self.model.ent_coef}


LEARNER = PPOLearner
