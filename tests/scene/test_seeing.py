"""What a bake makes of walls, mirrors, glass and shadows, against renders of the source."""

import math

import bpy
import numpy as np
import pytest

from frustum_lod_addon.blender import versions
from support import build
from support.shots import bake_and_compare, bake_and_open, triangles

FULL = 5120


def surface(**inputs):
    made = build.material((0.8, 0.8, 0.8), glow=False)
    for name, value in inputs.items():
        made.node_tree.nodes["Principled BSDF"].inputs[name.replace("_", " ")].default_value = value
    return made


def wall(name="Wall", y=4, size=10, collection=None, **inputs):
    obj = build.add(name, build.primitive("grid", x_segments=1, y_segments=1, size=size), (0, y, 0), collection)
    obj.rotation_euler.x = math.pi / 2
    obj.data.materials.append(surface(**inputs))
    return obj


def rock(y, glows=False):
    obj = build.add("Rock", build.rock(), (0, y, 0))
    obj.data.materials.append(surface(Emission_Color=(1, 1, 1, 1), Emission_Strength=glows * 1.0))
    bpy.context.scene.camera.data.clip_end = 1000
    return obj


def slats(scene):
    for number in range(-20, 20):
        slat = wall(size=1)
        slat.scale.x, slat.location.x = 0.045, 0.1 * number


def instanced_by_a_ghost(scene):
    group = build.collection("Kit", linked=False)
    wall(collection=group)
    build.instance("Ghost", group, (0, 0, 0)).visible_camera = False


def indirect_only(scene):
    wall(collection=build.collection("Set"))
    scene.view_layers[0].layer_collection.children["Set"].indirect_only = True


def a_hidden_emitter(scene):
    obj = wall()
    obj.modifiers.new("Hair", "PARTICLE_SYSTEM").particle_system.settings.type = "HAIR"
    obj.particle_systems[0].settings.count, obj.show_instancer_for_render = 1, False


def out_of_focus(scene):
    wall(y=0.2, size=0.03)
    dof = scene.camera.data.dof
    dof.use_dof, dof.aperture_fstop, dof.focus_distance = True, 0.5, 8


def test_what_a_wall_hides_gets_coarser_and_stays(scene, tmp_path):
    rock(20)
    wall(size=0.5)
    build.add("Beside", build.rock(), (5, 20, 0))
    bake_and_open(scene, tmp_path)
    assert 0 < triangles("Rock") < triangles("Beside")


@pytest.mark.parametrize(
    "add",
    [
        lambda scene: wall(Alpha=0.5),
        lambda scene: wall(Transmission_Weight=1, Roughness=0),
        lambda scene: setattr(wall(), "visible_camera", False),
        lambda scene: setattr(wall(), "hide_render", True),
        lambda scene: setattr(scene.camera.data, "clip_start", wall().location.y + 1),
        lambda scene: build.animate(wall(), "location", {1: (0, 4, 0), 2: (30, 4, 0)}),
        slats,
        instanced_by_a_ghost,
        indirect_only,
        a_hidden_emitter,
        out_of_focus,
    ],
)
@pytest.mark.slow
def test_what_the_camera_sees_through_hides_nothing(scene, tmp_path, add):
    rock(8, glows=True)
    add(scene)
    bake_and_open(scene, tmp_path, range(1, 3))
    assert triangles("Rock") == FULL


def test_a_concave_mirror_magnifies_what_is_behind_the_camera(scene, tmp_path):
    rock(-200)
    build.sun((-1.2, 0, 0.3))
    mirror = build.add("Mirror", build.primitive("grid", x_segments=30, y_segments=30, size=2), (0, 6, 0))
    for vertex in mirror.data.vertices:
        vertex.co.z = vertex.co.length_squared / 24
    mirror.rotation_euler.x = math.pi / 2
    mirror.data.shade_smooth()
    mirror.data.materials.append(surface(Metallic=1, Roughness=0))
    assert bake_and_compare(scene, tmp_path)["psnr"] > 50
    assert triangles("Rock") == FULL


def test_a_lens_magnifies_what_is_far_ahead(scene, tmp_path):
    rock(200, glows=True)
    lens = build.add("Lens", build.primitive("icosphere", subdivisions=4, radius=1), (0, 6, 0))
    lens.scale.y = 1 / 6
    lens.data.shade_smooth()
    lens.data.materials.append(surface(Transmission_Weight=1, Roughness=0, IOR=1.5))
    assert bake_and_compare(scene, tmp_path)["psnr"] > 45
    assert triangles("Rock") >= FULL / 4


def a_sun(scene):
    build.sun((math.pi / 2, 0, 0)).data.angle = 0


def a_lamp(scene):
    light = build.add("Lamp", bpy.data.lights.new("Lamp", "POINT"), (0, -300, 0)).data
    light.energy, light.shadow_soft_size = 5e6, 0


def a_glowing_mesh(scene):
    bulb = build.cube("Bulb", (0, -300, 0))
    bulb.scale = (0.02, 0.02, 0.02)
    bulb.data.materials.append(surface(Emission_Color=(1, 1, 1, 1), Emission_Strength=3e8))


def a_sun_in_the_sky(scene):
    """It is at +X in the picture, which is turned to bring it behind the camera."""
    image, pixels = bpy.data.images.new("Sky", 512, 257, float_buffer=True), np.zeros((257, 512, 4), np.float32)
    pixels[128, 256], pixels[..., 3] = 2e4, 1
    image.pixels.foreach_set(pixels.ravel())
    image.pack()
    scene.world = bpy.data.worlds.new("Sky")
    scene.world.cycles.sampling_method, scene.world.cycles.sample_map_resolution = "MANUAL", 512
    tree = versions.node_tree(scene.world)
    coordinates, mapping, sky = (
        tree.nodes.new(f"ShaderNode{kind}") for kind in ("TexCoord", "Mapping", "TexEnvironment")
    )
    sky.image, mapping.inputs["Rotation"].default_value.z = image, math.pi / 2
    tree.links.new(coordinates.outputs["Generated"], mapping.inputs[0])
    tree.links.new(mapping.outputs[0], sky.inputs[0])
    tree.links.new(sky.outputs[0], tree.nodes["Background"].inputs[0])


@pytest.mark.parametrize("light", [a_sun, a_lamp, a_glowing_mesh, a_sun_in_the_sky])
@pytest.mark.slow
def test_a_long_shadow_keeps_the_detail_of_what_casts_it(scene, tmp_path, light):
    rock(-60)
    build.add("Aside", build.rock(), (30, 0, 0))
    wall(y=8)
    light(scene)
    assert bake_and_compare(scene, tmp_path)["psnr"] > 45
    assert triangles("Rock") > 4 * triangles("Aside")


@pytest.mark.parametrize("is_joined", [False, True])
@pytest.mark.parametrize(("radius", "is_lighter"), [(1.001, False), (1.2, True)])
@pytest.mark.slow
def test_a_label_just_above_a_ball_does_not_sink_into_it(scene, tmp_path, radius, is_lighter, is_joined):
    for name, size, colour in (("Ball", 1, (1, 1, 1)), ("Label", radius, (1, 0, 0))):
        mesh = build.primitive("uvsphere", u_segments=96, v_segments=48, radius=size)
        mesh.materials.append(build.material(colour, glow=False))
        mesh.shade_smooth()
        build.add(name, mesh, (0, 20, 0))
    for vertex in mesh.vertices:
        vertex.co *= 1 if abs(vertex.co.z) < 0.5 else 1.05
    if is_joined:
        both = [bpy.data.objects[name] for name in ("Ball", "Label")]
        with bpy.context.temp_override(active_object=both[0], selected_editable_objects=both):
            bpy.ops.object.join()
    build.sun((1.2, 0, 0.3))
    assert bake_and_compare(scene, tmp_path)["psnr"] > 45
    assert (triangles("Ball") < 3000 * (1 + is_joined)) == is_lighter
