"""An algorithm in the league, one rollout and update at a time, with all its state to hand."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback, CallbackList

from shapes_agents.network.agent import Agent
from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError
from shapes_env.game.policies import Policy
from shapes_env.rule_options import Rules
from shapes_training.config.settings import Config
from shapes_training.sb3.algorithm import Algorithm, DivergedError
from shapes_training.sb3.dqn import MaskedDQN
from shapes_training.sb3.leagues import Leagues
from shapes_training.sb3.ppo import EverySeatPPO

# Weights stay near 1 in a healthy run. Far above this, the next rollout's arithmetic would overflow.
_LARGEST_WEIGHT = 1e3


@contextmanager
def torch_for_training(threads: int, device: str = "cpu") -> Iterator[None]:
    """Set what training needs process-wide, and give the caller's settings and generators back afterwards."""
    target = _device(device)
    distribution = torch.distributions.Distribution
    usual = torch.get_num_threads(), distribution._validate_args, np.random.get_state()  # noqa: NPY002
    torch.set_num_threads(threads)
    distribution.set_default_validate_args(False)  # a tenth of the time; `Learner.update` checks instead
    try:
        accelerators = [] if target.type == "cpu" else [target]
        with torch.random.fork_rng(accelerators, device_type=target.type):
            yield
    finally:
        torch.set_num_threads(usual[0])
        distribution.set_default_validate_args(usual[1])
        np.random.set_state(usual[2])  # noqa: NPY002


class Learner:
    """`agent` is the result so far: the present weights, or their moving average."""

    def __init__(
        self, config: Config, opponents: Callable[[Rules], dict[str, Policy]], initial_agent: Agent | None
    ) -> None:
        """`opponents(rules)` are the fixed ones for one of the games. `initial_agent` has the config's network."""
        self.config, self.steps, self.device = config, 0, _device(config.device)
        self.leagues = Leagues(config, opponents)
        self._seed_globals()
        self.algorithm = _algorithm(config, self.leagues)
        self.policy = self.algorithm.network
        if initial_agent is not None:
            self.policy.take_weights(initial_agent)
        self.leagues.publish(self._copy_weights(), add_to_pool=True)
        self.agent = self._current
        self.leagues.start()
        self.begin(CallbackList([]))

    def begin(self, callback: BaseCallback) -> None:
        """Start `callback`, and give it the steps from here on."""
        self._callback = callback
        self.algorithm.model.begin(callback, self.steps, self.config.total_steps)

    def update(self) -> dict[str, float]:
        """Play one rollout, learn from it, and return the algorithm's own statistics."""
        config, rollout = self.config, self.config.learning.rollout
        horizon = config.schedule_steps or config.total_steps
        self._seed_globals()
        try:
            statistics = self.algorithm.update(self._current, self.steps / horizon, self._callback)
            if not all(parameter.abs().max() < _LARGEST_WEIGHT for parameter in self.policy.parameters()):
                raise DivergedError("its weights are NaN or huge")
        except DivergedError as cause:
            raise DivergedError(f"The run diverged after {self.steps:,} steps: {cause}.") from None

        self.steps += rollout
        self.leagues.publish(self._copy_weights(), add_to_pool=self.steps % config.league.snapshot_every < rollout)
        self.agent = _blend(self.agent, self._current, rollout / max(config.weight_averaging * horizon, rollout))
        return statistics

    def _seed_globals(self) -> None:
        """SB3 draws from the global generators. Seeded anew for each update, they need no saving."""
        numpy_seed, torch_seed = np.random.SeedSequence([self.config.seed, self.steps, 1]).generate_state(2)
        np.random.seed(numpy_seed)  # noqa: NPY002
        # `torch.manual_seed` would also reseed every GPU that the run does not use.
        torch.default_generator.manual_seed(int(torch_seed))
        if self.device.type != "cpu":
            seeded = torch.Generator(self.device).manual_seed(int(torch_seed))
            getattr(torch, self.device.type).set_rng_state(seeded.get_state(), self.device)

    def _copy_weights(self) -> Agent:
        self._current = replace(self.policy.to_agent(), threaded=self.config.threads > 1)
        return self._current

    def state(self) -> tuple[dict[str, Array], dict[str, Any]]:
        """All that the next update depends on, as tensors and JSON."""
        groups, details = self.leagues.state()
        groups |= {
            "policy": {name: tensor.numpy(force=True) for name, tensor in self.policy.state_dict().items()},
            "agent": self.agent.tensors(),
            "algorithm": self.algorithm.state(),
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
        self.algorithm.restore(group("algorithm"))
        self.algorithm.model.num_timesteps = self.steps
        self.leagues.restore(self._copy_weights(), group, details)


def _algorithm(config: Config, leagues: Leagues) -> Algorithm:
    if config.algorithm == "dqn":
        return MaskedDQN(config, leagues.main)
    return EverySeatPPO(config, leagues)


def _blend(old: Agent, new: Agent, share: float) -> Agent:
    if share >= 1:
        return new
    before = old.tensors()
    mixed = {name: before[name] + np.float32(share) * (array - before[name]) for name, array in new.tensors().items()}
    return new.with_tensors(mixed)


def _device(name: str) -> torch.device:
    """SB3 would fall back to the CPU without a word."""
    try:
        torch.zeros(1, device=name).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"device: {name!r} cannot be used here: {str(error).splitlines()[0]:.120}") from None
    return torch.device(name)
