"""Networks that were trained with torch or Stable-Baselines3, as policies."""

from shapes_env.base.errors import explaining_missing_libraries

with explaining_missing_libraries():
    from shapes_env.agents.foreign.sb3_policy import from_sb3
    from shapes_env.agents.foreign.torch_policy import TorchPolicy as TorchPolicy
    from shapes_env.agents.foreign.torch_policy import from_torch

__all__ = ["from_sb3", "from_torch"]
