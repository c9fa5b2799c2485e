"""Write files whole or not at all."""

import glob
import json
import os
import secrets
import shutil
import stat
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ..core import InputError

_ABANDONED_SECONDS = 3600


def is_writable(folder: Path) -> bool:
    """Whether we may write there. Only trying tells: Windows marks Documents read-only, and permissions have lists."""
    # Root could write anywhere, and so goes by the mode.
    if os.name == "posix" and not os.geteuid() and not folder.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP):
        return False
    try:
        (trial := folder / f".frustum-lod-{secrets.token_hex(4)}").touch(exist_ok=False)
        trial.unlink()
    except OSError:
        return False
    return True


@contextmanager
def temporary() -> Iterator[Path]:
    """By its real path. On macOS the temporary folder is a link, and `..` leads elsewhere from there."""
    with tempfile.TemporaryDirectory(prefix="frustum-lod-", ignore_cleanup_errors=True) as folder:
        yield Path(folder).resolve()


@contextmanager
def beside(target: Path) -> Iterator[Path]:
    """A scratch folder on the target's disk, from which a finished file can be renamed into place."""
    prefix = f".{target.name[:40]}.partial-"
    try:
        if target.is_dir():
            raise InputError(f"{target}: is a folder")
        target.parent.mkdir(parents=True, exist_ok=True)
        if not is_writable(target.parent):
            raise InputError(f"{target}: cannot be written (its folder is read-only)")
        _sweep(target.parent, prefix)
        # On Windows, a file that is moved out of a folder made by `tempfile` can be read by its owner alone.
        (folder := target.with_name(prefix + secrets.token_hex(4))).mkdir()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
    except OSError as error:
        raise InputError(f"{target}: cannot be written ({error.strerror or error})") from None


def check_is_ours(path: Path, is_ours: Callable[[Any], bool]) -> None:
    """For a JSON file whose name we chose: one that is there must be from an earlier run, and not the user's."""
    with suppress(ValueError, LookupError, TypeError, AttributeError, OSError):
        if not path.exists() or is_ours(json.loads(path.read_bytes())):
            return
    raise InputError(f"{path}: the bake would replace this file, which it did not write, so choose another name")


def _sweep(folder: Path, prefix: str) -> None:
    """Delete the old scratch folders that killed processes have left behind."""
    for old in folder.glob(glob.escape(prefix) + "[0-9a-f]" * 8):
        with suppress(OSError):
            if time.time() - max(path.stat().st_mtime for path in (old, *old.iterdir())) > _ABANDONED_SECONDS:
                shutil.rmtree(old)
