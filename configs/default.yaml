# Self-play mixed with heuristics: close to perfect play in under half a minute.
# These are the defaults themselves, which docs/config.md lists.
version: 2
