"""Levels hold for what the shading reads, or are set aside."""

import bpy
import numpy as np
import pytest

from frustum_lod_addon import api
from frustum_lod_addon.blender import bulk, versions
from frustum_lod_addon.levels import chains, workers
from support import build, observe


def wall(name="Wall", location=(0, 10, 0)):
    """Flat, so that only its shading can keep its triangles."""
    mesh = build.primitive("grid", x_segments=64, y_segments=64, size=1)
    mesh.materials.append(build.material())
    # Sampled as a lamp, a level would give other noise.
    mesh.materials[0].cycles.emission_sampling = "NONE"
    obj = build.add(name, mesh, location)
    obj.rotation_euler.x = np.pi / 2
    return obj


def show(surface, kind, output=0, **options):
    """Have a material glow with the output of a new node."""
    tree = versions.node_tree(surface)
    node = tree.nodes.new(f"ShaderNode{kind}")
    for name, value in options.items():
        setattr(node, name, value)
    tree.links.new(node.outputs[output], tree.nodes["Principled BSDF"].inputs["Emission Color"])


def waves(points):
    return (0.5 + 0.5 * np.sin(9 * points[:, 0]) * np.cos(7 * points[:, 1])).astype(np.float32)


def second_uv_map(mesh):
    corners = bulk.positions(mesh)[bulk.corner_vertices(mesh)]
    mesh.uv_layers.new(name="First")
    mesh.uv_layers.new(name="Second").data.foreach_set("uv", np.repeat(waves(corners), 2))
    show(mesh.materials[0], "UVMap", uv_map="Second")


def number_on_faces(mesh):
    centres = bulk.read(mesh.polygons, "center", np.float32, 3)
    mesh.attributes.new("mask", "FLOAT", "FACE").data.foreach_set("value", np.round(waves(centres)))
    show(mesh.materials[0], "Attribute", attribute_name="mask")


def thin_line(mesh):
    paint = np.abs(bulk.positions(mesh)[:, 0] - 0.25) > 0.01
    mesh.color_attributes.new("Unread", "FLOAT_COLOR", "POINT")
    mesh.color_attributes.new("Line", "BYTE_COLOR", "POINT").data.foreach_set("color", np.repeat(paint, 4).astype("f"))
    show(mesh.materials[0], "VertexColor", layer_name="Line")


def one_other_face(mesh):
    mesh.materials.append(build.material((1, 0, 0)))
    mesh.polygons[2000].material_index = 1


def edited_normals(mesh):
    mesh.shade_smooth()
    tilt = 2 * waves(bulk.positions(mesh)) - 1
    mesh.normals_split_custom_set_from_vertices(np.c_[tilt, 0 * tilt, np.ones_like(tilt)].tolist())
    mesh.materials[0] = build.material(glow=False)
    build.sun((1.5, 0, 1))


@pytest.mark.parametrize("decorate", [second_uv_map, number_on_faces, thin_line, one_other_face, edited_normals])
@pytest.mark.slow
def test_a_bake_keeps_what_the_shading_reads(scene, tmp_path, decorate):
    decorate(wall().data)
    wall("Plain", (3, 14, 0)).data.materials[0] = build.material(glow=False)
    expected = observe.render(scene, samples=16)
    api.bake(scene, tmp_path / "baked.blend", range(1, 2))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "baked.blend"))
    picture = observe.render(bpy.context.scene, samples=16)
    assert observe.psnr(picture, expected) > 40
    assert np.mean(np.abs(picture - expected).max(axis=2) > 0.1) < 0.001
    assert bulk.triangle_count(bpy.data.objects["Plain"].data) < 200


def test_decimate_keeps_the_paint_of_a_flat_surface(scene, monkeypatch):
    monkeypatch.setattr(workers, "meshoptimizer", lambda: None)
    obj = wall()
    # Flat in the middle, with a rim that curves up.
    points = bulk.positions(obj.data)
    points[:, 2] = ((points**2).sum(axis=1) - 0.25).clip(min=0) ** 2
    obj.data.vertices.foreach_set("co", points.ravel())
    obj.data.attributes.new("paint", "FLOAT", "POINT").data.foreach_set("value", waves(bulk.positions(obj.data)))
    show(obj.data.materials[0], "Attribute", attribute_name="paint")
    api.generate_levels([obj])
    level = chains.Catalogue().chains[0].meshes[0]
    corners = bulk.corner_vertices(level).reshape(-1, 3)
    painted = bulk.read(level.attributes["paint"].data, "value", np.float32)[corners].mean(axis=1)
    assert len(corners) < 0.3 * bulk.triangle_count(obj.data)
    assert painted == pytest.approx(waves(bulk.positions(level)[corners].mean(axis=1)), abs=0.15)


def test_a_bake_keeps_what_depends_on_a_modifier_or_on_time(scene, tmp_path):
    scene.camera.data.clip_end, scene.frustum_lod.remove_off_screen = 1000, True
    row, lamp = build.add("Row", build.rock(), (0, 90, 0)), build.add("Lamp", build.rock(seed=1), (0, -90, 0))
    row.modifiers.new("Array", "ARRAY")
    driver = build.cube().driver_add("location", 0).driver
    driver.type, target = "SUM", driver.variables.new().targets[0]
    target.id, target.data_path = row, 'modifiers["Array"].count'
    lamp.data.materials.append(build.material())
    strength = lamp.active_material.node_tree.nodes["Principled BSDF"].inputs["Emission Strength"]
    build.animate(strength, "default_value", {1: 0, 2: 5, 3: 0})
    # It has the same shape on every whole frame, and moves only while the shutter is open.
    hook, blurred = build.add("Hook"), build.add("Blurred", build.rock(seed=2), (5, 90, 0))
    blurred.modifiers.new("Mirror", "MIRROR").mirror_object = hook
    build.animate(hook, "rotation_euler", {1: (0, 0, 0), 1.5: (0, 0, 1), 2: (0, 0, 0)})
    scene.render.use_motion_blur = True
    api.bake(scene, tmp_path / "baked.blend", range(1, 4))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "baked.blend"))
    assert [len(bpy.data.objects[name].modifiers) for name in ("Row", "Blurred")] == [1, 1]
    assert bpy.data.objects["Lamp"].data.polygons


def read_a_number(obj):
    show(obj.active_material, "Attribute", attribute_name="heat")


def assign_another(obj):
    obj.data.materials[0] = build.material()
    read_a_number(obj)


def override(obj):
    bpy.context.view_layer.material_override = surface = build.material()
    show(surface, "Wireframe")


def bend_normals(obj):
    obj.data.normals_split_custom_set_from_vertices([(0, 0, 1)] * len(obj.data.vertices))
    obj.data.update()


@pytest.mark.usefixtures("disabling")
@pytest.mark.parametrize(
    ("change", "reason", "can_mend"),
    [
        (read_a_number, "lack", True),
        (assign_another, "lack", True),
        (override, "topology", False),
        (bend_normals, "changed", True),
    ],
)
def test_a_later_change_sets_levels_aside(scene, change, reason, can_mend):
    obj = build.add("Rock", build.rock(), (0, 90, 0))
    obj.data.materials.append(build.material())
    obj.data.attributes.new("heat", "FLOAT", "POINT").data.foreach_set("value", bulk.positions(obj.data)[:, 0].copy())
    api.generate_levels([obj])
    api.apply(scene)
    assert observe.drawn_at(obj).triangles < 5120
    change(obj)
    assert reason in api.apply(scene).to_dict()["objects"]["Rock"]["full_detail"]
    assert observe.drawn_at(obj).triangles == 5120
    api.generate_levels([obj])
    api.apply(scene)
    assert (observe.drawn_at(obj).triangles < 5120) == can_mend


def test_a_bake_does_not_use_stored_levels_that_lack_what_is_read(scene, tmp_path):
    obj = wall()
    number_on_faces(obj.data)
    surface, obj.data.materials[0] = obj.data.materials[0], build.material()
    api.generate_levels([obj])
    obj.data.materials[0] = surface
    expected = observe.render(scene)
    api.bake(scene, tmp_path / "baked.blend", range(1, 2))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "baked.blend"))
    assert observe.psnr(observe.render(bpy.context.scene), expected) > 45


def test_the_first_releases_levels_are_set_aside_where_it_was_blind(scene):
    plain, textured = (build.add(name, build.rock(seed=n), (n, 90, 0)) for n, name in enumerate(("Plain", "Textured")))
    textured.data.uv_layers.new()
    textured.data.materials.append(build.material())
    show(textured.active_material, "TexImage")
    api.generate_levels([plain, textured])
    for obj in (plain, textured):
        [levels] = obj.data[chains.RECORD]["chains"].values()
        del levels["1"]["measured"]
    api.restore(scene)
    bpy.ops.wm.save_as_mainfile(filepath=f"{bpy.app.tempdir}/old.blend")
    bpy.ops.wm.revert_mainfile()
    scene = bpy.context.scene
    assert "generate them again" in api.apply(scene).to_dict()["objects"]["Textured"]["full_detail"]
    assert [observe.drawn_at(scene.objects[name]).triangles < 5120 for name in ("Plain", "Textured")] == [True, False]
    api.generate_levels(scene.objects)
    api.apply(scene)
    assert observe.drawn_at(scene.objects["Textured"]).triangles < 5120
