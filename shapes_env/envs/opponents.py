"""The `opponent` argument of the environments in which one seat learns, and the games that are played against it."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from shapes_env.agents.loading import AgentSpec, load_all, load_for_each
from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError, suggestion
from shapes_env.engine.runner import ByRules
from shapes_env.engine.storage import GameStorage
from shapes_env.envs.learner_seat import LearnerSeat
from shapes_env.game.mixture import Mixture
from shapes_env.game.policies import Policy
from shapes_env.game.rule_list import GivenRules, RuleList
from shapes_env.rule_options import OPTIONS

Opponents: TypeAlias = AgentSpec | Sequence[AgentSpec]

_ARGUMENTS = ("opponent", "seat", "max_cycles", "illegal_action", "render_mode", "rules", "observe_rules", *OPTIONS)


class UnknownArgumentError(InputError, TypeError):
    """It has Python's own type and words, by which TorchRL learns that an environment takes no `frameskip`."""


def seat_opponents(
    opponent: Opponents, rules: GivenRules | None = None, observe_rules: bool = False, **options: Any
) -> tuple[RuleList, list[Policy]]:
    """The rules of a one-seat environment, and a player for each seat after the learner's."""
    for name in options:
        if name not in OPTIONS:
            hint = suggestion(name, _ARGUMENTS)
            raise UnknownArgumentError(f"The environment got an unexpected keyword argument {name!r}. {hint}")
    is_lineup = isinstance(opponent, Sequence) and not isinstance(opponent, str)
    given: list[Any] = list(opponent) if is_lineup else [opponent]  # type: ignore[arg-type]
    if rules is None:
        settled, players = load_all(given, **options)
        listed = RuleList((settled,), observe_rules)
    else:
        listed = RuleList.read(rules, observe_rules, options)
        players = [_one_player(load_for_each(each, listed.each), listed) for each in given]
    others = listed.first.num_players - 1
    if is_lineup and len(given) != others:
        raise InputError(
            f"A list of opponents has one for each other seat: {others} with num_players={others + 1}, "
            f"not {len(given)}. To draw one for each game, use a Mixture."
        )
    return listed, players * (1 if is_lineup else others)


def _one_player(policies: Sequence[Policy], listed: RuleList) -> Policy:
    """From an opponent's policy for each of the rules."""
    first = policies[0]
    if not listed.is_several:
        return first
    if not isinstance(first, Mixture):
        return ByRules.of(policies, listed)
    members = zip(*(Mixture.of(each).members for each in policies), strict=True)
    return Mixture(zip([ByRules.of(each, listed) for each in members], first.weights, strict=True))


class ChosenOpponents(LearnerSeat):
    """It takes the arguments of the vector environments. `opponents[game]` is as the user gave it."""

    def __init__(
        self,
        num_envs: int,
        opponent: Opponents,
        seat: int | None,
        max_cycles: int | None,
        illegal_action: str,
        max_episode_steps: int | None,
        **game: Any,
    ) -> None:
        listed, lineup = seat_opponents(opponent, **game)
        super().__init__(GameStorage(num_envs, listed, max_cycles, "num_envs"), seat, illegal_action, max_episode_steps)
        self.opponents = [opponent] * self.games.count
        self._lineups = np.tile(self._enlist(lineup), (self.games.count, 1))

    def lineups(self, games: Array) -> Array:
        return self.runner.draw_members(games, self._lineups[games])

    def set_opponents(self, games: Sequence[int], opponents: Sequence[Opponents]) -> None:
        """Give each of `games` its opponent, from its next deal on. If one is refused, nothing changes."""
        distinct = {_identity(opponent): opponent for opponent in opponents}
        resolved = {key: seat_opponents(opponent, self.games.listed.each)[1] for key, opponent in distinct.items()}
        indices = {key: self._enlist(lineup) for key, lineup in resolved.items()}
        for game, opponent in zip(games, opponents, strict=True):
            self.opponents[game] = opponent
            self._lineups[game] = indices[_identity(opponent)]
        self._drop_unused_policies()

    def set_opponent(self, opponent: Opponents) -> None:
        """The same for all games."""
        self.set_opponents(range(self.games.count), [opponent] * self.games.count)

    def _enlist(self, lineup: Sequence[Policy]) -> Array:
        return np.array([self.runner.enlist(policy) for policy in lineup], np.int64)

    def _drop_unused_policies(self) -> None:
        """Self-play sets a new opponent again and again, and would otherwise keep them all."""
        runner = self.runner
        used = np.union1d(self._lineups, runner.seating[runner.seating >= 0])
        runner.policies = [runner.policies[index] for index in used]
        for indices in (self._lineups, runner.seating, runner.waiting_on):
            indices[indices >= 0] = np.searchsorted(used, indices[indices >= 0])


def _identity(opponent: Opponents) -> object:
    """Equal names are loaded once, so that one call serves all their games."""
    if isinstance(opponent, str):
        return opponent
    return tuple(map(_identity, opponent)) if isinstance(opponent, Sequence) else id(opponent)
