"""Upgrades of stored configs, runs, recordings and sweep files. All other code knows only the newest versions."""

import copy
from collections.abc import Mapping
from typing import Any

from pydantic import Field

from shapes_env.agents.identity import UNKNOWN, Identity, identity_of_spec, without_folders
from shapes_env.base.errors import InputError
from shapes_env.base.schema import Number, Section, validated
from shapes_env.game.messages import NAMES
from shapes_env.rule_options import STANDARD

CHECKPOINT_VERSION = 2
RUN_VERSION = 2
RECORDING_VERSION = 2

_DEFAULTS_1: dict[str, Any] = {
    "total_steps": 2_000_000,
    "league": {
        "opponents": {"self": 0.8, "past": 0.1, "trader": 0.05, "heuristic": 0.05},
        "pool_size": 4,
        "snapshot_every": 250_000,
        "starts": {"opening": 0.8, "exploring": 0.2},
    },
    "network": {"actor": [64, 64]},
    "ppo": {
        "batch_size": 2048,
        "gae_lambda": 0.5,
        "clip_range": 0.2,
        "vf_coef": 1,
        "max_grad_norm": 10,
        "ent_coef": {"start": 0.15, "end": 0.002},
    },
    "monitor": {"quick_grade": False},
}
"""The defaults of version 1, where they are no longer the same."""

_FOUR_PLAYERS_1 = {
    "game": {"num_players": 4},
    "league": {"opponents": {"self": 0.6, "past": 0.1, "trader": 0.15, "heuristic": 0.15}, "snapshot_every": 100_000},
    "ppo": {"n_envs": 512, "batch_size": 1024},
}
_SPECIALIST_1 = _FOUR_PLAYERS_1 | {
    "total_steps": 3_000_000,
    "league": {
        "opponents": {"self": 0.45, "past": 0.05, "hoarder": 0.3, "trader": 0.1, "heuristic": 0.1},
        "snapshot_every": 100_000,
        "sample": False,
    },
    "monitor": {"every": 1_000_000, "against": "hoarder"},
}
_DELETED_PRESETS: dict[str, dict[str, Any]] = {
    "pretrained3": _SPECIALIST_1 | {"game": {"num_players": 3}},
    "pretrained4": _FOUR_PLAYERS_1,
    "pretrained5": _SPECIALIST_1 | {"game": {"num_players": 5}},
    "pretrained6": _SPECIALIST_1 | {"game": {"num_players": 6}},
}
_RETUNED_PRESETS: dict[str, dict[str, Any]] = {
    "four_players": _FOUR_PLAYERS_1,
    "perilous": {
        "total_steps": 8_000_000,
        "game": {"doubles": "perilous"},
        "league": {"opponents": {"self": 0.9, "past": 0.1}, "snapshot_every": 500_000},
        "network": {"features": {"circles": 18, "triangles": 27}},
        "monitor": {"every": 500_000, "quick_grade": True},
    },
    "smoke": {
        "total_steps": 32_768,
        "league": {"snapshot_every": 8192},
        "ppo": {"n_envs": 256, "batch_size": 512, "gae_lambda": 0.9},
        "monitor": {"every": 8192, "games": 1000},
    },
    "vs_heuristics": {
        "league": {"opponents": {"trader": 2, "heuristic": 2, "lookahead": 1, "greedy": 1, "hoarder": 1}},
        "monitor": {"quick_grade": True},
    },
}

_ACTOR_1: dict[str, Any] = {"network": {"actor": [64, 64]}}
_DEFAULT_PRESET_1 = _ACTOR_1 | {
    "total_steps": 1_200_000,
    "ppo": {"gae_lambda": 0.9, "ent_coef": {"start": 0.07}},
}
_QUICKER_PRESETS: dict[str, dict[str, Any]] = {
    "default": _DEFAULT_PRESET_1,
    "self_play": _DEFAULT_PRESET_1,
    "a2c": _ACTOR_1,
    "plain_ppo": _ACTOR_1,
    "strong": _ACTOR_1 | {"total_steps": 16_000_000},
}
"""What version 1 had in the places where these presets now differ."""


def old_base(version: object, extends: object) -> list[dict[str, Any]]:
    """The layers of settings that take the place of a config's `extends`, or none if it means what it did.

    Both arguments are as the config states them, and None where it does not.
    """
    preset = extends.strip().lower() if isinstance(extends, str) else extends
    layers = []
    if is_first_version(version) and preset is None:
        layers = [_DEFAULTS_1]
    elif isinstance(preset, str) and preset in _RETUNED_PRESETS and is_first_version(version):
        layers = [_DEFAULTS_1, _RETUNED_PRESETS[preset]]
    elif isinstance(preset, str) and preset in _DELETED_PRESETS and (version is None or is_first_version(version)):
        layers = [_DEFAULTS_1, _DELETED_PRESETS[preset]]
    elif isinstance(preset, str) and preset in _QUICKER_PRESETS and is_first_version(version):
        layers = [{"extends": preset} | _QUICKER_PRESETS[preset]]
    return copy.deepcopy(layers)


def upgrade_config(merged: Mapping[str, Any]) -> dict[str, Any]:
    """A config's settings in the keys of the newest version.

    `merged` has one layer, such as a file or the overrides, laid over all that it inherits, with keys in lower case.
    """
    config = dict(merged)
    league, ppo = config.get("league"), config.get("ppo")
    if isinstance(league, Mapping) and any(key in league for key in _StartShares.model_fields):
        config["league"] = _with_start_weights(league)
    if isinstance(ppo, Mapping) and "every_seat" in ppo:
        config["ppo"] = {key: value for key, value in ppo.items() if key != "every_seat"}
        if not is_first_version(config.get("version")) and str(ppo["every_seat"]).lower() != "true":
            raise InputError("ppo.every_seat cannot be turned off: PPO always learns from every seat. Delete the key.")
    if is_first_version(config.get("version")):
        config["version"] = 2
    return config


def upgrade_checkpoint(details: Mapping[str, Any]) -> dict[str, Any]:
    """A checkpoint's JSON at the newest version. Its tensors have kept their meaning.

    In a run that learned from one seat, the games in progress keep their seating until they end.
    """
    if details["version"] > 1:
        return dict(details)
    implied = STANDARD.as_dict() | {"algorithm": "ppo", "network.general": False}
    return {**details, "settings": implied | details["settings"]}


def upgrade_run(about: Mapping[str, Any], against: str, max_cycles: int, written: Any) -> dict[str, Any]:
    """`run.json` of version 1, whose rows name no opponent. They had the config's, `against`, which may yet change.

    Their matches stopped at the config's `max_cycles`, whatever the rules. `written` is the config as its file has it,
    with the key that once chose between two kinds of PPO.
    """
    ppo = written.get("ppo") if written.get("algorithm", "ppo") == "ppo" else None
    one_seat = isinstance(ppo, dict) and str(ppo.get("every_seat")).lower() == "false"
    learner = {"ppo.every_seat": "false"} if one_seat else {}
    measured = {"against": identity_of_spec(against)._asdict(), "max_cycles": max_cycles}
    return {**about, **measured, "version": RUN_VERSION, "learner": learner}


def upgrade_recording(about: Mapping[str, Any]) -> dict[str, Any]:
    """`recording.json` of version 1. It kept only the opponent's name, and `LeagueCallback` only some of a model."""
    name, settings = about["against"], about["settings"]
    against = Identity(name) if name in NAMES else Identity(without_folders(name), UNKNOWN)
    if settings.keys() >= {"algorithm", "league", "wrappers"} and about["label"] == settings["algorithm"]:
        settings = settings | {"undescribed": ["the policy's class", "masks", "the wrappers' settings"]}
    return {**about, "version": RECORDING_VERSION, "against": against._asdict(), "settings": settings}


class _StartShares(Section):
    exploring_starts: Number = Field(ge=0, le=1)
    wide_starts: Number = Field(ge=0, le=1)
    late_starts: Number = Field(ge=0, le=1)


def start_weights(source: str, **shares: Any) -> dict[str, float]:
    """`league.starts` from the three shares of version 1, which `LeagueVecEnv` takes too. An error names `source`.

    The late games are drawn first, then the wide ones from the rest, then the exploring ones as far as any are left.
    """
    given = validated(_StartShares, shares, lambda _: source)
    exploring = min(given.exploring_starts, 1 - given.wide_starts)
    early = {"opening": 1 - exploring - given.wide_starts, "exploring": exploring, "wide": given.wide_starts}
    weights = {kind: share * (1 - given.late_starts) for kind, share in early.items()} | {"late": given.late_starts}
    return {kind: max(0.0, round(weight, 12)) for kind, weight in weights.items()}


def is_first_version(version: object) -> bool:
    return str(version).strip() in ("1", "1.0")


def _with_start_weights(league: Mapping[str, Any]) -> dict[str, Any]:
    """Version 1 had three shares, each inherited by itself."""
    try:
        inherited = {kind: float(weight) for kind, weight in league.get("starts", {"opening": 1}).items()}
    except (AttributeError, TypeError, ValueError):
        raise InputError(f"league.starts must give weights, not {league['starts']!r:.60}.") from None
    total, late = sum(inherited.values()) or 1, inherited.get("late", 0)
    early = total - late or 1
    shares = {
        "exploring_starts": inherited.get("exploring", 0) / early,
        "wide_starts": inherited.get("wide", 0) / early,
        "late_starts": late / total,
    }
    shares |= {key: league[key] for key in _StartShares.model_fields if key in league}
    others = {key: value for key, value in league.items() if key not in _StartShares.model_fields}
    return others | {"starts": start_weights("league", **shares)}


FORMER_KEYS: dict[str, type] = {
    "league.exploring_starts": float,
    "league.wide_starts": float,
    "league.late_starts": float,
    "ppo.every_seat": bool,
}
"""The types of the config keys that only version 1 had. A sweep keeps those keys, since a searched share has no
counterpart among the weights of `league.starts`, and `load_config` upgrades each trial's config."""


def former_preset(version: int | None, name: str) -> dict[str, Any] | None:
    """The config that a sweep file's `config` meant in version 1, if it names a preset that has changed since."""
    return {"version": 1, "extends": name} if old_base(version, name) else None
