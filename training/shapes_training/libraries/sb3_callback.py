"""Self-play and grading for any Stable-Baselines3 model."""

import inspect
import math
import numbers
import os
import re
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm

from shapes_agents.adapters import from_sb3
from shapes_env.agents.loading import AgentSpec
from shapes_env.base.errors import InputError, whole_number
from shapes_training.libraries.sb3_envs import LeagueVecEnv
from shapes_training.results.recorder import Recorder
from shapes_training.results.run_folder import Row

_NOT_SETTINGS = ("policy", "env", "seed", "device", "verbose", "tensorboard_log", "stats_window_size")


class LeagueCallback(BaseCallback):
    """Hands a Stable-Baselines3 model's policy to its `LeagueVecEnv` before each rollout, and grades it as it learns.

    Args:
        out: A new folder for the rows of metrics. With `None` they are only kept in `rows`.
        every: Steps between rows. There is also one at the end of `learn`. With `None` there are no rows.
        label: The learner's name in `shapes compare`. By default the model's class.
        sample: Whether the selves sample their actions, if the model has probabilities. Rows grade the most likely.
        against: The opponent for each row's `score`.
        games: How many games measure that score, and the quick grade.
        quick_grade: Whether rows have `score_vs_optimal`. By default they do for two players, unless solving is slow.
        exploitability: Whether rows have the exact `exploitability`. By default they do where it takes seconds.
    """

    def __init__(
        self,
        out: str | os.PathLike[str] | None = None,
        every: int | None = 200_000,
        *,
        label: str | None = None,
        sample: bool = True,
        against: AgentSpec = "trader",
        games: int = 10_000,
        quick_grade: bool | None = None,
        exploitability: bool | None = None,
    ) -> None:
        super().__init__()
        self._out, self._label, self._sample = out, label, sample
        self._every = None if every is None else whole_number("every", every, 1)
        if out is not None and every is None:
            raise InputError("With every=None there are no rows to write: leave out `out`, or give `every`.")
        self._measures: dict[str, Any] = {"against": against, "games": games}
        self._measures |= {"quick_grade": quick_grade, "exploitability": exploitability}
        self._recorder: Recorder | None = None

    @property
    def rows(self) -> list[Row]:
        """The rows of metrics so far."""
        return [] if self._recorder is None else self._recorder.rows

    def _on_training_start(self) -> None:
        model, league = self.model, self.training_env.unwrapped
        if not isinstance(league, LeagueVecEnv):
            raise InputError(
                f"LeagueCallback needs a model that learns in a LeagueVecEnv, not {type(league).__name__}."
            )
        if self.rows and model.num_timesteps < self.rows[-1]["steps"]:
            raise InputError(
                f"This LeagueCallback has rows up to step {self.rows[-1]['steps']:,}. "
                "Go on with learn(..., reset_num_timesteps=False), or make a new one."
            )
        self._league, self._steps_at_last_row = league, model.num_timesteps
        self._hand_over()
        if self._every is not None and self._recorder is None:
            settings = _settings_of(model) | {"n_envs": league.num_envs}
            settings["league"] = league.settings.model_dump() | {"sample": self._sample}
            settings["wrappers"] = _wrappers_of(self.training_env)
            self._recorder = Recorder(
                self._out,
                label=self._label or type(model).__name__,
                settings=settings,
                seed=model.seed,
                max_cycles=league.max_cycles,
                **self._measures,
                **league.rules.as_dict(),
            )
        if self._recorder is not None:
            self._recorder.restart_clock()

    def _on_rollout_start(self) -> None:
        """The update is done by now, so a row's policy has learned from all of its steps."""
        self._hand_over()
        every = self._every
        if every is not None and self.model.num_timesteps // every > self._steps_at_last_row // every:
            self._record()

    def _on_step(self) -> bool:
        return True

    def _on_training_end(self) -> None:
        if self.model.num_timesteps > self._steps_at_last_row:
            self._record()

    def _hand_over(self) -> None:
        has_probabilities = not isinstance(self.model, OffPolicyAlgorithm)
        self._league.set_policy(from_sb3(self.model, sample=self._sample and has_probabilities))

    def _record(self) -> None:
        if self._recorder is None:
            return
        statistics = {
            name.removeprefix("train/"): float(value)
            for name, value in self.logger.name_to_value.items()
            if name.startswith("train/") and isinstance(value, numbers.Real) and math.isfinite(value)
        }
        self._steps_at_last_row = self.model.num_timesteps
        row = self._recorder.record(from_sb3(self.model), self.model.num_timesteps, **statistics)
        for name in ("score", "score_vs_optimal", "exploitability"):
            if name in row:
                self.logger.record(f"league/{name}", row[name])


def _settings_of(model: Any) -> dict[str, Any]:
    """The arguments that the model was made with, in a form that is the same for each seed."""

    def described(value: Any) -> Any:
        if value is None or isinstance(value, bool | int | float | str):
            return value
        return re.sub(r" at 0x\w+", "", repr(value))

    names = [name for name in inspect.signature(type(model)).parameters if name not in _NOT_SETTINGS]
    given = {name: getattr(model, name) for name in names if hasattr(model, name)}
    for name in ("learning_rate", "clip_range", "clip_range_vf"):
        if callable(schedule := given.get(name)):
            given[name] = [schedule(remaining) for remaining in (1.0, 0.5, 0.0)]
    return {"algorithm": type(model).__name__} | {name: described(value) for name, value in given.items()}


def _wrappers_of(env: Any) -> list[str]:
    return [] if env is env.unwrapped else [type(env).__name__, *_wrappers_of(env.venv)]
