"""How each host lists a dataset's files."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, NamedTuple
from urllib.parse import parse_qs, quote, urlencode, urljoin, urlsplit

from defusedxml.ElementTree import fromstring

from brainpro.datasets.downloads.checksums import checksum_of, parse_checksums
from brainpro.datasets.downloads.web import below

SUMS = "SHA256SUMS.txt"
Read = Callable[[str], bytes]


class RemoteFile(NamedTuple):
    path: str  # within the dataset
    url: str
    size: int | None = None
    checksum: str | None = None


def _sha256sums(url: str, read: Read) -> Iterator[RemoteFile]:
    listing = below(url, SUMS)
    for path, checksum in parse_checksums(read(listing), listing).items():
        yield RemoteFile(path, below(url, path), None, checksum)


def _figshare(url: str, read: Read) -> Iterator[RemoteFile]:
    """List a figshare article. `url` is its `files` in the API."""
    files: dict[int, Any] = {}
    for page in count(1):
        entries = json.loads(read(f"{url}?page={page}&page_size=1000"))
        # The server may shorten the pages, or give everything on each.
        if not (new := {each["id"]: each for each in entries if each["id"] not in files}):
            break
        files |= new
    names = Counter(each["name"] for each in files.values())
    for number, each in files.items():
        # As in figshare's own bulk download.
        path = f"{number}_{each['name']}" if names[each["name"]] > 1 else each["name"]
        checksum = checksum_of(each.get("computed_md5")) or checksum_of(each.get("supplied_md5"))
        yield RemoteFile(path, each["download_url"], each["size"], checksum)


def _osf(url: str, read: Read) -> Iterator[RemoteFile]:
    """List an OSF folder and those below it. `url` is its listing in the API."""
    pages = [url]
    for page in pages:  # which grows
        answer = json.loads(read(page))
        links = [answer["links"].get("next")]
        for each in answer["data"]:
            facts = each["attributes"]
            if facts["kind"] == "folder":
                links.append(each["relationships"]["files"]["links"]["related"]["href"])
            else:
                path, hashes = facts["materialized_path"].lstrip("/"), facts["extra"]["hashes"]
                checksum = checksum_of(hashes.get("sha256") or hashes.get("md5"))
                yield RemoteFile(path, each["links"]["download"], facts["size"], checksum)
        pages += [link for link in links if link and link not in pages]


def _zenodo(url: str, read: Read) -> Iterator[RemoteFile]:
    """List a Zenodo record. `url` is the record in the API."""
    for each in json.loads(read(url))["files"]:
        checksum = checksum_of(each["checksum"])
        yield RemoteFile(each["key"], each["links"]["self"], each["size"], checksum)


def _dataverse(url: str, read: Read) -> Iterator[RemoteFile]:
    """List a Dataverse dataset. `url` is its page, with its `persistentId`."""
    doi = quote(parse_qs(urlsplit(url).query)["persistentId"][0], safe=":/")
    answer = json.loads(read(urljoin(url, f"/api/datasets/:persistentId/?persistentId={doi}")))
    for each in answer["data"]["latestVersion"]["files"]:
        facts = each["dataFile"]
        path = f"{each.get('directoryLabel', '')}/{facts['filename']}".lstrip("/")
        address = urljoin(url, f"/api/access/datafile/{facts['id']}")
        yield RemoteFile(path, address, facts["filesize"], checksum_of(facts.get("md5")))


def _s3(url: str, read: Read) -> Iterator[RemoteFile]:
    """List a folder on S3. `url` is the server, the bucket and the folder."""
    bucket, _, folder = urlsplit(url).path.strip("/").partition("/")
    query = {"list-type": "2", "prefix": f"{folder}/".lstrip("/")}
    tokens = set()
    while True:
        page = fromstring(read(urljoin(url, f"/{bucket}/?{urlencode(query)}")))
        for each in page.iterfind("{*}Contents"):
            path = each.findtext("{*}Key", "").removeprefix(query["prefix"])
            # The tag of a file that was uploaded in parts is no MD5, and has another form.
            checksum = checksum_of(each.findtext("{*}ETag"))
            if path and not path.endswith("/"):
                size = int(each.findtext("{*}Size", ""))
                yield RemoteFile(path, below(url, path), size, checksum)
        if {"true": False, "false": True}[page.findtext("{*}IsTruncated", "")]:
            return
        if (token := page.findtext("{*}NextContinuationToken", "")) in tokens:
            raise ValueError("its pages repeat")
        query["continuation-token"] = token
        tokens.add(token)


HOSTS: dict[str, Callable[[str, Read], Iterator[RemoteFile]]] = {
    "sha256sums": _sha256sums,
    "figshare": _figshare,
    "osf": _osf,
    "zenodo": _zenodo,
    "dataverse": _dataverse,
    "s3": _s3,
}
