"""A Ray that keeps to this machine and to this user."""

import logging
import os
import secrets
import signal
import site
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

from shapes_env.base.cores import usable_cores
from shapes_env.base.errors import InputError, require_extra

require_extra("tune", "ray")

import ray  # noqa: E402
from ray._common.utils import get_default_system_temp_dir  # noqa: E402
from ray._private import ray_constants  # noqa: E402
from ray._private.authentication_test_utils import reset_auth_token_state  # noqa: E402
from ray._private.node import Node  # noqa: E402

__all__ = ["local_ray"]

NO_TPUS = {"TPU": 0}
"""As a node's resources, this skips the search for TPUs, which ends at Google's metadata server."""


@contextmanager
def local_ray(*, dashboard: bool = False, **options: Any) -> Iterator[str | None]:
    """A context with a new Ray that listens on loopback only, reports no usage and asks no cloud metadata server.

    Only this user can join it, and it leaves no files behind. `options` go to `ray.init`. With `dashboard`, which needs
    the extra of that name, it gives the dashboard's host and port. Its token is in the file `$RAY_AUTH_TOKEN_PATH`.
    """
    if dashboard:
        require_extra("dashboard", "aiohttp_cors", "opencensus")
    require_no_ray()
    options = {"num_cpus": usable_cores()} | options | {"resources": NO_TPUS | options.get("resources", {})}
    with privately(), on_loopback(), connected("local", include_dashboard=dashboard, **options) as url:
        yield url


def require_no_ray() -> None:
    if ray.is_initialized():
        raise InputError("This process is connected to a Ray already. Call ray.shutdown() first.")


@contextmanager
def connected(address: str, **options: Any) -> Iterator[str | None]:
    """`ray.init`, undone afterwards, down to the handler that it sets for SIGTERM."""
    require_no_ray()
    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        yield ray.init(address, **{"logging_level": logging.ERROR} | options).dashboard_url or None
    finally:
        ray.shutdown(wait_for_processes=True)
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_sigterm)


@contextmanager
def privately() -> Iterator[None]:
    """Nodes that start in here demand a new token. It lies with their sockets and logs in a folder closed to others.

    By itself Ray would keep one token in the home folder for good, and let everyone write to its temporary folder.
    """
    with ExitStack() as stack:
        parent = get_default_system_temp_dir()  # Python's own has too long a path for a socket on macOS
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="ray", dir=parent, ignore_cleanup_errors=True))
        token = Path(folder, "token")
        token.write_text(secrets.token_hex(32))
        stack.callback(reset_auth_token_state)  # Ray remembers the mode and the token that it first read
        private = {"RAY_TMPDIR": folder, "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN_PATH": str(token)}
        stack.enter_context(mock.patch.dict(os.environ, private))
        os.environ.pop("RAY_AUTH_TOKEN", None)
        reset_auth_token_state()
        yield


@contextmanager
def on_loopback() -> Iterator[None]:
    """Nodes that start in here take loopback as their address, and their head makes no metadata look-ups."""
    start_api_server = Node.start_api_server

    def start_if_wanted(node: Node, *, include_dashboard: bool | None, **options: Any) -> None:
        # Even with the dashboard and the reporting off, this server asks three clouds' metadata addresses where
        # it runs, and Ray has no switch for that. It does not ask if its home folder has a cluster config.
        if include_dashboard:
            home = node.get_session_dir_path()
            Path(home, "ray_bootstrap_config.yaml").write_text("{}")
            with mock.patch.dict(os.environ, HOME=home, USERPROFILE=home, PYTHONUSERBASE=site.getuserbase()):
                start_api_server(node, include_dashboard=include_dashboard, **options)

    with ExitStack() as stack:
        # Ray turns a given 127.0.0.1 into the machine's outward address, except in its one-machine mode.
        one_machine = {ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0", "RAY_USAGE_STATS_ENABLED": "0"}
        stack.enter_context(mock.patch.dict(os.environ, one_machine))
        stack.enter_context(mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        stack.enter_context(mock.patch.object(Node, "start_api_server", start_if_wanted))
        yield
