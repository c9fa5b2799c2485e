"""Results on disk, by a strong hash of all that they depend on."""

import hashlib
import io
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..jobs.disk_cache import DiskCache
from .triangles import Attribute, Triangles

# Raise it whenever the same mesh would get other levels or errors.
_VERSION = 9


def key_of(facts: Any, arrays: Mapping[str, Array]) -> str:
    layout = [(name, values.shape, values.dtype.str) for name, values in arrays.items()]
    digest = hashlib.sha256(repr((_VERSION, facts, layout)).encode())
    for values in arrays.values():
        digest.update(np.ascontiguousarray(values).data)
    return digest.hexdigest()


class Cache(DiskCache):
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
