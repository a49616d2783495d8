# Makes the agent `pretrained` for the standard rules: one network for 2 to 6 players, every goal and every gift rule.
version: 2
extends: strong
total_steps: 80_000_000
checkpoint_seconds: 120

game:
  # A value that is listed more often is played more often.
  num_players: [2, 3, 4, 5, 6]
  goal: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30,
         3, 3, 4, 5, 6, 7, 8, 10, 11, 12,
         9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9]
  gift: [choose, choose, choose, choose, next, random]

league:
  starts: {opening: 0.2, exploring: 0.15, wide: 0.15, late: 0.5}

network:
  general: true
  actor: [32, 32]
  critic: [32, 16]

ppo:
  n_steps: 16
  batch_size: 4096
  n_epochs: 1 # playing is cheaper than learning here, so each step is used once
  gae_lambda: 0.88
  impatience: 0.002

monitor:
  every: 8_000_000
  games: 4000
