"""Users' Stable-Baselines3 zips name the features extractor by this module's path."""

from shapes_training.networks.policy import ShapesFeatures

__all__ = ["ShapesFeatures"]
