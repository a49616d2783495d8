"""Users' Stable-Baselines3 zips name these classes by this module's path."""

from shapes_training.networks.policy import ShapesFeatures, ShapesPolicy

__all__ = ["ShapesFeatures", "ShapesPolicy"]
