"""Where a render's memory goes, before and after the bake. The counts are exact, and the bytes an estimate."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bpy.types import Object

from ..blender import bulk

# The bytes that Blender and Cycles together take for each. Normals that differ between corners cost much.
_TRIANGLE, _TRIANGLE_WITH_CORNERS, _POINT = 240, 660, 170
_MOST_NAMED = 5
_LEAST_NAMED = 1 << 20


@dataclass(frozen=True)
class Item:
    kind: str
    full: int  # triangles, bytes of texels, or points
    baked: int
    size: int  # the bytes of each


class Memory:
    """Of one chunk. A later note about an object or an image replaces an earlier one."""

    def __init__(self) -> None:
        self._objects: dict[str, Item] = {}
        self._images: dict[str, Item] = {}

    def note_mesh(self, obj: Object, full: int, baked: int) -> None:
        if any(each.show_render and each.type in ("SUBSURF", "MULTIRES") for each in obj.modifiers):
            self._objects[obj.name_full] = Item("subdivision", full, baked, _TRIANGLE_WITH_CORNERS)
        else:
            size = _TRIANGLE_WITH_CORNERS if bulk.mesh_of(obj).normals_domain == "CORNER" else _TRIANGLE
            self._objects[obj.name_full] = Item("meshes", full, baked, size)

    def note_cloud(self, name: str, full: int, baked: int) -> None:
        self._objects[name] = Item("points", full, baked, _POINT)

    def note_image(self, name: str, full: int, baked: int) -> None:
        self._images[name] = Item("textures", full, baked, 1)

    def triangles(self) -> dict[str, int]:
        items = [each for each in self._objects.values() if each.kind != "points"]
        return {"full": sum(each.full for each in items), "baked": sum(each.baked for each in items)}

    def by_kind(self) -> dict[str, dict[str, int]]:
        found = {kind: {"full": 0, "baked": 0} for kind in ("meshes", "subdivision", "textures", "points")}
        for each in (*self._objects.values(), *self._images.values()):
            found[each.kind]["full"] += each.full * each.size
            found[each.kind]["baked"] += each.baked * each.size
        return found

    def largest_whole(self, objects: Mapping[str, str], images: Mapping[str, str]) -> list[dict[str, Any]]:
        """Those that the bake has not made smaller, with the reasons that it has by name."""
        found = [
            (size, name, reasons.get(name, "the picture needs its detail"))
            for items, reasons in ((self._objects, objects), (self._images, images))
            for name, each in items.items()
            if each.baked == each.full and (size := each.full * each.size) >= _LEAST_NAMED
        ]
        return [{"name": name, "bytes": size, "why": why} for size, name, why in sorted(found)[::-1][:_MOST_NAMED]]
