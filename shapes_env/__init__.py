"""Shapes, a dice-and-cards race, as PettingZoo and Gymnasium environments. Importing registers them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import gymnasium
import pettingzoo

from shapes_env import rules
from shapes_env.aec import ShapesAECEnv as env
from shapes_env.errors import InputError
from shapes_env.options import Rules
from shapes_env.parallel import ShapesParallelEnv as parallel_env
from shapes_env.policies import Policy
from shapes_env.version import __version__

if TYPE_CHECKING:
    from shapes_env import exact
    from shapes_env.batch import Batch
    from shapes_env.chance import roll_outcomes
    from shapes_env.record_files import read_record

__all__ = [
    "Batch",
    "InputError",
    "Policy",
    "Rules",
    "__version__",
    "env",
    "exact",
    "parallel_env",
    "read_record",
    "roll_outcomes",
    "rules",
]

# These need numba, which takes longer to import than all the rest.
_COMPILED = {
    "Batch": "shapes_env.batch",
    "read_record": "shapes_env.record_files",
    "roll_outcomes": "shapes_env.chance",
}


def __getattr__(name: str) -> Any:
    if name == "exact":
        return import_module("shapes_env.exact")
    if name in _COMPILED:
        return getattr(import_module(_COMPILED[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


gymnasium.register(
    "Shapes-v0",
    entry_point="shapes_env.single:ShapesEnv",
    vector_entry_point="shapes_env.vector:ShapesVectorEnv",
)
if hasattr(pettingzoo, "register"):  # since PettingZoo 1.27
    pettingzoo.register("aec", "shapes/shapes-v0", entry_point=env)
    pettingzoo.register("parallel", "shapes/shapes-v0", entry_point=parallel_env)
