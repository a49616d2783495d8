# Four tiny trials on a short game, to show that Ray and the sweep work. The agents learn little.
version: 2
config: smoke
set:
  game.goal: 3
seeds: 2
grid:
  ppo.gae_lambda: [0.5, 0.9]
