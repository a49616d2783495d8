"""Starting the table's server on an address."""

import ipaddress
import socket
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import uvicorn

from shapes_app.output import note, plain
from shapes_app.web.api import create_app
from shapes_app.web.guard import Hosts
from shapes_app.web.lobby import Lobby, Roster
from shapes_env import UntrainedRulesWarning
from shapes_env.base.errors import InputError


def run_server(
    agents: Sequence[str], host: str, port: int, other_names: Sequence[str], seed: int | None, folder: Path
) -> None:
    """Serve until Ctrl-C."""
    warnings.simplefilter("ignore", UntrainedRulesWarning)  # the page shows it
    with _listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        bound = ipaddress.ip_address(address)
        hosts = Hosts.of([host, address, *other_names], any_address=bound.is_unspecified)
        app = create_app(Lobby(Roster(agents), folder, seed), hosts)
        if not bound.is_loopback:
            note("Warning: other machines can reach this table, and it asks for no password.")
        shown = f"[{address}]" if bound.version == 6 else address
        if bound.is_unspecified:
            shown = "localhost"
        print(
            plain(f"The table is at http://{shown}:{port}/ (Ctrl-C closes it). Games are saved in {folder}."),
            flush=True,
        )
        config = uvicorn.Config(app, log_level="warning", ws="none", proxy_headers=False, timeout_graceful_shutdown=2)
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    if not host.strip():
        raise InputError("--host needs an address, such as 127.0.0.1.")
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:  # TypeError: a name that cannot be encoded
        cause = getattr(error, "strerror", error)
        raise InputError(f"Cannot listen on {host}, port {port}: {cause}. Try another --port or --host.") from None
    # Headers and body are sent apart, and without this the body waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
