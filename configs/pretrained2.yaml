# Makes the agent `pretrained` for two players.
version: 1
extends: strong
total_steps: 40_000_000

league:
  opponents:
    self: 0.9
    past: 0.1

monitor:
  every: 1_000_000
