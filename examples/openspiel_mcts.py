"""OpenSpiel's Monte Carlo tree search, graded against perfect play at each budget of simulations."""

import argparse

import pyspiel

from shapes_env import exact
from shapes_env.openspiel import as_policy

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--budgets", type=int, nargs="+", default=[2, 8, 32, 128], help="simulations for each move")
parser.add_argument("--games", type=int, default=300, help="for each grade")
parser.add_argument("--goal", type=int, default=3, help="how many squares win")
args = parser.parse_args()

game = pyspiel.load_game("shapes", {"goal": args.goal})

print(f"{'Player':<22}  Score against optimal")
for budget in args.budgets:
    rollouts = pyspiel.RandomRolloutEvaluator(n_rollouts=1, seed=0)
    bot = pyspiel.MCTSBot(
        game, rollouts, uct_c=2, max_simulations=budget, max_memory_mb=100, solve=True, seed=0, verbose=False
    )
    # A new search at every move, so that the interval covers the search's own randomness.
    grade = exact.quick_grade(as_policy(bot, game, samples=None), games=args.games)
    low, high = grade.interval
    print(f"{f'MCTS, {budget} simulations':<22}  {grade.score_vs_optimal:.3f} ({low:.3f} to {high:.3f})", flush=True)
for name in ("random", "trader", "optimal"):
    print(f"{name:<22}  {exact.score(name, goal=args.goal).score:.3f}")
