# A search over the PPO settings that matter most, for runs of two million steps.
version: 2
config: default
set:
  total_steps: 2_000_000
objective: quick_grade

samples: 24
search:
  ppo.learning_rate.start: {low: 5e-4, high: 1e-2, log: true}
  ppo.ent_coef.start: {low: 0.02, high: 0.3, log: true}
  ppo.gae_lambda: {low: 0, high: 0.9}
  ppo.n_epochs: [1, 2]

early_stopping:
  after: 0.25
  keep: 0.5
