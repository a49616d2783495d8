"""What the solvers for two and for three players share."""
