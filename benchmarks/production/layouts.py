"""What stands where in each shot."""

import math
from itertools import product

import bpy
import numpy as np
from mathutils import Matrix, Vector

from frustum_lod_addon.blender import attributes, nodes
from support import build

from .staging import PLASTER, aim, begin, block, fan, paint, save, sheet, travel, under_empty
from .stock import Stock, extent, load


def yard(stock, random, out):
    """40 props with their own textures, linked from a library, and each placed 8 times as a collection instance."""
    bpy.ops.wm.read_factory_settings(use_empty=True)
    for prop in stock.copies("props", 1.2, 40, own_images=True):
        prop.use_fake_user = True
    library = save(out / "yard_library.blend")
    begin(stock)
    with bpy.data.libraries.load(str(library), link=True) as (offered, taken):
        taken.collections = sorted(offered.collections)
    for prop, (place, turn) in zip(taken.collections, fan(random, 40, 5, 60, 40), strict=True):
        for _ in range(8):
            obj = build.instance(prop.name, prop, place)
            obj.rotation_euler.z, obj.scale = turn, (random.uniform(0.85, 1.1),) * 3
            place = Matrix.Rotation(random.normal(0, 0.5), 3, "Z") @ Vector(place) * random.uniform(1.05, 1.3)


def smoothed(square, side):
    """A small square of values, eased up to a large one."""
    steps = np.linspace(0, len(square) - 1, side)[:, None]
    nearness = (1 - abs(steps - np.arange(len(square)))).clip(min=0)
    weights = nearness**2 * (3 - 2 * nearness)
    return weights @ square @ weights.T


def terrain(stock, random, _out):
    """One mesh of 4M triangles with vertex colours, seen from a hilltop."""
    scene, side = begin(stock, with_ground=False), 1415
    top, left = random.integers(0, 200, 2)
    heights = 0.06 * smoothed(np.load(stock.files("terrain")[0])["elevation"][top : top + 120, left : left + 120], side)
    for cells in (240, 480, 960):
        heights += 30 / cells * smoothed(random.normal(size=(cells, cells)), side)
    points = np.dstack([*np.meshgrid(*[np.linspace(-300, 300, side)] * 2), heights])
    tree = (soil := paint((1, 1, 1))).node_tree
    (colours := tree.nodes.new("ShaderNodeVertexColor")).layer_name = "Colour"
    tree.links.new(colours.outputs["Color"], tree.nodes["Principled BSDF"].inputs["Base Color"])
    dryness = (0.5 + smoothed(random.normal(size=(90, 90)), side) / 4).clip(0, 1).reshape(-1, 1)
    grass, earth = np.array([(0.08, 0.16, 0.04, 1), (0.3, 0.24, 0.15, 1)])
    attributes.write(mesh := sheet(points, soil), "Colour", "FLOAT_COLOR", grass + dryness * (earth - grass))
    build.add("Terrain", mesh)
    southern = points[(abs(points[..., :2] - (0, -60)) < (100, 60)).all(axis=2)]
    aim(scene.camera, southern[southern[:, 2].argmax()] + (0, 0, 2), tilt=80)


def nursery(name, groups):
    """An excluded collection, with each group joined into one object."""
    whole = build.collection(name)
    for group in groups:
        whole.children.link(group)
        first, *others = group.objects
        if others:
            with bpy.context.temp_override(active_object=first, selected_editable_objects=[first, *others]):
                bpy.ops.object.join()
        whole.objects.link(first)
        bpy.data.collections.remove(group)
    bpy.context.view_layer.layer_collection.children[name].exclude = True
    return whole


def forest(stock, random, _out):
    """12 kinds of tree in a Geometry Nodes scatter around a clearing, and 5,000 plants as particles."""
    begin(stock)
    trees, plants = nursery("Trees", stock.copies("trees", 9, 12)), nursery("Plants", stock.copies("plants", 1.2, 4))
    x, y, _ = random.uniform(-350, 350, (6000, 3)).T
    is_clearing = (abs(x) <= y / 4 + 8) & (y >= -15) & (y <= 150)
    tree = nodes.Builder("Scatter", None)
    kinds = tree.out("GeometryNodeCollectionInfo", trees, True)
    scatter = tree.node("GeometryNodeInstanceOnPoints", tree.input("Geometry", "Geometry"), None, kinds, True)
    (turn := tree.node("FunctionNodeRandomValue", data_type="FLOAT_VECTOR")).inputs["Max"].default_value = (
        0,
        0,
        math.tau,
    )
    group = tree.finish(scatter.outputs[0])
    group.links.new(turn.outputs[0], scatter.inputs["Rotation"])
    woods = build.add("Forest", build.mesh(np.c_[x, y, 0 * x][~is_clearing]))
    woods.modifiers.new("Scatter", "NODES").node_group = group
    meadow = build.add("Meadow", build.primitive("grid", x_segments=1, y_segments=1, size=100))
    meadow.show_instancer_for_render = False
    sown = meadow.modifiers.new("Plants", "PARTICLE_SYSTEM").particle_system.settings
    sown.type, sown.count, sown.distribution, sown.use_advanced_hair, sown.hair_length = "HAIR", 5000, "RAND", True, 1
    sown.render_type, sown.instance_collection, sown.particle_size, sown.size_random = "COLLECTION", plants, 1, 0.5
    sown.use_rotations, sown.rotation_mode = True, "GLOB_X"


def crowd(stock, random, _out):
    """16 rigged and subdivided characters that run, and 12 vehicles that drive."""
    begin(stock)
    for place, turn in fan(random, 16, 6, 80, 32):
        low, high = extent(objects := load(stock.files("characters")[0]))
        runner = build.add("Runner")
        runner.rotation_euler.z, runner.scale = turn, (1.8 / (high - low)[2],) * 3
        travel(runner, place, (math.sin(turn), -math.cos(turn), 0))
        gait = next(action for action in bpy.data.actions if action.name.lower().startswith(("run", "jog")))
        for obj in objects:
            obj.parent = obj.parent or runner
            if obj.type == "ARMATURE":
                obj.animation_data_clear()
                obj.animation_data_create().action = gait
                obj.animation_data.action_slot = gait.slots[0]
            if obj.type == "MESH":
                modifier = obj.modifiers.new("Subdivision", "SUBSURF")
                modifier.levels, modifier.render_levels, modifier.use_limit_surface = 1, 2, False
    for (place, _), vehicle in zip(fan(random, 12, 15, 150, 35), stock.copies("vehicles", 5, 12), strict=True):
        travel(under_empty(vehicle, place, math.pi / 2), place, (6, 0, 0))


def rooms(stock, random, _out):
    """6 by 6 rooms under skylights, with 8 props each. The doorways do not line up."""
    scene, plaster = begin(stock), paint(PLASTER)
    for line, bay in product(range(-1, 36, 6), range(-1, 30, 6)):
        door = bay + random.uniform(1, 4)
        for start, end in ((bay, door), (door + 1, bay + 6)):
            block("Wall", ((start + end) / 2, line, 1.5), (end - start, 0.2, 3), plaster)
            block("Wall", (line, (start + end) / 2, 1.5), (0.2, end - start, 3), plaster)
    for line in range(-1, 36, 6):
        block("Roof", (17, line, 3.1), (36.2, 3, 0.2), plaster)
    for number, group in enumerate(stock.copies("props", 1, 36, own_images=True)):
        scene.collection.children.link(group)
        meshes = [obj.data for obj in group.objects]
        bpy.data.batch_remove(group.objects[:])
        for spot in random.permutation(9)[:8]:
            y, x = 1.6 + 6 * np.array(divmod(number, 6)) + 1.3 * np.array(divmod(spot, 3))
            turn = random.uniform(0, math.tau)
            for mesh in meshes:
                build.add(group.name, mesh, (x, y, 0), group).rotation_euler.z = turn
    aim(scene.camera, (-0.4, -0.4, 1.6), (0.3, 0.3, 0), tilt=80, turn=-45, lens=24)


def mirror(stock, random, _out):
    """12 props behind the camera, which a concave mirror magnifies. Also thin wires, and a lamp behind a wall."""
    aim(begin(stock).camera, (0, 0, 1.7), tilt=90)
    for number, prop in enumerate(stock.copies("props", 1.2, 12, own_images=True)):
        row, column = divmod(number, 4)
        under_empty(prop, (1.3 * column - 2, -25 - 2 * row, 0), random.uniform(0, math.tau))
    x, z = np.meshgrid(np.linspace(-2, 2, 41), np.linspace(-1.6, 1, 27))
    build.add("Mirror", sheet(np.dstack([x, -(x**2 + z**2) / 24, z]), paint((0.95,) * 3, 0, 1)), (0, 6, 1.7))
    steel, upright = paint((0.05,) * 3, 0.4), {"location": (0, 60, 0), "rotation": (math.pi / 2, 0, 0)}
    for radius in 6 + 0.4 * np.arange(40):
        bpy.ops.mesh.primitive_torus_add(
            major_segments=256, minor_segments=8, major_radius=radius, minor_radius=0.01, **upright
        )
        bpy.context.object.data.materials.append(steel)
        bpy.context.object.select_set(False)
    block("Wall", (5, 12, 1), (2, 0.2, 2), paint(PLASTER))
    lamp = build.add("Lamp", build.primitive("uvsphere", u_segments=128, v_segments=64, radius=0.3), (5.5, 13, 0.6))
    lamp.data.materials.append(glow := paint((0, 0, 0)))
    inputs = glow.node_tree.nodes["Principled BSDF"].inputs
    inputs["Emission Color"].default_value, inputs["Emission Strength"].default_value = (1, 0.3, 0.1, 1), 300


SHOTS = {each.__name__: each for each in (yard, terrain, forest, crowd, rooms, mirror)}


def build_shot(name, assets, out, seed=0):
    random = np.random.default_rng(seed)
    SHOTS[name](Stock(assets, out / "textures" / name, random), random, out)
    return save(out / f"{name}.blend")
