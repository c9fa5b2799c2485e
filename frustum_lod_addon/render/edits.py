"""A scene that cuts other scenes together in the sequencer is baked scene by scene, into one file."""

import shutil
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy

from ..bake import frame_range
from ..bake.open_copy import OpenCopy
from ..blender import files, versions
from ..blender.external_files import caches_of
from ..jobs import workspace
from ..jobs.progress import Progress, part
from . import baking

_SEVERAL_CAMERAS = 'Scene "{}" was left whole, since its strips show it through several cameras or as an edit'


def run(source: files.Source, request: dict[str, Any], progress: Progress) -> dict[str, Any]:
    """Bake any scene. Returns the summary."""
    opened = baking.open_source(source, progress)
    edit, target = opened.scene, Path(request["target"])
    cameras = _cameras_by_scene(edit)
    shots = [(each.name, min(own)) for each, own in cameras.items() if len(own) == 1 and not _cameras_by_scene(each)]
    if not shots or edit in cameras:
        return baking.run(source, opened, request, progress)
    notes = [_SEVERAL_CAMERAS.format(each.name) for each in cameras if each.name not in dict(shots)]
    name, frames = edit.name, range(*request["frames"]) if request["frames"] else files.frames_of(edit)
    chunks = baking.Chunks(source, target, frames, request["chunk"] if request["chunk"] != baking.AUTOMATIC else None)
    found: list[dict[str, Any]] = []
    with workspace.beside(target) as scratch:
        for number, (shot, camera) in enumerate(shots):
            stage = part(progress, number / len(shots), (number + 1) / len(shots))
            own, path = replace(source, scene=shot, strip_of=(name, camera)), scratch / f"{number}.blend"
            opened = baking.open_source(own, stage)
            # A strip may be retimed, so all of its scene's frames count.
            whole = {"frames": (opened.scene.frame_start, opened.scene.frame_end + 1), "chunk": None}
            found.append(baking.run(own, opened, request | whole, stage, instead_of_target=path))
            source = replace(source, path=path, paint=None)
        entries, written = [each["files"][0] for each in found], []
        entry = max(entries, key=baking.baked_bytes) | {"checked": [row for each in entries for row in each["checked"]]}
        # The bake of one scene leaves the others whole, and says so.
        changed = {
            name for each in entries for change in each["changes"] for name in (change["name"], *change["objects"])
        }
        entry["largest_whole"] = [each for each in entry["largest_whole"] if each["name"] not in changed]
        chunks.drop_list()
        for span, path in chunks.spans_and_paths:
            _write(replace(source, scene=name), chunks, span, path)
            if caches_of(source.path).is_dir():
                shutil.copytree(caches_of(source.path), caches_of(path), dirs_exist_ok=True)
            written.append(
                entry | {"path": str(path), "frames": {"start": span[0], "end": span[-1], "step": span.step}}
            )
        summary = {
            key: {name: why for each in found for name, why in each[key].items() if name not in changed}
            for key in ("full_detail", "full_textures")
        }
        notes += [warning for each in found for warning in each["warnings"]]
        return summary | {
            "files": written,
            "list": chunks.write_list(written, scratch),
            "warnings": list(dict.fromkeys(notes)),
        }


def _cameras_by_scene(edit: Any) -> dict[Any, set[str]]:
    """The scenes that its strips show, with the names of the cameras that those choose."""
    found = defaultdict(set)
    for strip in versions.strips_of(edit) if edit.render.use_sequencer else ():
        if strip.type == "SCENE" and strip.scene and not strip.mute:
            camera = strip.scene_camera
            found[strip.scene].add("" if camera is None else camera.name)
    return found


def _write(source: files.Source, chunks: baking.Chunks, frames: range, path: Path) -> None:
    edit = source.open()
    for scene in bpy.data.scenes:
        scene.pop(files.STRIP_OF, None)
    frame_range.narrow(OpenCopy(edit), frames)
    chunks.direct_output(edit, source, path)
    files.save_copy(path)
