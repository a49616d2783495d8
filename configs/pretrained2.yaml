# Makes the agent `pretrained` for two players and nine squares.
version: 2
extends: strong
total_steps: 32_000_000
checkpoint_seconds: 120

network:
  actor: [64, 64]

ppo:
  impatience: 0.002

monitor:
  every: 4_000_000
