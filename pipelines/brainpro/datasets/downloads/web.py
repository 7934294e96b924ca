"""Addresses, their places in a mirror, and trying again."""

import re
import time
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit
from urllib.request import url2pathname

import requests
import tenacity

from brainpro.artifacts import Workspace
from brainpro.errors import BrainProError

TIMEOUT_SECONDS = 60
ATTEMPTS = 6
FIRST_WAIT_SECONDS = 1.0  # doubles with each attempt
LONGEST_WAIT_SECONDS = 120
_TRANSIENT_STATUSES = (408, 425, 429, *range(500, 600))


class CutShortError(BrainProError):
    """A transfer ended early, which another attempt may mend."""


def host_and_path(url: str) -> str:
    parts = urlsplit(url)
    query = re.sub(r"[^\w-]+", "_", unquote(parts.query))
    return f"{parts.netloc}{unquote(parts.path).rstrip('/')}/{query}".rstrip("/")


def download_folder(workspace: Workspace, url: str) -> Path:
    """Return a URL's folder, laid out like a mirror so that it can serve another machine."""
    return workspace.home / "downloads" / host_and_path(url)


def below(url: str, path: str) -> str:
    return f"{url.rstrip('/')}/{quote(path)}"


def mirror_folder(mirror: str | None) -> Path | None:
    """Return the mirror's folder, or None for a mirror on the web."""
    if not mirror or (parts := urlsplit(mirror)).scheme in ("http", "https"):
        return None
    return Path(url2pathname(parts.path) if parts.scheme == "file" else mirror).expanduser()


def in_mirror(mirror: str, path: str) -> str | Path:
    folder = mirror_folder(mirror)
    return folder / path if folder else below(mirror, path)


def located(url: str, mirror: str | None) -> str | Path:
    """Return where to get an address from. With a mirror, that is never the publisher."""
    if not mirror:
        return url
    parts = urlsplit(url)
    if ".." in (path := parts.netloc + unquote(parts.path)).split("/"):
        raise BrainProError(f"{url} would lie outside the mirror.")
    place, query = in_mirror(mirror, path), f"?{parts.query}" if parts.query else ""
    return Path(f"{place}{query}") if isinstance(place, Path) else place + query


def is_absent(error: BaseException) -> bool:
    return isinstance(error, FileNotFoundError) or _status(error) == 404


def _status(error: BaseException | None) -> int | None:
    response = error.response if isinstance(error, requests.HTTPError) else None
    return None if response is None else response.status_code


def is_transient(error: BaseException) -> bool:
    broken = (requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError)
    is_broken = isinstance(error, broken) and not isinstance(error, requests.exceptions.SSLError)
    return is_broken or isinstance(error, CutShortError) or _status(error) in _TRANSIENT_STATUSES


def _wait(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    asked = getattr(getattr(error, "response", None), "headers", {}).get("Retry-After", "")
    own = FIRST_WAIT_SECONDS * 2 ** (state.attempt_number - 1)
    return min(max(own, int(asked) if asked.isdecimal() else 0), LONGEST_WAIT_SECONDS)


def retrying(sleep: Callable[[float], object] = time.sleep) -> tenacity.Retrying:
    return tenacity.Retrying(
        sleep=sleep,  # type: ignore[arg-type]
        stop=tenacity.stop_after_attempt(ATTEMPTS),
        wait=_wait,
        retry=tenacity.retry_if_exception(is_transient),
        reraise=True,
    )


def read(place: str | Path) -> bytes:
    """Read a small file, such as a page of a listing."""

    def get() -> bytes:
        response = requests.get(str(place), timeout=TIMEOUT_SECONDS)
        response.raise_for_status()
        return response.content

    return place.read_bytes() if isinstance(place, Path) else retrying()(get)


def in_words(error: BaseException) -> str:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        status = f"{error.response.status_code} {error.response.reason}".strip()
        return f"the server answered {status}."
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "it is cut short: the connection broke before its end."
    if isinstance(error, requests.ConnectionError | requests.Timeout) and is_transient(error):
        return f"the server does not answer ({type(error).__name__})."
    if isinstance(error, requests.exceptions.ContentDecodingError):
        return "the server's compression of it is damaged."
    return str(error)
