from shapes_training.algorithms.learner import DivergedError

__all__ = ["DivergedError"]
