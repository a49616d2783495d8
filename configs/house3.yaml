# After `house2`: more of the shortest games. Where those are rare, nothing keeps the actor taking a win.
version: 2
extends: house2
total_steps: 12_000_000

game:
  goal: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30,
         1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 4, 5, 5, 5, 5, 6, 6, 6, 6, 6, 7, 7, 7, 7, 7, 7,
         8, 8, 8, 8, 8, 8, 8, 8, 8, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 10, 10, 11, 12]
  prices: [random, random, random, [3, 3, 3]]

ppo:
  learning_rate: {start: 2e-3, end: 1e-5}
  ent_coef: {start: 1.0, end: 0.01}
