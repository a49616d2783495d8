# The first of three runs that make the agent `pretrained` for house rules: one network that reads them, for every table
# and goal. It stops before its schedules end, and the others go on from it:
#
#     shapes train house1 --out runs/house1
#     shapes train house2 --set start_from=runs/house1 --out runs/house2
#     shapes train house3 --set start_from=runs/house2 --out runs/house3
version: 2
extends: general
total_steps: 77_266_944
schedule_steps: 130_000_000

game:
  num_players: [2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6]
  goal: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30,
         2, 3, 3, 3, 3, 4, 4, 4, 4, 4, 5, 5, 5, 5, 5, 5, 6, 6, 6, 6, 6, 6, 6, 6, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7,
         8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 10, 10, 11, 12]
  gift: [choose, choose, choose, choose, next, random]
  shortfall: [spill, spill, whole]
  octagon_spent: [false, false, true]
  prices: [random, random, random, random, random, random, [3, 3, 3]]
  # When to buy an octagon is the hardest thing to learn, and in few drawn games does it pay.
  doubles: [random, random, random, random, random, random, random, random, random, random, random, random,
            standard, perilous, perilous,
            [lose_squares, lose_squares, lose_squares, give_circle, give_triangle, lose_circles],
            [lose_squares, lose_squares, lose_squares, lose_squares, lose_squares, lose_circles]]

league:
  starts: {opening: 0.27, exploring: 0.25, wide: 0.3, late: 0.18}

network:
  actor: [48, 32]
  critic: [64, 32]

ppo:
  n_envs: 8192
  n_steps: 8
  batch_size: 8192
  gae_lambda: 0.85
  ent_coef: {start: 0.3, end: 0.002}
