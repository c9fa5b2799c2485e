"""Files that can be made again, in a folder of bounded size. The least recently used go first."""

import hashlib
import json
import os
import re
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Any

MOST_BYTES = 4 << 30
_NAME = re.compile(r"[0-9a-f]{32}[\w-]*\.[a-z]+")


class DiskCache:
    """A file that is missing, damaged or cannot be written only costs the work again."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def read_facts(self, key: str) -> Any:
        with suppress(OSError, ValueError):
            return json.loads(self.read(f"{key}.json"))
        return None

    def write_facts(self, key: str, facts: Any) -> None:
        self.write(f"{key}.json", json.dumps(facts).encode())

    def trim(self) -> None:
        """The folder may hold the user's files too. Ours are named by a hash, and begin with their checksum."""
        with suppress(OSError):
            named = [(each.stat(), each.name) for each in os.scandir(self._folder) if _NAME.fullmatch(each.name)]
            named.sort(key=lambda each: -each[0].st_mtime)
            for total, (_, name) in zip(accumulate(stat.st_size for stat, _ in named), named, strict=True):
                if total > MOST_BYTES and _has_checksum(self._folder / name):
                    (self._folder / name).unlink(missing_ok=True)

    def read(self, name: str) -> bytes:
        """Raises OSError if it is missing, and ValueError if it is damaged."""
        content = (self._folder / name).read_bytes()
        if hashlib.sha256(content[32:]).digest() != content[:32]:
            raise ValueError(f"{name} is damaged")
        with suppress(OSError):
            os.utime(self._folder / name)
        return content[32:]

    def write(self, name: str, content: bytes) -> None:
        """The checksum makes a half-written file as good as none."""
        with suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            (self._folder / name).write_bytes(hashlib.sha256(content).digest() + content)


def _has_checksum(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(32) == hashlib.file_digest(file, "sha256").digest()
    return False
