"""Glue for other RL libraries, one module for each. Importing a module needs its library."""
