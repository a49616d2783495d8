"""The `opponent` argument of the environments in which one seat learns."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from shapes_env.agents.loading import AgentSpec, load_all
from shapes_env.base.errors import InputError
from shapes_env.game.policies import Policy
from shapes_env.rule_options import Rules

Opponents: TypeAlias = AgentSpec | Sequence[AgentSpec]


def seat_opponents(opponent: Opponents, **options: Any) -> tuple[Rules, list[Policy]]:
    """The rules of a one-seat environment, and a policy for each seat after the learner's."""
    listed = isinstance(opponent, Sequence) and not isinstance(opponent, str)
    given: list[Any] = list(opponent) if listed else [opponent]  # type: ignore[arg-type]
    rules, policies = load_all(given, **options)
    others = rules.num_players - 1
    if listed and len(given) != others:
        raise InputError(f"With num_players={rules.num_players}, list {others} opponents, not {len(given)}.")
    return rules, policies * (1 if listed else others)
