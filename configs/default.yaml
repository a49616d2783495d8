# Self-play mixed with heuristics: close to perfect play in about two minutes.
# These are also the values of any key that a config leaves out, except that quick_grade is then false.
version: 1
seed: 0
total_steps: 2_000_000
device: cpu
threads: 1
luck_adjustment: true

game:
  num_players: 2

league:
  opponents:
    self: 0.8
    past: 0.1
    trader: 0.05
    heuristic: 0.05
  pool_size: 4
  snapshot_every: 250_000
  exploring_starts: 0.2

network:
  actor: [64, 64]
  critic: [64, 64]
  activation: silu

ppo:
  n_envs: 1024
  n_steps: 8
  batch_size: 2048
  n_epochs: 2
  gamma: 1
  gae_lambda: 0.5
  optimizer: soap
  learning_rate: {start: 1e-2, end: 1e-5}
  ent_coef: {start: 0.15, end: 0.002}

monitor:
  every: 200_000
  against: trader
  quick_grade: true
