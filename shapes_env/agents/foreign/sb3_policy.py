"""A Stable-Baselines3 model as a policy that plays as it did in training."""

import inspect
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from sb3_contrib.ars.policies import ARSPolicy

from shapes_env.agents.foreign.fit import OWN_FUNCTION, RECURRENT, ForeignModel, check_masking, probes, unknown_masking
from shapes_env.agents.foreign.many_rules import as_stamped
from shapes_env.agents.foreign.normalization import Normalizer, Stated, Statistics, View, read_normalizer
from shapes_env.agents.foreign.sb3_source import Source, check_spaces_of
from shapes_env.agents.foreign.torch_policy import TorchPolicy, running
from shapes_env.agents.foreign.wrappers import view_in
from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError
from shapes_env.game.mix import GameMix
from shapes_env.game.policies import Policy
from shapes_env.rule_options import Rules


@dataclass(frozen=True, eq=False)
class SB3Policy(TorchPolicy, ForeignModel):
    trained_for: GameMix | None = None

    def under(self, rules: Rules) -> Self:
        check_spaces_of(self.name, self.network, rules)
        if self.illegal_action is None:
            self(*probes(rules))  # refuse now, and not in the middle of a game
        if rules == self.rules:
            return self
        return replace(self, rules=rules, trained_for=self.trained_for or GameMix.of(rules))


def from_sb3(
    model: Any,
    *,
    sample: bool = False,
    illegal_action: str | None = None,
    vecnormalize: Normalizer = None,
    trust: bool = False,
) -> Policy:
    """A policy that plays as a Stable-Baselines3 model's `predict` does, in the game that the model learned.

    Args:
        model: A `MaskablePPO`, `PPO`, `A2C`, `TRPO`, `ARS`, `DQN` or `QRDQN`, or its `policy`.
        sample: Whether the policy returns probabilities. Otherwise it plays the best action.
        illegal_action: `"mask"` plays the best legal action, and `"roll"` turns an illegal choice into the first
            legal action. By default as in the model's training.
        vecnormalize: A `VecNormalize`, its file, or `False` for plain observations. By default the model's own.
        trust: Whether that file may hold any class, and so run any code.
    """
    network = getattr(model, "policy", model)
    if not isinstance(network, torch.nn.Module) or not hasattr(network, "predict"):
        raise InputError(f"from_sb3 takes a Stable-Baselines3 model or its policy, not {model!r:.60}.")
    source = Source(type(model).__name__, None, network, {} if network is model else vars(model))
    return sb3_policy(source, sample, illegal_action, read_normalizer(vecnormalize, None, trust), model)


def sb3_policy(source: Source, sample: bool, illegal_action: str | None, stated: Stated, model: Any = None) -> Policy:
    """`model` is the live one. The policy does not hold it, so that its copies hold no environment or buffer."""
    name, network, positions = source.name, source.network, source.probes()
    if hasattr(network, "lstm_actor"):
        raise InputError(f"{name} {RECURRENT}")
    if sample and not hasattr(network, "get_distribution"):
        raise InputError(f"{name} has action values and no probabilities, so it cannot sample.")
    if any(weights.isnan().any() for weights in network.parameters()):
        raise InputError(f"{name} has weights that are NaN.")
    normalizer = source.normalizer(stated)
    statistics = Statistics.of(normalizer)
    takes_masks = "action_masks" in inspect.signature(network.predict).parameters
    illegal_action = check_masking(illegal_action) or _trained_with(source, takes_masks)
    scores = _Scores(name, source.spec, network, statistics, sample, illegal_action, takes_masks)
    games = source.games(statistics)
    rules, trained_for = (None, None) if games is None else (games.first, games.mix)
    policy = SB3Policy(network, scores, name, sample, illegal_action, rules, source.spec, trained_for)

    def predict(observations: Array, masks: Array, deterministic: bool = True) -> Array:
        view = view_in(network.observation_space, observations, masks)
        seen = normalizer.normalize_obs(view) if normalizer else view
        return np.asarray((model or network).predict(seen, deterministic=deterministic, **scores.masking(masks))[0])

    # `predict` knows nothing of what the environment does with an illegal action.
    own = "mask" if scores.is_masked else "roll"
    unchanged = replace(scores, illegal_action=illegal_action or own)
    with _same_draws(network):
        replace(policy, scores=unchanged, illegal_action=own).check_against(predict, positions)
    if sample:
        _check_draws(scores, predict, positions)
    return as_stamped(policy, source.stamp)


def _trained_with(source: Source, takes_masks: bool) -> str | None:
    buffer = source.saved.get("rollout_buffer")
    # After `learn(use_masking=False)`, a rollout has masks that forbid nothing.
    if takes_masks and not (getattr(buffer, "full", False) and np.all(getattr(buffer, "action_masks", False))):
        return "mask"
    return "roll" if source.stamp and source.stamp.illegal_action == "roll" else None


@dataclass(frozen=True)
class _Scores:
    """The scores of a `TorchPolicy`. Where only the best action counts, `predict` itself gives it."""

    name: str
    spec: str | None
    network: Any
    statistics: Statistics
    sample: bool
    illegal_action: str | None
    takes_masks: bool

    @property
    def is_masked(self) -> bool:
        return self.takes_masks and self.illegal_action == "mask"

    def masking(self, masks: Array) -> dict[str, Array]:
        return {"action_masks": masks} if self.is_masked else {}

    def view(self, observations: Array, masks: Array) -> View:
        return self.statistics.normalize(view_in(self.network.observation_space, observations, masks))

    def distribution(self, observations: Array, masks: Array) -> Any:
        tensors, _ = self.network.obs_to_tensor(self.view(observations, masks))
        return self.network.get_distribution(tensors, **self.masking(masks))

    def __call__(self, views: torch.Tensor, legal: torch.Tensor) -> Any:
        observations, masks, network = views.numpy(force=True), legal.numpy(force=True).astype(np.int8), self.network
        if len(masks) == 0:
            return legal.float()
        if not self.sample and (self.is_masked or self.illegal_action != "mask"):
            actions, _ = network.predict(self.view(observations, masks), deterministic=True, **self.masking(masks))
            if self.illegal_action is None and not masks[np.arange(len(masks)), actions].all():
                raise unknown_masking(self.name, self.spec)
            return torch.eye(masks.shape[1], device=legal.device)[actions]
        if hasattr(network, "get_distribution"):
            return self.distribution(observations, masks).distribution.logits
        tensors, _ = network.obs_to_tensor(self.view(observations, masks))
        if hasattr(network, "q_net"):
            return network.q_net(tensors)
        if hasattr(network, "quantile_net"):
            return network.quantile_net(tensors).mean(dim=1)
        if isinstance(network, ARSPolicy):
            return network.action_net(network.extract_features(tensors, network.features_extractor))
        raise InputError(f"{self.name} gives only its best action, so it has no best legal one. {OWN_FUNCTION}")


def _check_draws(scores: _Scores, predict: Any, positions: tuple[Array, Array]) -> None:
    """With the same random numbers, `predict` must draw what the distribution draws."""
    with running(scores.network):
        with _same_draws(scores.network):
            own = predict(*positions, deterministic=False)
        with _same_draws(scores.network):
            ours = scores.distribution(*positions).sample().numpy(force=True)
    if not np.array_equal(own, ours):
        raise InputError(f"{scores.name} does not draw its actions from its own distribution. {OWN_FUNCTION}")


def _same_draws(network: Any) -> AbstractContextManager[None]:
    """Puts torch's generators back afterwards."""
    device = network.device
    if device.type == "cpu":
        return torch.random.fork_rng(devices=[])
    return torch.random.fork_rng(devices=[device], device_type=device.type)
