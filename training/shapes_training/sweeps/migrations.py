"""Upgrades of stored sweep files and folders, as they are read. All other code knows only the newest versions."""

from typing import Any

from shapes_training.config.files import load_config
from shapes_training.migrations import old_base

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


def upgrade_plan(stored: dict[str, Any]) -> dict[str, Any]:
    """The plan in a `sweep.json`. Only its config has changed, which states its own version."""
    return stored | {"base": load_config(dict(stored["base"]))}
