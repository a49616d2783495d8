"""The solver and the grader for two players."""
