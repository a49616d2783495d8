# Makes the agent `pretrained` for three players.
version: 1
extends: four_players

game:
  num_players: 3
