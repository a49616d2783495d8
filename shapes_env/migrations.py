"""Records, agent files, ONNX metadata and stamps are written at their newest versions, and upgraded as they are read.

Older files lack the rule options that came later. That needs no upgrade, since an option's default is the game as it
was before the option. Nor do records before version 3 need one: they lack `agents`, which any record may leave out.
"""

from typing import Any

from shapes_env.base.errors import InputError
from shapes_env.rule_options import OPTIONS

RECORD_VERSION = 3
AGENT_VERSION = 4
ONNX_VERSION = 2
STAMP_VERSION = 1


def upgrade_agent(details: dict[str, Any]) -> dict[str, Any]:
    """Before version 3 there was one kind of network, and no key to name it. Before version 4 there were no tables."""
    return {"network": None, "table": None} | details


def upgrade_onnx(about: dict[str, Any]) -> dict[str, Any]:
    """Release 0.1 left out `trained_for` if the agent had learned the game that it was exported for."""
    return {"trained_for": {"rules": about.get("rules"), "games": {}}} | about


def check_options_known(source: str, stored: Any) -> None:
    """Tell a file with the rules of a newer release from a damaged one."""
    for name in stored if isinstance(stored, dict) else ():
        if name not in OPTIONS:
            raise InputError(f"{source} has the rule option {name!r:.40}, from a newer release: upgrade shapes-env.")
