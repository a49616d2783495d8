# Makes the agent `pretrained` for six players.
version: 1
extends: pretrained3

game:
  num_players: 6
