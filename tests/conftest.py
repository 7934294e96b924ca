import json
import os
import socket
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import settings

# Tests run side by side, so each takes one core unless it asks for more. A process that does have
# two threads must not spin while it waits. NumPy and torch read these as they load.
os.environ.update(OMP_NUM_THREADS="1", LOKY_MAX_CPU_COUNT="1", OMP_WAIT_POLICY="passive")
# They expect a CPU's float32, so they see no GPU. `make test-gpu` runs without this file.
os.environ["CUDA_VISIBLE_DEVICES"] = ""
# Without a bytecode cache, each of the hundreds of processes would compile our source again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

from brainpro.datasets.downloads import web
from hosts import Server
from support import Project

settings.register_profile("quick", max_examples=20, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

collect_ignore = ["gpu"]
DURATIONS = Path(__file__).with_name("durations.json")  # seconds by file; see `make durations`


def pytest_addoption(parser):
    parser.addoption("--record-durations", action="store_true", help=f"update {DURATIONS.name}")


def file_of(test):
    """Name a test's file, keeping its slow tests apart from its quick ones."""
    file = test.nodeid.partition("::")[0]
    return f"{file} (slow)" if "slow" in test.keywords else file


def pytest_collection_modifyitems(config, items):
    """Give the workers the longest files first, so that they finish together."""
    if hasattr(config, "workerinput"):
        seconds = json.loads(DURATIONS.read_text())
        items.sort(key=lambda item: -seconds.get(file_of(item), 60))  # a new file may be long


def pytest_terminal_summary(terminalreporter, config):
    seconds = Counter()
    for reports in terminalreporter.stats.values():
        for report in (each for each in reports if isinstance(each, pytest.TestReport)):
            seconds[file_of(report)] += report.duration
    if config.option.durations is not None:
        terminalreporter.section("seconds by file")
        for file, total in seconds.most_common():
            terminalreporter.line(f"{total:6.0f} {file}")
    if config.option.record_durations:
        known = json.loads(DURATIONS.read_text()) | {k: round(v) for k, v in seconds.items()}
        kept = {k: v for k, v in known.items() if (config.rootpath / k.split()[0]).exists()}
        DURATIONS.write_text(json.dumps(kept, indent=1, sort_keys=True) + "\n")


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
def project(tmp_path):
    return Project(tmp_path / "my prøject")
