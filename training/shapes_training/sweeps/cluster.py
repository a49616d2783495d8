"""The Ray that a sweep runs on: a new local one, or a cluster that is already up."""

import ipaddress
import logging
import os
import socket
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import ray

from shapes_env.base.errors import InputError
from shapes_training.libraries.ray import connected, local_ray, on_loopback
from shapes_training.sweeps.plan import Plan

# Trials report their own errors, in a line each.
_QUIET = {"logging_level": logging.CRITICAL, "log_to_driver": False}

# Trials pass nothing through the object store, for which Ray would set aside a third of the memory.
_OBJECT_STORE_BYTES = 100_000_000


@contextmanager
def ray_for(plan: Plan, address: str | None, dashboard: bool) -> Iterator[None]:
    with ExitStack() as stack:
        if address is None:
            connection = local_ray(dashboard=dashboard, object_store_memory=_OBJECT_STORE_BYTES, **_QUIET)
        else:
            if address != "auto" and _reach(address).is_loopback:
                stack.enter_context(on_loopback())
            connection = connected(address, **_QUIET)
        try:
            url = stack.enter_context(connection)
        except InputError:
            raise
        except Exception as error:  # a node that is too slow to start raises a bare Exception
            attempt = "start Ray" if address is None else f"join the Ray cluster at {address}"
            raise InputError(f"Cannot {attempt}: {' '.join(str(error).split()):.300}") from None
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        if (need := unmet_need(plan, nodes)) is not None:
            if address is None:
                raise InputError(f"{need}, and this machine has {resources_text(nodes[0])}.")
            # A cluster may grow.
            warnings.warn(f"{need}, and no node has that much. It waits until such a node joins.", stacklevel=1)
        if dashboard:
            token = os.environ["RAY_AUTH_TOKEN_PATH"]
            print(f"Ray's dashboard is at http://{url}, and its token is in {token}", file=sys.stderr, flush=True)
        yield


def unmet_need(plan: Plan, nodes: Sequence[Mapping[str, float]]) -> str | None:
    """What a trial needs, in words, if none of these nodes could run it."""
    swept = dict(plan.grid)
    for key, dimension in plan.search.items():
        swept[key] = dimension.choices if dimension.range is None else (int(dimension.range.high),)
    threads = max(swept.get("threads", [plan.base.threads]))
    for device in swept.get("device", [plan.base.device]):
        needs = plan.resources({"threads": threads, "device": device})
        if not any(all(node.get(kind, 0) >= needs[kind] for kind in needs) for node in nodes):
            return f"A trial with threads={threads} and device={device} needs {resources_text(needs)}"
    return None


def resources_text(resources: Mapping[str, float]) -> str:
    return f"{resources.get('CPU', 0):g} CPU and {resources.get('GPU', 0):g} GPU"


def _reach(address: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    """Ray would try a wrong address for minutes."""
    try:
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not host or not port or "/" in address:
        raise InputError(
            f"The address must be HOST:PORT or auto, not {address!r}. Run the sweep on a node of the cluster."
        )
    try:
        with socket.create_connection((host, port), timeout=10) as connection:
            return ipaddress.ip_address(connection.getpeername()[0])
    except (OSError, UnicodeError) as error:
        raise InputError(f"No Ray cluster answers at {address}: {getattr(error, 'strerror', None) or error}.") from None
