"""A response with memory, which works out by Bayes' rule which members of a mixture it faces.

It sees every move, and plays the action whose Q-values against the possible lineups have the best posterior mean, as in
QMDP. By the performance difference lemma, it falls short of a responder who is told the lineup by the expected sum of
the costs of its moves. That sum is free of the luck of the dice, so real games measure it closely.
"""

from collections.abc import Sequence

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.base.intervals import Mean
from shapes_env.engine.outcomes import after_moves
from shapes_env.engine.playouts import max_cycles_for
from shapes_env.engine.throws import random_throws
from shapes_env.game.encoding import flags_of, hands_of, masks_of
from shapes_env.game.policies import ask, draw, probabilities
from shapes_env.rules import SQUARE
from shapes_env.solver.core.costs import action_costs, best_actions
from shapes_env.solver.core.pairing import Pairing

_GAMES = 24_000
"""A multiple of both table sizes, so that each seat is played equally often."""


def cost_of_learning(told: Sequence[Pairing], prior: Array) -> float:
    """The most win probability that this response loses by not being told: the mean, plus three standard errors.

    `told` has the best response's game against each lineup, and `prior` how often that is drawn.
    """
    rules, rng = told[0].rules, np.random.default_rng(0)
    (own_place,) = told[0].best_places
    costs, games = np.zeros(_GAMES), np.arange(_GAMES)
    faced, beliefs = rng.choice(len(told), _GAMES, p=prior), np.tile(prior, (_GAMES, 1))
    observations, places = np.zeros((_GAMES, rules.observation_size), np.float32), games % rules.num_players
    for _ in range(max_cycles_for(rules) * rules.num_players):
        actions = np.empty(len(games), np.int64)
        for place in np.unique(places).tolist():
            rows = np.flatnonzero(places == place)
            moving, positions = games[rows], observations[rows]
            costs[moving] += _cost_of_caps(told, place, positions, faced[moving])
            if place == own_place:
                actions[rows], expected = _own_moves(told, place, positions, beliefs[moving])
                costs[moving] += expected
            else:
                actions[rows], beliefs[moving] = _seen_moves(
                    told, place, positions, beliefs[moving], faced[moving], rng
                )

        observations, turn_passed = after_moves(rules, observations, actions, random_throws(rules, len(games), rng))
        places = (places + turn_passed) % rules.num_players
        goes_on = hands_of(observations)[:, :, SQUARE].max(axis=1) < rules.goal
        games, observations, places = games[goes_on], observations[goes_on], places[goes_on]
        if len(games) == 0:
            break
    costs[games] += 1  # the rest of an unfinished game could throw away a win
    cost = Mean()
    cost.add(costs)
    return cost.value + 3 * cost.standard_error


def _own_moves(told: Sequence[Pairing], place: int, observations: Array, beliefs: Array) -> tuple[Array, Array]:
    """The response's actions, and the posterior mean of their costs."""
    masks = masks_of(told[0].rules, observations)
    costs, has_choice = np.where(masks, 0.0, np.nan), masks.sum(axis=1) > 1
    for pairing, belief in zip(told, beliefs.T, strict=True):
        if len(rows := np.flatnonzero(has_choice & (belief > 0))) > 0:
            rewards = pairing.action_values(place, observations[rows], masks[rows])[:, :, 0]
            costs[rows] += belief[rows, None] * action_costs(rewards * pairing.per_reward)
    actions = best_actions(-costs)
    return actions, costs[np.arange(len(actions)), actions]


def _seen_moves(
    told: Sequence[Pairing], place: int, observations: Array, beliefs: Array, faced: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The actions of the members who really play, and the beliefs after seeing them."""
    rules, rows = told[0].rules, np.arange(len(observations))
    masks = masks_of(rules, observations)
    answers = np.stack([probabilities(ask(each.policy_at(place), rules, observations, masks), rules) for each in told])
    actions = draw(answers[faced, rows], rng)
    posterior = beliefs * answers[:, rows, actions].T
    return actions, posterior / posterior.sum(axis=1, keepdims=True)


def _cost_of_caps(told: Sequence[Pairing], place: int, observations: Array, faced: Array) -> Array:
    """The residuals beyond the caps, where this response may go though the told one does not."""
    costs, starts_turn = np.zeros(len(observations)), ~flags_of(observations).any(axis=1)
    for lineup, pairing in enumerate(told):
        rows = np.flatnonzero(starts_turn & (faced == lineup))
        if len(rows := rows[~pairing.covers(place, observations[rows])]) > 0:
            for_responder = 1 if pairing.best_places == (0,) else -1
            costs[rows] = -for_responder * pairing.per_reward * pairing.residuals(place, observations[rows])
    return costs
