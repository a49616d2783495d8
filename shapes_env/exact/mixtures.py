"""The score of mixtures, and bounds on a mixture's exploitability, from the games of their members."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.game.mixture import Mixture, possible_lineups
from shapes_env.game.policies import Policy, ask, probabilities
from shapes_env.rule_options import Rules
from shapes_env.solver.core.beliefs import cost_of_learning
from shapes_env.solver.core.grader import Grader
from shapes_env.solver.core.results import Exploitability, ExploitabilityBounds, Score
from shapes_env.solver.two.relaxation import cost_of_waiting
from shapes_env.solver.two.responses import improved
from shapes_env.solver.two.tables import TableOfTwo


def mean_score(grader: Grader[Any, Any], policy: Policy, against: Policy) -> Score:
    """Either may be a mixture. It takes one exact score for each way in which the seats can be drawn."""
    lineups = possible_lineups([policy, *[against] * (grader.rules.num_players - 1)])
    scores = [grader.score(*lineup) for lineup, _ in lineups]
    shares = np.array([share for _, share in lineups])
    score, error, *by_seat = (shares @ [(each.score, each.error_estimate, *each.by_seat) for each in scores]).tolist()
    return Score(score, tuple(by_seat), error)


def exploitability_of(
    grader: Grader[Any, Any], mixture: Mixture, start: Any, precise: bool
) -> Exploitability | ExploitabilityBounds:
    """Both bounds start from a responder who is told the members, and take off what it costs not to be told."""
    rules, even = grader.rules, 1 / grader.rules.num_players
    lineups = possible_lineups([mixture] * (rules.num_players - 1))
    if len(lineups) == 1:
        return grader.exploitability(lineups[0][0][0], start, precise)
    prior = np.array([share for _, share in lineups])
    games = [grader.respond(lineup[0], start, *lineup[1:]) for lineup, _ in lineups]
    told = [game.pairing for game in games]
    gain = float(prior @ [pairing.responders_score for pairing in told]) - even
    error = float(prior @ [game.error for game in games])
    low, high = gain - cost_of_learning(told, prior) - error, gain + error

    response = grader.exploitability(_Averaged(mixture, rules), start).best_response
    if isinstance(response, TableOfTwo):
        response = improved(response, told, prior, grader.threads)
    found = mean_score(grader, response, mixture)
    response_gain = found.score - even
    low = max(low, response_gain - found.error_estimate)

    if rules.num_players == 2 and gain - low > error + grader.allowed_error:  # or there is nothing to take off
        high -= cost_of_waiting(told, prior)
    # A response that plays as the mixture does wins an even share.
    return ExploitabilityBounds((max(low, 0.0), min(high, 1 - even)), response, response_gain)


@dataclass(frozen=True)
class _Averaged:
    """The members' mean at each move. It is not the mixture, but its best response is a good start."""

    mixture: Mixture
    rules: Rules

    @property
    def __name__(self) -> str:
        return "the members"

    def __call__(self, observations: Array, masks: Array) -> Array:
        answers = (
            share * probabilities(ask(member, self.rules, observations, masks), self.rules)
            for (member,), share in possible_lineups([self.mixture])
        )
        return np.asarray(sum(answers))
