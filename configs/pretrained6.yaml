# Makes the agent `pretrained` for six players.
version: 1
extends: four_players
total_steps: 4_000_000

game:
  num_players: 6

league:
  sample: false # five opponents who all explore would drown the learner's own decisions

monitor:
  every: 1_000_000
