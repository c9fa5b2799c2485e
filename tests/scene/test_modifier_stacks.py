"""Bakes of objects with modifiers that cannot simply be applied, against renders of the source."""

import bpy
import pytest

from frustum_lod_addon.blender import nodes, versions
from support import build
from support.shots import bake_and_compare, bake_and_open, triangles

pytestmark = pytest.mark.slow


@pytest.fixture
def ball(scene):
    obj = build.add("Ball", build.primitive("icosphere", subdivisions=2, radius=1), (0, 25, 0))
    obj.data.shade_smooth()
    obj.data.materials.append(build.material((0.8, 0.8, 0.8), glow=False))
    obj.modifiers.new("Subdivision", "SUBSURF").render_levels = 5
    build.sun((1.2, 0, 0.3))
    return obj


def with_noise(obj, socket):
    """It reads generated coordinates."""
    tree = obj.active_material.node_tree
    noise = tree.nodes.new("ShaderNodeTexNoise")
    noise.inputs["Detail"].default_value = 0
    tree.links.new(noise.outputs[0], socket)


def coloured(obj):
    tree = obj.active_material.node_tree
    checks = tree.nodes.new("ShaderNodeTexChecker")
    checks.inputs["Scale"].default_value = 3
    tree.links.new(checks.outputs[0], tree.nodes["Principled BSDF"].inputs["Base Color"])


def by_shader(obj):
    tree = obj.active_material.node_tree
    node, obj.active_material.displacement_method = tree.nodes.new("ShaderNodeDisplacement"), "BOTH"
    node.inputs["Scale"].default_value = 0.1
    with_noise(obj, node.inputs["Height"])
    tree.links.new(node.outputs[0], tree.nodes["Material Output"].inputs["Displacement"])


def by_modifier(obj):
    displace = obj.modifiers.new("Displace", "DISPLACE")
    displace.texture, displace.strength = bpy.data.textures.new("Clouds", "CLOUDS"), 0.05
    displace.texture.noise_scale, displace.texture.noise_depth = 1, 0
    coloured(obj)


def waving(obj):
    obj.modifiers.new("Wave", "WAVE").height = 0.05


def furred(obj):
    build.particle_fur(obj, 20, 1)


def holds(scene, folder, frames=range(1, 2)):
    found = bake_and_compare(scene, folder, frames)
    return found["psnr"] > 45 and found["worst_tile"] > 35


@pytest.mark.parametrize("change", [by_shader, by_modifier, waving, furred])
def test_subdivision_anywhere_in_a_stack_gets_a_lower_level(scene, ball, tmp_path, change):
    change(ball)
    assert holds(scene, tmp_path, range(1, 3))
    assert bpy.data.objects["Ball"].modifiers["Subdivision"].render_levels < 5


def test_in_motion_a_modifier_that_counts_faces_keeps_the_subdivision_before_it(scene, ball, tmp_path):
    ball.modifiers.new("Build", "BUILD").frame_start = 20
    bake_and_open(scene, tmp_path, range(1, 3))
    assert bpy.data.objects["Ball"].modifiers["Subdivision"].render_levels == 5


def test_a_level_keeps_the_generated_coordinates_of_the_mesh_before_its_modifiers(scene, ball, tmp_path):
    ball.modifiers.new("Array", "ARRAY")
    coloured(ball)
    assert holds(scene, tmp_path)
    assert not bpy.data.objects["Ball"].modifiers
    assert triangles("Ball") < 2 * 240 * 2 * 4**4 / 8


def test_adaptive_subdivision_is_diced_more_coarsely(scene, ball, tmp_path):
    by_shader(ball)
    if bpy.app.version < (5, 0):
        scene.cycles.feature_set, ball.cycles.use_adaptive_subdivision = "EXPERIMENTAL", True
    else:
        ball.modifiers[0].use_adaptive_subdivision = True
    setattr(*versions.dicing_of(ball, ball.modifiers[0]), 0.25)
    assert holds(scene, tmp_path)
    ball = bpy.data.objects["Ball"]
    assert getattr(*versions.dicing_of(ball, ball.modifiers[0])) > 0.45


def test_in_a_still_the_result_of_nodes_that_read_another_object_gets_a_level(scene, ball, tmp_path):
    b = nodes.Builder("Follow", None)
    offset = b.node("GeometryNodeObjectInfo", build.add("Handle", None, (1, 0, 0))).outputs["Location"]
    nodes.add_modifier(
        ball,
        "Follow",
        b.finish(b.out("GeometryNodeTransform", b.input("Geometry", "Geometry"), named={"Translation": offset})),
    )
    assert holds(scene, tmp_path)
    assert not bpy.data.objects["Ball"].modifiers
