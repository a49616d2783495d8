"""Many training runs on Ray Tune: seeds, grids and searches. Ray is imported only once a sweep starts."""

from shapes_training.sweeps.folder import Sweep
from shapes_training.sweeps.plan import Plan
from shapes_training.sweeps.running import resume_sweep, run_sweep
from shapes_training.sweeps.sweep_file import load_plan

__all__ = ["Plan", "Sweep", "load_plan", "resume_sweep", "run_sweep"]
