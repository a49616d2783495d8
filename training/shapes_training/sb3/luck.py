"""Rewards with the luck of the dice taken out."""

from typing import Any

import numpy as np
import torch
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn

from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError
from shapes_env.engine.outcomes import ValueFunction
from shapes_env.game.encoding import hands_of
from shapes_training.self_play.vec_env import LearnerSeatVecEnv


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
        super().__init__(venv)
        self.value = value
        self._games = games
        games.watch()

    def use_critic(self, model: Any) -> None:
        """Judge luck by the critic of a Stable-Baselines3 model, such as `MaskablePPO` or `PPO`, as it learns."""
        policy, players = model.policy, self._games.rules.num_players
        if not hasattr(policy, "predict_values"):
            raise InputError(f"A {type(model).__name__} has no critic. Set `value` to a function instead.")

        @torch.no_grad()
        def critic(observations: Array) -> Array:
            values: Array = policy.predict_values(torch.as_tensor(observations, device=policy.device)).cpu().numpy()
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
        return observations, (rewards - self._games.luck(self.value)).astype(np.float32), dones, infos
