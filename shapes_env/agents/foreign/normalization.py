"""The statistics of SB3's `VecNormalize`, which a model does not hold."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self, TypeAlias

import numpy as np
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.vec_env import VecNormalize

from shapes_env.agents.foreign.pickles import reading, unpickle
from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError

Normalizer: TypeAlias = VecNormalize | str | os.PathLike[str] | bool | None
"""A `VecNormalize`, the file that it saved, False for plain observations, or None where nobody has said."""

Stated: TypeAlias = VecNormalize | Literal[False] | None

View: TypeAlias = Array | dict[str, Array]
"""A batch of observations, as the Gymnasium forms or the PettingZoo forms give them."""

VECTOR = "observation"


@dataclass(frozen=True)
class Statistics:
    """What scales observations. A `VecNormalize` itself cannot be sent on to a worker once it came from a file."""

    moments: Mapping[str, RunningMeanStd]
    """By key of a Dict observation. A plain vector has the key `VECTOR`. It is empty for plain counts."""
    epsilon: float = 0.0
    clip: float = np.inf

    @classmethod
    def of(cls, normalizer: Stated) -> Self:
        """They go on changing with a live normalizer."""
        if not normalizer or not normalizer.norm_obs:
            return cls({})
        moments = normalizer.obs_rms
        return cls(moments if isinstance(moments, dict) else {VECTOR: moments}, normalizer.epsilon, normalizer.clip_obs)

    def normalize(self, view: View) -> View:
        if isinstance(view, dict):
            return {key: self._normalize(key, values) for key, values in view.items()}
        return self._normalize(VECTOR, view)

    def _normalize(self, key: str, values: Array) -> Array:
        if (moments := self.moments.get(key)) is None:
            return values
        scaled = (values - moments.mean) / np.sqrt(moments.var + self.epsilon)
        return np.asarray(np.clip(scaled, -self.clip, self.clip), np.float32)

    def counts(self, seen: Array) -> Array | None:
        """The counts that these statistics turn into the vectors `seen`, if there are any. Clipped ones become 0."""
        values = seen
        if (moments := self.moments.get(VECTOR)) is not None:
            values = np.where(np.abs(seen) < self.clip, seen * np.sqrt(moments.var + self.epsilon) + moments.mean, 0)
        counts: Array = values.round()
        return counts if np.abs(values - counts).max() < 1e-4 and counts.min() >= 0 else None

    def before(self, batch: Array) -> Self:
        """The statistics as they were before they took in a batch of vectors."""
        moments = self.moments[VECTOR].copy()
        moments.update_from_moments(batch.mean(axis=0), batch.var(axis=0), -len(batch))
        moments.var = np.maximum(moments.var, 0)
        return replace(self, moments={VECTOR: moments})


def vector_of(view: View) -> Array:
    return view[VECTOR] if isinstance(view, dict) else view


def read_normalizer(given: Normalizer, spec: str | None, trust: bool) -> Stated:
    if given is None or given is False or isinstance(given, VecNormalize):
        return given
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"vecnormalize must be a VecNormalize, its file or False, not {given!r:.60}.")
    path = Path(given).expanduser()
    if not path.exists():
        raise InputError(f"There is no file of VecNormalize statistics at {path}.")
    with reading(path, "VecNormalize statistics", spec):
        normalizer = unpickle(path.read_bytes(), trust)
    if not isinstance(normalizer, VecNormalize):
        raise InputError(f"{path} holds a {type(normalizer).__name__}, not a VecNormalize.")
    return normalizer
