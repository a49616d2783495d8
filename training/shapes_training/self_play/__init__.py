"""The games that learners play: the league, the collector of rollouts, and the luck of the dice."""
