"""What walls hide, against Blender's own rays."""

from itertools import count
from types import SimpleNamespace

import bpy
import numpy as np
import pytest
from mathutils import Vector

from frustum_lod_addon import api
from frustum_lod_addon.events import scheduler
from frustum_lod_addon.viewport import occlusion
from frustum_lod_addon.viewport.state import state
from support import build, observe
from support.contexts import unproject


@pytest.fixture
def wall(scene, disabling):
    scene.frustum_lod.use_occlusion = True
    build.add("Rock", build.rock(4), (0, 20, 0))
    found = build.cube("Wall")
    found.scale = (8, 0.2, 8)
    found.data.materials.append(build.material(glow=False))
    return found


def is_hidden(scene):
    entry = api.apply(scene).to_dict()["objects"]["Rock"]
    assert (observe.drawn_at(scene.objects["Rock"]) is None) == entry.get("occluded", False)
    return entry["level"] < 0


def principled(wall, name):
    return wall.active_material.node_tree.nodes["Principled BSDF"].inputs[name]


def cut_out(wall):
    tree = wall.active_material.node_tree
    tree.links.new(tree.nodes.new("ShaderNodeTexChecker").outputs[1], principled(wall, "Alpha"))


def hide(wall):
    with api.paused(bpy.context.scene):
        wall.hide_set(True)


def shrink(wall):
    for vertex in wall.data.vertices:
        vertex.co *= 0.05


OPENINGS = {
    "glass": lambda wall: setattr(principled(wall, "Transmission Weight"), "default_value", 1),
    "cut-out": cut_out,
    "viewport alpha": lambda wall: setattr(wall.active_material, "diffuse_color", (1, 1, 1, 0.5)),
    "object alpha": lambda wall: setattr(wall, "color", (1, 1, 1, 0.5)),
    "wire": lambda wall: setattr(wall, "display_type", "WIRE"),
    "wireframe modifier": lambda wall: wall.modifiers.new("Wireframe", "WIREFRAME"),
    "hidden": hide,
    "moved": lambda wall: setattr(wall.location, "x", 4),
    "edited": shrink,
    "deleted": lambda wall: bpy.data.objects.remove(wall),
    "clipped": lambda _: setattr(bpy.context.scene.camera.data, "clip_start", 11),
    "in front": lambda _: setattr(bpy.data.objects["Rock"], "show_in_front", True),
    "switched off": lambda _: setattr(bpy.context.scene.frustum_lod, "use_occlusion", False),
}


@pytest.mark.parametrize("opening", OPENINGS)
def test_only_an_opaque_wall_hides(scene, wall, opening):
    assert is_hidden(scene)
    OPENINGS[opening](wall)
    bpy.context.view_layer.update()
    state.inventory.note_rest()
    assert not is_hidden(scene)


def test_a_dense_wall_hides_by_a_level_that_is_not_put_into_the_file(scene, wall):
    wall.data = build.primitive("grid", x_segments=120, y_segments=120, size=1)
    wall.rotation_euler.x, wall.scale = np.pi / 2, (8, 8, 1)
    api.optimize(scene)
    api.restore(scene)
    before = observe.blocks()
    assert api.evaluate(scene).to_dict()["objects"]["Rock"]["occluded"]
    assert observe.blocks() == before


def test_walls_of_a_kit_hide_together(scene, wall):
    kit = build.collection("Kit", linked=False)
    build.cube("Panel", (0, 0, 0), kit).scale = (4, 0.2, 8)
    bpy.data.objects.remove(wall)
    halves = [build.instance("Half", kit, (x, 10, 0)) for x in (-2, 2)]
    assert is_hidden(scene)
    halves[0].location.x -= 0.01
    assert not is_hidden(scene)


def test_nothing_that_a_ray_reaches_is_culled(scene):
    random, block = np.random.default_rng(0), build.primitive("cube", size=1)
    for number in range(160):
        obj = build.cube(f"Block {number}", random.uniform(-20, 20, 3), data=block)
        obj.rotation_euler, obj.scale = random.uniform(-3, 3, 3), (14, 14, 0.3) if number < 40 else (1, 1, 1)
    scene.frustum_lod.use_occlusion, hidden = True, 0
    for _ in range(12):
        build.random_camera(scene, random)
        entries, context = api.evaluate(scene).to_dict()["objects"], api.camera_context(scene)
        depsgraph = bpy.context.evaluated_depsgraph_get()
        for name in (name for name, entry in entries.items() if entry.get("occluded")):
            hidden += 1
            targets = [scene.objects[name].matrix_world @ Vector(point) for point in random.uniform(-0.5, 0.5, (40, 3))]
            places = context.project(targets)[:, :2] / (context.width, context.height) * 2 - 1
            places = places[np.abs(places).max(axis=1) < 1]
            for start, end in zip(unproject(context, places, -1), unproject(context, places, 0), strict=True):
                assert scene.ray_cast(depsgraph, start, Vector(end - start).normalized())[4].name != name
    assert hidden > 20


def test_live_suspends_it_while_it_saves_too_little(scene, wall, monkeypatch):
    # Each search for what is hidden seems to take a millisecond.
    monkeypatch.setattr(occlusion, "time", SimpleNamespace(perf_counter=count(step=0.001).__next__))
    rock = scene.objects["Rock"]
    rock.data = build.rock(1)
    bpy.ops.frustum_lod.live()
    scheduler.update(), scheduler.update()
    assert state.governor.occlusion.is_suspended
    assert observe.drawn_at(rock)
    rock.data = build.primitive("grid", x_segments=400, y_segments=400, size=1)
    scheduler.update(), scheduler.update(), scheduler.update()
    assert not state.governor.occlusion.is_suspended
    assert not observe.drawn_at(rock)
