# A table of four, where the agent also chooses who receives its gifts.
version: 2
total_steps: 2_000_000

game:
  num_players: 4
