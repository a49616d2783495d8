"""What sets a Stable-Baselines3 learner apart from others, in a form that is the same for each of its seeds."""

import inspect
import os
from collections.abc import Iterator, Mapping
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import CallbackList, ConvertCallback, EventCallback

_LIBRARIES = ("stable_baselines3", "sb3_contrib", "torch", "shapes_env", "shapes_agents", "shapes_training")
_NOT_SETTINGS = (
    *("policy", "env", "venv", "observation_space", "action_space"),
    *("seed", "device", "verbose", "tensorboard_log", "stats_window_size", "video_folder", "record_video_trigger"),
)
_SCHEDULES = ("learning_rate", "clip_range", "clip_range_vf", "delta_std")


def describe(model: Any, callback: object) -> tuple[dict[str, Any], list[str]]:
    """The model's settings as JSON, and the names of the user's own code in it, which they cannot describe."""
    own: set[str] = set()
    settings = {"algorithm": _name(type(model), own), "policy": _name(model.policy_class, own)} | _arguments(model, own)
    layers = [list(weights.shape) for weights in model.policy.parameters() if weights.dim() > 1]
    wrappers = [{_name(type(each), own): _arguments(each, own)} for each in _wrappers(model.get_env())]
    for each in _callbacks(callback):  # those of the libraries only watch
        _name(each if inspect.isroutine(each) else type(each), own)
    return settings | {"layers": layers, "wrappers": wrappers}, sorted(own)


def _arguments(made: object, own: set[str]) -> dict[str, Any]:
    """Those of its constructors' arguments that it keeps."""
    found = {}
    for kind in type(made).__mro__[:-1]:
        for name in inspect.signature(kind.__init__).parameters:  # type: ignore[misc]
            kept = name if hasattr(made, name) else f"{name}_schedule"
            if name not in _NOT_SETTINGS and hasattr(made, kept):
                found[name] = getattr(made, kept)
    for name in _SCHEDULES:
        if callable(schedule := found.get(name)):
            values = [schedule(tenths / 10) for tenths in range(10, -1, -1)]
            found[name] = values if len(set(values)) > 1 else values[0]
    return {name: _described(value, own) for name, value in found.items()}


def _described(value: Any, own: set[str]) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Enum):
        return str(value)
    if isinstance(value, os.PathLike) or (isinstance(value, str) and os.path.isabs(value)):  # noqa: PTH117
        return Path(value).name
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Mapping):
        return {str(key): _described(each, own) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_described(each, own) for each in value]
    if inspect.isclass(value) or inspect.isroutine(value):
        return _name(value, own)
    own.add(type(value).__name__)  # an object may hold anything, such as weights
    return type(value).__name__


def _name(code: Any, own: set[str]) -> str:
    name = str(code.__name__)
    if inspect.ismethod(code) or str(code.__module__).partition(".")[0] not in _LIBRARIES:
        own.add(name)
    return name


def _wrappers(env: Any) -> list[Any]:
    return [] if env is env.unwrapped else [env, *_wrappers(env.venv)]


def _callbacks(callback: object) -> Iterator[object]:
    if callback is not None:
        yield callback
    if isinstance(callback, CallbackList):
        for each in callback.callbacks:
            yield from _callbacks(each)
    elif isinstance(callback, EventCallback | ConvertCallback):
        yield from _callbacks(callback.callback)
