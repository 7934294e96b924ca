import hashlib
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from brainpro import stages
from brainpro.errors import BrainProError
from support import noise, write_recording

NAMES = ["1_a.edf", "2_a b#.edf", "3_a.edf"]


@pytest.fixture
def server(tmp_path):
    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            server.requests.append(self.path)

    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "served"))
    server.requests, server.folder = [], tmp_path / "served"
    server.host = f"127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    yield server
    server.shutdown()
    server.server_close()


def publish(project, server, folder):
    """Declare the dataset at the server's /set/, and put its files in `folder`."""
    lines = []
    for seed, name in enumerate(NAMES):
        write_recording(folder / name, noise(seed))
        lines.append(f"{hashlib.sha256((folder / name).read_bytes()).hexdigest()}  {name}\n")
    (project.folder / "configs/checksums").mkdir()
    (project.folder / "configs/checksums/lab.sha256").write_text("".join(lines))
    source = {"url": f"http://{server.host}/set/", "checksums": "lab.sha256"}
    project.configure("datasets/lab", folder=None, download=source)


def fetch(project, mirror=None):
    return stages.raw(replace(project.workspace, mirror=mirror), project.plan, "lab")


def downloaded(project):
    files = (project.workspace.home / "downloads").rglob("*")
    return {file.name: file for file in files if file.is_file()}


def test_only_selected_and_missing_or_damaged_files_are_fetched(project, server):
    publish(project, server, server.folder / "set")
    project.configure("profiles/test", corpus={"lab": {"select": {"subject": [1, 2]}}})
    assert not fetch(project).reused
    assert sorted(downloaded(project)) == NAMES[:2]
    server.requests.clear()
    downloaded(project)["1_a.edf"].write_bytes(b"damaged")
    assert fetch(project).reused
    assert server.requests == ["/set/1_a.edf"]


@pytest.mark.parametrize("kind", ["folder", "file URL", "web"])
def test_mirror_stands_in_for_the_publisher(project, server, kind):
    mirror = server.folder / "my mirror"
    publish(project, server, mirror / server.host / "set")
    spellings = {
        "folder": str(mirror),
        "file URL": mirror.as_uri(),
        "web": f"http://{server.host}/my%20mirror/",
    }
    assert fetch(project, spellings[kind]).summary["recordings"] == 3
    assert len(server.requests) == (3 if kind == "web" else 0)


def test_wrong_content_is_refused_and_not_kept(project, server):
    publish(project, server, server.folder / "set")
    (server.folder / "set/3_a.edf").write_text("<html>Please log in</html>")
    with pytest.raises(BrainProError, match=r"3_a\.edf does not have the pinned checksum"):
        fetch(project)
    assert sorted(downloaded(project)) == NAMES[:2]


def test_missing_files_are_named(project, server):
    publish(project, server, server.folder / "elsewhere")
    with pytest.raises(BrainProError, match=r"(?s)Could not download .*1_a\.edf.*BRAINPRO_MIRROR"):
        fetch(project)
    with pytest.raises(BrainProError, match=r"The mirror has no .*1_a\.edf"):
        fetch(project, str(server.folder))


def test_listing_cannot_leave_the_dataset(project, server):
    publish(project, server, server.folder / "set")
    (project.folder / "configs/checksums/lab.sha256").write_text(f"{'0' * 64} ../1_a.edf")
    with pytest.raises(BrainProError, match="line 1"):
        fetch(project)
