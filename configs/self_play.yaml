# No opponent but itself and its past selves.
version: 2

league:
  opponents:
    self: 0.95
    past: 0.05
