"""How far a level is from the full mesh, as one length. Each way of looking wrong is put in those terms."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from mathutils import Matrix

from ..blender import attributes, nodes, versions
from ..blender.scratch import SCRATCH_ROLE, Scratch
from ..core.arrays import Array, lengths
from .surface import Surface

_LOOK_PROBES = 3000
_VISIBLE_COLOUR_STEP = 0.1
_RAYS_PER_SIDE = 96
_DIRECTIONS = np.array([(1, 0.2, 0.1), (0.1, 1, 0.2), (0.2, 0.1, 1), (1, -1, 0.5)])


@dataclass(frozen=True)
class Deviation:
    shape: float
    look: float

    @property
    def error(self) -> float:
        return max(self.shape, self.look)


class ErrorMeter:
    """Measures levels against one full mesh."""

    def __init__(self, scratch: Scratch, full: Surface) -> None:
        self._scratch, self._full = scratch, full
        # A mesh that a script has copied and then moved in bulk still shares the other's search tree.
        fresh = scratch.own(full.mesh.copy())
        fresh.transform(Matrix())
        self._holder = scratch.holder(fresh)
        self._probes = scratch.points(full.probes())
        self._look_probes = scratch.points(full.scatter(_LOOK_PROBES))
        self._full_look: dict[str, Array] = {}
        self._full_cover: Array | None = None

    def measure(self, level: Surface, same_look: bool = True) -> Deviation:
        """A level of the user's may have its own materials and UVs, so only its shape can be compared."""
        holder = self._scratch.holder(level.mesh)
        away = self._probe(_distance, self._probes, holder)["distance"].max()
        back = self._probe(_distance, self._scratch.points(level.probes()), self._holder)["distance"].max()
        shape = max(float(away), float(back), self._thinning(level, holder))
        return Deviation(shape, self._look(level, holder) if same_look else 0.0)

    def _thinning(self, level: Surface, holder: Any) -> float:
        """Leaves can vanish and leave every point near some other leaf. What shows is the area no longer covered.

        It counts as the width of a rim, around the whole silhouette, that has the same area.
        """
        full = self._full
        if abs(level.area / full.area - 1) < 0.03:
            return 0.0
        if self._full_cover is None:
            self._rays, self._cells = self._make_rays()
            self._full_cover = self._cover(self._holder)
        perimeters = 2 * np.sqrt(np.pi * np.maximum(self._full_cover, self._cells))
        # A couple of rays may differ by chance.
        lost = np.maximum(np.abs(self._cover(holder) - self._full_cover) - 4 * self._cells, 0)
        return float((lost / perimeters).max())

    def _make_rays(self) -> tuple[Any, Array]:
        """A jittered grid from each direction, and the area that one ray stands for."""
        corners = np.indices((_RAYS_PER_SIDE,) * 2).reshape(2, -1).T
        grid = (corners + np.random.default_rng(0).random(corners.shape)) / _RAYS_PER_SIDE
        starts, directions, cells = [], [], []
        for direction in _DIRECTIONS:
            basis = np.linalg.svd(direction[None])[2]
            placed = self._full.vertices @ basis.T
            low, spans = placed.min(axis=0), np.ptp(placed, axis=0) + 1e-3 * self._full.size
            starts.append(np.c_[np.full(len(grid), low[0] - self._full.size), low[1:] + grid * spans[1:]] @ basis)
            directions.append(np.tile(basis[0], (len(grid), 1)))
            cells.append(spans[1] * spans[2] / len(grid))
        rays = self._scratch.points(np.concatenate(starts))
        attributes.write(rays, "direction", "FLOAT_VECTOR", np.concatenate(directions))
        return rays, np.array(cells)

    def _cover(self, holder: Any) -> Array:
        return self._probe(_raycast, self._rays, holder)["hit"].reshape(len(_DIRECTIONS), -1).sum(axis=1) * self._cells

    def _look(self, level: Surface, holder: Any) -> float:
        """How far the texture has slid, and how far colours and materials have spread."""
        full = self._full
        if not (full.uv_name or full.colour_name or len(full.mesh.materials) > 1):
            return 0.0
        names = {"UV": full.uv_name, "Colour": full.colour_name}
        self._full_look = self._full_look or self._probe(_sample, self._look_probes, self._holder, names)
        ours, theirs = self._full_look, self._probe(_sample, self._look_probes, holder, names)
        slide = 0.0
        if full.uv_name and full.uv_density:
            slid = lengths(ours["uv"] - theirs["uv"]) / full.uv_density
            # Beside a seam the nearest point may be on another island. That is a slide of one triangle at most.
            slide = float(np.percentile(np.minimum(slid, np.sqrt(level.area / len(level.areas))), 90))
        shift = np.abs(np.sqrt(np.abs(ours["colour"])) - np.sqrt(np.abs(theirs["colour"]))).max(axis=1)
        wrong = (shift > _VISIBLE_COLOUR_STEP) | (ours["material"] != theirs["material"])
        return max(slide, float(wrong.mean() * 2 * np.sqrt(level.area / len(level.areas))))

    def _probe(self, build: Any, points: Any, target: Any, inputs: dict[str, Any] | None = None) -> dict[str, Array]:
        probe = self._scratch.holder(points)
        modifier = self._scratch.add_nodes(probe, build)
        for name, value in {"Target": target, **(inputs or {})}.items():
            versions.set_input(modifier, name, value)
        with self._scratch.evaluated(probe) as evaluated:
            return {
                name.removeprefix("found "): attributes.read(attribute)
                for name, attribute in evaluated.data.attributes.items()
                if name.startswith("found ")
            }


def _start() -> tuple[nodes.Builder, Any, Any]:
    tree = nodes.Builder(".Frustum LOD Scratch", SCRATCH_ROLE)
    points = tree.input("Geometry", "Geometry")
    return tree, points, tree.node("GeometryNodeObjectInfo", tree.input("Target", "Object")).outputs["Geometry"]


def _distance() -> Any:
    tree, points, target = _start()
    distance = tree.node("GeometryNodeProximity", target, target_element="FACES").outputs["Distance"]
    return tree.finish(tree.store(points, "found distance", "FLOAT", distance))


def _raycast() -> Any:
    tree, points, target = _start()
    named = {"Ray Direction": tree.attribute("direction", "FLOAT_VECTOR"), "Ray Length": 1e30}
    hit = tree.node("GeometryNodeRaycast", target, named=named).outputs["Is Hit"]
    return tree.finish(tree.store(points, "found hit", "FLOAT", hit))


def _sample() -> Any:
    tree, points, target = _start()
    for name, kind, value in (
        ("uv", "FLOAT_VECTOR", tree.attribute(tree.input("UV", "String"), "FLOAT_VECTOR")),
        ("colour", "FLOAT_VECTOR", tree.attribute(tree.input("Colour", "String"), "FLOAT_VECTOR")),
        ("material", "FLOAT", tree.out("GeometryNodeInputMaterialIndex")),
    ):
        found = tree.out("GeometryNodeSampleNearestSurface", target, value, data_type=kind)
        points = tree.store(points, f"found {name}", kind, tree.math("ROUND", found) if kind == "FLOAT" else found)
    return tree.finish(points)
