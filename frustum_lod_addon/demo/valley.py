"""The demo's scene: boulders, trees, bushes, textured barrels, a scanned tower, survey rays, and a camera that pans."""

import math
from pathlib import Path
from typing import Any, cast

import bpy
import bmesh
import numpy as np
from bpy.types import Collection, Mesh, Scene
from mathutils import Matrix, Vector, noise

from .. import api
from ..blender import nodes, versions, viewports
from ..core.arrays import Array
from . import barrels, parts

RADIUS = 60.0
_TOWER = (-4.0, 8.0, 0.0)


def build(folder: Path) -> Scene:
    """The tower's scan, its index and the barrels' texture go in the folder."""
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    scene = bpy.context.scene
    random = np.random.default_rng(7)
    _light(scene)
    _camera(scene)
    square = [(x * RADIUS * 1.1, y * RADIUS * 1.1, 0) for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1))]
    grass = parts.material("Grass", (0.16, 0.2, 0.09))
    ground = parts.add("Ground", parts.mesh("Ground", square, faces=[range(4)], surface=grass))
    _strew("Boulder", _boulder(), 500, (0.05, 1.8), random)
    _strew("Tree", _tree(), 160, (0.5, 1.5), random)
    _strew("Stack", barrels.asset(folder / "staves.png"), 60, (0.8, 1.2), random)
    _bushes(ground)
    api.optimize(scene)
    np.savetxt(folder / "tower.xyz", _tower_points(random) + _TOWER, "%.3f")
    api.import_points(scene, [folder.absolute() / "tower.xyz"])
    _rays()
    for _, area in viewports.areas():
        space: Any = area.spaces.active
        space.region_3d.view_distance = 2.2 * RADIUS
    scene.frame_set(40)
    return scene


def _light(scene: Scene) -> None:
    sun = parts.add("Sun", bpy.data.lights.new("Sun", "SUN"), (30, -20, 40))
    sun.data.energy = 2.5
    parts.aim(sun, (0, 0, 0))
    scene.world = bpy.data.worlds.new("Sky")
    versions.node_tree(scene.world).nodes["Background"].inputs["Color"].default_value = (0.45, 0.52, 0.62, 1)


def _camera(scene: Scene) -> None:
    camera = scene.camera = parts.add("Camera", bpy.data.cameras.new("Camera"))
    camera.data.lens, camera.data.clip_end = 38, 85
    scene.render.resolution_x, scene.render.resolution_y = 1280, 560
    scene.render.engine = cast(Any, "CYCLES")
    scene.cycles.samples, scene.cycles.use_denoising = 32, False
    scene.frame_end = 100
    for frame, location, target in ((1, (-12, -42, 5), (-35, 10, 3)), (100, (12, -34, 4), (45, 5, 3))):
        camera.location = location
        parts.aim(camera, target)
        camera.keyframe_insert("location", frame=frame)
        camera.keyframe_insert("rotation_euler", frame=frame)


def _strew(
    name: str, model: Mesh | Collection, count: int, sizes: tuple[float, float], random: np.random.Generator
) -> None:
    collection = bpy.data.collections.new(f"{name}s")
    bpy.context.scene.collection.children.link(collection)
    for index in range(count):
        distance, angle = RADIUS * math.sqrt(random.random()), random.uniform(0, math.tau)
        location = (distance * math.cos(angle), distance * math.sin(angle), 0)
        obj = parts.add(f"{name} {index:03}", model if isinstance(model, Mesh) else None, location, collection)
        if isinstance(model, Collection):
            obj.instance_type, obj.instance_collection = "COLLECTION", model
        obj.rotation_euler.z = random.uniform(0, math.tau)
        obj.scale = [math.exp(random.uniform(*np.log(sizes)))] * 3


def _roughened(name: str, shape: Any, amount: float, colour: tuple[float, float, float]) -> Any:
    for vertex in shape.verts:
        vertex.co += amount * noise.turbulence_vector(vertex.co, 3, False, noise_basis="PERLIN_ORIGINAL")
    mesh = parts.mesh(name, [], surface=parts.material(name, colour))
    shape.to_mesh(mesh)
    mesh.shade_smooth()
    return mesh


def _boulder() -> Any:
    shape = bmesh.new()
    bmesh.ops.create_icosphere(shape, subdivisions=5, radius=1, matrix=Matrix.Translation((0, 0, 0.4)))
    return _roughened("Boulder", shape, 0.3, (0.36, 0.34, 0.31))


def _tree() -> Any:
    shape = bmesh.new()
    for height, radius in ((0.5, 0.3), (1.8, 1.3), (3.0, 1.0), (4.1, 0.65)):
        place = Matrix.Translation((0, 0, height))
        bmesh.ops.create_cone(shape, cap_ends=True, segments=16, radius1=radius, radius2=0.1, depth=1.9, matrix=place)
    bmesh.ops.subdivide_edges(shape, edges=shape.edges[:], cuts=5, use_grid_fill=True)
    return _roughened("Tree", shape, 0.15, (0.05, 0.17, 0.06))


def _bushes(ground: Any) -> None:
    """One object, which scatters thousands."""
    shape = bmesh.new()
    bmesh.ops.create_icosphere(shape, subdivisions=4, radius=1, matrix=Matrix.Translation((0, 0, 0.5)))
    bush = bpy.data.objects.new("Bush", _roughened("Bush", shape, 0.45, (0.22, 0.3, 0.05)))
    tree = nodes.Builder("Scatter Bushes", None)
    points = tree.node(
        "GeometryNodeDistributePointsOnFaces", tree.input("Geometry", "Geometry"), named={"Density": 0.4}
    )
    size = tree.out("FunctionNodeRandomValue", 0.1, 0.45)
    source = tree.geometry_of(bush)
    obj = parts.add("Bushes", ground.data.copy())
    instances = tree.out("GeometryNodeInstanceOnPoints", points.outputs[0], None, source, named={"Scale": size})
    obj.modifiers.new("Scatter", "NODES").node_group = tree.finish(instances)


def _tower_points(random: np.random.Generator, count: int = 200_000) -> Array:
    """A round tower with battlements, as a scanner would sample it."""
    angle = random.uniform(0, math.tau, count)
    height = random.random(count) * (10 + 1.2 * (np.sin(9 * angle) > 0))
    radius = 3.2 - 0.06 * height + 0.5 * (height > 8.8) + random.normal(0, 0.015, count)
    return np.c_[radius * np.cos(angle), radius * np.sin(angle), height]


def _rays() -> None:
    laser = parts.material("Laser", (1.0, 0.08, 0.05), glow=True)
    ends = [Vector((math.cos(angle), math.sin(angle), -0.04)) for angle in np.arange(0.3, math.tau, math.tau / 5)]
    fan = parts.mesh("Survey rays", [(0, 0, 0), *ends], [(0, n + 1) for n in range(len(ends))], surface=laser)
    api.mark_lines([parts.add("Survey rays", fan, Vector(_TOWER) + Vector((0, 0, 11.5)))], "RAY", width=3)
