"""From a name, a file or a function's address to a policy. Everything that takes an agent comes through here.

Each kind of agent is imported when it is first asked for, since numba, torch and ONNX are slow to import.
"""

import inspect
import os
import re
import traceback
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from shapes_env.agents.foreign.fit import NAME_THE_GAME, ForeignModel
from shapes_env.agents.foreign.user_code import import_policy
from shapes_env.agents.heuristic import Heuristic
from shapes_env.agents.specs import NAMES, Spec
from shapes_env.base.errors import InputError, UntrainedRulesWarning, suggestion
from shapes_env.base.option_kinds import like
from shapes_env.game.mix import GameMix
from shapes_env.game.mixture import Mixture, members_of
from shapes_env.game.policies import Adaptable, Policy, name_of, rules_for, rules_of, under, untrained_note
from shapes_env.rule_options import OPTIONS, Rules

if TYPE_CHECKING:
    from shapes_env.agents.network.agent import Agent

AgentSpec: TypeAlias = str | os.PathLike[str] | Policy

AGENT_FILE = "agent.safetensors"
"""The agent's name in a run folder."""

PRETRAINED = Path(__file__).parent / "pretrained"

_NARROWEST_FIRST = ("players2", "perilous", "general", "house")

_PACKAGES = ("shapes_env", "shapes_agents", "shapes_training")


def load(spec: AgentSpec, num_players: int | None = None, **rule_options: Any) -> Policy:
    """The `policy(observations, masks)` that `spec` names. It warns if an agent was not trained for the rules.

    Args:
        spec: A name such as `"pretrained"`, a run folder, an agent file, an SB3 zip, an ONNX file or
            `"file.py:policy"`, each with optional settings as in `"pretrained,sample=true"`. Or a policy itself,
            or a `Mixture`, which comes back with its members loaded.
        **rule_options: Fields of `Rules`. Those left out are the ones in the agent's file, or the standard ones.
    """
    return load_all([spec], num_players=num_players, **rule_options)[1][0]


def load_for(spec: AgentSpec, rules: Rules) -> Policy:
    """`load`, for a game whose rules are settled."""
    return load_for_each(spec, [rules])[0]


def load_for_each(spec: AgentSpec, games: Sequence[Rules]) -> list[Policy]:
    """A policy for each of the games. A file is read once, and each agent gives at most one warning."""
    return _seated(_opened(spec), games)


def load_all(specs: Sequence[AgentSpec], **options: Any) -> tuple[Rules, list[Policy]]:
    """The rules of one table, and its players. Agents that record rules supply the options that are left out."""
    rules_for([], **options)  # refuse bad options before any file is opened
    opened = [_opened(spec) for spec in specs]
    members = members_of(opened)
    rules = rules_for(members, **options)
    named = {name for name, value in options.items() if value is not None}
    _check_agreed([each for each in members if not isinstance(each, Spec | str)], rules, named)
    return rules, [_seated(each, [rules])[0] for each in opened]


def _check_agreed(policies: Sequence[Policy], rules: Rules, named: set[str]) -> None:
    """Refuse to pick a game for the user: between those of two agents, or for a model that records none."""
    recorded = [(name_of(policy), own) for policy in policies if (own := rules_of(policy))]
    left_out = [name for name in OPTIONS if name not in named and (name != "gift" or rules.num_players > 2)]
    for other, own in recorded[1:]:
        if differing := [name for name in left_out if getattr(own, name) != getattr(rules, name)]:
            first, second = ([GameMix.of(each).words(name) for name in differing] for each in (rules, own))
            flags = " ".join(f"--rule {words}" for words in first)
            raise InputError(
                f"{recorded[0][0]} was made for {', '.join(first)}, and {other} for {', '.join(second)}. "
                f"Name the game, as in {', '.join(first)} (on the command line, {flags})."
            )
    if named <= {"num_players"}:  # a model's spaces give that much away
        for policy in policies:
            if isinstance(inspect.unwrap(policy), ForeignModel) and rules_of(policy) is None:
                under(policy, rules)  # spaces that do not fit say more
                if isinstance(policy, Adaptable) and policy.trained_for is not None:
                    raise InputError(f"{name_of(policy)} learned several games. Name one, {NAME_THE_GAME}.")
                raise InputError(f"{name_of(policy)} does not record its game. Name it, {NAME_THE_GAME}.")


def names_no_game(spec: str) -> bool:
    """Whether `spec` is a name, which stands for a player at any table, and not a file or a function."""
    return Spec.parse(spec).name is not None


def pretrained(rules: Rules) -> "Agent":
    """The best shipped agent for these rules: the first that was trained for them. The last was trained for all."""
    return next(agent for agent in map(_shipped, _NARROWEST_FIRST) if untrained_note(agent, rules) is None).under(rules)


@cache
def _shipped(weights: str) -> "Agent":
    from shapes_env.agents.network.agent_file import read_agent

    return replace(read_agent(PRETRAINED / f"{weights}.safetensors"), name="pretrained")


def _opened(given: AgentSpec) -> Spec | Policy:
    """The policy, unless it is given by a name. What a name stands for depends on the rules."""
    if isinstance(given, Mixture):  # a name stays a name, until the rules are known
        opened = [each if isinstance(each, str) and names_no_game(each) else _opened(each) for each in given.members]
        return Mixture(zip(opened, given.weights, strict=True))
    if callable(given):
        return given
    spec = Spec.parse(given)
    return _from_outside(spec) if spec.name is None else spec


def _seated(opened: Spec | Policy, games: Sequence[Rules]) -> list[Policy]:
    if isinstance(opened, Mixture):
        members = [load_for_each(member, games) for member in opened.members]
        return [Mixture(zip(each, opened.weights, strict=True)) for each in zip(*members, strict=True)]
    policies = [_by_name(opened, rules) if isinstance(opened, Spec) else under(opened, rules) for rules in games]
    if note := next(filter(None, map(untrained_note, policies, games)), None):
        warnings.warn(note, UntrainedRulesWarning, stacklevel=_levels_to_caller())
    return policies


def _levels_to_caller() -> int:
    """The `stacklevel` at which a warning names the first line outside Shapes."""
    modules = (str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_stack(inspect.currentframe()))
    return next((level for level, module in enumerate(modules) if module.partition(".")[0] not in _PACKAGES), 1)


def _by_name(spec: Spec, rules: Rules) -> Policy:
    if spec.name == "heuristic":
        return Heuristic(rules, **_settings(spec, Heuristic(rules).thresholds))
    if spec.name == "lookahead":
        from shapes_env.agents.lookahead import Lookahead

        return Lookahead(rules, **_settings(spec, {"depth": Lookahead.depth}))
    if spec.name == "pretrained":
        return replace(pretrained(rules), **_settings(spec, {"sample": False}))
    _settings(spec, {})
    if spec.name == "optimal":
        from shapes_env.solver.solving import OptimalPolicy

        return OptimalPolicy(rules)
    from shapes_env.engine.built_ins import BuiltIn

    return BuiltIn(str(spec.name), rules)


def _from_outside(spec: Spec) -> Policy:
    if spec.attribute is not None:
        _settings(spec, {})
        return import_policy(spec.path or str(spec.module), spec.attribute)
    path = spec.path
    assert path is not None
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a name that is too long)
        if (start := re.match(r"(\w+)[,; ]", str(path))) and start[1].lower() in NAMES:
            raise InputError(f"Cannot read {str(path)!r}: write each setting as ,key=value after the agent's name.")
        if os.path.exists(f"{path}.zip"):  # noqa: PTH110
            raise InputError(f"There is no {path}. Did you mean {path}.zip?")
        if path.suffix or len(path.parts) > 1:
            raise InputError(f"There is no agent file or run folder at {path}.")
        raise InputError(f"Unknown agent {str(path)!r}: it is no name and no file. {suggestion(path, NAMES)}")
    if path.suffix == ".py":
        raise InputError(f"Name the policy in that file, as in {path}:policy.")
    if path.is_file() and (path.suffix.lower() == ".zip" or _starts_as_a_zip(path)):
        from shapes_env.agents.foreign.sb3_file import read_sb3

        settings = _settings(spec, {"sample": False, "illegal_action": None, "vecnormalize": None, "trust": False})
        settings["vecnormalize"] = spec.vecnormalize
        return read_sb3(path, str(spec), **settings)
    if path.suffix.lower() == ".onnx" and path.is_file():
        from shapes_env.agents.foreign.onnx_file import OnnxPolicy

        return OnnxPolicy(path, str(spec), **_settings(spec, {"sample": False, "illegal_action": None}))
    if path.is_dir() and not (path / AGENT_FILE).exists():
        if seed := min(path.glob(f"seed-*/{AGENT_FILE}"), default=None):
            raise InputError(f"{path} holds several runs. Name one, such as {seed.parent}.")
        raise InputError(f"{path} has no {AGENT_FILE}: it is no run folder, or its run has saved nothing yet.")
    return _from_agent_file(spec, path)


def _starts_as_a_zip(path: Path) -> bool:
    """SB3 adds `.zip` only to a name that has no dot."""
    with suppress(OSError), path.open("rb") as file:
        return file.read(4) == b"PK\x03\x04"
    return False


def _from_agent_file(spec: Spec, path: Path) -> Policy:
    from shapes_env.agents.network.agent import Agent
    from shapes_env.agents.network.agent_file import read_policy

    policy = read_policy(path / AGENT_FILE if path.is_dir() else path)
    if isinstance(policy, Agent):
        return replace(policy, name=str(path), **_settings(spec, {"sample": False}))
    _settings(spec, {})
    return policy


def _settings(spec: Spec, defaults: dict[str, Any]) -> dict[str, Any]:
    for key in spec.settings:
        if key not in defaults:
            hint = suggestion(key, defaults) if defaults else "It takes none."
            raise InputError(f"Unknown setting {key!r} in the agent {spec}. {hint}")
    return {key: like(defaults[key], f"{key} in {spec}", value) for key, value in spec.settings.items()}
