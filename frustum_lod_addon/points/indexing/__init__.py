"""Make the COPC index of some point files, or find the one that they have."""

import hashlib
import json
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ...core import InputError
from ...jobs import workspace
from ...jobs.processes import Job
from ...jobs.progress import Progress, part, silent
from .. import copc, readers

_SUFFIX = ".copc.laz"


def sources_among(paths: Sequence[Path]) -> list[Path]:
    """Each file once. Selecting a whole folder also selects the indexes that we made of it, and those are dropped."""
    if not paths:
        raise InputError("No point cloud files were given")
    unique = sorted({path.resolve(): path.absolute() for path in paths}.values())
    for path in unique:
        with readers.blaming(path):
            readers.check(path)
    names = {path.name for path in unique}
    return [path for path in unique if (first := _made_from(path).get("first")) not in names or first == path.name]


def place_for(sources: Sequence[Path], cache: Path) -> tuple[Path, bool]:
    """Where the index is or belongs, and whether it is ready."""
    first = sources[0]
    if len(sources) == 1 and copc.is_copc(first):
        return first, True
    name = first.name + (f"+{len(sources) - 1}.{_digest([path.name for path in sources])[:8]}" if sources[1:] else "")
    beside, cached = first.with_name(name + _SUFFIX), cache / f"{name}.{_digest(str(first.parent))[:8]}{_SUFFIX}"
    for place in (beside, cached):
        if is_current(place, sources):
            return place, True
    is_free = not beside.exists() or bool(_made_from(beside))
    return (beside if is_free and workspace.is_writable(first.parent) else cached), False


def is_current(index: Path, sources: Sequence[Path]) -> bool:
    return _made_from(index) == _fingerprint(sources)


def write(sources: Sequence[Path], target: Path, progress: Progress = silent, metric: bool = False) -> None:
    """With `metric`, a source in degrees is refused before any work is done."""
    from . import building, encoding, spilling, writing

    if target.exists() and any(target.samefile(source) for source in sources):
        raise InputError(f"{target}: is one of the sources, which are never modified")
    fingerprint = _fingerprint(sources)
    with workspace.beside(target) as folder:
        spills = spilling.spill(sources, folder, part(progress, 0, 0.3), metric)
        plan = encoding.Encoding(spills)
        with (folder / "index").open("w+b") as file:
            writer = writing.Writer(file, plan, fingerprint)
            building.build(plan, spills, folder, writer, part(progress, 0.3, 1))
            writer.finish()
        (folder / "index").replace(target)


def start(sources: Sequence[Path], target: Path) -> Job:
    """Index for a scene, in another process."""
    command = [sys.executable, "-P", "-m", "frustum_lod_addon.points.indexing"]
    return Job(command, {"sources": [str(path) for path in sources], "target": str(target)})


def _fingerprint(sources: Sequence[Path]) -> dict[str, object]:
    states = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in sources]
    return {"format": copc.FORMAT, "first": sources[0].name, "sources": _digest(states)}


def _made_from(path: Path) -> dict[str, object]:
    """Empty for any file but a whole index of ours."""
    with suppress(InputError):
        if copc.is_copc(path):
            return copc.Copc(path).made_from
    return {}


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
