"""Self-play and grading for any Stable-Baselines3 model."""

import math
import numbers
import os
from pathlib import Path
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback

from shapes_agents.adapters import from_sb3
from shapes_env.agents.foreign.normalization import Normalizer
from shapes_env.agents.identity import UNKNOWN
from shapes_env.agents.loading import AgentSpec
from shapes_env.base.errors import InputError, whole_number
from shapes_env.game.policies import Policy
from shapes_training.libraries.sb3_envs import LeagueVecEnv
from shapes_training.libraries.sb3_settings import describe
from shapes_training.results.recorder import Recorder
from shapes_training.results.run_folder import UNDESCRIBED, Row, is_recording

_BOOKMARK = "shapes_recording"
"""The model's attribute for its place in its recording. SB3 saves it with the rest."""


class LeagueCallback(BaseCallback):
    """Hands a Stable-Baselines3 model's policy to its `LeagueVecEnv` before each rollout, and grades it as it learns.

    Args:
        out: A new folder for the rows of metrics, or the one in which a reloaded model is to go on. With `None` they
            are only kept in `rows`.
        every: Steps between rows. There is also one at the end of `learn`. With `None` there are no rows.
        label: The learner's name in `shapes compare`. By default the model's class.
        sample: Whether the selves sample their actions, if the model has probabilities. Rows grade the most likely.
        against: The opponent for each row's `score`.
        games: How many games measure that score, and the quick grade.
        quick_grade: Whether rows have `score_vs_optimal`. By default they do for two players, unless solving is slow.
        exploitability: Whether rows have the exact `exploitability`. By default they do where it takes seconds.
        vecnormalize: As in `from_sb3`, which says so if it needs it.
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
        vecnormalize: Normalizer = None,
    ) -> None:
        super().__init__()
        self._out, self._label, self._sample, self._vecnormalize = out, label, sample, vecnormalize
        self._every = None if every is None else whole_number("every", every, 1)
        if out is not None and every is None:
            raise InputError("With every=None there are no rows to write: leave out `out`, or give `every`.")
        self._measures: dict[str, Any] = {"against": against, "games": games}
        self._measures |= {"quick_grade": quick_grade, "exploitability": exploitability}
        self._recorder: Recorder | None = None
        self._bookmark: dict[str, Any] | None = None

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
        model.observation_space = self.training_env.observation_space  # a reloaded model has its old game's stamp
        self._league = league
        self._is_masked = bool(self.locals.get("use_masking"))  # only a maskable algorithm has this argument
        self._self = self._policy(sample=self._sample and hasattr(model.policy, "get_distribution"))
        league.set_policy(self._self)
        self._steps_at_last_row = model.num_timesteps
        if self._every is not None and (self._recorder is None or self._out is not None):
            self._open_recording()
        if self._recorder is not None:
            self._recorder.restart_clock()

    def _policy(self, sample: bool) -> Policy:
        illegal_action = "mask" if self._is_masked else "roll"
        return from_sb3(self.model, sample=sample, illegal_action=illegal_action, vecnormalize=self._vecnormalize)

    def _open_recording(self) -> None:
        model, league = self.model, self._league
        bookmark = None
        if self._out is not None and is_recording(Path(self._out).expanduser()):
            bookmark = self._bookmark or (getattr(model, _BOOKMARK, None) if model.num_timesteps else None)
            if bookmark is None:
                raise InputError(
                    f"{self._out} already exists. Choose another folder, or load the model that it recorded "
                    "and go on with learn(..., reset_num_timesteps=False)."
                )
        self._recorder = Recorder(
            self._out,
            label=self._label or type(model).__name__,
            settings=self._settings(is_new=bookmark is None),
            seed=model.seed,
            resume=bookmark,
            **self._measures,
            **league.rules.as_dict(),
        )
        self._out = self._recorder.path
        if bookmark is not None:  # a checkpoint is saved before the row of its own steps
            self._steps_at_last_row = int(self.rows[-1]["steps"]) if self.rows else 0
        self._mark()

    def _settings(self, is_new: bool) -> dict[str, Any]:
        league = self._league
        settings, undescribed = describe(self.model, self.locals.get("callback"))
        opponents = league.described_opponents()
        settings |= {"n_envs": league.num_envs, "use_masking": self._is_masked}
        settings["league"] = league.settings.model_dump() | {
            "opponents": opponents,
            "sample": self._sample,
            "illegal_action": league.illegal_action,
            "max_cycles": league.max_cycles,
        }
        undescribed += [each["name"] for each in opponents if each.get("fingerprint") == UNKNOWN]
        if is_new and self.model._n_updates:
            undescribed.append("earlier training")
        # A label is the user's word that its folders hold one learner.
        return settings | {UNDESCRIBED: undescribed} if undescribed and self._label is None else settings

    def _on_rollout_start(self) -> None:
        """The update is done by now, so a row's policy has learned from all of its steps."""
        self._league.set_policy(self._self)
        every = self._every
        if every is not None and self.model.num_timesteps // every > self._steps_at_last_row // every:
            self._record()

    def _on_step(self) -> bool:
        self._mark()
        return True

    def _on_training_end(self) -> None:
        if self.model.num_timesteps > self._steps_at_last_row:
            self._record()

    def _mark(self) -> None:
        if self._recorder is not None and self._out is not None:
            self._bookmark = self._recorder.bookmark(self.model.num_timesteps)
            setattr(self.model, _BOOKMARK, self._bookmark)

    def _record(self) -> None:
        if self._recorder is None:
            return
        statistics = {
            name.removeprefix("train/"): float(value)
            for name, value in self.logger.name_to_value.items()
            if name.startswith("train/") and isinstance(value, numbers.Real) and math.isfinite(value)
        }
        self._steps_at_last_row = self.model.num_timesteps
        row = self._recorder.record(self._policy(sample=False), self.model.num_timesteps, **statistics)
        self._mark()
        for name in ("score", "score_vs_optimal", "exploitability"):
            if name in row:
                self.logger.record(f"league/{name}", row[name])
