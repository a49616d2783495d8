"""A Ray that keeps to this machine."""

import logging
import os
import signal
import site
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

from shapes_env.base.errors import InputError, require_extra

require_extra("tune", "ray")

import ray  # noqa: E402
from ray._private import ray_constants  # noqa: E402
from ray._private.node import Node  # noqa: E402

__all__ = ["local_ray"]

NO_TPUS = {"TPU": 0}
"""As a node's resources, this skips the search for TPUs, which ends at Google's metadata server."""


@contextmanager
def local_ray(*, dashboard: bool = False, **options: Any) -> Iterator[str | None]:
    """A context with a new Ray that listens on loopback only, reports no usage and asks no cloud metadata server.

    `options` go to `ray.init`. With `dashboard`, which needs the extra of that name, it gives the dashboard's host and
    port.
    """
    if dashboard:
        require_extra("dashboard", "aiohttp_cors", "opencensus")
    resources = NO_TPUS | options.pop("resources", {})
    with on_loopback(), connected("local", include_dashboard=dashboard, resources=resources, **options) as url:
        yield url


@contextmanager
def connected(address: str, **options: Any) -> Iterator[str | None]:
    """`ray.init`, undone afterwards, down to the handler that it sets for SIGTERM."""
    if ray.is_initialized():
        raise InputError("This process is connected to a Ray already. Call ray.shutdown() first.")
    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        yield ray.init(address, **{"logging_level": logging.ERROR} | options).dashboard_url or None
    finally:
        ray.shutdown()
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_sigterm)


@contextmanager
def on_loopback() -> Iterator[None]:
    """Nodes that start in here take loopback as their address, and their head makes no metadata look-ups."""
    start_api_server = Node.start_api_server

    def start_if_wanted(node: Node, *, include_dashboard: bool | None, **options: Any) -> None:
        # Even with the dashboard and the reporting off, this server asks three clouds' metadata addresses where
        # it runs, and Ray has no switch for that. It does not ask if its home folder has a cluster config.
        if include_dashboard:
            with _home_with_cluster_config(Path(node.get_session_dir_path())):
                start_api_server(node, include_dashboard=include_dashboard, **options)

    with ExitStack() as stack:
        # Ray turns a given 127.0.0.1 into the machine's outward address, except in its one-machine mode.
        one_machine = {ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0", "RAY_USAGE_STATS_ENABLED": "0"}
        stack.enter_context(mock.patch.dict(os.environ, one_machine))
        stack.enter_context(mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        stack.enter_context(mock.patch.object(Node, "start_api_server", start_if_wanted))
        yield


@contextmanager
def _home_with_cluster_config(session: Path) -> Iterator[None]:
    home = session / "home"
    home.mkdir()
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    if (settings := Path.home() / ".ray").is_dir():
        (home / ".ray").symlink_to(settings)
    moved = {"HOME": str(home), "USERPROFILE": str(home), "PYTHONUSERBASE": site.getuserbase()}
    with mock.patch.dict(os.environ, moved):
        yield
