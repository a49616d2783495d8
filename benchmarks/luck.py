"""How many games luck adjustment saves, and whether its intervals keep their word."""

from benchmarks.timing import print_table
from shapes_agents import load
from shapes_env import exact
from shapes_training import evaluate

SEEDS = 400
GAMES = 1000

if __name__ == "__main__":
    agent = load("pretrained")
    true = exact.score(agent, "trader").score
    matches = [evaluate(agent, "trader", GAMES, seed) for seed in range(SEEDS)]
    rows, widths = [], []
    for name, intervals in [("Raw", [m.raw_interval for m in matches]), ("Adjusted", [m.interval for m in matches])]:
        widths.append(sum(high - low for low, high in intervals) / SEEDS)
        covered = sum(low <= true <= high for low, high in intervals) / SEEDS
        rows.append([name, f"± {widths[-1] / 2:.4f}", f"{covered:.1%}", f"{(widths[0] / widths[-1]) ** 2:.0f}"])
    print(f"`pretrained` against `trader` has the exact score {true:.5f}. {SEEDS} matches of {GAMES:,} games:\n")
    print_table(["Score", "Mean interval", "Covers the exact score", "Raw games that one game is worth"], rows)
