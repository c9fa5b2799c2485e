"""Between Blender's meshes and the arrays that are simplified."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import bpy
import numpy as np
from bpy.types import Mesh

from ..blender import attributes, bulk, shading, versions
from ..core.arrays import Array, lengths
from ..simplify.triangles import MATERIALS, NORMALS, Attribute, Triangles, taken

_MOST_VERTICES = 1.5  # for each triangle
_NO_WIRES: Array = np.empty((0, 2, 3), np.float32)


@dataclass(frozen=True)
class Layout:
    """What a level takes over from its full mesh, beside the arrays."""

    slots: int
    default_names: tuple[str, str]
    texture_space: tuple[Any, Any]

    @classmethod
    def of(cls, mesh: Mesh, texture_space_of: Mesh | None = None) -> "Layout":
        return cls(len(mesh.materials), shading.default_names(mesh), shading.texture_space(texture_space_of or mesh))


def to_arrays(mesh: Mesh, names: Iterable[str], with_shading: bool = True) -> Triangles:
    """The triangles of a mesh with these attributes, and its normals, material numbers and default UV map."""
    found = {
        name: Attribute(each.domain, each.data_type, attributes.read(each))
        for name in sorted(names)
        if (each := _attribute(mesh, name))
    }
    if with_shading and (uv := shading.default_names(mesh)[0]) and uv not in found:
        found[uv] = Attribute("CORNER", "FLOAT2", attributes.read(mesh.attributes[uv]), is_read=False)
    if with_shading and (materials := _attribute(mesh, MATERIALS)) and (numbers := attributes.read(materials)).any():
        found[MATERIALS] = Attribute("FACE", "INT", numbers)
    if with_shading and mesh.normals_domain == "POINT" and not mesh.has_custom_normals:
        found[NORMALS] = Attribute("POINT", "FLOAT_VECTOR", bulk.read(mesh.vertex_normals, "vector", np.float32, 3))
    elif with_shading and (mesh.normals_domain != "FACE" or mesh.has_custom_normals):
        found[NORMALS] = Attribute("CORNER", "FLOAT_VECTOR", bulk.read(mesh.corner_normals, "vector", np.float32, 3))
    if len(mesh.loops) == 3 * len(mesh.polygons):
        return Triangles(bulk.positions(mesh), bulk.corner_vertices(mesh).reshape(-1, 3), found)
    corners = bulk.read(mesh.loop_triangles, "loops", np.int32, 3)
    rows: dict[str, Array] = {"CORNER": corners.ravel()}
    if any(each.domain == "FACE" for each in found.values()):
        rows["FACE"] = bulk.read(mesh.loop_triangle_polygons, "value", np.int32)
    return Triangles(bulk.positions(mesh), bulk.corner_vertices(mesh)[corners], taken(found, **rows))


def defining(mesh: Mesh, names: Iterable[str]) -> tuple[dict[str, Array], Any]:
    """The arrays and other facts from which `to_arrays` follows. These are stored, and so are quick to read."""
    uv = shading.default_names(mesh)[0]
    wanted = ("position", ".corner_vert", "sharp_face", "sharp_edge", MATERIALS, NORMALS, uv, *sorted(names))
    stored = {name: each for name in wanted if (each := _attribute(mesh, name))}
    arrays = {name: attributes.read(each) for name, each in stored.items()}
    if len(mesh.loops) != 3 * len(mesh.polygons):
        arrays[".face_starts"] = bulk.read(mesh.polygons, "loop_start", np.int32)
    if "sharp_edge" in stored:
        arrays[".corner_edge"] = attributes.read(_attribute(mesh, ".corner_edge"))
    # Older versions keep custom normals out of reach, so Blender has to work them out.
    if mesh.has_custom_normals and NORMALS not in stored:
        arrays[NORMALS] = bulk.read(mesh.corner_normals, "vector", np.float32, 3)
    layout = [(each.domain, each.data_type) for each in stored.values()]
    return arrays, (bpy.app.version[:2], uv, sorted(names), layout)


def fill(mesh: Mesh, positions: Array, indices: Array) -> None:
    """Give an empty mesh these triangles, and no edges yet."""
    mesh.vertices.add(len(positions))
    attributes.write(mesh, "position", "FLOAT_VECTOR", positions)
    add_triangles(mesh, indices)


def add_triangles(mesh: Mesh, indices: Array) -> None:
    """For a mesh that has only vertices."""
    mesh.loops.add(indices.size)
    mesh.polygons.add(len(indices))
    attributes.write(mesh, ".corner_vert", "INT", indices, "CORNER")
    bulk.write(mesh.polygons, "loop_start", np.arange(0, indices.size, 3, dtype=np.int32))


def wires_of(mesh: Mesh) -> Array:
    """(n, 2, 3): the edges of no face. A viewport draws them."""
    loose = bulk.loose_edges(mesh)
    return bulk.positions(mesh)[bulk.edge_vertices(mesh)[loose]] if loose.any() else _NO_WIRES


def to_mesh(arrays: Triangles, renamed: Mapping[str, str] | None = None, wires: int = 0) -> Mesh:
    """A new mesh, with each attribute as a plain one. Its last vertices are the ends of so many loose edges."""
    mesh, count = bpy.data.meshes.new(".Frustum LOD Level"), len(arrays.positions)
    fill(mesh, arrays.positions, arrays.indices)
    if wires:
        mesh.edges.add(wires)
        bulk.write(mesh.edges, "vertices", np.arange(count - 2 * wires, count, dtype=np.int32))
    mesh.update(calc_edges=True)
    for name, each in arrays.attributes.items():
        attributes.write(mesh, (renamed or {}).get(name, name), each.data_type, each.values, each.domain)
    return mesh


def to_level(arrays: Triangles, full: Layout, deforms: bool = False, wires: Array = _NO_WIRES) -> Mesh:
    """A new mesh that shades as the full one does. Its material slots are empty."""
    arrays = arrays.with_loose(wires.reshape(-1, 3)) if len(wires) else arrays
    plain = {name: each for name, each in arrays.attributes.items() if name != NORMALS}
    mesh = to_mesh(replace(arrays, attributes=plain), wires=len(wires))
    if NORMALS in arrays.attributes:
        _set_normals(mesh, arrays, deforms)
    else:
        mesh.shade_flat()
    numbers = arrays.attributes.get(MATERIALS)
    for _ in range(max(full.slots, int(numbers.values.max()) + 1 if numbers else 1)):
        mesh.materials.append(None)
    uv, colour = full.default_names
    if uv in arrays.attributes:
        mesh.uv_layers[uv].active_render = mesh.uv_layers[uv].active = True
    if colour in arrays.attributes:
        mesh.color_attributes.default_color_name = mesh.color_attributes.active_color_name = colour
    mesh.use_auto_texspace = False
    mesh.texspace_location, mesh.texspace_size = full.texture_space
    return mesh


def to_baked_level(arrays: Triangles, full: Layout) -> Mesh:
    """The same, for a render. Normals at corners take more of its memory than a few more vertices do."""
    split = arrays.split_at_creases() if versions.HAS_FREE_NORMALS else arrays
    return to_level(split if len(split.positions) < _MOST_VERTICES * len(arrays) else arrays, full)


def area_of(mesh: Mesh) -> float:
    return float(bulk.read(mesh.polygons, "area", np.float32).sum(dtype=np.float64))


def _attribute(mesh: Mesh, name: str) -> Any:
    return mesh.attributes.get(name)


def _set_normals(mesh: Mesh, arrays: Triangles, deforms: bool) -> None:
    normals = arrays.attributes[NORMALS]
    values = normals.values / np.maximum(lengths(normals.values), 1e-9)[:, None]
    # Normals that are set this way turn with the faces.
    if deforms or not versions.HAS_FREE_NORMALS:
        setter: Any = (
            mesh.normals_split_custom_set_from_vertices if normals.domain == "POINT" else mesh.normals_split_custom_set
        )
        setter(values)
        return
    attributes.write(mesh, NORMALS, "FLOAT_VECTOR", values, normals.domain)
    if normals.domain == "CORNER":
        # An edge is sharp where its triangles disagree about the normals at its ends.
        edges = bulk.corner_edges(mesh)
        sums = (values.reshape(-1, 3, 3) + values.reshape(-1, 3, 3)[:, (1, 2, 0)]).reshape(-1, 3)
        one_side, sharp = np.zeros((len(mesh.edges), 3), np.float32), np.zeros(len(mesh.edges), bool)
        one_side[edges] = sums
        sharp[edges[lengths(sums - one_side[edges]) > 1e-2]] = True
        attributes.write(mesh, "sharp_edge", "BOOLEAN", sharp, "EDGE")
