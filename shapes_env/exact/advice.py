"""Moved to `costs`."""

from shapes_env.exact.costs import best_actions, finishing_policy

__all__ = ["best_actions", "finishing_policy"]
