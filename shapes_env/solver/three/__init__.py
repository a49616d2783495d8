"""The solver and the grader for three players."""
