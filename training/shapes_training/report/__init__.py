"""Charts and pages about runs, and about the solution."""
