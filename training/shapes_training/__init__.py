"""Training and measuring agents for Shapes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shapes_training.config import Config
    from shapes_training.config_files import load_config
    from shapes_training.luck import LuckAdjustment
    from shapes_training.matches import Match, evaluate
    from shapes_training.policy import ShapesFeatures
    from shapes_training.run_folder import Run
    from shapes_training.runs import resume, train
    from shapes_training.tournaments import Tournament, tournament
    from shapes_training.vec_env import ShapesVecEnv

__all__ = [
    "Config",
    "LuckAdjustment",
    "Match",
    "Run",
    "ShapesFeatures",
    "ShapesVecEnv",
    "Tournament",
    "evaluate",
    "load_config",
    "resume",
    "tournament",
    "train",
]

# Each name is imported at first use, so that reading a config does not wait for torch.
_MODULES = {
    "Config": "config",
    "LuckAdjustment": "luck",
    "Match": "matches",
    "Run": "run_folder",
    "ShapesFeatures": "policy",
    "ShapesVecEnv": "vec_env",
    "Tournament": "tournaments",
    "evaluate": "matches",
    "load_config": "config_files",
    "resume": "runs",
    "tournament": "tournaments",
    "train": "runs",
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
