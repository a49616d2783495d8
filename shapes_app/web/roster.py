"""The agents on offer. A request picks one by its name here, and so can never name a file or a module."""

from collections.abc import Sequence

from shapes_agents import load
from shapes_env.agents.specs import NAMES, Spec
from shapes_env.base.errors import InputError
from shapes_env.game.policies import Policy
from shapes_env.records.record import MAX_NAME
from shapes_env.rendering.text import printable
from shapes_env.rule_options import Rules
from shapes_env.solver.solving import solvability

_FIRST = ("pretrained", "optimal", "lookahead", "heuristic")


class Roster:
    def __init__(self, specs: Sequence[str] = ()) -> None:
        """Files and modules are read now, once. Agents with a name are made anew for each table's rules."""
        self._agents: dict[str, str | Policy] = {}
        for spec in specs:
            policy = load(spec)
            self._agents[printable(spec, MAX_NAME)] = spec if Spec.parse(spec).name else policy
        self._agents |= {name: name for name in (*_FIRST, *NAMES)}
        load("pretrained")  # so that no game waits for its libraries to load

    @property
    def names(self) -> list[str]:
        return list(self._agents)

    def policy(self, name: str, rules: Rules) -> Policy:
        """Raises InputError if that agent cannot play under these rules."""
        if name not in self._agents:
            raise InputError(f"No agent {name!r:.60} is on offer. Name further agents when starting `shapes serve`.")
        agent = self._agents[name]
        if isinstance(agent, str) and Spec.parse(agent).name == "optimal":
            _require_solvable(rules)
        return load(agent, **rules.as_dict())


def _require_solvable(rules: Rules) -> None:
    if rules.num_players > 3:
        raise InputError("optimal plays only at tables of two or three.")
    if solvability(rules, trials=False).is_at_hand:
        return
    if rules.num_players == 3:
        raise InputError(
            "With three seats, optimal needs a goal up to 3 and the standard prices, "
            "or a game that `shapes solve` has solved."
        )
    raise InputError("This game is too large to solve here, so optimal cannot play. Choose a lower goal.")
