"""Users' Stable-Baselines3 zips name this class by this module's path."""

from shapes_training.networks.general_policy import GeneralPolicy

__all__ = ["GeneralPolicy"]
