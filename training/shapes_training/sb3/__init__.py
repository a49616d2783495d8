"""What users of Stable-Baselines3 plug in, and the names that their zips hold."""
