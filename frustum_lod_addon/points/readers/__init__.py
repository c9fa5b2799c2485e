"""Open any point file that we know."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from ...core import InputError
from ..reference import DEGREES
from ..remote import Place, Url
from ..source import Source
from . import grid, text

# Readers are imported when needed, so that a platform without one library keeps the other formats.
READERS = {".las": "las", ".laz": "las", ".e57": "e57", ".ply": "ply", ".pcd": "pcd", ".ptx": "ptx"}
READERS |= dict.fromkeys((".xyz", ".csv", ".tsv", ".txt", ".asc", ".pts"), "text")

_SIGNATURES = {"las": b"LASF", "e57": b"ASTM-E57", "ply": (b"ply\n", b"ply\r")}
_LIBRARY_ERRORS = ("LaspyException", "LazrsError", "PanicException", "E57Exception")


def check(path: Place) -> str:
    """The name of the file's reader, after the checks that cost nothing."""
    if isinstance(path, Url):
        return "served"
    if not path.is_file():
        raise InputError("is a folder" if path.is_dir() else "no such file")
    reader = READERS.get(path.suffix.lower())
    if reader is None:
        raise InputError(f"is not a kind of point cloud that can be read ({', '.join(READERS)})")
    with path.open("rb") as file:
        start = file.read(64)
    if not start:
        raise InputError("is empty")
    actual = next((name for name, signature in _SIGNATURES.items() if start.startswith(signature)), None)  # type: ignore[arg-type]
    if actual and actual != reader:
        raise InputError(f"holds {actual.upper()} data: change its extension to .{actual}")
    if reader in _SIGNATURES and not actual:
        raise InputError(f"does not start as a {reader.upper()} file does")
    return "grid" if reader == "text" and grid.SIGNATURE.match(start) else reader


def open_source(path: Place, columns: str | None = None) -> Source:
    if isinstance(path, Url):
        return import_module(".served", __package__).read(path)
    reader = check(path)
    source = text.read(path, columns) if reader == "text" else import_module(f".{reader}", __package__).read(path)
    if not (source.reference.records or source.reference.name not in ("", DEGREES)) and (beside := projection_of(path)):
        name = beside.read_text("utf-8-sig", "replace").strip()
        source.reference = replace(source.reference, name=name, file=beside.name)
    return source


def projection_of(path: Place) -> Path | None:
    """The file beside it that names its system."""
    own = () if isinstance(path, Url) else (path.with_suffix(suffix) for suffix in (".prj", ".PRJ"))
    return next((each for each in own if each.is_file() and each.stat().st_size), None)


@contextmanager
def blaming(path: Place) -> Iterator[None]:
    """Whatever goes wrong in reading within becomes one line that names the file."""
    try:
        yield
    except InputError as error:
        error.args = (str(error) if str(error).startswith(f"{path}: ") else f"{path}: {error}",)
        raise
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror or error})") from None
    except ImportError as error:
        raise InputError(f"{path}: reading it needs a library that is not installed ({error})") from None
    except BaseException as error:
        from_library = any(kind.__name__ in _LIBRARY_ERRORS for kind in type(error).__mro__)
        if not (from_library or isinstance(error, ValueError | LookupError | ArithmeticError | struct.error)):
            raise
        raise InputError(f"{path}: is damaged or cut short ({str(error).strip().partition(chr(10))[0]})") from None
