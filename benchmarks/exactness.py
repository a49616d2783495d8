"""Whether what `is_exact` accepts is right, by solvers with larger caps. It needs 6 GB, and 20 to 40 CPU minutes."""

from collections.abc import Callable, Iterator

import numpy as np

from benchmarks.plain_solver import plain_values
from benchmarks.timing import print_table
from shapes_env import Rules, exact
from shapes_env.base.arrays import Array
from shapes_env.engine.playouts import play_games
from shapes_env.engine.runner import Moves
from shapes_env.exact import Caps

CIRCLES, TRIANGLES, POSITIONS = 60, 40, 10_000


def compared(solution: exact.Solution, peer: Callable[[Array], Array], octagons: int) -> list[str]:
    limits = [CIRCLES + 1, TRIANGLES + 1, solution.rules.goal, octagons + 1] * 2
    drawn = np.random.default_rng(0).integers(0, limits, (POSITIONS, 8))
    errors, accepted = np.abs(solution.estimates.win_probabilities(drawn) - peer(drawn)), solution.is_exact(drawn)
    return [f"{accepted.mean():.1%}", f"{errors[accepted].max():.1e}", f"{errors[~accepted].max():.1e}"]


def rows(solution: exact.Solution) -> Iterator[list[str]]:
    wide = exact.solve(caps=Caps(CIRCLES + 12, TRIANGLES, 1))
    yield [
        f"This solver with {CIRCLES + 12} circles",
        "0 or 1",
        *compared(solution, wide.estimates.win_probabilities, 1),
    ]
    plain = plain_values(Rules(), Caps(CIRCLES, TRIANGLES, 0), tolerance=5e-6)
    peer = f"The plain solver with {CIRCLES} circles and {TRIANGLES} triangles"
    yield [peer, "0", *compared(solution, lambda drawn: plain[tuple(drawn.T)], 0)]


def share_of_real_play(solution: exact.Solution) -> float:
    def count(moves: Moves, seats: Array) -> Array:
        return np.bincount(moves.games, solution.is_exact(moves.observations), len(seats))

    (wave,) = play_games(solution.rules, [solution.policy] * 2, 15_000, 0, count)
    return float(wave.measured.sum() / wave.turns.sum())


if __name__ == "__main__":
    standard = exact.solve()
    print(f"Accepted in perfect play: {share_of_real_play(standard):.2%} of positions.\n", flush=True)
    print_table(["Against", "Octagons held", "Accepted", "Their largest error", "That of the rest"], rows(standard))
