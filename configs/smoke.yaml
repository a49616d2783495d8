# A few seconds of training, to show that everything works. The agent learns little.
version: 2
total_steps: 32_768

league:
  snapshot_every: 8192

ppo:
  n_envs: 256
  batch_size: 512

monitor:
  every: 8192
  games: 1000
  quick_grade: false # it would solve the game first
