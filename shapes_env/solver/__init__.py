"""The solver and the grader, for two players and for three. They take policies and a `Rules`, and never a name."""
