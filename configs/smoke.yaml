# A few seconds of training, to show that everything works. The agent learns little.
version: 1
total_steps: 32_768

league:
  snapshot_every: 8192

ppo:
  n_envs: 256
  n_steps: 8
  batch_size: 512
  gae_lambda: 0.9 # too few updates for the critic to carry the result back alone

monitor:
  every: 8192
  games: 1000
