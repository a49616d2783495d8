"""Turning a policy, given only as a callable, into a table of what it plays."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shapes_env.encoding import Array, masks_of
from shapes_env.errors import InputError
from shapes_env.exact.grid import Caps, Grid
from shapes_env.kernels.backups import WHOLE_SHARE
from shapes_env.options import Rules
from shapes_env.playouts import affordable_games, play_games
from shapes_env.policies import Policy, ask, name_of, probabilities
from shapes_env.progress import Report
from shapes_env.rules import OCTAGON, PAID_IN, PRICE, TRIANGLE
from shapes_env.table import Moves

_POSITIONS_A_CALL = 16_384
_TRIAL_TURNS = 750_000


def check_repeatable(policy: Policy, rules: Rules) -> None:
    """Refuse a policy that hides its randomness or keeps state: no table could stand for it."""
    rng = np.random.default_rng(0)
    observations = rng.integers(0, [10, 10, rules.goal, 1] * 2, (4096, 8)).astype(np.float32)
    masks = masks_of(rules, observations)
    first, second = (probabilities(ask(policy, rules, observations.copy(), masks), rules) for _ in range(2))
    if np.abs(first - second).max() > 1e-5:
        raise InputError(
            f"The policy {name_of(policy)} gave different answers to the same positions. "
            "A policy that plays at random must return its probabilities, and keep no state."
        )


def caps_in_play(rules: Rules, policies: Sequence[Policy]) -> list[Caps]:
    """Caps for each of two policies, from the hands that they hold in trial games against each other."""
    most = np.zeros((2, 4), np.float32)

    def note_hands(moves: Moves, seats: Array) -> Array:
        by_first = moves.seats == seats[moves.games]
        for index, rows in enumerate((by_first, ~by_first)):
            most[index] = np.maximum(most[index], moves.observations[rows, :4].max(axis=0, initial=0))
        return np.zeros(len(seats))

    for _ in play_games(rules, policies, affordable_games(rules, policies, _TRIAL_TURNS), 1, note_hands):
        pass
    usual = Caps.for_rules(rules)
    # More triangles than would buy every square are of use to nobody.
    return [
        replace(
            usual,
            triangles=max(usual.triangles, min(int(hand[TRIANGLE]), PRICE * rules.goal)),
            octagons=min(int(hand[OCTAGON]), usual.octagons),
        )
        for hand in most
    ]


def tabulate(policy: Policy, grid: Grid, other: Grid, report: Report) -> Array:
    """The `shares` of a `Side`. The policy is asked about every position in which it has a choice."""
    rules, width = grid.rules, other.width
    shares = np.zeros((len(PAID_IN), *grid.table_shape(other)), np.uint16)
    own_masks = masks_of(rules, grid.hands)
    choosing = np.flatnonzero(own_masks[:, 1:].any(axis=1))
    pieces = np.array_split(choosing, -(-len(choosing) * width // _POSITIONS_A_CALL))
    theirs = np.pad(other.hands, ((0, 0), (4, 0))).reshape(other.lines, -1)
    for piece, hands in enumerate(pieces):
        own = np.tile(np.pad(grid.hands[hands], ((0, 0), (0, 4))), width)
        masks = np.repeat(own_masks[hands], width, axis=0)
        for line in range(other.lines):
            answer = ask(policy, rules, (own + theirs[line]).reshape(-1, 8), masks)
            for action, shape in PAID_IN.items():
                share = answer == action if answer.ndim == 1 else answer[:, action]
                shares[shape, line, hands] = np.rint(share * np.float32(WHOLE_SHARE)).reshape(-1, width)
            report((piece + (line + 1) / other.lines) / len(pieces))
    return shares.reshape(len(PAID_IN), other.lines, -1)
