"""Shapes, a dice-and-cards race, as PettingZoo and Gymnasium environments. Importing registers them."""

import gymnasium
import lazy_loader
import pettingzoo

import shapes_env.base.sources  # noqa: F401 (first, so that it notices an edit to any module that is loaded after it)
from shapes_env import shapes_v0

# The public names are listed in __init__.pyi. Each is imported at first use, since numba is slow to import.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

gymnasium.register(
    "Shapes-v0",
    entry_point="shapes_env.single:ShapesEnv",
    vector_entry_point="shapes_env.vector:ShapesVectorEnv",
)

if hasattr(pettingzoo, "register"):  # since PettingZoo 1.27
    pettingzoo.register("aec", "shapes/shapes-v0", entry_point=shapes_v0.env)
    pettingzoo.register("parallel", "shapes/shapes-v0", entry_point=shapes_v0.parallel_env)
