"""Players for Shapes. `load` turns a name, a file or a function's address into a policy."""

from shapes_env.agents.loading import load

__all__ = ["load"]
