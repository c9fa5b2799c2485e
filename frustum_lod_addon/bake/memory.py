"""Where a render's memory goes, before and after the bake. The counts are exact, and the bytes start as an estimate."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bpy.types import Mesh, Object

from ..levels.reasons import Reason

# The bytes that Blender and Cycles together take for each. Normals that differ between corners cost much.
TRIANGLE, _TRIANGLE_WITH_CORNERS, _POINT, SEGMENT = 240, 660, 170, 250
_MOST_NAMED = 5
_LEAST_NAMED = 1 << 20

Reasons = Mapping[str, str]  # by name


@dataclass
class Item:
    kind: str
    full: int  # triangles, bytes of texels, segments of hair, or points
    baked: int
    size: int  # the bytes of each


def kind_of(obj: Object) -> str:
    is_subdivided = any(each.show_render and each.type in ("SUBSURF", "MULTIRES") for each in obj.modifiers)
    return "subdivision" if is_subdivided else "meshes"


def per_triangle(obj: Object, mesh: Mesh) -> int:
    return _TRIANGLE_WITH_CORNERS if kind_of(obj) == "subdivision" or mesh.normals_domain == "CORNER" else TRIANGLE


class Memory:
    """Of one chunk. A later note about an object or an image replaces an earlier one."""

    def __init__(self) -> None:
        self._objects: dict[str, Item] = {}
        self._images: dict[str, Item] = {}

    def note_mesh(self, obj: Object, mesh: Mesh, triangles: int, is_removed: bool) -> None:
        baked = 0 if is_removed else triangles
        self._objects[obj.name_full] = Item(kind_of(obj), triangles, baked, per_triangle(obj, mesh))

    def note(self, kind: str, name: str, count: int, size: int) -> None:
        self._objects[name] = Item(kind, count, count, size)

    def note_saving(self, kind: str, name: str, count: int) -> None:
        if item := (self._images if kind == "textures" else self._objects).get(name):
            item.baked -= count

    def note_cloud(self, name: str, full: int, baked: int) -> None:
        self._objects[name] = Item("points", full, baked, _POINT)

    def note_image(self, name: str, full: int, baked: int) -> None:
        self._images[name] = Item("textures", full, baked, 1)

    def note_streamed(self, names: list[str], total: int) -> None:
        """Cycles loads these images in part. They hold what the rest leaves of the measured total."""
        own = [self._images[name] for name in names if name in self._images]
        whole = sum(each.baked for each in own)
        left = total - (sum(each["baked"] for each in self.by_kind().values()) - whole)
        for each in own:
            each.baked = round(each.baked * min(max(left, 0) / max(whole, 1), 1))

    def triangles(self) -> dict[str, int]:
        items = [each for each in self._objects.values() if each.kind in ("meshes", "subdivision")]
        return {"full": sum(each.full for each in items), "baked": sum(each.baked for each in items)}

    def by_kind(self) -> dict[str, dict[str, int]]:
        found = {kind: {"full": 0, "baked": 0} for kind in ("meshes", "subdivision", "textures", "hair", "points")}
        for each in (*self._objects.values(), *self._images.values()):
            found[each.kind]["full"] += each.full * each.size
            found[each.kind]["baked"] += each.baked * each.size
        return found

    def figures(self, objects: Reasons, images: Reasons, measured: dict[str, int] | None) -> dict[str, Any]:
        """For the summary. `measured` has the true bytes, `full` and `baked`, to which the kinds then add up."""
        kinds, shares = self.by_kind() | {"other": {"full": 0, "baked": 0}}, {"full": 1.0, "baked": 1.0}
        for state, total in (measured or {}).items():
            # The bytes of images are known. Those of geometry vary with its attributes and its shape.
            geometry = [each for kind, each in kinds.items() if kind != "textures"]
            left, estimate = max(total - kinds["textures"][state], 0), sum(each[state] for each in geometry)
            shares[state] = min(left / max(estimate, 1), 1)
            for each in geometry:
                each[state] = round(each[state] * shares[state])
            kinds["other"][state] = max(left - estimate, 0)
        whole = [
            {"name": name, "bytes": size if name in images else round(size * shares["baked"]), "why": why}
            for size, name, why in self.largest(objects, images)
        ]
        return {"memory": kinds, "is_measured": bool(measured), "largest_whole": whole}

    def largest(self, objects: Reasons, images: Reasons, if_smaller: str = "") -> list[tuple[int, str, str]]:
        """Their bytes, names and reasons. What the bake has made smaller counts only if it is given a reason."""
        found = [
            (size, name, if_smaller if each.baked < each.full else reasons.get(name, Reason.NO_SIMPLER.value))
            for items, reasons in ((self._objects, objects), (self._images, images))
            for name, each in items.items()
            if (size := each.baked * each.size) >= _LEAST_NAMED
        ]
        return sorted((each for each in found if each[2]), reverse=True)[:_MOST_NAMED]
