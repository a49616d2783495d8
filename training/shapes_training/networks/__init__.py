"""The networks in torch, as Stable-Baselines3 policies, and their optimiser."""
