import io
import shutil
import threading
import time
import zipfile
from dataclasses import replace

import pytest
from scipy.io import savemat

import writers
from brainpro import stages
from brainpro.datasets.downloads import transfer, web
from brainpro.errors import BrainProError
from hosts import md5, sha256
from support import noise, write_recording

NAMES = ["1_a.edf", "2_a b#.edf", "3_a.edf"]
PAGE = b"\n<!DOCTYPE html><title>Please log in</title>"


def record(folder, names=NAMES):
    for seed, name in enumerate(names):
        write_recording(folder / name, noise(seed))


def declare(project, url, **download):
    project.configure("datasets/lab", folder=None, download={"url": url, **download})


def publish(project, server, folder):
    """Declare the dataset at the server's /set/, and put its files in `folder`."""
    record(folder)
    (project.folder / "configs/checksums").mkdir()
    lines = [f"{sha256(folder / name)}  {name}\n" for name in NAMES]
    (project.folder / "configs/checksums/lab.sha256").write_text("".join(lines))
    declare(project, f"{server.url}/set/", checksums="lab.sha256")


@pytest.fixture(params=["pinned", "listed", "named"])
def published(request, project, server):
    """With our checksums, with the host's checksums and sizes, or with neither."""
    publish(project, server, server.folder / "set")
    if request.param == "named":
        declare(project, f"{server.url}/set/", names=NAMES)
    elif request.param == "listed":
        files = [server.folder / "set" / name for name in NAMES]
        entries = [
            {"key": file.name, "size": file.stat().st_size, "checksum": f"md5:{md5(file)}"}
            | {"links": {"self": web.below(f"{server.url}/set", file.name)}}
            for file in files
        ]
        server.pages["record"] = lambda _: {"files": entries}
        declare(project, f"{server.url}/record", listed_by="zenodo")
    return request.param


def fetch(project, mirror=None, report=print):
    return stages.raw(replace(project.workspace, mirror=mirror), project.plan, "lab", report)


def downloaded(project):
    files = (project.workspace.home / "downloads").rglob("*")
    return {file.name: file for file in files if file.is_file() and "brainpro-" not in file.name}


def test_only_selected_and_missing_or_damaged_files_are_fetched(project, server, published):
    project.configure("profiles/test", corpus={"lab": {"select": {"subject": [1, 2]}}})
    assert not fetch(project).reused
    assert sorted(downloaded(project)) == NAMES[:2]
    server.requests.clear()
    (file := downloaded(project)["1_a.edf"]).write_bytes(b"damaged")
    assert fetch(project).reused
    assert [each.read_bytes() for each in file.parent.glob(".1_a.edf.replaced-*")] == [b"damaged"]
    assert server.requests == ["set/1_a.edf"]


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


def cut_short(handler, file):
    handler.answer(file.read_bytes()[:5000], length=file.stat().st_size)


def cut_short_silently(handler, file):
    handler.answer(file.read_bytes()[:5000], length=False)


def test_passing_faults_are_tried_again_after_ever_longer_waits(
    project, server, published, monkeypatch
):
    monkeypatch.setattr(web, "TIMEOUT_SECONDS", 0.5)
    waits, wait = [], web._wait
    monkeypatch.setattr(web, "_wait", lambda state: waits.append(wait(state)) or 0)
    server.faults["set/3_a.edf"] = [
        lambda handler, _: handler.answer(PAGE, 503),
        lambda *_: None,  # hangs up
        cut_short,
        lambda *_: time.sleep(1),
        lambda handler, _: handler.answer(b"", 429, **{"Retry-After": 7}),
    ]
    assert fetch(project).summary["recordings"] == 3
    assert waits == [0.002, 0.004, 0.008, 0.016, 7]


@pytest.mark.parametrize(
    ("fault", "messages"),
    [
        (lambda handler, _: handler.answer(PAGE), "an HTML page"),
        (cut_short, "cut short"),
        (lambda handler, file: handler.answer(file.read_bytes()[:5000], 206), "cut short"),
        (cut_short_silently, {"pinned": "checksum", "listed": "cut short", "named": "cut short"}),
        (
            lambda handler, _: handler.answer(b""),
            {"pinned": "checksum", "listed": "cut short", "named": "cut short"},
        ),
        (
            lambda handler, file: handler.answer(file.read_bytes()[::-1]),
            {"pinned": "pinned checksum", "listed": "checksum on record", "named": "not begin as"},
        ),
        (lambda handler, _: handler.answer(PAGE, 403), "answered 403"),
        (lambda handler, _: handler.answer(b"0", length=10**18), "and the disk has"),
    ],
)
def test_bad_content_is_refused_by_name_and_not_kept(project, server, published, fault, messages):
    server.faults["set/3_a.edf"] = [fault] * web.ATTEMPTS
    message = messages if isinstance(messages, str) else messages[published]
    with pytest.raises(BrainProError, match=rf"1 of 3 files:\n  3_a\.edf: .*{message}"):
        fetch(project)
    assert sorted(downloaded(project)) == NAMES[:2]
    server.faults.clear()
    server.requests.clear()
    assert fetch(project).summary["recordings"] == 3
    assert server.requests == ["set/3_a.edf"]


@pytest.mark.usefixtures("server")  # for its short waits
@pytest.mark.parametrize("ending", ["edf", "bdf", "mat", "zipped.mat", "73.mat"])
def test_half_a_file_in_a_mirror_is_not_recorded_as_the_whole(project, tmp_path, ending):
    file = tmp_path / f"mirror/data.example/1_a.{ending}"
    file.parent.mkdir(parents=True)
    if ending == "73.mat":
        writers.mat73(file, x=noise(1))
    elif ending.endswith("mat"):
        savemat(file, {"x": noise(1), "y": noise(2)}, do_compression="zipped" in ending)
    else:
        writers.edf(file, noise(1), ["C3", "Cz", "C4"], 200)
    declare(project, "https://data.example", names=file.name)
    project.configure("datasets/lab", files=f"{{subject}}_a.{ending}")
    whole = file.read_bytes()
    for length in (100, len(whole) // 3, len(whole) - 1):
        file.write_bytes(whole[:length])
        with pytest.raises(BrainProError, match="cut short"):
            fetch(project, str(tmp_path / "mirror"))
    file.write_bytes(whole)
    assert fetch(project, str(tmp_path / "mirror")).summary["recordings"] == 1


def test_a_header_padded_with_zero_bytes_is_not_taken_for_a_short_file(project, server):
    record(server.folder, NAMES[:1])
    content = (file := server.folder / NAMES[0]).read_bytes()
    file.write_bytes(content[:236] + content[236:244].replace(b" ", b"\0") + content[244:])
    declare(project, server.url, names=NAMES[0])
    assert len(project.index()) == 8


def test_the_first_checksum_seen_is_held_to(project, server):
    record(server.folder / "set")
    declare(project, f"{server.url}/set/", names=NAMES)
    fetch(project)
    downloaded(project)["1_a.edf"].unlink()
    write_recording(server.folder / "set/1_a.edf", noise(9))
    with pytest.raises(BrainProError, match=r"1_a\.edf.*checksum on record.*first-seen"):
        fetch(project)


def test_files_come_side_by_side_with_progress(project, server, published, monkeypatch):
    monkeypatch.setattr(transfer, "REPORT_SECONDS", 0.01)
    all_asked, lines = threading.Barrier(len(NAMES) + 1, timeout=20), []
    for name in NAMES:
        server.faults[f"set/{name}"] = [
            lambda h, file: (all_asked.wait(), h.answer(file.read_bytes()))
        ]

    def report(line):
        lines.append(line)
        if len(lines) == 2:
            all_asked.wait()

    fetch(project, report=report)
    assert lines[1].startswith("fetched 0 of 3 files, 0 bytes")


def test_an_interruption_keeps_finished_files_only(project, server, published, monkeypatch):
    monkeypatch.setattr(transfer, "REPORT_SECONDS", 0.01)
    server.faults["set/3_a.edf"] = [lambda h, _: h.answer(b"", 503, **{"Retry-After": 100})]

    def report(line):
        if line.startswith("fetched 2 of 3") and not server.faults["set/3_a.edf"]:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fetch(project, report=report)
    assert sorted(downloaded(project)) == NAMES[:2]
    server.requests.clear()
    fetch(project)
    assert server.requests == ["set/3_a.edf"]


def test_a_host_that_is_down_is_given_up(project, server):
    names = [f"{number}_a.edf" for number in range(200)]
    declare(project, f"{server.url}/set/", names=names)
    for name in names:
        server.faults[f"set/{name}"] = [lambda handler, _: handler.answer(b"", 503)] * 9
    with pytest.raises(BrainProError, match=r"(?s)200 of 200 files.*answered 503"):
        fetch(project)
    assert len(set(server.requests)) < 20


def test_free_disk_is_checked_first(project, server):
    publish(project, server, server.folder / "set")
    project.configure("datasets/lab", gigabytes=9e6)
    with pytest.raises(BrainProError, match=r"3 files from .* needs 9,000 TB, and the disk has"):
        fetch(project)
    assert not server.requests


HOSTS = {
    "figshare": ("api.figshare.com/v2/articles/1/files", None),
    "osf": ("api.osf.io/v2/nodes/abc/files/osfstorage", None),
    "s3": ("s3.amazonaws.com/bucket/set", None),
    "zenodo": ("zenodo.org/api/records/1", None),
    "sha256sums": ("physionet.org/files/set/1.0.0", None),
    "dataverse": ("data.example/10.1/AB", "data.example/dataset.xhtml?persistentId=doi:10.1/AB"),
}


@pytest.mark.parametrize("host", HOSTS)
def test_every_page_of_a_listing_is_read_once(project, server, tmp_path, host):
    record(tmp_path / "release", [f"{number}-a&b.edf" for number in range(10)])
    address, url = HOSTS[host]
    getattr(server, host)(address, tmp_path / "release")
    declare(project, f"https://{url or address}", listed_by=host)
    project.configure("datasets/lab", files="{subject}-{run}.edf", expect={"recordings": 11})
    (listing,) = server.pages
    server.faults[listing] = [lambda handler, _: handler.answer(PAGE)]
    with pytest.raises(BrainProError, match=f"not a listing as {host} gives it|line 2"):
        fetch(project, server.url)
    server.faults[listing] = [lambda handler, _: handler.answer(b"", 502)]
    summary = fetch(project, server.url).summary
    assert (summary["recordings"], summary["set_aside"]) == (10, {})  # the host's count wins
    server.requests.clear()
    assert fetch(project).reused  # with neither mirror nor publisher

    shutil.move(project.workspace.home / "downloads", tmp_path / "other machine")
    assert fetch(project, str(tmp_path / "other machine")).reused
    assert not server.requests


def test_a_plain_copy_in_a_mirror_folder_needs_no_listing(project, tmp_path):
    record(tmp_path / "mirror/s3.amazonaws.com/bucket/set")
    declare(project, "https://s3.amazonaws.com/bucket/set", listed_by="s3")
    assert fetch(project, str(tmp_path / "mirror")).summary["recordings"] == 3


def test_a_wget_copy_is_held_to_the_publishers_checksums(project, tmp_path):
    record(folder := tmp_path / "mirror/physionet.org/set")
    (folder / "SHA256SUMS.txt").write_text(
        "".join(f"{sha256(folder / NAMES[0])} {n}\n" for n in NAMES)
    )
    declare(project, "https://physionet.org/set", listed_by="sha256sums")
    with pytest.raises(BrainProError, match=r"2 of 3 files:\n.*checksum on record"):
        fetch(project, str(tmp_path / "mirror"))


def test_a_hosts_listing_cannot_leave_the_dataset(project, server):
    entry = {"key": "../1_a.edf", "size": 1, "checksum": "", "links": {"self": server.url}}
    server.pages["record"] = lambda _: {"files": [entry]}
    declare(project, f"{server.url}/record", listed_by="zenodo")
    with pytest.raises(BrainProError, match="outside its folder"):
        fetch(project)
    assert server.requests == ["record"]


def archive_of(entries):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, data in entries:
            archive.writestr(name, data)
    return content.getvalue()


@pytest.fixture
def archives(project, server, tmp_path):
    """One for each subject. Returns a recording's bytes."""
    record(tmp_path / "release")
    server.folder.mkdir()
    for subject, name in enumerate(NAMES, start=1):
        content = (tmp_path / "release" / name).read_bytes()
        (server.folder / f"S{subject}.zip").write_bytes(archive_of([("in/a.edf", content)]))
    declare(project, server.url, names="S{subject}.zip", archives="S{subject}.zip")
    project.configure(
        "datasets/lab", files="S{subject}/in/a.edf", expect={"each": {"subject": "1..3"}}
    )
    return content


def test_archives_are_selected_unpacked_and_mended(project, server, archives):
    project.configure("profiles/test", corpus={"lab": {"select": {"subject": 3}}})
    own = web.download_folder(project.workspace, server.url) / "S3/notes.txt"
    own.parent.mkdir(parents=True)
    own.write_text("mine")
    assert fetch(project).summary["recordings"] == 1
    assert downloaded(project)["notes.txt"].read_text() == "mine"
    downloaded(project)["a.edf"].write_bytes(b"damaged")
    assert fetch(project).reused
    assert [each.read_bytes() for each in own.parent.rglob("a.edf")] == [archives]
    (kept,) = own.parents[1].glob(".S3.replaced-*/**/a.edf")
    assert kept.read_bytes() == b"damaged"
    assert server.requests == ["S3.zip"]


def encrypted(content):
    flag = content.rindex(b"PK\x01\x02") + 8
    return content[:flag] + b"\x01" + content[flag + 1 :]


def link(name):
    entry = zipfile.ZipInfo(name)
    entry.external_attr = 0o120777 << 16
    return entry


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (encrypted, "an encrypted archive"),
        (lambda content: content[:-30], "cannot be unpacked"),
        (lambda content: content[:900] + b"xyz" + content[903:], "Bad CRC"),
        *(
            (
                lambda _, entry=entry: archive_of([("a.edf", "0"), (entry, "..")]),
                "would leave its folder",
            )
            for entry in (
                "../out.edf",
                "a/../../out.edf",
                "..\\out.edf",
                "/out.edf",
                "C:/o",
                link("l"),
            )
        ),
    ],
)
def test_a_bad_archive_is_refused_by_name_and_nothing_of_it_kept(
    project, server, archives, change, message
):
    project.configure("profiles/test", corpus={"lab": {"select": {"subject": 2}}})
    sound = (file := server.folder / "S2.zip").read_bytes()
    file.write_bytes(change(sound))
    with pytest.raises(BrainProError, match=rf"S2\.zip: .*{message}"):
        fetch(project)
    assert not downloaded(project)
    file.write_bytes(sound)
    assert fetch(project).summary["recordings"] == 1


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
