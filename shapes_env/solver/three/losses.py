"""Where a policy's win probability goes against two copies of `optimal`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.base.progress import OnProgress, ignore
from shapes_env.rules import PAID_IN, ROLL, Shape
from shapes_env.solver.core.costs import action_costs
from shapes_env.solver.core.kernels import three as kernels
from shapes_env.solver.core.kernels.common import WINS
from shapes_env.solver.core.losses import Part, losses_in, sum_losses
from shapes_env.solver.core.machine import require_memory
from shapes_env.solver.core.mistakes import Losses
from shapes_env.solver.core.pairing import MAX_ITERATIONS
from shapes_env.solver.core.solution import win_probability
from shapes_env.solver.core.truth import endless_games
from shapes_env.solver.three.solution import Equilibrium
from shapes_env.solver.three.tables import TO_LAST, TO_NEXT, Choices, decisions, observations_with
from shapes_env.solver.three.values import ON_WIN, PairingOfThree, transpose

_BYTES_A_POSITION = 22
"""Besides the game's own arrays."""

_RARE = 1e-11
"""Decisions that arise less often than this in a game are left out."""

_LEFT_BEHIND = 1e-5
"""This share of games is not followed to the end."""


def losses_of(pairing: PairingOfThree, solved: Equilibrium, threads: int, on_progress: OnProgress) -> Losses:
    graded = pairing.choices[0]
    (mover, following, last), rules = graded.grids, pairing.rules
    require_memory(rules, _BYTES_A_POSITION * graded.grids.positions)
    action_values = _ActionValues(pairing, solved, threads)
    visits = count_visits(pairing.choices, threads, on_progress)
    best, gift_probs = action_values.best, mover.moves.gift_probs

    def against(number: int) -> Iterator[Part]:
        rolls = visits[number] * graded.share_of(ROLL, number, None)
        for gift in decisions(rules):
            arising = visits[number] if gift is None else rolls * gift_probs[:, gift, None]
            actions = range(TO_NEXT) if gift is None else (TO_NEXT, TO_LAST)
            shares = {action: graded.share_of(action, number, gift) for action in actions}
            differs = np.any([share != best.share_of(action, number, gift) for action, share in shares.items()], 0)
            own, lasts = cells = np.nonzero((arising > _RARE) & differs)

            frequencies, rewards = np.zeros((2, rules.num_actions, len(own)))
            rewards.fill(np.nan)
            for action, share in shares.items():
                frequencies[action] = share[cells] * arising[cells]
                rewards[action] = action_values.of(action, gift, number, own, lasts)
            observations = observations_with(rules, gift, mover.hands[own], following.hands[number], last.hands[lasts])
            yield losses_in(rules, observations, frequencies.T, action_costs(win_probability(rewards.T, 3)))

    return sum_losses(against, following.size, threads)


class _ActionValues:
    """The first player's reward for each action, if they play best against `optimal` from there on.

    That is the equilibrium's own value, except for hands that it does not tell apart, such as those with an octagon.
    """

    def __init__(self, pairing: PairingOfThree, solved: Equilibrium, threads: int) -> None:
        grids = pairing.values.grids
        values, self.best = solved._values.on(grids, threads), solved._table.choices.on(grids)
        values.settle([self.best, *pairing.choices[1:]], True, threads, ignore)
        self._after = after = values.rewards[1]
        self._turn, self._rolled = self.best.turn, values.rewards[0].reshape(after.shape)
        always_rolls = replace(self.best, codes=self.best.codes & ~np.uint8(kernels.ACTION_BITS))
        room = kernels.room_for_rows(after.shape[2])
        kernels.back_up(always_rolls.turn, False, ON_WIN, after, self._rolled, room, 0, len(after))

    def of(self, action: int, gift: Shape | None, following: int, own: Array, lasts: Array) -> Array:
        """For some pairs of the mover's and the last player's hands. It is NaN where the action is illegal."""
        turn, after = self._turn, self._after
        if action == ROLL:
            return np.asarray(self._rolled[following, own, lasts])
        if gift is None:
            reached = turn.moves.exchanged[own, PAID_IN[action]]
            won_or_illegal = np.where(reached == WINS, ON_WIN[0], np.nan)
            return np.asarray(np.where(reached >= 0, after[following, reached, lasts], won_or_illegal))
        kept = turn.moves.after_gifts[own, gift]
        if action == TO_NEXT:
            given = turn.next_given[gift, following]
            return np.asarray(np.where(given == WINS, ON_WIN[1], after[given, kept, lasts]))
        given = turn.last_given[gift, lasts]
        return np.asarray(np.where(given == WINS, ON_WIN[2], after[following, kept, given]))


def count_visits(choices: Sequence[Choices], threads: int, on_progress: OnProgress, must_end: bool = False) -> Array:
    """How many times a game the first player is to move in each position, with seats rotating."""
    grids = choices[0].grids
    visits = np.zeros(grids.shape, np.float32)
    before, after = np.zeros((2, grids.positions), np.float32)
    for turn in range(1, 3 * MAX_ITERATIONS):
        mover = choices[turn % 3]
        if turn <= 3:  # a third of the games open with each player
            before[0] += 1 / 3
        if turn % 3 == 0:
            visits += before.reshape(grids.shape)
            if (left := float(before.sum())) < _LEFT_BEHIND:
                return visits
            on_progress(max(0.0, float(np.log(left) / np.log(_LEFT_BEHIND))))
        after.fill(0)
        kernels.flow(mover.turn, before.reshape(mover.grids.shape), after.reshape(mover.grids.shape))
        transpose(after.reshape(-1, mover.grids.last.size), before, threads)
    if must_end:
        raise endless_games()
    return visits
