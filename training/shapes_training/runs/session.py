"""One stretch of a run, from its checked config on: build, loop, save."""

import json
import time
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback, CallbackList, ConvertCallback
from stable_baselines3.common.type_aliases import MaybeCallback

from shapes_env import __version__
from shapes_env.agents.identity import Identity, identify, shareable_config
from shapes_env.agents.network.agent import Agent
from shapes_env.agents.network.agent_file import write_agent
from shapes_env.base.errors import InputError
from shapes_env.base.progress import progress
from shapes_env.base.tensor_file import read_tensors, write_tensors
from shapes_training.algorithms.learner import DivergedError, Learner
from shapes_training.config.settings import Config
from shapes_training.migrations import CHECKPOINT_VERSION, upgrade_checkpoint
from shapes_training.networks.torch_state import torch_for_training
from shapes_training.results.recorder import Monitor
from shapes_training.results.run_folder import (
    Row,
    Run,
    numbers_in,
    opponents_in,
    set_metrics_aside,
    start_from_advice,
    stored_rows,
    write_metrics,
)
from shapes_training.results.tensorboard_events import add_to_curves, rewrite_curves
from shapes_training.runs.best import keep_if_best
from shapes_training.runs.opponents import NamedAgents
from shapes_training.runs.stopping import Interrupted, deferred_signals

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


class Session:
    """Making it reads the checkpoint, if there is one, and writes nothing."""

    def __init__(self, config: Config, run: Run, agents: NamedAgents, initial_agent: Agent | None) -> None:
        self.config, self.run = config, run
        self.rows: list[Row] = []
        self.opponents: list[Identity] = []
        """One for each row."""
        self._agents, self._initial_agent = agents, initial_agent
        self.seconds = 0.0
        """Spent on updates: measuring and saving are not counted."""
        self._saved: tuple[int, int] | None = None
        """The steps, and the number of rows, that this stretch last saved."""
        with torch_for_training(config.threads, config.device):
            algorithm: type[Learner] = import_module(f"shapes_training.algorithms.{config.algorithm}").LEARNER
            self.learner = algorithm(config, agents.opponents, initial_agent)
            if run.checkpoint_file.exists():
                self._restore()
        self._resumed_at = len(self.rows)
        measures = config.monitor.model_copy(update={"quick_grade": config.has_quick_grade})
        self._monitor = Monitor(measures, config.game.rules, config.game.match_cycles, agents.eval_opponent)

    def fingerprints(self) -> dict[str, str]:
        """By config key, of the files and functions that the run learns from. Their names do not say how they play."""
        config, rules = self.config, self.config.game.rules
        policies = self._agents.opponents(rules)
        names = shareable_config(config.model_dump())["league"]["opponents"]
        found = {
            f"league.opponents.{name}": identify(spec, policies[spec], rules)
            for name, spec in zip(names, config.league.opponents, strict=True)
            if spec in policies
        }
        if config.start_from is not None and (agent := self._initial_agent) is not None:
            found["start_from"] = identify(config.start_from, replace(agent, sample=True), agent.rules)
        return {key: each.fingerprint for key, each in found.items() if each.fingerprint is not None}

    def learn(self, show_progress: bool, hooks: Hooks) -> None:
        config, learner = self.config, self.learner
        if not self.run.checkpoint_file.exists():
            set_metrics_aside(self.run)
        # Rows that were written after the last checkpoint go, since their steps will be done again.
        write_metrics(self.run, self.rows, self.opponents)
        rewrite_curves(self.run, self.rows)
        if self.rows and self.rows[-1]["steps"] == learner.steps:  # it may have died just after that checkpoint
            self._keep_if_best()
        self._last_save = time.monotonic()
        with (
            deferred_signals() as signals,
            torch_for_training(config.threads, config.device),
            progress("Training", show_progress) as on_progress,
        ):
            learner.begin(hooks)
            while learner.steps < config.total_steps and not (signals or hooks.stopped):
                if time.monotonic() - self._last_save >= config.checkpoint_seconds:
                    self._save()
                statistics = self._update()
                is_due = learner.steps % config.monitor.every < config.learning.rollout
                if is_due or learner.steps >= config.total_steps:
                    self._add_row(statistics)
                    hooks.show(self.rows[-1], self._agent())
                on_progress(min(1, learner.steps / config.total_steps), self._status())
            if learner.steps >= config.total_steps and (not self.rows or self.rows[-1]["steps"] < learner.steps):
                self._add_row({})  # `total_steps` was lowered to the steps already done
            self._save()
            hooks.on_training_end()
        if signals:
            raise Interrupted(self.run.path, signals[0])

    def _update(self) -> dict[str, float]:
        started = time.perf_counter()
        try:
            statistics = self.learner.update()
        except DivergedError as error:
            kept = f"{self.run.checkpoint_file} is the last good checkpoint"
            kept = kept if self.run.checkpoint_file.exists() else "It had no checkpoint yet"
            raise DivergedError(f"{error} {kept}. Try a lower {self.config.algorithm}.learning_rate.") from None
        self.seconds += time.perf_counter() - started
        return statistics

    def _status(self) -> str:
        status = f"{self.learner.steps / self.seconds:,.0f} steps/s"
        if self.rows:
            row = self.rows[-1]
            status += f", {row['score']:.3f} vs {self.opponents[-1].name}"
            status += f", {row['score_vs_optimal']:.4f} vs optimal" if "score_vs_optimal" in row else ""
            status += f", exploitable by {row['exploitability']:.5f}" if "exploitability" in row else ""
        return status

    def _add_row(self, statistics: dict[str, float]) -> None:
        """Whoever sees a row finds its agent and its checkpoint in the folder already."""
        steps, agent = self.learner.steps, self._agent()
        measured = self._monitor.measure(agent)
        self.rows.append({"steps": steps, "seconds": round(self.seconds, 3)} | measured | statistics)
        self.opponents.append(self._agents.eval_identity)
        if self.config.monitor.keep_agents:
            self.run.kept_agent_file(steps).parent.mkdir(exist_ok=True)
            write_agent(agent, self.run.kept_agent_file(steps))
        self._save()
        self._keep_if_best()
        write_metrics(self.run, self.rows, self.opponents)
        add_to_curves(self.run, self.rows[-1])

    def _keep_if_best(self) -> None:
        if self.config.monitor.keep_best:
            keep_if_best(self.run, self._agent(), self.rows, self.opponents, self._resumed_at)

    def _agent(self) -> Agent:
        provenance = {"config": self.config.model_dump(), "steps": self.learner.steps, "shapes_env": __version__}
        return replace(self.learner.agent, provenance=provenance, threaded=True)

    def _save(self) -> None:
        """The checkpoint goes first. The other files follow from it, and a resumed run writes them again."""
        state = self.learner.steps, len(self.rows)
        if state != self._saved:
            tensors, learner = self.learner.state()
            rows = stored_rows(self.rows, self.opponents)
            details = {"learner": learner, "rows": rows, "seconds": self.seconds, "settings": self._identity()}
            write_tensors(self.run.checkpoint_file, "checkpoint", CHECKPOINT_VERSION, tensors, details)
            write_agent(self._agent(), self.run.agent_file)
        self._saved, self._last_save = state, time.monotonic()

    def _restore(self) -> None:
        path = self.run.checkpoint_file
        try:
            tensors, details = read_tensors(path, "checkpoint", CHECKPOINT_VERSION)
        except InputError as error:
            raise InputError(f"{error} {start_from_advice(self.run)}".rstrip()) from None
        try:
            made_with = upgrade_checkpoint(details)["settings"]
            for key, value in self._identity().items():
                if json.dumps(made_with[key]) != json.dumps(value):  # a tuple was stored as a list
                    raise InputError(f"{path} was made with another {key} than {self.run.config_file} has now.")
            self.learner.restore(tensors, details["learner"])
            self.rows, self.seconds = list(map(numbers_in, details["rows"])), details["seconds"]
            self.opponents = opponents_in(self.run, details["rows"])
        except InputError:
            raise
        except (LookupError, ValueError, TypeError, RuntimeError):
            raise InputError(f"{path} does not fit the run that {self.run.config_file} describes.") from None
        # The checkpoint is always saved first, so an agent that is ahead of it was put there by hand.
        if (steps := self.run.agent_steps or 0) > self.learner.steps:
            raise InputError(
                f"{self.run.agent_file} has had {steps:,} steps and the checkpoint only {self.learner.steps:,}, "
                f"so resuming would replace it. Move it away first. {start_from_advice(self.run)}"
            )
        if self.config.total_steps + self.config.learning.rollout <= self.learner.steps:
            raise InputError(
                f"total_steps is {self.config.total_steps:,}, and the run has done {self.learner.steps:,}."
            )

    def _identity(self) -> dict[str, object]:
        """The settings that give a checkpoint's numbers their meaning, and that its shapes do not show."""
        config = self.config
        return config.game.model_dump(exclude={"max_cycles"}) | {
            "network.general": config.is_general,
            "algorithm": config.algorithm,
            "activation": config.network.activation,
            "optimizer": config.learning.optimizer,
            "number of opponents": len(config.league.opponents),
        }
