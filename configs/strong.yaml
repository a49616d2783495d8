# Closer still to perfect play, within ten minutes.
version: 1
extends: default
total_steps: 10_000_000

league:
  snapshot_every: 500_000

monitor:
  every: 500_000
