"""Records, agent files, ONNX metadata and stamps are written at their newest versions, and upgraded as they are read.

Older files lack the rule options that came later. That needs no upgrade, since an option's default is the game as it
was before the option. Nor do records before version 3 need one: they lack `agents`, which any record may leave out.
"""

from typing import Any

from shapes_env.base.errors import InputError
from shapes_env.rule_options import OPTIONS

RECORD_VERSION = 3
AGENT_VERSION = 5
ONNX_VERSION = 3
STAMP_VERSION = 2


def upgrade_agent(details: dict[str, Any]) -> dict[str, Any]:
    """Before version 3 there was one kind of network, and no key to name it. Before version 4 there were no tables.

    Before version 5 no network read the rules and no mix varied the house rules, which a file may still leave out.
    """
    return {"network": None, "table": None} | details


def upgrade_onnx(about: dict[str, Any]) -> dict[str, Any]:
    """Release 0.1 left out `trained_for` if the agent had learned the game that it was exported for."""
    return {"trained_for": {"rules": about.get("rules"), "games": {}}} | about


def upgrade_stamp(stored: dict[str, Any]) -> dict[str, Any]:
    """In version 1 an environment had one game, whose rules no observation showed."""
    if stored["version"] == 1:
        return stored | {"rules": [stored.get("rules")], "observe_rules": False}
    return stored


def check_options_known(source: str, stored: Any) -> None:
    """Tell a file with the rules of a newer release from a damaged one."""
    for name in stored if isinstance(stored, dict) else ():
        if name not in OPTIONS:
            raise InputError(f"{source} has the rule option {name!r:.40}, from a newer release: upgrade shapes-env.")
