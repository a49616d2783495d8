"""Trained agents: their weights, their forward pass and their files."""

from shapes_env.agents.network.agent import Agent
from shapes_env.agents.network.forward import Layer

__all__ = ["Agent", "Layer"]
