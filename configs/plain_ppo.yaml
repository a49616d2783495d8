# PPO as it comes: no luck adjustment, plain counts as features, and Adam.
version: 2
total_steps: 4_000_000
luck_adjustment: false

network:
  features:
    steps: false
    progress: false

ppo:
  optimizer: adam
  gae_lambda: 0.9
  clip_range: 0.2
  learning_rate: {start: 3e-3, end: 1e-5}
  ent_coef: {start: 0.15, end: 0.01}
