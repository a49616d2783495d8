# Makes the agent `pretrained` for five players.
version: 1
extends: four_players

game:
  num_players: 5
