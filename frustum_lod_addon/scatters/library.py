"""What the modifier knows of a scatter: a table of its prototypes, and the geometry of their levels."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

import bpy
import numpy as np
from bpy.types import Mesh

from ..blender import attributes, bulk
from ..blender.nodes import Builder
from ..core.arrays import Array, extent, stretches
from ..core.boxes import Boxes
from ..levels import chains
from . import checksums, level_objects, ownership
from .prototypes import Leaf, Prototype

# No checksum is negative.
_NO_KEY = (-1, -1, -1)
_COLUMNS = {
    "centre": "FLOAT_VECTOR",
    "half": "FLOAT_VECTOR",
    "error": "FLOAT",
    "render_error": "FLOAT",
} | dict.fromkeys(("levels", "pick", "triangles"), "INT")


@dataclass(frozen=True)
class Library:
    table: Any  # a mesh object: a vertex at each prototype's key, followed by one for each of its levels
    levels: Any  # a node group that gives an instance for each level, at the index that the table has as `pick`
    depth: int  # the most levels that a prototype has


def build(prototypes: list[Prototype], found: dict[Any, chains.Chain]) -> Library:
    """Build the table and the levels. `found` has the chain of each leaf's mesh that is to get levels."""
    tree, picks = ownership.builder("Levels of Instances"), list[Any]()
    rows: list[dict[str, Any]] = [{}]  # for instances that are not recognised
    for prototype in prototypes:
        leaves = sorted(prototype.leaves, key=lambda leaf: leaf.path)
        own = [found.get(leaf.mesh) for leaf in leaves]
        depth = max(len(chain.errors) if chain else 0 for chain in own)
        rows.append({"position": prototype.key, "levels": depth, **_box(leaves)})
        for level in range(1, depth + 1):
            tree.section(f"{next((leaf.source.name for leaf in leaves if leaf.source), 'Mesh')}, level {level}")
            meshes, errors = zip(*(_level_of(*pair, level) for pair in zip(leaves, own, strict=True)), strict=True)
            error, rendered = (np.array(errors).T * stretches(np.array([leaf.matrix for leaf in leaves]))).max(axis=1)
            triangles = sum(bulk.triangle_count(mesh) for mesh in meshes if mesh)
            rows.append({"error": error, "render_error": rendered, "pick": len(picks), "triangles": triangles})
            picks.append(_instance(tree, list(zip(leaves, meshes, strict=True)), 0))
    return Library(_table(rows), tree.finish(tree.join(*picks)), max(row.get("levels", 0) for row in rows))


def _box(leaves: list[Leaf]) -> dict[str, Array]:
    solid = [leaf for leaf in leaves if not (leaf.source and leaf.source.type == "EMPTY")] or leaves
    boxes = Boxes.placed(np.array([leaf.bounds for leaf in solid]), np.array([leaf.matrix for leaf in solid]))
    low, high = extent(boxes.corners().reshape(-1, 3))
    known = np.isfinite(boxes.radii).all()
    return {"centre": (low + high) / 2, "half": (high - low) / 2} if known else {"half": np.full(3, checksums.ENDLESS)}


def _level_of(leaf: Leaf, chain: chains.Chain | None, level: int) -> tuple[Any, tuple[float, float]]:
    """The mesh, and its errors in the viewport and in a render."""
    if not (chain and (level := min(level, len(chain.errors)))):
        return leaf.mesh, (0.0, 0.0)
    return chain.levels[level - 1].mesh, (chain.errors[level - 1], chain.render_errors[level - 1])


def _instance(tree: Builder, parts: list[tuple[Leaf, Any]], depth: int) -> Any:
    """One instance, nested as the prototype is, with the same ids: Random and motion blur go by those."""
    leaf, mesh = parts[0]
    if len(leaf.path) == depth:
        shown = leaf.source if mesh is leaf.mesh else _level_object(leaf, mesh)
        instance = tree.geometry_of(shown, as_instance=True)
    elif leaf.source is None and len(leaf.path) == depth + 1:
        geometry = tree.geometry_of(_level_object(leaf, mesh))
        instance = tree.out("GeometryNodeGeometryToInstance", geometry)
    else:
        groups = groupby(parts, key=lambda part: part[0].path[depth])
        inner = [tree.with_id(_instance(tree, list(group), depth + 1), number) for number, group in groups]
        return tree.out("GeometryNodeGeometryToInstance", tree.join(*inner))
    if np.allclose(leaf.matrix, np.identity(4), atol=1e-4):
        return instance
    matrix = tree.out("FunctionNodeCombineMatrix", *leaf.matrix.T.ravel().tolist())
    return tree.out("GeometryNodeSetInstanceTransform", instance, None, matrix)


def _level_object(leaf: Leaf, mesh: Mesh) -> Any:
    if mesh is leaf.mesh:
        return level_objects.make(ownership.part(mesh.copy()), leaf.materials, leaf.source)
    materials = leaf.materials if chains.is_ours(mesh) else tuple(mesh.materials) or leaf.materials
    return level_objects.make(mesh, materials, leaf.source)


def _table(rows: list[dict[str, Any]]) -> Any:
    mesh = ownership.part(bpy.data.meshes.new(".Frustum LOD Prototypes"))
    mesh.from_pydata([tuple(row.get("position", _NO_KEY)) for row in rows], [], [])
    for name, kind in _COLUMNS.items():
        blank = np.zeros(attributes.TYPES[kind].shape)
        attributes.write(mesh, name, kind, [row.get(name, blank) for row in rows])
    return ownership.part(bpy.data.objects.new(mesh.name, mesh))
