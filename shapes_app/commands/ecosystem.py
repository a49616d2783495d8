"""`shapes export` and `shapes sweep`."""

COMMANDS = ()
