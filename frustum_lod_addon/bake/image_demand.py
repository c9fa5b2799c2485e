"""What shows each image, how large, and which places of it."""

import math
from collections import defaultdict
from enum import Enum
from functools import cache, lru_cache
from typing import Any

import bpy
import numpy as np
from bpy.types import Light, Material, Mesh, Object, World

from ..blender import bulk, shading
from ..blender.relations import reached
from ..core.arrays import Array
from ..levels import eligibility
from ..textures import density, uses
from ..textures.uses import Use
from .study import Study

# This share of a surface may be stretched more than the rest: artists give undersides and insides fewer texels.
_STRETCHED = 0.25
_TRIANGLES, _PLACES = density.TRIANGLES, 1 << 15
_WEIGHTS = np.random.default_rng(0).dirichlet([1, 1, 1], (_TRIANGLES, _PLACES // _TRIANGLES))  # of their corners


class Whole(Enum):
    """Why an image keeps its size. The values are for people."""

    NOT_ONE_FILE = "it is generated, animated, stereo, missing, or in packed tiles"
    ALWAYS_KEEP = "it is set to Always Keep"
    NO_COLOUR_SPACE = "it has no colour space"
    OTHER_USER = "something other than a shader reads it"
    OBJECT_KEPT = "an object that shows it is left as it is"
    WOULD_BE_RENAMED = "it is linked, and a local copy of its object or material would be renamed"
    NEEDED = "the picture needs its size"


class Demand:
    def __init__(self, study: Study) -> None:
        self._study, self._triangles = study, lru_cache(256)(density.uv_triangles)
        self._rows = {obj: row for row, obj in enumerate(study.shot.objects)}
        self._uses: dict[Any, list[Use]] = defaultdict(list)
        self._surfaces: dict[Any, dict[tuple[Mesh, int, Use], list[int]]] = defaultdict(lambda: defaultdict(list))
        uses_of = cache(lambda owner: uses.of(owner.node_tree))
        for owner in (each for each in study.used if isinstance(each, Material | World | Light)):
            for use in uses_of(owner):
                self._uses[use.image].append(use)
        for obj, row in self._rows.items():
            if obj.type == "MESH" and obj in study.used:
                result = study.shot.results.get(obj)
                mesh, slots = (result.mesh, result.materials) if result else (obj.data, bulk.materials_of(obj))
                for slot, material in enumerate(slots):
                    for use in (each for each in (uses_of(material) if material else ()) if each.mapping is not None):
                        self._surfaces[use.image][mesh, slot, use].append(row)

    def reason_against(self, image: Any) -> Whole | None:
        if image.frustum_lod_keep:
            return Whole.ALWAYS_KEEP
        if image.source not in ("FILE", "TILED") or image.use_multiview or len(image.packed_files) > 1:
            return Whole.NOT_ONE_FILE
        if not image.colorspace_settings.name:
            return Whole.NO_COLOUR_SPACE
        shaders = self._users(image, through=bpy.types.ShaderNodeTree)
        if not shaders or not all(isinstance(each, Material | World | Light) for each in shaders):
            return Whole.OTHER_USER
        dependencies = self._study.dependencies
        objects = (each for each in self._shown_by(image) if isinstance(each, Object))
        if dependencies.all_scripted or any(eligibility.for_changing_images(obj, dependencies) for obj in objects):
            return Whole.OBJECT_KEPT
        return Whole.WOULD_BE_RENAMED if dependencies.would_be_renamed(image) else None

    def reach_of(self, images: list[Any]) -> dict[int, float]:
        """By row, how long the image's side is there, in that thing's own units."""
        shot, found = self._study.shot, dict[int, float]()
        for image in images:
            for (mesh, slot, use), rows in self._surfaces[image].items():
                if len(steps := self._triangles(mesh, slot, use.uv_map)[1]):
                    reach = density.reach(steps, use.mapping, _STRETCHED)
                    found |= {row: max(found.get(row, 0), reach) for row in rows}
            is_plain = all(use.mapping is not None for use in self._uses[image])
            for owner in self._shown_by(image):
                row = self._rows.get(owner, shot.world_row)
                # An image that is placed in another way is taken to span its object once.
                if not (is_plain and row in found):
                    found[row] = max(found.get(row, 0), shot.diameters[row])
            if any(map(shading.overrides_in(self._study.scene).count, self._users(image))):
                found = {row: shot.diameters[row] for row in range(shot.world_row)} | found
        for row in [row for row in found if row in shot.tiles]:
            reach, first = found.pop(row), shot.first_tile_rows[row]
            found |= dict.fromkeys(range(first, first + len(shot.tiles[row].bounds)), reach)
        return dict(sorted(found.items()))

    def reading_of(self, images: list[Any]) -> str:
        """What the alpha is taken for."""
        return uses.alpha_of(use for image in images for use in self._uses[image])

    def places_of(self, images: list[Any]) -> Array:
        """(n, 2): where in the image its surfaces look, drawn evenly by their area."""
        surfaces = sorted((each for image in images for each in self._surfaces[image]), key=lambda each: each[0].name)
        found: list[Array] = [np.empty((0, 2))]
        for mesh, slot, use in surfaces[: _PLACES // _TRIANGLES]:
            if len(corners := self._triangles(mesh, slot, use.uv_map)[0]):
                weights = _WEIGHTS[:, : math.ceil(_PLACES / _TRIANGLES / len(surfaces))]
                places = (weights @ corners).reshape(-1, 2) @ use.mapping[:, :2].T + use.mapping[:, 2]
                if use.image.source != "TILED" and use.extension != "CLIP":
                    folded = 1 - np.abs(places % 2 - 1) if use.extension == "MIRROR" else places % 1
                    places = places.clip(0, 1 - 1e-9) if use.extension == "EXTEND" else folded
                found.append(places)
        return np.concatenate(found)

    def _shown_by(self, image: Any) -> set[Any]:
        """The objects and worlds."""
        kinds = bpy.types.NodeTree | Material | Light | Mesh | bpy.types.Curve | bpy.types.Curves | bpy.types.PointCloud
        return {each for each in self._users(image, through=kinds) if isinstance(each, Object | World)}

    def _users(self, block: Any, through: Any = bpy.types.ShaderNodeTree) -> set[Any]:
        """Its users, where those of any of these kinds count in place of them."""
        users, used = self._study.relations.users, self._study.used
        found = reached(users[block] & used, lambda each: users[each] & used if isinstance(each, through) else ())
        return {each for each in found if not isinstance(each, through)}
