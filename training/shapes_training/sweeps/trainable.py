"""Some seeds of one setting, as the Ray worker that trains them sees them."""

import json
import os
import statistics
import time
import traceback
from contextlib import chdir, suppress
from pathlib import Path
from typing import Any

import ray
from ray import tune

from shapes_env.base.cores import take_share
from shapes_env.base.errors import InputError
from shapes_training.config.settings import Config
from shapes_training.results.run_folder import Run, locked
from shapes_training.runs.start import resume, train
from shapes_training.sweeps.folder import PLAN_FILE, read_plan, trial_run
from shapes_training.sweeps.plan import OBJECTIVES

WORST_MERIT = -1.0
"""What a failure is worth, so that a search moves away from it. No score or exploitability is worse."""


class ShapesTrainable(tune.Trainable):
    """Each step reports the next row of metrics of each seed, after training those that lack it.

    So the run folders are the only state. A trainable that starts again, on any node, first reports the stored rows.
    """

    is_failing = False
    rows_reported = 0

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> Any:
        return tune.PlacementGroupFactory([config["resources"]])

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        """The next setting may have this process, and save the seconds that importing torch takes."""
        self.is_failing, self.rows_reported = False, 0
        return True

    def step(self) -> dict[str, Any]:
        """An error is first reported, which puts its cause on record, and then raised for Tune to try again."""
        from shapes_training.algorithms.learner import DivergedError

        if self.is_failing:
            raise RuntimeError("The last step failed.")
        take_share(self.config["resources"]["CPU"])
        folder, working_folder = Path(self.config["sweep"]), Path(self.config["working_folder"])
        seeds, node = self.config["seeds"], ray.get_runtime_context().get_node_id()[:8]
        if not (folder / PLAN_FILE).exists():
            cause = f"Node {node} cannot see the sweep's folder. Choose a folder that all nodes share."
            return self._failure(seeds[0], cause, may_pass=True)
        plan = read_plan(folder)
        try:
            configs = [plan.config(json.loads(self.config["values"]), seed) for seed in seeds]
        except InputError as error:  # a search drew values that do not go together
            return self._failure(seeds[0], str(error), may_pass=False)
        objective, runs = OBJECTIVES[plan.objective], []
        for config in configs:
            run = trial_run(folder, self.config["setting"], config.seed)
            try:
                if run.path.exists() and _is_locked(run):  # as by a node that was given up for lost, and may yet write
                    time.sleep(1)
                    return {"merit": WORST_MERIT, "locked": str(run.path)}
                # An opponent named as module:attribute is looked for in the folder that the sweep was started from.
                with chdir(working_folder if working_folder.is_dir() else folder):
                    if len(run.metrics) <= self.rows_reported:
                        _train_to_next_row(config, run)
                rows = run.metrics
            except (InputError, OSError) as error:
                return self._failure(config.seed, str(error), may_pass=not isinstance(error, DivergedError))
            except Exception as error:  # as from a user's policy
                place = traceback.extract_tb(error.__traceback__)[-1]
                cause = f"{type(error).__name__}: {error} ({Path(place.filename).name}, line {place.lineno})"
                return self._failure(config.seed, cause, may_pass=True)
            curve = [(min(1.0, row["steps"] / config.total_steps), row[objective.column]) for row in rows]
            runs.append((rows[-1]["steps"], curve))
        self.rows_reported += 1
        shares, scores = zip(*(curve[: self.rows_reported][-1] for _, curve in runs), strict=True)
        return {
            "share": min(shares),
            "merit": objective.merit(statistics.fmean(scores)),
            "done": min(shares) >= 1,
            "runs": runs,
            "node": node,
        }

    def _failure(self, seed: int, cause: str, may_pass: bool) -> dict[str, Any]:
        """The cause goes into a file that people share, so it leaves out where the sweep and its user live."""
        self.is_failing = True
        for folder, short in [(self.config["sweep"], "."), (self.config["working_folder"], "."), (Path.home(), "~")]:
            cause = cause.replace(f"{folder}{os.sep}", f"{short}{os.sep}")
        return {"merit": WORST_MERIT, "done": not may_pass, "seed": seed, "error": cause}


def _is_locked(run: Run) -> bool:
    with suppress(InputError), locked(run):
        return False
    return True


def _train_to_next_row(config: Config, run: Run) -> None:
    # Ray chooses a trial's GPU and hides the others, so a number such as that of `cuda:1` names none here.
    overrides = {"device": "cuda"} if config.device.startswith("cuda:") else {}
    if run.config_file.exists():
        resume(run, overrides=overrides, progress=False, on_row=lambda _: True)
    else:
        train(config, run, overrides=overrides, progress=False, on_row=lambda _: True)
