"""Many training runs on Ray Tune: seeds, grids and searches. Ray is imported only once a sweep starts."""

from shapes_training.sweeps.folder import Sweep
from shapes_training.sweeps.plan import Plan
from shapes_training.sweeps.planning import load_plan
from shapes_training.sweeps.running import resume_sweep, run_sweep

__all__ = ["Plan", "Sweep", "load_plan", "resume_sweep", "run_sweep"]
