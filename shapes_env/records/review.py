"""A game's review: what each move gave away, and what each roll brought. All figures are win probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.engine.outcomes import ValueFunction, action_values
from shapes_env.game.encoding import flags_of, hands_of, masks_of, observe
from shapes_env.records.record import Record
from shapes_env.rendering.text import choice_text, deed_text
from shapes_env.rule_options import Rules
from shapes_env.rules import EXCHANGE_TRIANGLES, SQUARE, Position, winner
from shapes_env.solver.core.costs import action_costs, best_actions, move_costs
from shapes_env.solver.core.kernels.common import TIE
from shapes_env.solver.core.solution import Solved, win_probability

VERDICTS = {"blunder": 0.03, "mistake": 0.01, "inaccuracy": 0.002, "good": TIE}
"""Each applies to a cost above its figure. A move that costs nothing is `best`, or `forced` if it had no rival."""

ERRORS = ("inaccuracy", "mistake", "blunder")
_WORDS = ("forced", "best", "good", *ERRORS)

_LEAST_PROBABILITY = 1e-4


@dataclass(frozen=True)
class Judge:
    """The source of win probabilities for hints and reviews: a solved game, or an estimate such as a critic's."""

    rules: Rules
    value: ValueFunction
    solution: Solved | None = None
    """The one that `value` comes from."""

    @classmethod
    def of(cls, solution: Solved) -> Self:
        return cls(solution.rules, solution.estimates.values, solution)

    @property
    def source(self) -> str:
        """`solution`, `equilibrium` or `critic`."""
        return "critic" if self.solution is None else self.solution.source

    def win_probabilities(self, positions: Sequence[Position]) -> Array:
        """`(n, players)`, by seat: what the best move leads to, so a position and its hint have one figure.

        Finished games are allowed.
        """
        options = self.action_win_probabilities(positions)
        return self._with_results(options[np.arange(len(options)), self._best(positions, options)], positions)

    def values(self, positions: Sequence[Position]) -> Array:
        """The same with no look ahead. `action_win_probabilities` are means of these."""
        return self._with_results(self._by_seat(self._rewards(self._observations(positions)), positions), positions)

    def best_actions(self, positions: Sequence[Position]) -> Array:
        """`(n,)`: the move to advise."""
        return self._best(positions, self.action_win_probabilities(positions))

    def action_win_probabilities(self, positions: Sequence[Position]) -> Array:
        """`(n, actions, players)`: each seat's mean win probability after each action, or NaN where it is illegal."""
        return self._by_seat(action_values(self.rules, self._observations(positions), self._rewards), positions)

    def is_exact(self, positions: Sequence[Position]) -> Array:
        """`(n,)`: whether each position's `win_probabilities` are exact, and not estimates."""
        if self.solution is None:
            return np.zeros(len(positions), np.bool_)
        return self.solution.is_exact(self._observations(positions)) & self._is_settled(self.solution, positions)

    def actions_are_exact(self, positions: Sequence[Position]) -> Array:
        """`(n,)`: the same for all of its `action_win_probabilities`."""
        if self.solution is None:
            return np.zeros(len(positions), np.bool_)
        exact = self.solution.actions_are_exact(self._observations(positions))
        return exact & self._is_settled(self.solution, positions)

    def _is_settled(self, solution: Solved, positions: Sequence[Position]) -> Array:
        """Whether `optimal` plays a best move. In a few positions of three, each choice makes another one better."""
        observations = self._observations(positions)
        costs = move_costs(solution, observations, solution.policy(observations, masks_of(self.rules, observations)))
        return ~(costs > TIE)  # a finished game has NaN

    def _best(self, positions: Sequence[Position], options: Array) -> Array:
        """Where rounding decides which moves tie, `optimal` has the last word."""
        rows, observations = np.arange(len(positions)), self._observations(positions)
        own = options[rows, :, [position.to_move for position in positions]]
        if self.solution is None:
            return best_actions(own)
        played = self.solution.policy(observations, masks_of(self.rules, observations))
        return np.where(action_costs(own)[rows, played] <= TIE, played, best_actions(own))

    def _with_results(self, probabilities: Array, positions: Sequence[Position]) -> Array:
        for row, position in enumerate(positions):
            if (seat := winner(self.rules, position)) is not None:
                probabilities[row] = np.arange(self.rules.num_players) == seat
        return probabilities

    def _rewards(self, observations: Array) -> Array:
        """`value`, with an estimate scaled so that its win probabilities add up to 1."""
        if self.solution is not None:
            return self.value(observations)
        players = self.rules.num_players
        rough = win_probability(self.value(observations), players).clip(_LEAST_PROBABILITY)
        rewards: Array = (players * rough / rough.sum(axis=1, keepdims=True) - 1) / (players - 1)
        lacks_one = hands_of(observations)[:, 0, SQUARE] == self.rules.goal - 1
        can_win = lacks_one & (masks_of(self.rules, observations)[:, EXCHANGE_TRIANGLES] == 1)
        rewards[can_win] = np.where(np.arange(players) == 0, 1, -1 / (players - 1))
        # Gifts are rare, so a critic knows them least. Such a position is worth what its best gift leads to.
        if (giving := flags_of(observations).any(axis=1)).any():
            options = action_values(self.rules, observations[giving], self._rewards)
            rewards[giving] = options[np.arange(len(options)), best_actions(win_probability(options[:, :, 0], players))]
        return rewards

    def _observations(self, positions: Sequence[Position]) -> Array:
        observations = [observe(self.rules, position, position.to_move) for position in positions]
        return np.array(observations, np.float32).reshape(-1, self.rules.observation_size)

    def _by_seat(self, rewards: Array, positions: Sequence[Position]) -> Array:
        """Win probabilities whose last axis starts with seat 0, from rewards whose last axis starts with the mover."""
        turned = [np.roll(row, position.to_move, axis=-1) for row, position in zip(rewards, positions, strict=True)]
        return win_probability(np.array(turned).reshape(rewards.shape), self.rules.num_players)


@dataclass(frozen=True)
class ReviewedMove:
    turn: int
    seat: int
    action: int
    text: str
    """What the mover did, and what came of it."""
    best: int
    best_text: str
    cost: float
    """What the mover gave away by not playing `best`."""
    verdict: str
    luck: float | None
    """For a roll: the mover's win probability after it, minus the mean over all that it could have given."""
    chances: tuple[float, ...]
    """Win probabilities by seat, after the move."""
    exact: bool
    """Whether this move's figures are."""


@dataclass(frozen=True)
class Account:
    """One player's totals. `start + luck - cost + others_cost + others_ties + residual` is `result`."""

    name: str
    start: float
    luck: float
    """What all rolls brought this player, the others' rolls too."""
    cost: float
    others_cost: float
    """What the others' mistakes brought this player."""
    others_ties: float
    """What it brought this player that others chose one of two moves that were equally good for themselves."""
    residual: float
    """The judge's error: the sum of how far it put each position from what the best move there leads to."""
    result: float
    """1 or 0. In an unfinished game, the win probability where it stopped."""
    own_luck: float
    """The part of `luck` that came from this player's own rolls."""
    verdicts: dict[str, int]


@dataclass(frozen=True)
class Review:
    exact: bool
    """Whether all figures are."""
    source: str
    exact_positions: list[bool]
    """For each of the record's positions, whether its win probabilities are exact."""
    winner: int | None
    players: list[Account]
    moves: list[ReviewedMove]

    @property
    def chances(self) -> list[tuple[float, ...]]:
        """Win probabilities by seat, for each of the record's positions."""
        return [tuple(player.start for player in self.players), *(move.chances for move in self.moves)]


def review_game(record: Record, judge: Judge) -> Review:
    positions, names = record.positions, record.labels
    probabilities, choices = judge.win_probabilities(positions), judge.action_win_probabilities(positions[:-1])
    values, advice = judge.values(positions), judge.best_actions(positions[:-1]).tolist()
    # `[mover, seat]`: what one player's rolls and ties brought, and what their mistakes took, from each seat's side.
    luck, ties, lost = np.zeros((3, len(names), len(names)))
    residuals = np.zeros(len(names))
    exact_positions, exact_moves = judge.is_exact(positions), judge.actions_are_exact(positions[:-1])
    moves = []
    for index, (move, turn, options) in enumerate(zip(record.moves, record.turns, choices, strict=True)):
        seat, reached = move.before.to_move, probabilities[index + 1]
        own = options[:, seat]
        best = move.action if action_costs(own)[move.action] <= TIE else advice[index]
        given_away, surprise = options[best] - options[move.action], values[index + 1] - options[move.action]
        lost[seat] += given_away
        ties[seat] += options[best] - options[advice[index]]
        luck[seat] += surprise
        residuals += reached - values[index + 1]
        moves.append(
            ReviewedMove(
                turn=turn,
                seat=seat,
                action=move.action,
                text=deed_text(record.rules, move, positions[index + 1], names),
                best=best,
                best_text=choice_text(move.before, best, names),
                cost=float(given_away[seat]),
                verdict=_verdict(given_away[seat], int(np.isfinite(own).sum())),
                luck=None if move.throw is None else float(surprise[seat]),
                chances=tuple(reached.tolist()),
                exact=bool(exact_moves[index]),
            )
        )
    accounts = [
        Account(
            name=name,
            start=float(probabilities[0, seat]),
            luck=float(luck[:, seat].sum()),
            cost=float(lost[seat, seat]),
            others_cost=float(lost[seat, seat] - lost[:, seat].sum()),
            others_ties=float(ties[:, seat].sum() - ties[seat, seat]),
            residual=float(residuals[seat] + ties[seat, seat]),
            result=float(probabilities[-1, seat]),
            own_luck=float(luck[seat, seat]),
            verdicts={word: sum((each.seat, each.verdict) == (seat, word) for each in moves) for word in _WORDS},
        )
        for seat, name in enumerate(names)
    ]
    exact = bool(exact_positions.all() and exact_moves.all())
    return Review(exact, judge.source, exact_positions.tolist(), record.winner, accounts, moves)


def _verdict(cost: float, choices: int) -> str:
    return next((word for word, least in VERDICTS.items() if cost > least), "best" if choices > 1 else "forced")
