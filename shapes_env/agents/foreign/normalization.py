"""The statistics of SB3's `VecNormalize`, which a model does not hold, and the signs that it needs them."""

import os
import pickle
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
from sb3_contrib.ars.policies import ARSPolicy
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.vec_env import VecNormalize

from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError

Normalizer: TypeAlias = VecNormalize | str | os.PathLike[str] | bool | None
"""A `VecNormalize`, the file that it saved, False for plain observations, or None where nobody has said."""


@dataclass(frozen=True)
class Statistics:
    """What scales observations. A `VecNormalize` itself cannot be sent on to a worker once it came from a file."""

    moments: Mapping[str, RunningMeanStd]
    """By key of a Dict observation. A plain vector has the key `observation`."""
    epsilon: float
    clip: float

    @classmethod
    def of(cls, normalizer: VecNormalize) -> Self:
        moments = normalizer.obs_rms if normalizer.norm_obs else {}
        by_key = moments if isinstance(moments, dict) else {"observation": moments}
        return cls(by_key, normalizer.epsilon, normalizer.clip_obs)

    def normalize(self, key: str, values: Array) -> Array:
        moments = self.moments[key]
        scaled = (values - moments.mean) / np.sqrt(moments.var + self.epsilon)
        return np.asarray(np.clip(scaled, -self.clip, self.clip), np.float32)


def statistics_for(name: str, network: Any, saved: Mapping[str, Any], normalizer: Normalizer) -> Statistics | None:
    """The statistics to play with, if any. Refuses a model that needs some and has none.

    `saved` holds the model's attributes: they show what it saw last.
    """
    if normalizer is False:
        return None
    if normalizer is None:
        _check_plain(name, network, saved)
        return None
    if isinstance(normalizer, str | os.PathLike):
        normalizer = _read(Path(normalizer).expanduser())
    if not isinstance(normalizer, VecNormalize):
        raise InputError(f"vecnormalize must be a VecNormalize, its file or False, not {normalizer!r:.60}.")
    if normalizer.observation_space != network.observation_space:
        own = " ".join(f"{normalizer.observation_space}, and {name} has {network.observation_space}".split())
        raise InputError(f"The VecNormalize statistics are for the observations {own}.")
    statistics = Statistics.of(normalizer)
    if not statistics.moments and _is_scaled(saved.get("_last_obs")):
        raise InputError(f"{name} was trained on scaled observations, and this VecNormalize has norm_obs=False.")
    if saved.get("num_timesteps") and any(moments.count < 1 for moments in statistics.moments.values()):
        raise InputError(f"{name} is trained, and its VecNormalize is new: it has no statistics. {_advice(name)}")
    return statistics


def _check_plain(name: str, network: Any, saved: Mapping[str, Any]) -> None:
    last = saved.get("_last_obs")
    if _is_scaled(last):
        raise InputError(
            f"{name} was trained on scaled observations, as behind VecNormalize, and a model does not hold "
            f"the statistics. {_advice(name)}"
        )
    # Giving a model an environment erases its last observation. ARS keeps only its first, and scaled zeros are zeros.
    inconclusive = last is None or (isinstance(network, ARSPolicy) and not any(map(np.any, _arrays(last))))
    if not inconclusive or saved.get("_last_original_obs") is None:
        return
    plain = "If its observations were not normalized, set vecnormalize to false."
    if saved.get("buffer_size") is None:
        raise InputError(
            f"{name} was trained behind VecNormalize, and a model does not hold the statistics. {_advice(name)} {plain}"
        )
    # An algorithm with a replay buffer keeps an original observation even without VecNormalize.
    warnings.warn(
        f"{name} no longer shows whether it was trained behind VecNormalize, and plays on plain observations. "
        f"{_advice(name)} {plain}",
        stacklevel=1,
    )


def _advice(name: str) -> str:
    if not name.lower().endswith(".zip"):
        return 'Give the file that VecNormalize.save wrote: from_sb3(model, vecnormalize="vecnormalize.pkl").'
    # RL Zoo saves them in a folder beside the zip.
    nearby = [*Path(name).parent.glob("vecnormalize.pkl"), *Path(name).parent.glob("*/vecnormalize.pkl")]
    file = nearby[0] if len(nearby) == 1 else "vecnormalize.pkl"
    return f"Name the file that VecNormalize.save wrote: {name},vecnormalize={file}."


def _arrays(observation: Any) -> list[Array]:
    parts = observation.values() if isinstance(observation, dict) else [observation]
    return [part for part in parts if isinstance(part, np.ndarray)]


def _is_scaled(observation: Any) -> bool:
    """The game's own observations are counts."""
    return any(((part % 1 != 0) | (part < 0)).any() for part in _arrays(observation))


def _read(path: Path) -> VecNormalize:
    try:
        with path.open("rb") as file:
            normalizer = pickle.load(file)
    except FileNotFoundError:
        raise InputError(f"There is no file of VecNormalize statistics at {path}.") from None
    except Exception as error:  # a pickle can raise anything
        cause = f"{type(error).__name__}: {' '.join(str(error).split()):.200}"
        raise InputError(f"Cannot read {path} as VecNormalize statistics. {cause}") from None
    if not isinstance(normalizer, VecNormalize):
        raise InputError(f"{path} holds a {type(normalizer).__name__}, not a VecNormalize.")
    return normalizer
