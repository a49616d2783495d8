"""A population of agents, of which one is drawn for each game."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from numbers import Real
from typing import Any, NoReturn, Self

import numpy as np

from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError
from shapes_env.game.policies import Policy, name_of


class Mixture:
    """A population: one member is drawn for each game, and plays all of it. Each seat that it fills has its own draw.

    It is an opponent in the environments, and either side in `evaluate`, `tournament`, `exact.score` and
    `exact.quick_grade`. `exact.exploitability` gives its bounds. What needs a single policy refuses it.

    Args:
        weights: By member, such as `{"trader": 1, policy: 3}`, or as pairs of a member and its weight. A member is
            anything that `load` takes. Weights are at least 0, on any scale.

    Attributes:
        members: In the order given. A mixture among them is replaced by its own members.
        weights: One for each member.
    """

    def __init__(self, weights: Mapping[Any, float] | Iterable[tuple[Any, float]]) -> None:
        pairs = list(_flattened(weights))
        self.members: tuple[Any, ...] = tuple(member for member, _ in pairs)
        self.weights: tuple[float, ...] = tuple(weight for _, weight in pairs)
        if not 0 < sum(self.weights) < math.inf:
            raise InputError("A population needs a member with a weight above 0, and weights with a finite sum.")

    @classmethod
    def of(cls, agent: object) -> Self:
        """Any agent as a mixture. A single one is its only member."""
        return agent if isinstance(agent, cls) else cls([(agent, 1)])

    @property
    def probabilities(self) -> Array:
        """`(members,)`: how often each is drawn."""
        return np.array([weight / sum(self.weights) for weight in self.weights])

    def draw(self, rng: np.random.Generator, shape: int | tuple[int, ...] = ()) -> Array:
        """Independent draws, as indices into `members`."""
        return rng.choice(len(self.members), shape, p=self.probabilities)

    def __call__(self, observations: Array, masks: Array) -> NoReturn:
        """Refuses: a policy is not told which game a position belongs to, so it could not keep to one member."""
        raise needs_one_policy("This")

    @property
    def __name__(self) -> str:
        shares = zip(self.members, self.probabilities, strict=True)
        return " + ".join(f"{share:.3g} {name_of(each) if callable(each) else each}" for each, share in shares)

    def __repr__(self) -> str:
        return f"Mixture({self.__name__})"


def needs_one_policy(what: str) -> InputError:
    return InputError(
        f"{what} needs a single policy, and a Mixture draws one for each game. Give it one of the members. "
        "A Mixture works as an environment's opponent, and in evaluate, tournament, exact.score, exact.quick_grade "
        "and exact.exploitability."
    )


def members_of(agents: Iterable[object]) -> list[Any]:
    """The agents, with each mixture replaced by its members."""
    return [member for agent in agents for member in (agent.members if isinstance(agent, Mixture) else [agent])]


def drawn(policy: Policy, rng: np.random.Generator) -> Policy:
    """Who plays one seat of one game. A single policy leaves `rng` where it is."""
    return policy.members[int(policy.draw(rng))] if isinstance(policy, Mixture) else policy


def possible_lineups(seats: Sequence[Policy]) -> list[tuple[tuple[Policy, ...], float]]:
    """Every way in which these seats can be drawn, with its probability."""
    choices = [zip(each.members, each.probabilities.tolist(), strict=True) for each in map(Mixture.of, seats)]
    draws = (tuple(zip(*draw, strict=True)) for draw in product(*choices))
    return [(lineup, math.prod(shares)) for lineup, shares in draws if all(shares)]


def _flattened(weights: object) -> Iterator[tuple[Any, float]]:
    given = weights.items() if isinstance(weights, Mapping) else weights
    for pair in given if isinstance(given, Iterable) else [given]:
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise InputError(f"A population must give weights, as in {{'trader': 1}}, not {weights!r:.60}.")
        member, weight = pair
        if not callable(member) and not isinstance(member, str | os.PathLike):
            raise InputError(f"An agent is a name, a path or a policy, not {member!r:.60}.")
        if isinstance(weight, bool) or not isinstance(weight, Real) or not 0 <= float(weight) < math.inf:
            name = name_of(member) if callable(member) else member
            raise InputError(f"The weight of {name} must be a finite number of at least 0, not {weight!r:.60}.")
        if isinstance(member, Mixture):
            yield from zip(member.members, (float(weight) * member.probabilities).tolist(), strict=True)
        else:
            yield member, float(weight)
