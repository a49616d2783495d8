"""Users' Stable-Baselines3 zips name this class by this module's path."""

from shapes_training.networks.policy import ShapesPolicy

EverySeatPolicy = ShapesPolicy
