# Makes the agent `pretrained` for five players.
version: 1
extends: pretrained3

game:
  num_players: 5
