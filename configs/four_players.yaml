# A table of four, where the agent also chooses who receives its gifts.
version: 1
total_steps: 2_000_000

game:
  num_players: 4

league:
  opponents:
    self: 0.6
    past: 0.1
    trader: 0.15
    heuristic: 0.15
  snapshot_every: 100_000

ppo:
  n_envs: 512
  batch_size: 1024

monitor:
  every: 200_000
