# A short run on drawn house rules for two players, to be graded with `shapes grade --suite house`.
version: 2
extends: strong
total_steps: 2_000_000

game:
  goal: [3, 4, 5, 6, 7, 8, 9]
  shortfall: [spill, whole]
  octagon_spent: [false, true]
  prices: random
  doubles: random

league:
  starts: {opening: 0.3, exploring: 0.3, wide: 0.4}

network:
  critic: [48, 32]

ppo:
  n_envs: 2048
  n_epochs: 1

monitor:
  every: 500_000
  quick_grade: false # it would measure the standard game alone
