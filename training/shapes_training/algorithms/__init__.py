"""Each algorithm is a module that has the name of its section in the config, and that sets `LEARNER`."""
