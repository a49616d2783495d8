# Makes the agent `pretrained` for four players.
version: 1
extends: four_players

game:
  num_players: 4
