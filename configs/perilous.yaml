# The harder game: four doubles cost squares, so an octagon is often worth its price.
# An agent finds that out from large hands and more entropy, as in `strong`.
version: 2
total_steps: 5_000_000

game:
  doubles: perilous

league:
  opponents: self
  starts: {opening: 0.3, exploring: 0.3, wide: 0.4}

network:
  actor: [64, 64]
  features:
    circles: 18
    triangles: 27 # good players hoard them, up to the price of all nine squares

ppo:
  batch_size: 2048
  gae_lambda: 0.85
  clip_range: 0.2
  ent_coef: {start: 0.35, end: 0.005} # with less, some seeds give up the octagon before the critic knows its worth

monitor:
  every: 500_000
