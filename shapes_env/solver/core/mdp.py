"""One seat's game against fixed opponents, as a finite MDP on capped hands.

Each place's turn is a sparse matrix. A step of the MDP is the first player's action, times the turns of all the others.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError
from shapes_env.engine.planning import successors
from shapes_env.game.encoding import as_numbers, checked_observations, flags_of, hands_of, masks_of, observations_of
from shapes_env.game.policies import Policy, ask, probabilities
from shapes_env.rule_options import Rules
from shapes_env.rules import SQUARE
from shapes_env.solver.core.grader import POSITIONS_A_CALL
from shapes_env.solver.core.grid import Grid
from shapes_env.solver.core.machine import require_memory
from shapes_env.solver.core.pairing import turned
from shapes_env.solver.core.solution import TabularPolicy

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_TRANSITIONS = 150_000_000

_OUTCOMES_A_TURN = 10
"""About how many positions a turn can lead to."""

_BYTES_A_TRANSITION = 20


@dataclass(frozen=True)
class States:
    """Numbers for all positions of some grids: those with no gift waiting, then those with a gift of each shape."""

    grids: tuple[Grid, ...]
    """From the mover on."""

    @property
    def rules(self) -> Rules:
        return self.grids[0].rules

    @cached_property
    def _movers(self) -> Array:
        """`[decision, hand]`: whether the hand can have that decision. Only a card that is held can be given."""
        hands = self.grids[0].hands
        gifts = [hands[:, shape] > 0 for shape in range(3)] if self.rules.gifts_are_chosen else []
        return np.stack([np.ones(len(hands), np.bool_), *gifts])

    @property
    def _shape(self) -> tuple[int, ...]:
        return int(self._movers.sum()), *(grid.size for grid in self.grids[1:])

    @property
    def count(self) -> int:
        return math.prod(self._shape)

    def observations(self) -> Array:
        movers, *others = np.unravel_index(np.arange(self.count), self._shape)
        decisions, own = np.argwhere(self._movers)[movers].T
        hands = (grid.hands[numbers] for grid, numbers in zip(self.grids, (own, *others), strict=True))
        observations = observations_of(self.rules, *hands)
        giving = np.flatnonzero(decisions)
        flags_of(observations)[giving, decisions[giving] - 1] = 1
        return observations

    def index(self, observations: Array) -> Array:
        """Squares are capped too, as in the other tables, for a policy that plays to a higher goal than its own."""
        hands, flags = hands_of(observations).copy(), flags_of(observations)
        hands[:, :, SQUARE] = hands[:, :, SQUARE].clip(max=self.rules.goal - 1)
        own, *others = (grid.numbers(hands[:, seats_on]) for seats_on, grid in enumerate(self.grids))
        decisions = (flags @ np.arange(1, flags.shape[1] + 1)).astype(np.int64)
        movers = (self._movers.cumsum() - 1).reshape(self._movers.shape)[decisions, own]
        return np.asarray(np.ravel_multi_index((movers, *others), self._shape))


class TableOfStates(TabularPolicy):
    """`codes` hold an action, or a row of probabilities, for each of its `States`."""

    layout = "states"

    @cached_property
    def _states(self) -> States:
        return States(self.grids)

    def _look_up(self, observations: Array) -> Array:
        return np.asarray(self.codes[self._states.index(observations)])

    def fits(self) -> bool:
        if self.codes.dtype == np.uint8:
            return self.codes.shape == (self._states.count,)
        return self.codes.dtype == np.float32 and self.codes.shape == (self._states.count, self.rules.num_actions)


@dataclass(frozen=True, eq=False)
class MDP:
    """One seat's game against a fixed opponent, from `mdp`. A step lasts from one of its decisions to the next.

    A hand beyond the caps counts as the capped hand. Rewards are those of the environments: a win pays 1.

    Attributes:
        rules: The `Rules` of the game.
        observations: `(states, features)`: what the player sees in each state.
        masks: `(states, actions)` bools: the legal actions.
        start: `(states,)`: the probability of each first state, with seats rotating. It lacks of 1 only the games that
            are lost before the player's first turn, as can happen at goal 1.
        transitions: A SciPy `csr_array`, `(states * actions, states)`. Row `state * actions + action` has the
            probabilities of the next states. What it lacks of 1 ends the game. An illegal action's row is empty.
        rewards: `(states, actions)`: the expected reward of a step, and 0 for an illegal action.
        error_estimate: An estimate of how far the best score in this MDP is from that in the real game.
    """

    rules: Rules
    observations: Array = field(repr=False)
    masks: Array = field(repr=False)
    start: Array = field(repr=False)
    transitions: "csr_array" = field(repr=False)
    rewards: Array = field(repr=False)
    error_estimate: float
    _states: States = field(repr=False)

    def index(self, observations: ArrayLike) -> Array:
        """`(n,)`: the state of each observation. A finished game has none, and is refused."""
        positions = checked_observations(self.rules, observations)
        if (finished := (hands_of(positions)[:, :, SQUARE] >= self.rules.goal).any(axis=1)).any():
            raise InputError(f"Observation {finished.argmax()} is of a finished game, which is no state of the MDP.")
        return self._states.index(positions)

    def policy(self, table: ArrayLike) -> TabularPolicy:
        """The policy that plays a table of `(states,)` legal actions, or of `(states, actions)` probabilities."""
        numbers = as_numbers(table, "A table")
        if numbers.shape not in (self.start.shape, self.masks.shape):
            raise InputError(
                f"A table has the shape {self.start.shape} for actions, or {self.masks.shape} for probabilities, "
                f"not {numbers.shape}."
            )
        if numbers.ndim == 2 and (negative := (numbers < 0).any(axis=1)).any():
            raise InputError(
                f"The table's row {negative.argmax()} is {numbers[negative.argmax()].tolist()}: probabilities are at "
                "least 0 and sum to 1. For Q-values, pass the argmax over each state's legal actions."
            )

        def of_the_table(observations: Array, masks: Array) -> Array:
            return numbers

        of_the_table.__name__ = "in the table"
        answer = ask(of_the_table, self.rules, self.observations, self.masks)
        return TableOfStates("table", self._states.grids, answer.astype(np.uint8 if answer.ndim == 1 else np.float32))


def require_room(grids: tuple[Grid, ...]) -> None:
    rules, states = grids[0].rules, States(grids).count
    transitions = math.prod(grid.size * _OUTCOMES_A_TURN for grid in grids)
    if transitions > MAX_TRANSITIONS:
        raise InputError(
            f"The MDP of {rules.num_players} players with goal={rules.goal} would have at least {states:,} states and "
            f"about {transitions:,} transitions, and the limit is {MAX_TRANSITIONS:,} transitions. "
            "Choose a lower goal or lower caps=, or take a policy's values from exact.policy_values."
        )
    require_memory(rules, _BYTES_A_TRANSITION * transitions)


def mdp_on(grids: tuple[Grid, ...], against: Policy, error_estimate: float) -> MDP:
    """`grids` are by place, from the player's own."""
    require_room(grids)
    states = [States(turned(grids, place)) for place in range(len(grids))]
    rules, observations = states[0].rules, states[0].observations()

    # Going backwards, `until` leads from the states of a place to the player's next decision. The opening is state 0.
    start = np.zeros(len(observations))
    start[0] = 1
    until: _Moves | None = None
    for place in reversed(range(1, len(grids))):
        turn = _moves(states, place, against)
        if rules.gifts_are_chosen:  # a turn includes its gift
            turn = _Moves(turn.again, turn.passed + turn.again @ turn.passed, turn.rewards + turn.again @ turn.rewards)
        until = turn if until is None else turn.then(until)
        start += until.passed[[0]].toarray()[0]
    assert until is not None

    step = _moves(states, 0, None).then(until)
    transitions = step.passed + step.again if rules.gifts_are_chosen else step.passed
    transitions.sort_indices()
    masks = masks_of(rules, observations) > 0
    rewards = step.rewards.reshape(masks.shape)
    return MDP(rules, observations, masks, start / len(grids), transitions, rewards, error_estimate, states[0])


class _Moves(NamedTuple):
    again: "csr_array"
    """To the mover's own states, where a gift waits."""
    passed: "csr_array"
    """To a later player's states."""
    rewards: Array
    """The first player's, from the games that end."""

    def then(self, later: "_Moves") -> "_Moves":
        return _Moves(self.again, self.passed @ later.passed, self.rewards + self.passed @ later.rewards)


def _moves(states: list[States], place: int, policy: Policy | None) -> _Moves:
    """A row for each state of the place, as the policy plays it. Without a policy, a row for each state and action."""
    from scipy.sparse import csr_array, vstack

    own, following = states[place], states[(place + 1) % len(states)]
    rules, observations = own.rules, own.observations()
    on_win = np.roll(np.where(np.arange(rules.num_players) == 0, 1, -1 / (rules.num_players - 1)), -place)
    again: list[csr_array] = []
    passed: list[csr_array] = []
    rewards = []
    for piece in np.array_split(observations, math.ceil(len(observations) / POSITIONS_A_CALL)):
        after = successors(piece, **rules.as_dict())
        if policy is None:
            count, rows = len(piece) * rules.num_actions, after.parents * rules.num_actions + after.actions
            weights = after.probabilities
        else:
            played = probabilities(ask(policy, rules, piece, masks_of(rules, piece)), rules)
            count, rows = len(piece), after.parents
            weights = after.probabilities * played[after.parents, after.actions]
        goes_on = (after.winners < 0) & (weights > 0)
        for parts, target, leads_there in ((again, own, ~after.turn_passed), (passed, following, after.turn_passed)):
            kept = np.flatnonzero(goes_on & leads_there)
            cells = rows[kept].astype(np.int32), target.index(after.observations[kept]).astype(np.int32)
            parts.append(csr_array((weights[kept].astype(np.float64), cells), shape=(count, target.count)))
        rewards.append(np.bincount(rows, weights * np.where(after.winners < 0, 0, on_win[after.winners]), count))
    return _Moves(vstack(again), vstack(passed), np.concatenate(rewards))
