# A2C, as a setting of PPO: one gradient step on each whole rollout, so that nothing is clipped.
version: 2
total_steps: 2_000_000

ppo:
  n_envs: 256
  batch_size: 2048
  n_epochs: 1
  gae_lambda: 0.9
  normalize_advantage: false
  ent_coef: {start: 0.01, end: 0.0002}
