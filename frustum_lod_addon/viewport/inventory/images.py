"""Which shapes show which images, and how large."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from bpy.types import Depsgraph

from ...blender import bulk, nodes
from ...core.arrays import Array
from ...textures import density, uses
from ...textures.smaller import Original
from ...textures.uses import Use
from .layouts import Shape
from .measures import Objects
from .parts import ViewportParts

# No probe checks the viewport, so far less of a surface than in a bake may be stretched more than the rest.
_STRETCHED = 0.05
_PLAIN_UVS = np.identity(3)[:2]


class Images:
    """It has a row for each image, and a *pair* for each shape that shows one."""

    def __init__(
        self, objects: Objects, parts: ViewportParts, depsgraph: Depsgraph, by_plain_uvs: bool, before: "Images | None"
    ) -> None:
        self._parts, self._by_plain_uvs, self._finder = parts, by_plain_uvs, objects.finder
        self._reaches: dict[tuple[Any, ...], float] = {}
        self._known = before._reaches if before else {}
        self._steps = cache(lambda *surface: density.uv_triangles(*surface)[1])
        uses_of, is_animated = cache(_uses_of), cache(_is_animated)
        longest = defaultdict[tuple[int, Any], float](float)
        self.of_shapes: Array = np.zeros(parts.shape_count, bool)  # its stand-in can show other materials
        self.in_materials: dict[Any, set[Any]] = {}
        for number, shape, mesh, key in self._surfaces(objects, depsgraph, uses_of):
            for slot, material in enumerate(shape.materials):
                for use in uses_of(material):
                    reach = self._reach(mesh, key, slot, use) if mesh and not is_animated(material) else math.inf
                    longest[number, use.image] = max(longest[number, use.image], reach)
                    self.in_materials.setdefault(material, set()).add(use.image)
                    self.of_shapes[number] |= reach < math.inf
        rows = {image: row for row, image in enumerate(dict.fromkeys(image for _, image in longest))}
        by_image = defaultdict(list)
        for use in (use for material in self.in_materials for use in uses_of(material)):
            by_image[use.image].append(use)
        self.images = list(rows)
        self.originals = [Original.of(image, uses.alpha_of(by_image[image])) for image in rows]
        pairs = [(number, rows[image]) for number, image in longest]
        self.pair_shapes, self.pair_images = np.array(pairs, np.int64).reshape(-1, 2).T
        self.pair_reaches = np.array(list(longest.values()))  # the image's side, in the shape's own units
        self.of_objects: Array = np.bincount(parts.owners, self.of_shapes[parts.shapes], parts.object_count) > 0
        del self._known, self._steps

    def _surfaces(self, objects: Objects, depsgraph: Depsgraph, uses_of: Any) -> Iterator[tuple[int, Shape, Any, str]]:
        """The number of each shape with images, the shape, and where that is known, its mesh with the fingerprint."""
        table, measures, parts = objects.table, objects.measures, self._parts
        rows = np.flatnonzero((table.meshes != 0) & objects.visibility.shown).tolist()
        own = ((row, parts.shape_of(row, depsgraph)) for row in rows)
        for number, shape in (*own, *enumerate(parts.layouts.shapes, parts.object_count)):
            if not any(map(uses_of, shape.materials)):
                continue
            source, mesh = shape.source, shape.mesh
            if getattr(source.data, "is_editmode", False):
                yield number, shape, None, ""
                continue
            if number < parts.object_count and measures.is_character[number]:
                character = measures.characters[number]
                yield number, shape, source.data if character.stack.only_moves else None, character.key
                continue
            # A copy of the result of modifiers lacks their generated coordinates.
            if not mesh and (shape.tile or (shape.chain >= 0 and not self._finder.needs_of(shape.materials).generated)):
                mesh = bulk.drawn_mesh(source, depsgraph)
            yield number, shape, mesh, self._finder.fingerprint_of(source, mesh) if mesh else ""

    def _reach(self, mesh: Any, fingerprint: str, slot: int, use: Use) -> float:
        if use.mapping is None or not use.has_mipmaps:
            return math.inf
        found = 0.0
        for uv_map, mapping in ((use.uv_map, use.mapping), ("", _PLAIN_UVS))[: 1 + self._by_plain_uvs]:
            if (key := (fingerprint, slot, uv_map, mapping.tobytes())) not in self._known:
                steps = self._steps(mesh, slot, uv_map)
                # Without UVs, it shows the one texel in its corner.
                is_unmapped = not mesh.attributes.get(uv_map) if uv_map else not mesh.uv_layers
                self._known[key] = math.inf if is_unmapped else _reach_of(steps, mapping)
            self._reaches[key] = self._known[key]
            found = max(found, self._known[key])
        return found


def _reach_of(steps: Array, mapping: Array) -> float:
    """Faces that each take their colour from one spot, as from a palette, need that very texel."""
    if not len(steps):
        return 0.0
    is_spot = np.abs(np.linalg.det(mapping[:, :2] @ steps)) < 1e-12
    return math.inf if is_spot.mean() > _STRETCHED else density.reach(steps, mapping, _STRETCHED)


def _uses_of(material: Any) -> list[Use]:
    return uses.of(material.node_tree) if material else []


def _is_animated(material: Any) -> bool:
    """Its Mapping may be, and a copy would not follow a change of its drivers."""
    return bool(material.animation_data) or any(
        node.id_data.animation_data for node in nodes.within(material.node_tree)
    )
