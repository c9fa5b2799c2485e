"""Results on disk, by a strong hash of all that they depend on. The least recently used go first."""

import hashlib
import io
import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from ..core.arrays import Array
from .triangles import Attribute, Triangles

MOST_BYTES = 4 << 30
# Raise it whenever the same mesh would get other levels or errors.
_VERSION = 9
_NAME = re.compile(r"[0-9a-f]{32}[\w-]*\.[a-z]+")


def key_of(facts: Any, arrays: Mapping[str, Array]) -> str:
    layout = [(name, values.shape, values.dtype.str) for name, values in arrays.items()]
    digest = hashlib.sha256(repr((_VERSION, facts, layout)).encode())
    for values in arrays.values():
        digest.update(np.ascontiguousarray(values).data)
    return digest.hexdigest()


class Cache:
    """A file that is missing, damaged or cannot be written only costs the work again."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def read_facts(self, key: str) -> Any:
        with suppress(OSError, ValueError):
            return json.loads(self.read(f"{key}.json"))
        return None

    def write_facts(self, key: str, facts: Any) -> None:
        self.write(f"{key}.json", json.dumps(facts).encode())

    def read_mesh(self, name: str) -> Triangles | None:
        with suppress(OSError, ValueError, EOFError):
            file = io.BytesIO(self.read(f"{name}.mesh"))
            layout = json.loads(file.readline())
            positions, indices, *values = (np.load(file) for _ in range(2 + len(layout)))
            pairs = zip(layout, values, strict=True)
            attributes = {name: Attribute(domain, kind, each, read) for (name, domain, kind, read), each in pairs}
            return Triangles(positions, indices, attributes)
        return None

    def write_mesh(self, name: str, mesh: Triangles) -> None:
        file = io.BytesIO()
        layout = [(name, each.domain, each.data_type, each.is_read) for name, each in mesh.attributes.items()]
        file.write(json.dumps(layout).encode() + b"\n")
        for values in (mesh.positions, mesh.indices, *(each.values for each in mesh.attributes.values())):
            np.save(file, values)
        self.write(f"{name}.mesh", file.getvalue())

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
