# Closer still to perfect play, in about two minutes. Pure self-play, with many hoards so that a best response finds no hole.
version: 2
total_steps: 10_500_000

league:
  opponents: self
  starts: {opening: 0.4, exploring: 0.3, wide: 0.3}

ppo:
  batch_size: 2048
  gae_lambda: 0.85
  clip_range: 0.2
  max_grad_norm: 10
  ent_coef: {start: 0.15, end: 0.002}

monitor:
  every: 2_000_000
