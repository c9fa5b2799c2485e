"""The share of each image's width that its closest use needs."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from typing import Any

import bpy
import numpy as np
from bpy.types import Image, Material, Mesh, Object

from ...blender import attributes, bulk, shading
from ...core.arrays import Array, weighted_quantile
from ...levels import eligibility
from ..shots import is_modified
from ..study import Study
from . import uses
from .uses import Use, Whole

# A texel may be this many times the pixel error wide: two thirds of a pixel, by default.
_TEXEL_PER_ERROR = 8 / 3
# This share of a surface may be stretched more than the rest: artists give undersides and insides fewer texels.
_STRETCHED = 0.25
# A surface within that share of all that an image covers, as a handle is, may get this much of what it needs.
_MINOR_SURFACE = 0.5
_MOST_TRIANGLES = 4000
# These keep the UVs about as dense as they are. A pose may stretch them, up to this factor.
_POSING, _POSE_STRETCH = {"ARMATURE", "SUBSURF", "MULTIRES", "CORRECTIVE_SMOOTH", "WEIGHTED_NORMAL"}, 1.25


@dataclass(frozen=True, eq=False)
class Surface:
    """The faces of one mesh that have one material."""

    mesh: Mesh
    slot: int
    use: Use
    scales: Array  # for each chunk, the most pixels that a unit of the mesh covers


class Demand:
    def __init__(self, study: Study) -> None:
        self._study, self._uses, self._steps = study, cache(uses.of), cache(_uv_steps)
        self.surfaces: dict[Image, list[Surface]] = defaultdict(list)
        self.whole: dict[Image, Whole] = {}
        reader = study.reader
        self._scales = np.array([shot.scales for shot in study.shots])
        materials = {
            row: result.materials if (result := reader.results.get(obj)) else bulk.materials_of(obj)
            for row, obj in enumerate(reader.objects)
            if obj in study.used
        }
        for row, slots in materials.items():
            self._add(row, slots)
        for image in (image for image in bpy.data.images if image in study.used):
            if why := self._reason_against(image):
                self.whole[image] = why
        self.surfaces = {image: found for image, found in self.surfaces.items() if image not in self.whole}

    def shares(self, image: Image, size: tuple[int, int]) -> Array:
        """For each chunk, the share of the image's width and height that it needs. It may be over 1."""
        alike: dict[Any, Array] = defaultdict(lambda: np.zeros(len(self._study.shots)))
        for surface in self.surfaces[image]:
            key = surface.mesh, surface.slot, surface.use
            alike[key] = np.maximum(alike[key], surface.scales.clip(max=1e12))
        needs, pixels = np.zeros((2, len(self._study.shots), len(alike)))
        for number, ((mesh, slot, use), scales) in enumerate(alike.items()):
            steps, area = self._steps(mesh, slot, use.uv_map)
            if len(steps):
                texels = np.linalg.svd(np.diag(size) @ use.mapping @ steps, compute_uv=False)[:, 1]
                needs[:, number] = use.sharpness * scales / max(float(np.quantile(texels, _STRETCHED)), 1e-30)
                pixels[:, number] = area * scales**2
        typical = [weighted_quantile(*each, 1 - _STRETCHED) for each in zip(needs, pixels, strict=True)]
        needed = np.maximum(typical, _MINOR_SURFACE * needs.max(axis=1))
        return needed / (_TEXEL_PER_ERROR * self._study.settings.render_pixel_error)

    def _add(self, row: int, slots: tuple[Any, ...]) -> None:
        found = [(slot, *each) for slot, material in enumerate(slots) if material for each in self._uses(material)]
        if not found:
            return
        obj = self._study.reader.objects[row]
        mesh, stretch = self._shown_by(obj)
        scales = self._scales[:, row] * stretch
        for slot, image, use in found:
            if isinstance(use, Whole):
                self.whole[image] = use
            elif mesh is None:
                self.whole[image] = Whole.SIZE_UNKNOWN
            else:
                self.surfaces[image].append(Surface(mesh, slot, use, scales))

    def _shown_by(self, obj: Object) -> tuple[Mesh | None, float]:
        """The mesh whose UVs the object shows, or None if that is not known, and how far they may be stretched."""
        reader = self._study.reader
        if obj.type != "MESH" or eligibility.for_changing_in_bake(obj, self._study.dependencies):
            return None, 1
        if obj in reader.results and obj not in reader.changing:
            return reader.results[obj].mesh, 1
        if any(modifier.show_render and modifier.type not in _POSING for modifier in obj.modifiers):
            return None, 1
        return bulk.mesh_of(obj), _POSE_STRETCH if is_modified(obj) or eligibility.of_object(obj) else 1

    def _reason_against(self, image: Any) -> Whole | None:
        if image.source not in ("FILE", "TILED") or image.use_multiview:
            return Whole.NOT_ONE_FILE
        if not image.colorspace_settings.name:
            return Whole.NO_COLOUR_SPACE
        readers = self._readers(image)
        holders = {user for material in readers for user in self._users(material)}
        # A mesh holds its levels, and those have its materials.
        owners = {user for mesh in holders if isinstance(mesh, Mesh) for user in self._users(mesh)}
        if not (
            all(isinstance(each, Material) for each in readers)
            and all(isinstance(each, Mesh | Object) for each in holders)
            and all(isinstance(each, Object | Mesh | bpy.types.Key) for each in owners)
        ):
            return Whole.OTHER_USER
        return Whole.WOULD_BE_RENAMED if self._study.dependencies.would_be_renamed(image) else None

    def _readers(self, block: Any) -> set[Any]:
        """Its users, where those of a shader's node group count in place of the group."""
        users = self._users(block)
        groups = {user for user in users if isinstance(user, bpy.types.ShaderNodeTree)}
        return (users - groups).union(*map(self._readers, groups))

    def _users(self, block: Any) -> set[Any]:
        return (self._study.relations.users.get(block, set()) & self._study.used) - {block}


def _uv_steps(mesh: Mesh, slot: int, uv_map: str) -> tuple[Array, float]:
    """For triangles drawn evenly by area, how the UVs change along two unit directions, as (n, 2, 2). And that area."""
    corners = bulk.read(mesh.loop_triangles, "loops", np.int32, 3)
    slots = bulk.read(mesh.loop_triangles, "material_index", np.int32).clip(max=max(len(mesh.materials) - 1, slot))
    corners = corners[slots == slot]
    points = bulk.positions(mesh)[bulk.corner_vertices(mesh)[corners]].astype(np.float64)
    edges = np.nan_to_num(points[:, 1:] - points[:, :1])
    totals = np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1).cumsum()
    if not totals.any():
        return np.empty((0, 2, 2)), 0.0
    area = totals[-1] / 2
    layer: Any = mesh.attributes.get(uv_map or shading.default_names(mesh)[0])
    if not layer or (layer.data_type, layer.domain) != ("FLOAT2", "CORNER"):
        return np.zeros((1, 2, 2)), area
    rows = np.searchsorted(totals, (np.arange(_MOST_TRIANGLES) + 0.5) / _MOST_TRIANGLES * totals[-1])
    uvs = np.nan_to_num(attributes.read(layer)[corners[rows]])
    in_plane = np.linalg.qr(edges[rows].transpose(0, 2, 1), mode="r")
    return (uvs[:, 1:] - uvs[:, :1]).transpose(0, 2, 1) @ np.linalg.pinv(in_plane), area
