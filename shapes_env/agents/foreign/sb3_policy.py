"""A Stable-Baselines3 model as a policy that plays as it did in training."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib.ars.policies import ARSPolicy
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.vec_env import VecFrameStack, unwrap_vec_wrapper

from shapes_env.agents.foreign.fit import NO_MEMORY, check_masking, check_spaces, stacking_hint
from shapes_env.agents.foreign.normalization import Normalizer, Statistics, statistics_for
from shapes_env.agents.foreign.torch_policy import TorchPolicy
from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError
from shapes_env.game.encoding import observation_space
from shapes_env.rule_options import Rules

Head = Callable[[Any, Any], torch.Tensor]
"""From an SB3 policy and its kind of observations to `(n, actions)` scores."""


class SB3Policy(TorchPolicy):
    """It knows its spaces, and not its rules: a model does not record them."""

    rules = trained_for = None

    def under(self, rules: Rules) -> Self:
        network = self.network
        fits = partial(has_spaces_of, network)
        check_spaces(self.name, network.observation_space, network.action_space, fits, rules, _vector_shape(network))
        return self

    def __call__(self, observations: Array, masks: Array) -> Array:
        own, given = _vector_shape(self.network), np.shape(observations)[1:]
        if own != given:
            hint = stacking_hint(own, np.shape(observations)[-1])
            raise InputError(f"{self.name} takes observations of shape {own}, and this game's have {given}.{hint}")
        return super().__call__(observations, masks)


def from_sb3(
    model: Any, *, sample: bool = False, illegal_action: str | None = None, vecnormalize: Normalizer = None
) -> SB3Policy:
    """A policy that plays as a Stable-Baselines3 model does.

    Args:
        model: A `MaskablePPO`, `PPO`, `A2C`, `TRPO`, `ARS`, `DQN` or `QRDQN`, or its `policy`.
        sample: Whether the policy returns probabilities. Otherwise it plays the best action.
        illegal_action: `"mask"` plays the best legal action, and `"roll"` turns an illegal choice into the first
            legal action. By default `"mask"` for `MaskablePPO`, and `"roll"` for models that train without masks.
        vecnormalize: A `VecNormalize`, its file, or `False` for plain observations. By default the model's own.
    """
    network, name = getattr(model, "policy", model), type(model).__name__
    if network is not model:
        if unwrap_vec_wrapper(model.get_env(), VecFrameStack) is not None:
            raise InputError(f"{name} sees a stack of frames, so it {NO_MEMORY}")
        if vecnormalize is None:
            vecnormalize = model.get_vec_normalize_env()
    return sb3_policy(name, network, getattr(model, "__dict__", {}), sample, illegal_action, vecnormalize)


def sb3_policy(
    name: str,
    network: Any,
    saved: Mapping[str, Any],
    sample: bool,
    illegal_action: str | None,
    vecnormalize: Normalizer,
) -> SB3Policy:
    """`network` is a model's policy, and `saved` its other attributes, from the live model or from its zip."""
    head = _head_of(name, network)
    if sample and head is not _logits:
        raise InputError(f"{name} has action values and no probabilities, so it cannot sample.")
    trained_with = "mask" if isinstance(network, MaskableActorCriticPolicy) else "roll"
    scores = partial(_scores, network, head, statistics_for(name, network, saved, vecnormalize))
    return SB3Policy(network, scores, name, sample, check_masking(illegal_action) or trained_with)


def has_spaces_of(network: Any, rules: Rules) -> bool:
    """Those of the Gymnasium forms, or of the PettingZoo forms."""
    # The bounds count too: LunarLander also has 8 observations and 4 actions.
    vector = observation_space(rules)
    with_mask = spaces.Dict(observation=vector, action_mask=spaces.Box(0, 1, (rules.num_actions,), np.int8))
    observations, actions = network.observation_space, network.action_space
    return bool(observations in (vector, with_mask) and actions == spaces.Discrete(rules.num_actions))


def _vector_shape(network: Any) -> tuple[int, ...]:
    space = network.observation_space
    return tuple((space.get("observation", space) if isinstance(space, spaces.Dict) else space).shape or ())


def _scores(
    network: Any, head: Head, statistics: Statistics | None, observations: torch.Tensor, masks: torch.Tensor
) -> torch.Tensor:
    view = {"observation": observations, "action_mask": masks.float()}
    if statistics is not None:
        for key in statistics.moments:
            view[key] = torch.tensor(statistics.normalize(key, view[key].numpy(force=True)), device=masks.device)
    return head(network, view if isinstance(network.observation_space, spaces.Dict) else view["observation"])


def _head_of(name: str, network: Any) -> Head:
    if hasattr(network, "lstm_actor"):
        raise InputError(f"{name} is recurrent, so it {NO_MEMORY}")
    if hasattr(network, "q_net"):
        return _action_values
    if hasattr(network, "quantile_net"):
        return _mean_quantiles
    if isinstance(network, ARSPolicy):
        return _ars_scores
    if hasattr(network, "get_distribution"):
        return _logits
    raise InputError(
        f"{name} has a {type(network).__name__}, which is not supported. "
        "Use MaskablePPO, PPO, A2C, TRPO, ARS, DQN or QRDQN."
    )


def _action_values(network: Any, view: Any) -> Any:
    return network.q_net(view)


def _mean_quantiles(network: Any, view: Any) -> Any:
    return network.quantile_net(view).mean(dim=1)


def _ars_scores(network: Any, view: Any) -> Any:
    return network.action_net(network.extract_features(view, network.features_extractor))


def _logits(network: Any, view: Any) -> Any:
    # `predict` goes through this method too, so a subclass that overrides it is played as it plays.
    try:
        return network.get_distribution(view).distribution.logits
    except ValueError:  # torch's own check of the logits, which prints them all
        if any(weights.isnan().any() for weights in network.parameters()):
            raise InputError("The model has weights that are NaN.") from None
        raise
