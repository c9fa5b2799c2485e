"""Files on a web server, read by ranges through a cache on disk."""

import gzip
import hashlib
import http.client
import io
import os
import re
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib import error, parse, request

from ..core import InputError
from ..jobs.disk_cache import DiskCache

_SECONDS, _BLOCK, _LARGEST_WHOLE = 20, 16 << 10, 256 << 20
_SLOWEST = 2000  # bytes a second
FETCHES = 6  # at once
_BYTES_BETWEEN_TRIMS = 128 << 20
_OFFLINE = "is on the web, and Online Access is off: allow it in Preferences > System, or give a command --online"


class NotFetched(InputError):
    """What is wanted is not in the cache, and there is no time to wait for it."""


@dataclass
class Access:
    """Whoever knows Blender's preferences sets these."""

    is_online: bool = False
    folder: Path = Path(os.devnull)
    written: int = _BYTES_BETWEEN_TRIMS

    def as_request(self) -> list[Any]:
        return [self.is_online, str(self.folder)]


access, _this_thread = Access(), threading.local()


@dataclass(frozen=True)
class Url:
    address: str
    warp: str = ""  # how its coordinates are reprojected, as `warps` writes it

    def __str__(self) -> str:
        """For messages. A query may be a key."""
        return self.address.partition("?")[0]

    @property
    def name(self) -> str:
        return parse.unquote(parse.urlsplit(self.address).path.rpartition("/")[2])

    def beside(self, path: str) -> "Url":
        parts = parse.urlsplit(self.address)
        return Url(parts._replace(path=f"{parts.path.rpartition('/')[0]}/{path}").geturl())

    def open(self, _mode: str = "rb") -> Any:
        return _Ranges(self)

    def read_bytes(self, part_of: "Url | None" = None, check: Callable[[bytes], object] = len) -> bytes:
        """The whole of a small file. That of a dataset is cached while the dataset stays the same.

        `check` raises for what must not be cached, such as a server's page of apology.
        """
        return _cached(self, version_of(part_of or self), None, check)


Place = Path | Url


def place_of(text: str) -> Place:
    """The reverse of `text_of`."""
    if not re.match(r"\s*https?://", text, re.IGNORECASE):
        return Path(text)
    address, _, fragment = text.strip().partition("#")
    return Url(parse.quote(address, safe="%/:=&?~+!$,;'@()*[]"), fragment.partition("frustum_lod=")[2])


def text_of(place: Place) -> str:
    return place.address + f"#frustum_lod={place.warp}" * bool(place.warp) if isinstance(place, Url) else str(place)


@contextmanager
def without_waiting() -> Iterator[None]:
    """Within this block, only the cache is read."""
    before, _this_thread.is_hurried = getattr(_this_thread, "is_hurried", False), True
    try:
        yield
    finally:
        _this_thread.is_hurried = before


def at_once(read: Callable[[Any], bytes], parts: list[Any]) -> list[bytes]:
    """Most of the time of a fetch is waiting."""
    if len(parts) < 2 or getattr(_this_thread, "is_hurried", False):
        return list(map(read, parts))
    with ThreadPoolExecutor(FETCHES) as pool:
        return list(pool.map(read, parts))


def version_of(url: Url, asks_server: bool = False) -> list[Any]:
    """Its size, and what the server said of its date. It is known from the last visit, if there was one."""
    if asks_server or not (known := _cache().read_facts(_name_of(url))):
        is_ranged = not url.name.lower().endswith(".json")
        content, known = _fetch(url, (0, _BLOCK) if is_ranged else None)
        known = known if is_ranged else [len(content), hashlib.sha256(content).hexdigest(), known[1]]
        _keep(_name_of(url, known, (0, _BLOCK) if is_ranged else None), content)
        _cache().write_facts(_name_of(url), known)
    return known


class _Ranges(io.RawIOBase):
    def __init__(self, url: Url) -> None:
        self._url, self._version, self._at = url, version_of(url), 0

    def seek(self, offset: int, whence: int = 0) -> int:
        self._at = offset + (0, self._at, self._version[0])[whence]
        return self._at

    def read(self, count: int = -1) -> bytes:
        """The header is read in many small pieces, so all of the first block comes at once."""
        start, end = self._at, min(self._at + count, self._version[0])
        if end <= start:
            return b""
        span, self._at = (0, _BLOCK) if end <= _BLOCK else (start, end), end
        return _cached(self._url, self._version, span)[start - span[0] : end - span[0]]


def _cached(
    url: Url, version: list[Any], span: tuple[int, int] | None, check: Callable[[bytes], object] = len
) -> bytes:
    with suppress(OSError, ValueError):
        return _cache().read(f"{_name_of(url, version, span)}.bytes")
    content, now = _fetch(url, span)
    if span and now != version:
        _cache().write_facts(_name_of(url), now)
        raise InputError("has changed on its server while it was read")
    check(content)
    _keep(_name_of(url, version, span), content)
    return content


def _keep(name: str, content: bytes) -> None:
    _cache().write(f"{name}.bytes", content)
    access.written += len(content)
    if access.written >= _BYTES_BETWEEN_TRIMS:
        access.written = 0
        _cache().trim()


def _fetch(url: Url, span: tuple[int, int] | None) -> tuple[bytes, list[Any]]:
    if not access.is_online:
        raise InputError(_OFFLINE)
    if getattr(_this_thread, "is_hurried", False):
        raise NotFetched("is still being fetched")
    headers = {"User-Agent": "Frustum LOD"} | ({"Range": f"bytes={span[0]}-{span[1] - 1}"} if span else {})
    try:
        with request.urlopen(request.Request(url.address, headers=headers), timeout=_SECONDS) as reply:
            sent = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", reply.headers.get("Content-Range", ""))
            if span and not (reply.status == http.HTTPStatus.PARTIAL_CONTENT and sent and int(sent[1]) == span[0]):
                raise InputError("is on a server that does not send ranges, so it cannot be streamed: download it")
            size = int(sent[2]) if span and sent else int(reply.headers.get("Content-Length", 0))
            wanted = min(span[1], size) - span[0] if span else size
            if wanted > _LARGEST_WHOLE or len(content := _body(reply, wanted or _LARGEST_WHOLE)) == _LARGEST_WHOLE:
                raise InputError(f"has a part of over {_LARGEST_WHOLE >> 20} MB, which is the limit")
            if len(content) < wanted:
                raise InputError("cannot be fetched (its server broke off)")
            if not span and reply.headers.get("Content-Encoding") == "gzip":
                content = gzip.open(io.BytesIO(content)).read(_LARGEST_WHOLE)  # noqa: SIM115
            return content, [size, reply.headers.get("ETag") or reply.headers.get("Last-Modified", "")]
    except error.HTTPError as refusal:
        refusal.close()
        raise InputError(f"cannot be fetched (its server answers {refusal.code} {refusal.reason})") from None
    except (OSError, EOFError, zlib.error, http.client.HTTPException) as failure:
        raise InputError(f"cannot be fetched ({getattr(failure, 'reason', None) or failure})") from None


def _body(reply: Any, most: int) -> bytes:
    """A socket's timeout starts anew with each byte, so a server that trickles needs a deadline."""
    content, started = bytearray(), time.monotonic()
    while len(content) < most and (more := reply.read1(min(most - len(content), 1 << 20))):
        content += more
        if time.monotonic() - started > _SECONDS + len(content) / _SLOWEST:
            raise TimeoutError("its server is too slow")
    return bytes(content)


def _cache() -> DiskCache:
    return DiskCache(access.folder)


def _name_of(url: Url, *more: Any) -> str:
    return hashlib.sha256(repr((replace(url, warp=""), *more)).encode()).hexdigest()[:32]
