"""Make the folder of a bake hold all that its render reads, so that it can be moved. This runs in the worker."""

import hashlib
import importlib.util
import os
import shutil
from pathlib import Path
from typing import Any

import bpy

from ..bake import outputs, warnings
from ..bake.open_copy import OpenCopy
from ..blender import external_files, files, stored
from ..blender.dependencies import name_clashes
from ..blender.external_files import Reference
from ..blender.relations import Relations
from ..jobs.progress import Progress
from . import colour_config, job_template

_USD_LAYERS = (".usd", ".usda", ".usdc")
_RENAMED = '"{}" shares its name, so it or its namesake has another in the job, and in Cryptomatte. Rename one of them'


def complete(target: Path, baked: list[dict[str, Any]], progress: Progress) -> list[str]:
    """Returns warnings. The template is written last, so a template means that the folder is whole."""
    left_out, renamed = set[Path](), set[str]()
    for number, path in enumerate(Path(entry["path"]) for entry in baked):
        progress(number / len(baked), f"Gathering the files of {path.name}")
        scene = files.open_scene(path)
        renamed |= {each.name_full for each in name_clashes(scene, Relations().reached_from([scene]))}
        _do_without_libraries(scene, path)
        for reference in (references := list(external_files.references())):
            _bring_in(reference, target)
        # Nodes may put a file's path together from a folder's.
        typed = (each for each in references if not (each.is_folder or isinstance(each.owner, bpy.types.ID)))
        left_out |= {each.path for each in typed if each.path.is_dir()}
        outputs.write_into(scene, f"{target.stem}_render")
        # A task that is killed would leave an empty file, which its next try would take for a finished one.
        scene.render.use_placeholder = False
        files.save_copy(path)
        named = (Path(os.path.normpath(each)) for each in bpy.utils.blend_paths(absolute=True))
        left_out |= {each for each in named if each.is_file() and not each.is_relative_to(target.parent)}
    config, missing = colour_config.bring_in(target.with_name(f"{target.stem}_files") / "ocio")
    is_one_task = scene.render.is_movie_format or any(warnings.unbaked_simulations(scene))
    job_template.write(target, baked, is_one_task, config)
    left_out = (left_out - external_files.unread()) | missing
    found = [f"Not in the job's folder, so the farm needs it too: {path}" for path in sorted(left_out)]
    return found + [_RENAMED.format(name) for name in sorted(renamed)]


def _do_without_libraries(scene: Any, path: Path) -> None:
    """A library holds the paths of its own files, and those can be changed only in a local copy."""
    if bpy.data.libraries:
        blocks = [block for block in bpy.data.user_map() if not (stored.is_local(block) or block.is_missing)]
        (copy := OpenCopy(scene)).make_local(blocks)
        copy.disk_caches.copy(copy.objects, None, path)
        # What is missing renders otherwise than what is not there at all.
        broken = {block.library for block in bpy.data.user_map() if block.is_missing and block.users}
        bpy.data.batch_remove(set(bpy.data.libraries) - broken)


def _bring_in(reference: Reference, target: Path) -> None:
    home, path = target.parent, reference.path
    if not (sources := reference.files()):
        return
    folder = path if reference.is_folder else path.parent
    if folder == home / f"{target.stem}_textures":
        inside = folder
    else:
        # Files of different folders may have the same name.
        digest = hashlib.sha256(os.fsencode(folder)).hexdigest()[:8]
        inside = home / f"{target.stem}_files" / f"{folder.name[:40]}-{digest}"
        for source in sources:
            _copy(source, inside / source.relative_to(folder))
            if source.suffix.lower() in _USD_LAYERS:
                _bring_in_layers(source, inside)
    reference.point_to(f"//{inside.relative_to(home).as_posix()}/{'' if reference.is_folder else path.name}")


def _bring_in_layers(source: Path, folder: Path) -> None:
    """A USD file may name others. Blender's own USD library copies those, and rewrites their paths."""
    if hasattr(bpy.utils, "expose_bundled_modules"):
        bpy.utils.expose_bundled_modules()
    if importlib.util.find_spec("pxr"):
        importlib.import_module("pxr.UsdUtils").LocalizeAsset(str(source), str(folder))


def _copy(source: Path, copy: Path) -> None:
    """Chunks share their files. A copy gets the time of its source last, and not its permissions."""
    old, new = source.stat(), copy.stat() if copy.exists() else None
    if not new or (new.st_size, new.st_mtime_ns) != (old.st_size, old.st_mtime_ns):
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, copy)
        os.utime(copy, ns=(old.st_atime_ns, old.st_mtime_ns))
