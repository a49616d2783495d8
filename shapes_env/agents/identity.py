"""How a stored result names an agent: so that two agents never pass for one, and with no folder of this machine."""

import os
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np
import xxhash

from shapes_env.agents.specs import Spec
from shapes_env.game.encoding import flags_of, hands_of, masks_of, observations_of
from shapes_env.game.mixture import Mixture
from shapes_env.game.policies import Policy, ask, draw, name_of
from shapes_env.rule_options import Rules

UNKNOWN = "unknown"
"""The fingerprint of an agent that cannot be recognised again."""

_POSITIONS = 8192


class Identity(NamedTuple):
    name: str
    fingerprint: str | None = None
    """None for one of the named agents, whose name and settings say all."""


def identify(spec: str | os.PathLike[str] | Policy, policy: Policy, rules: Rules) -> Identity:
    """`policy` is what `spec` loads as. A file or a function is known by its moves, wherever it lies."""
    from shapes_env.engine.built_ins import BuiltIn  # numba loads only when needed

    if isinstance(spec, Mixture):
        return _identify_mixture(spec, Mixture.of(policy), rules)
    if isinstance(spec, BuiltIn):
        return Identity(spec.name)
    known = Identity(without_folders(name_of(spec)), UNKNOWN) if callable(spec) else identity_of_spec(spec)
    return known if known.fingerprint is None else known._replace(fingerprint=_fingerprint(policy, rules))


def _identify_mixture(given: Mixture, loaded: Mixture, rules: Rules) -> Identity:
    names, prints = zip(
        *(identify(*each, rules) for each in zip(given.members, loaded.members, strict=True)), strict=True
    )
    digest = xxhash.xxh3_64_hexdigest(repr((names, prints, given.probabilities.tolist())).encode())
    return Identity(name_of(Mixture(zip(names, given.weights, strict=True))), UNKNOWN if UNKNOWN in prints else digest)


def identity_of_spec(spec: str | os.PathLike[str]) -> Identity:
    """What can be told without loading the agent."""
    parsed = Spec.parse(spec)
    if parsed.name is None:
        return Identity(without_folders(spec), UNKNOWN)
    return Identity(str(parsed._replace(settings=dict(sorted(parsed.settings.items())))))


def _fingerprint(policy: Policy, rules: Rules) -> str:
    """A hash of its moves in fixed positions. Probabilities are sampled with fixed numbers, which rounding rarely tips.

    Stored results hold these hashes, so the positions must stay the same.
    """
    rng = np.random.default_rng(0)
    hands = rng.geometric([0.2, 0.2, 0.2, 0.8], (rules.num_players, _POSITIONS, 4)) - 1
    observations = observations_of(rules, *(hands % [100, 100, rules.goal, 100]))
    if rules.gifts_are_chosen:
        rows = np.arange(0, _POSITIONS, 4)
        flags_of(observations)[rows, rows % 3] = hands_of(observations)[rows, 0, rows % 3] > 0
    masks = masks_of(rules, observations)
    moves, again = (draw(ask(policy, rules, observations, masks), np.random.default_rng(0)) for _ in range(2))
    if not np.array_equal(moves, again):  # it draws its own actions
        return UNKNOWN
    return xxhash.xxh3_64_hexdigest(moves.astype(np.uint8).tobytes())


def without_folders(spec: str | os.PathLike[str]) -> str:
    """Such as `careful.py:policy`. The spec may come from another system, so both kinds of slash divide a path."""
    if isinstance(spec, str) and "/" not in spec and "\\" not in spec:
        return spec
    parsed = Spec.parse(spec)
    path = parsed.path and Path(PureWindowsPath(parsed.path).name)
    settings = {key: PureWindowsPath(value).name for key, value in parsed.settings.items()}
    return str(parsed._replace(path=path, settings=settings))


def shareable_config(config: Mapping[str, Any]) -> dict[str, Any]:
    """A training config, as plain data, whose agents are named without their folders."""
    shared = dict(config)
    if config.get("start_from"):
        shared["start_from"] = without_folders(config["start_from"])
    if "against" in config.get("monitor", {}):
        shared["monitor"] = config["monitor"] | {"against": without_folders(config["monitor"]["against"])}
    if "opponents" in config.get("league", {}):
        opponents: dict[str, float] = {}
        for place, (spec, weight) in enumerate(config["league"]["opponents"].items(), 1):
            name = without_folders(spec)
            opponents[f"{name} #{place}" if name in opponents else name] = weight
        shared["league"] = config["league"] | {"opponents": opponents}
    return shared


def shareable_provenance(provenance: Mapping[str, Any]) -> dict[str, Any]:
    """An agent's provenance, as a file may hold it."""
    shared = dict(provenance)
    if isinstance(shared.get("config"), Mapping):
        shared["config"] = shareable_config(shared["config"])
    if "response_to" in shared:
        shared["response_to"] = without_folders(shared["response_to"])
    return shared
