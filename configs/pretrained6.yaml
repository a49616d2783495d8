# Makes the agent `pretrained` for six players.
version: 1
extends: four_players

game:
  num_players: 6
