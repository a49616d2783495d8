# After `house1`: more games in which an octagon pays. The entropy starts high again, to reopen choices that had closed.
version: 2
extends: house1
total_steps: 50_000_000
schedule_steps: null

game:
  num_players: [2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 3, 3, 4, 5, 6]
  prices: [random, random, random, random, [3, 3, 3]]
  doubles: [random, random, random, random, random, random, random, random, random, random, random,
            standard, perilous, perilous, perilous, perilous,
            [lose_squares, lose_squares, give_circle, give_circle, give_circle, give_triangle],
            [lose_squares, lose_squares, lose_circles, lose_circles, lose_shape, nothing],
            [lose_squares, lose_squares, lose_circles, lose_circles, lose_circles, nothing],
            [lose_squares, lose_squares, lose_squares, give_circle, give_square, nothing],
            [lose_squares, lose_squares, lose_squares, give_circle, lose_circles, lose_shape],
            [lose_squares, lose_squares, lose_squares, give_triangle, lose_shape, nothing],
            [lose_squares, lose_squares, lose_squares, give_circle, give_circle, nothing],
            [lose_squares, lose_squares, lose_squares, lose_squares, give_circle, lose_circles],
            [lose_squares, lose_squares, lose_squares, lose_squares, give_square, give_triangle],
            [lose_squares, lose_squares, lose_squares, lose_squares, give_square, give_square],
            [lose_squares, lose_squares, lose_squares, lose_squares, lose_squares, give_circle],
            [lose_squares, lose_squares, lose_squares, lose_squares, lose_squares, lose_shape]]

ppo:
  batch_size: 4096
  learning_rate: {start: 4e-3, end: 1e-5}
  ent_coef: {start: 0.7, end: 0.003}
