"""The files on disk that a render of the open file reads. Blender lists their paths, but not who holds each."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy

from . import nodes, versions

_TILE = re.compile(r"<UDIM>|<UVTILE>")
_LAST_NUMBER = re.compile(r"\d+(?=\D*$)")


@dataclass(frozen=True)
class Reference:
    owner: Any
    field: str
    is_sequence: bool = False
    patterns: tuple[str, ...] = ()  # for a folder, of what is read in it

    @property
    def is_folder(self) -> bool:
        return bool(self.patterns)

    @property
    def text(self) -> str:
        return getattr(self.owner, self.field)

    @property
    def path(self) -> Path:
        return _absolute(self.text, self.owner.id_data)

    def files(self) -> list[Path]:
        """Those that exist."""
        path = self.path
        if self.is_folder:
            found = [each for pattern in self.patterns for each in path.glob(pattern)]
        elif _TILE.search(path.name):
            found = list(path.parent.glob(_TILE.sub("*", glob.escape(path.name))))
        elif self.is_sequence:
            frames = (each for each in path.parent.glob("*") if each.suffix == path.suffix)
            found = [each for each in frames if _LAST_NUMBER.sub("", each.stem) == _LAST_NUMBER.sub("", path.stem)]
        else:
            found = _views_of(path, self.owner)
        found = [each for each in found if each.is_file()]
        is_image = isinstance(self.owner, bpy.types.Image)
        return found + [tx for each in found if is_image for tx in texture_caches_of(each)]

    def point_to(self, path: str) -> None:
        setattr(self.owner, self.field, path)


class _Input:
    """Of a Geometry Nodes modifier."""

    def __init__(self, modifier: Any, name: str) -> None:
        self.id_data, self._of = modifier.id_data, (modifier, name)

    @property
    def value(self) -> str:
        return versions.get_input(*self._of)

    @value.setter
    def value(self, text: str) -> None:
        versions.set_input(*self._of, text)


def references() -> Iterator[Reference]:
    every = (*_of_data(), *_of_nodes(), *_of_modifiers(), *_of_imports(), *_of_strips())
    return (each for each in every if each.text not in ("", "<builtin>"))


def stamps(home: Path | None) -> list[tuple[str, int, int]]:
    """The size and time of each file that a render may read. Disk caches lie beside `home` and its libraries."""
    read = {path for each in references() for path in each.files()}
    read |= {Path(os.path.normpath(each)) for each in (*bpy.utils.blend_paths(absolute=True), os.getenv("OCIO", "."))}
    blends = [home, *(_absolute(each.filepath, each) for each in bpy.data.libraries)]
    read |= {path for blend in blends if blend for path in caches_of(blend).glob("*")}
    return [(str(each), each.stat().st_size, each.stat().st_mtime_ns) for each in sorted(read) if each.is_file()]


def texture_caches_of(image: Path) -> list[Path]:
    """Cycles streams the image from these."""
    return list(image.parent.glob(f"blender_tx/{glob.escape(image.name)}*.tx"))


def caches_of(blend: Path) -> Path:
    """The folder in which Blender looks for the disk caches of a file's simulations."""
    return blend.with_name(f"blendcache_{blend.stem}")


def make_unlisted_absolute(folder: Path) -> None:
    """Saving elsewhere remaps only the paths that Blender lists: no plain text, and in Blender 4 no simulation's."""
    listed = set(bpy.utils.blend_paths())
    folders = (each for each in references() if each.is_folder)
    unlisted = [each for each in folders if not any(other.startswith(each.text) for other in listed)]
    for each in (each for each in (*unlisted, *_of_imports()) if each.text.startswith("//")):
        path = bpy.path.abspath(each.text, start=str(folder), library=each.owner.id_data.library)
        if each.is_folder or os.path.exists(path):  # noqa: PTH110
            each.point_to(os.path.normpath(path) + os.sep * each.text.endswith(("/", "\\")))


def unread() -> set[Path]:
    """Where texts and appended data came from. The file names those, but has what it needs of them."""
    origins: list[Any] = [(block.library_weak_reference, block) for block in bpy.data.user_map()]
    origins += [(text, text) for text in bpy.data.texts]
    return {_absolute(origin.filepath, block) for origin, block in origins if origin}


def _absolute(path: str, block: Any) -> Path:
    # A file that was saved on Windows has its separators.
    path = bpy.path.abspath(bpy.path.native_pathsep(path), library=block.library)
    return Path(os.path.normpath(path))


def _views_of(path: Path, owner: Any) -> list[Path]:
    """A stereo picture may have a file for each eye."""
    if not getattr(owner, "use_multiview", False):
        return [path]
    suffixes = {view.file_suffix for scene in bpy.data.scenes for view in scene.render.views}
    stems = {path.stem.removesuffix(each) for each in suffixes}
    return [path, *(path.with_stem(stem + each) for stem in stems for each in suffixes)]


def _of_data() -> Iterator[Reference]:
    data = bpy.data
    kinds: list[Any] = [data.images, data.movieclips, data.volumes, data.cache_files, data.fonts, data.sounds]
    for block in (block for kind in kinds for block in kind if block.users):
        source = getattr(block, "source", "")
        if not (getattr(block, "packed_file", None) or source in ("GENERATED", "VIEWER")):
            yield Reference(block, "filepath", source == "SEQUENCE" or getattr(block, "is_sequence", False))
        yield from (Reference(layer, "filepath") for layer in getattr(block, "layers", ()))
    for camera in data.cameras:
        if camera.type == "CUSTOM" and getattr(camera, "custom_mode", "") == "EXTERNAL":
            yield Reference(camera, "custom_filepath")


def _of_nodes() -> Iterator[Reference]:
    data = bpy.data
    owners: list[Any] = [*data.materials, *data.lights, *data.worlds]
    for tree in filter(None, [*data.node_groups, *(owner.node_tree for owner in owners)]):
        for node in tree.nodes:
            if node.type in ("TEX_IES", "SCRIPT") and node.mode == "EXTERNAL":
                yield Reference(node, "filepath")
            sockets = (each for each in node.inputs if each.bl_idname == "NodeSocketStringFilePath")
            yield from (Reference(each, "default_value") for each in sockets if not each.is_linked)


def _of_modifiers() -> Iterator[Reference]:
    modifiers: list[Any] = [each for obj in bpy.data.objects for each in obj.modifiers]
    for modifier in modifiers:
        if modifier.type == "MESH_CACHE" or (modifier.type == "MULTIRES" and modifier.is_external):
            yield Reference(modifier, "filepath")
        elif modifier.type == "OCEAN" and modifier.is_cached:
            yield Reference(modifier, "filepath", patterns=("*.exr",))
        elif modifier.type == "FLUID" and modifier.fluid_type == "DOMAIN":
            kinds = ("config", "data", "guiding", "mesh", "noise", "particles")
            yield Reference(modifier.domain_settings, "cache_directory", patterns=tuple(f"{each}/*" for each in kinds))
        elif modifier.type == "NODES":
            yield from bakes_of(modifier)
        cache = getattr(getattr(modifier, "particle_system", modifier), "point_cache", None)
        if cache and cache.use_external:
            yield Reference(cache, "filepath", patterns=("*.bphys",))


def _of_imports() -> Iterator[Reference]:
    """The path of an Import node may come from any text in its modifier."""
    found: dict[Any, Reference] = {}
    by_group = defaultdict(list)
    for modifier in (each for obj in bpy.data.objects for each in nodes.modifiers_of(obj) if each.node_group):
        by_group[modifier.node_group].append(modifier)
    for group, modifiers in by_group.items():
        inner = list(nodes.within(group))
        if any(node.bl_idname.startswith("GeometryNodeImport") for node in inner):
            items = group.interface.items_tree
            texts = [i for i in items if getattr(i, "socket_type", "") == "NodeSocketString" and i.in_out == "INPUT"]
            found |= {(own, each): Reference(_Input(own, each.name), "value") for own in modifiers for each in texts}
            found |= {node: Reference(node, "string") for node in inner if node.bl_idname == "FunctionNodeInputString"}
            sockets = (each for node in inner for each in node.inputs if each.bl_idname == "NodeSocketString")
            found |= {each: Reference(each, "default_value") for each in sockets if not each.is_linked}
    return (each for each in found.values() if each.path.is_absolute())


def bakes_of(modifier: Any) -> Iterator[Reference]:
    """Where a Geometry Nodes modifier may have baked to disk."""
    if modifier.bake_directory:
        yield Reference(modifier, "bake_directory", patterns=("*/meta/*", "*/blobs/*"))
    for bake in (bake for bake in modifier.bakes if bake.use_custom_path and bake.directory):
        yield Reference(bake, "directory", patterns=("meta/*", "blobs/*"))


def _of_strips() -> Iterator[Reference]:
    for strip in (strip for scene in bpy.data.scenes for strip in versions.strips_of(scene)):
        if strip.type == "MOVIE":
            yield Reference(strip, "filepath")
        elif strip.type == "IMAGE":
            views = (view for each in strip.elements for view in _views_of(Path(each.filename), strip))
            yield Reference(strip, "directory", patterns=tuple(glob.escape(each.name) for each in views))
