"""One stretch of a run, from its checked config on: build, loop, save."""

import json
import time
from collections import deque
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

from shapes_env import __version__
from shapes_env.agents.identity import Identity, identify, shareable_config
from shapes_env.agents.loading import names_no_game
from shapes_env.agents.network.agent import Agent
from shapes_env.agents.network.agent_file import write_agent
from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError
from shapes_env.base.helper import Helper, Job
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
from shapes_training.runs.ahead import solve_ahead
from shapes_training.runs.best import keep_if_best
from shapes_training.runs.hooks import Hooks
from shapes_training.runs.opponents import NamedAgents
from shapes_training.runs.stopping import Interrupted, deferred_signals

_MOST_WAITING_BYTES = 20e6
"""Learning runs ahead of the measuring until the states that wait for their rows take this much memory."""


class _State(NamedTuple):
    """The learner between two updates. The next one changes its `tensors`, unless they are copied."""

    steps: int
    seconds: float
    agent: Agent
    tensors: dict[str, Array]
    details: dict[str, Any]

    @property
    def size(self) -> int:
        """In bytes."""
        return sum(array.nbytes for array in self.tensors.values())


class _WaitingRow(NamedTuple):
    state: _State
    statistics: dict[str, float]
    measuring: Job[Row]


class Session:
    """Making it reads the checkpoint, if there is one, and writes nothing."""

    def __init__(
        self, config: Config, run: Run, agents: NamedAgents, initial_agent: Agent | None, helper: Helper
    ) -> None:
        """The helper measures each row while learning goes on."""
        self.config, self.run, self._helper = config, run, helper
        self.rows: list[Row] = []
        self.opponents: list[Identity] = []
        """One for each row."""
        self._agents, self._initial_agent = agents, initial_agent
        self._waiting: deque[_WaitingRow] = deque()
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
        if self._monitor.needs_solution:
            solve_ahead(helper, config.game.rules)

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
        config, learner, self._hooks = self.config, self.learner, hooks
        if not self.run.checkpoint_file.exists():
            set_metrics_aside(self.run)
        # Rows that were written after the last checkpoint go, since their steps will be done again.
        write_metrics(self.run, self.rows, self.opponents)
        rewrite_curves(self.run, self.rows)
        if self.rows and self.rows[-1]["steps"] == learner.steps:  # it may have died just after that checkpoint
            self._keep_if_best(self._agent())
        self._last_save = time.monotonic()
        with (
            deferred_signals() as signals,
            torch_for_training(config.threads, config.device),
            progress("Training", show_progress) as on_progress,
        ):
            learner.begin(hooks)
            while learner.steps < config.total_steps and not (signals or hooks.stopped):
                # A checkpoint holds every row up to its steps, so none is written ahead of a row that waits.
                if time.monotonic() - self._last_save >= config.checkpoint_seconds and not self._waiting:
                    self._save(self._state())
                statistics = self._update()
                is_due = learner.steps % config.monitor.every < config.learning.rollout
                if is_due or learner.steps >= config.total_steps:
                    self._begin_row(statistics)
                self._add_rows(wait=False)
                on_progress(min(1, learner.steps / config.total_steps), self._status())
            if self._waiting:
                on_progress(min(1, learner.steps / config.total_steps), "waiting for the last rows")
            self._add_rows(wait=True)
            if learner.steps >= config.total_steps and (not self.rows or self.rows[-1]["steps"] < learner.steps):
                self._begin_row({})  # `total_steps` was lowered to the steps already done
                self._add_row(self._waiting.pop())
            self._save(self._state())
            hooks.on_training_end()
        if signals:
            raise Interrupted(self.run.path, signals[0])

    def _update(self) -> dict[str, float]:
        started = time.perf_counter()
        try:
            statistics = self.learner.update()
        except DivergedError as error:
            self._add_rows(wait=True)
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

    def _begin_row(self, statistics: dict[str, float]) -> None:
        state = self._state()
        if state.size <= _MOST_WAITING_BYTES:  # a larger one is saved before the next update
            state = state._replace(tensors={name: array.copy() for name, array in state.tensors.items()})
        measure = partial(self._monitor.measure, replace(state.agent))
        is_ours = names_no_game(self.config.monitor.against)  # the caller's own code runs in the caller's process
        measuring = self._helper.submit(measure) if is_ours else Job(measure)
        self._waiting.append(_WaitingRow(state, statistics, measuring))

    def _add_rows(self, wait: bool) -> None:
        """Those that have been measured, in order. To `wait` is to add them all."""
        while self._waiting:
            held = sum(each.state.size for each in self._waiting)
            if self._waiting[0].measuring.is_under_way and not wait and held <= _MOST_WAITING_BYTES:
                return
            self._add_row(row := self._waiting.popleft())
            self._hooks.show(self.rows[-1], row.state.agent)

    def _add_row(self, row: _WaitingRow) -> None:
        """Whoever sees a row finds its agent and its checkpoint in the folder already."""
        state, statistics, measuring = row
        self.rows.append({"steps": state.steps, "seconds": round(state.seconds, 3)} | measuring.result() | statistics)
        self.opponents.append(self._agents.eval_identity)
        if self.config.monitor.keep_agents:
            self.run.kept_agent_file(state.steps).parent.mkdir(exist_ok=True)
            write_agent(state.agent, self.run.kept_agent_file(state.steps))
        self._save(state)
        self._keep_if_best(state.agent)
        write_metrics(self.run, self.rows, self.opponents)
        add_to_curves(self.run, self.rows[-1])

    def _keep_if_best(self, agent: Agent) -> None:
        if self.config.monitor.keep_best:
            keep_if_best(self.run, agent, self.rows, self.opponents, self._resumed_at)

    def _agent(self) -> Agent:
        provenance = {"config": self.config.model_dump(), "steps": self.learner.steps, "shapes_env": __version__}
        return replace(self.learner.agent, provenance=provenance)

    def _state(self) -> _State:
        tensors, details = self.learner.state()
        return _State(self.learner.steps, self.seconds, self._agent(), tensors, details)

    def _save(self, state: _State) -> None:
        """The checkpoint goes first. The other files follow from it, and a resumed run writes them again."""
        if (state.steps, len(self.rows)) != self._saved:
            rows = stored_rows(self.rows, self.opponents)
            details = {"learner": state.details, "rows": rows, "seconds": state.seconds, "settings": self._identity()}
            write_tensors(self.run.checkpoint_file, "checkpoint", CHECKPOINT_VERSION, state.tensors, details)
            write_agent(state.agent, self.run.agent_file)
        self._saved, self._last_save = (state.steps, len(self.rows)), time.monotonic()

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
