# DQN in the same league, with the same features, luck adjustment and optimiser.
version: 2
algorithm: dqn
total_steps: 1_000_000

league:
  sample: false
  starts: {opening: 0.2, exploring: 0.7, wide: 0.1}

network:
  actor: [64, 64]

monitor:
  every: 100_000
