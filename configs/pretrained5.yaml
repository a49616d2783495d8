# Makes the agent `pretrained` for five players.
version: 1
extends: four_players
total_steps: 3_000_000

game:
  num_players: 5

league:
  # A hoarder shows few squares and so draws the gifts, which makes it the hardest built-in at a large table.
  opponents:
    self: 0.45
    past: 0.05
    hoarder: 0.3
    trader: 0.1
    heuristic: 0.1
  sample: false # many opponents who all explore would drown the learner's own decisions

monitor:
  every: 1_000_000
  against: hoarder
