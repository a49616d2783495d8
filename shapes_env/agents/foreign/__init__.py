"""Players that were made elsewhere: torch and Stable-Baselines3 models, ONNX files and users' Python files."""
