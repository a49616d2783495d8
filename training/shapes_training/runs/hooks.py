"""The caller's code in a run: `on_row`, `on_agent` and Stable-Baselines3 callbacks."""

from collections.abc import Callable

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback, CallbackList, ConvertCallback
from stable_baselines3.common.type_aliases import MaybeCallback

from shapes_env.agents.network.agent import Agent
from shapes_env.base.errors import InputError
from shapes_training.results.run_folder import Row

_HARMLESS = ("stable_baselines3", "shapes_training")
"""The packages whose callbacks only watch."""


class Hooks(CallbackList):
    """The caller's code that a run calls, and whether any of it has asked to stop.

    To SB3 it never says stop: the update under way is finished, so that the run resumes as if it had not stopped.
    """

    def __init__(
        self,
        on_row: Callable[[Row], object] | None,
        on_agent: Callable[[Row, Agent], object] | None,
        callback: MaybeCallback,
    ) -> None:
        listed = [] if callback is None else callback if isinstance(callback, list | tuple) else [callback]
        super().__init__([_as_callback(each) for each in listed])
        self.may_change_learning = any(_package_of(each) not in _HARMLESS for each in listed)
        for name, hook in (("on_row", on_row), ("on_agent", on_agent)):
            if hook is not None and not callable(hook):
                raise InputError(f"{name} must be a function, not {hook!r:.60}.")
        self._on_row, self._on_agent = on_row, on_agent
        self.stopped = False

    def _on_step(self) -> bool:
        self.stopped |= not super()._on_step()
        return True

    def show(self, row: Row, agent: Agent) -> None:
        if self._on_row is not None:
            self.stopped |= _is_true(self._on_row(dict(row)))
        if self._on_agent is not None:
            self.stopped |= _is_true(self._on_agent(dict(row), agent))


def _is_true(answer: object) -> bool:
    """A hook such as `lambda row: file.write(...)` returns something without meaning to stop the run."""
    if isinstance(answer, torch.Tensor):
        return answer.dtype == torch.bool and bool(answer)
    if hasattr(answer, "__array__"):
        return np.asarray(answer).dtype == bool and bool(answer)
    return answer is True


def _package_of(callback: object) -> str:
    return str(getattr(callback, "__module__", "")).partition(".")[0]


def _as_callback(given: object) -> BaseCallback:
    if isinstance(given, BaseCallback):
        return given
    if callable(given) and not isinstance(given, type):
        return ConvertCallback(given)
    raise InputError(f"callback takes Stable-Baselines3 callbacks, or a list of them, not {given!r:.60}.")
