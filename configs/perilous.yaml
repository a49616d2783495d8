# The harder game: four doubles cost squares, so an octagon is often worth its price.
version: 2
total_steps: 4_000_000

game:
  doubles: perilous

network:
  features:
    circles: 18
    triangles: 27 # good players hoard them, up to the price of all nine squares

monitor:
  every: 500_000
