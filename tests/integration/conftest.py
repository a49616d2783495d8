import ipaddress
import os
import socket
from contextlib import suppress

import psutil
import pytest

# Ray's workers otherwise give way to every other process, and on a busy machine hardly run.
os.environ.setdefault("RAY_worker_niceness", "0")


@pytest.fixture
def no_http(monkeypatch):
    """Fails the test if any process that it starts makes an HTTP request, as a metadata look-up is.

    The requests would come to this socket, as their proxy, so none leaves the machine.
    """
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        for name in ("http_proxy", "https_proxy"):
            for spelling in (name, name.upper()):
                monkeypatch.setenv(spelling, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        for spelling in ("no_proxy", "NO_PROXY"):
            monkeypatch.setenv(spelling, "127.0.0.1,localhost,::1")
        yield
        proxy.setblocking(False)
        with suppress(BlockingIOError), proxy.accept()[0] as request:
            pytest.fail(f"A process made an HTTP request: {request.recv(200)}")


@pytest.fixture
def assert_on_loopback():
    """Checks the sockets of this process and of all below it."""

    def check():
        listening, hosts = 0, set()
        for process in [me := psutil.Process(os.getpid()), *me.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                for connection in process.net_connections("inet"):
                    listening += connection.status == psutil.CONN_LISTEN
                    hosts |= {end.ip for end in (connection.laddr, connection.raddr) if end}
        assert listening > 3
        assert all(ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback for host in hosts), hosts

    return check
