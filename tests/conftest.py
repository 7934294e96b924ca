import socket

import pytest
from hypothesis import settings

from brainpro.datasets.downloads import web
from hosts import Server
from support import Project

settings.register_profile("quick", max_examples=20, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """The shipped datasets name real publishers, whom no test may contact."""
    resolve = socket.getaddrinfo

    def guarded(host, *arguments, **options):
        assert host in ("127.0.0.1", "localhost", socket.gethostname()), f"a test asked for {host}"
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setattr(web, "FIRST_WAIT_SECONDS", 0.002)
    with Server(tmp_path / "served") as server:
        yield server


@pytest.fixture
def project(tmp_path, monkeypatch):
    # Starting workers costs more than these small stages. The tests in jobs/ run with them.
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    return Project(tmp_path / "my prøject")
