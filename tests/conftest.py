import pytest
from hypothesis import settings

from support import Project

settings.register_profile("quick", max_examples=20, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture
def project(tmp_path, monkeypatch):
    # Starting workers costs more than these small stages. The tests in jobs/ run with them.
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    return Project(tmp_path / "my prøject")
