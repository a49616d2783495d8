"""`shapes play`, `review`, `serve` and `report`."""

COMMANDS = ()
