"""Unpack LAZ. lazrs holds Python's lock while it works, so other threads leave that to a process, which this is too."""

import io
import pickle
import sys
import threading
from contextlib import suppress
from typing import Any

from ..core import InputError
from ..jobs import processes

_lock, _running = threading.Lock(), list[Any]()


def of_chunks(chunks: list[bytes], counts: list[int], laszip: bytes, point_size: int) -> bytearray:
    return _off_the_window(_of_chunks, chunks, counts, laszip, point_size)


def of_file(content: bytes, points_at: int, laszip: bytes, size: int) -> bytearray:
    return _off_the_window(_of_file, content, points_at, laszip, size)


def stop() -> None:
    """End the process, until it is needed again. It also ends with Blender."""
    with _lock:
        _end()


def _of_chunks(chunks: list[bytes], counts: list[int], laszip: bytes, point_size: int) -> bytearray:
    import lazrs

    raw, table = bytearray(sum(counts) * point_size), list(zip(counts, map(len, chunks), strict=True))
    if chunks:
        lazrs.decompress_points_with_chunk_table(b"".join(chunks), laszip, raw, table)
    return raw


def _of_file(content: bytes, points_at: int, laszip: bytes, size: int) -> bytearray:
    import lazrs

    (file := io.BytesIO(content)).seek(points_at)
    lazrs.LasZipDecompressor(file, laszip).decompress_many(raw := bytearray(size))
    return raw


def _off_the_window(work: Any, *arguments: Any) -> bytearray:
    if threading.current_thread() is threading.main_thread():
        return work(*arguments)
    with _lock:
        if not _running:
            _running.append(processes.piped([sys.executable, "-P", "-m", "frustum_lod_addon.points.unpacking"]))
        try:
            pickle.dump((work.__name__, arguments), _running[0].stdin)
            _running[0].stdin.flush()
            found = pickle.load(_running[0].stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            _end()
            raise InputError("could not be unpacked: the background process ended") from None
    if isinstance(found, str):
        raise InputError(f"is damaged within its points ({found})")
    return found


def _end() -> None:
    while _running:
        with suppress(OSError), _running.pop() as process:
            process.kill()


def _serve() -> None:
    with suppress(EOFError, OSError, KeyboardInterrupt):
        while True:
            name, arguments = pickle.load(sys.stdin.buffer)
            try:
                found = globals()[name](*arguments)
            except BaseException as error:  # a panic in lazrs is no Exception
                found = str(error)
            pickle.dump(found, sys.stdout.buffer)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
