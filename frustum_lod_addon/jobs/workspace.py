"""Write files whole or not at all."""

import glob
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..core import InputError

_ABANDONED_SECONDS = 3600


def is_writable(folder: Path) -> bool:
    """Whether we may write there. A folder marked read-only is respected even by a user who could override that."""
    return os.access(folder, os.W_OK) and bool(folder.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH))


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
        with tempfile.TemporaryDirectory(prefix=prefix, dir=target.parent, ignore_cleanup_errors=True) as folder:
            yield Path(folder)
    except OSError as error:
        raise InputError(f"{target}: cannot be written ({error.strerror or error})") from None


def _sweep(folder: Path, prefix: str) -> None:
    """Delete the old scratch folders that killed processes have left behind."""
    for old in folder.glob(glob.escape(prefix) + "*"):
        with suppress(OSError):
            if time.time() - max(path.stat().st_mtime for path in (old, *old.iterdir())) > _ABANDONED_SECONDS:
                shutil.rmtree(old)
