"""A bake's smaller textures, against renders of the source."""

import bpy
import numpy as np
import pytest
from mathutils import Matrix

from frustum_lod_addon import api
from frustum_lod_addon.blender import bulk, names, versions
from frustum_lod_addon.core.difference import Difference
from frustum_lod_addon.simplify import texels
from frustum_lod_addon.textures import resizing
from support import build, observe
from support.painted import SIDE, painted
from support.shots import bake_and_compare, bake_and_open, by_two_seeds


def about(pixels):
    """A texel for each pixel that the image spans, or up to a step more."""
    return pytest.approx(min(1.1 * pixels, SIDE), rel=0.1)


def poster(image, location=(0, 16, 0), name="Poster", collection=None):
    """2 units across: 55 pixels at the default place. Returns the object, and its image node."""
    mesh = build.mesh([(-1, 0, -1), (1, 0, -1), (1, 0, 1), (-1, 0, 1)], faces=[(0, 1, 2, 3)])
    mesh.uv_layers.new()
    mesh.materials.append(build.material((0, 0, 0), glow=False))
    tree = versions.node_tree(mesh.materials[0])
    node, inputs = tree.nodes.new("ShaderNodeTexImage"), tree.nodes["Principled BSDF"].inputs
    node.image, inputs["Emission Strength"].default_value = image, 1
    tree.links.new(node.outputs["Color"], inputs["Emission Color"])
    if "cut-out" in image.name:
        tree.links.new(node.outputs["Alpha"], inputs["Alpha"])
    return build.add(name, mesh, location, collection), node


def widths():
    return [image.size[0] for image in bpy.data.images if image.source == "FILE"]


@pytest.mark.parametrize("kind", ["colour", "data", "cut-out", "float", "16 bits", "packed"])
@pytest.mark.slow
def test_each_kind_of_image_gets_smaller_and_keeps_its_look(scene, tmp_path, kind):
    poster(painted(tmp_path, kind))
    expected = by_two_seeds(scene)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    summary = bake_and_open(scene, tmp_path)
    assert widths() == [about(55)]
    assert summary["files"][0]["textures"] == {
        "count": 1,
        "full": SIDE**2,
        "baked": pytest.approx(widths()[0] ** 2, rel=0.02),
    }
    assert Difference.between(expected, by_two_seeds(bpy.context.scene)).figures()["psnr"] > 45
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.parametrize("scale", [3, 0.5, 0.1])
@pytest.mark.slow
def test_tiling_counts(scene, tmp_path, scale):
    _, node = poster(painted(tmp_path))
    tree = node.id_data
    uvs, mapping = tree.nodes.new("ShaderNodeTexCoord"), tree.nodes.new("ShaderNodeMapping")
    mapping.inputs["Scale"].default_value, mapping.inputs["Rotation"].default_value = (scale, 3, 1), (0, 0, 1)
    tree.links.new(uvs.outputs["UV"], mapping.inputs["Vector"])
    tree.links.new(mapping.outputs[0], node.inputs["Vector"])
    bake_and_open(scene, tmp_path)
    assert widths() == [about(55 / scale)]


def a_near_use(obj, node):
    build.add("Near", obj.data, (0, 2, 0))


def a_bump(obj, node):
    node.id_data.links.new(node.outputs[0], node.id_data.nodes.new("ShaderNodeBump").inputs["Height"])


def object_coordinates(obj, node):
    node.id_data.links.new(node.id_data.nodes.new("ShaderNodeTexCoord").outputs["Object"], node.inputs[0])


def particles(obj, node):
    settings = build.cube("Emitter", (0, 3, 0)).modifiers.new("Hair", "PARTICLE_SYSTEM").particle_system.settings
    settings.type, settings.count, settings.render_type, settings.instance_object = "HAIR", 5, "OBJECT", obj
    settings.particle_size = 1


def always_keep(obj, node):
    obj.frustum_lod_keep = True


def a_displacing_texture(obj, node):
    texture = obj.modifiers.new("Displace", "DISPLACE").texture = bpy.data.textures.new("Dents", "IMAGE")
    texture.image = node.image


@pytest.mark.parametrize(
    ("add", "reason"),
    [
        (a_near_use, "needs its size"),
        (particles, "needs its size"),
        (always_keep, "left as it is"),
        (a_displacing_texture, "other than a shader"),
    ],
)
@pytest.mark.slow
def test_what_is_needed_or_cannot_be_probed_stays_whole(scene, tmp_path, add, reason):
    add(*poster(painted(tmp_path)))
    summary = api.bake(scene, tmp_path / "shot.blend", range(1, 2))
    assert reason in summary["full_textures"]["colour.png"]
    assert not (tmp_path / "shot_textures").exists()


@pytest.mark.parametrize("add", [a_bump, object_coordinates])
@pytest.mark.slow
def test_an_image_gets_smaller_however_it_is_placed_or_read(scene, tmp_path, add):
    add(*poster(painted(tmp_path)))
    assert bake_and_compare(scene, tmp_path)["psnr"] > 45
    assert widths()[0] < SIDE / 4


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (2, 2), (8, 1), (4, 16)])
def test_the_mean_of_blocks_is_what_blender_scales_to(rows, columns):
    pixels = np.random.default_rng(0).random((24, 48, 4), np.float32)
    exact = pixels.reshape(24 // rows, rows, 48 // columns, columns, 4).mean(axis=(1, 3), dtype=np.float64)
    np.testing.assert_allclose(texels.averaged(pixels, rows, columns), exact, atol=1e-5)
    # Blender's own scaling is off by up to 0.005.
    expected = resizing.resized(pixels, 48 // columns, 24 // rows)
    np.testing.assert_allclose(texels.averaged(pixels, rows, columns), expected, atol=0.01)


def test_one_file_is_one_copy(scene, tmp_path):
    first = painted(tmp_path)
    poster(first), poster(bpy.data.images.load(first.filepath), (0, 40, 3))
    bake_and_open(scene, tmp_path)
    assert widths() == [about(55)] * 2
    assert len(list((tmp_path / "moved" / "shot_textures").iterdir())) == 1


@pytest.mark.parametrize("limit", ["128", "256"])
@pytest.mark.slow
def test_a_copy_is_never_one_that_simplify_would_cut_down(scene, tmp_path, limit):
    poster(painted(tmp_path), (0, 6, 0))
    scene.render.use_simplify, scene.cycles.texture_limit_render = True, limit
    summary = bake_and_compare(scene, tmp_path)
    assert widths() == [{"128": SIDE, "256": about(148)}[limit]]
    assert summary["files"][0]["stepped_back"] == []


@pytest.mark.parametrize("is_overridden", [False, True])
def test_a_linked_asset_whose_name_is_taken_gets_lighter_and_keeps_its_random(scene, tmp_path, is_overridden):
    group = build.collection("Asset")
    poster(painted(tmp_path), (0, 0, 0), "Asset", group)
    build.add("Rock", build.rock(), (0, 60, 0), group)
    bpy.data.libraries.write(str(tmp_path / "library.blend"), {group})
    scene = build.empty_scene()
    with bpy.data.libraries.load(str(tmp_path / "library.blend"), link=True) as (_, wanted):
        wanted.collections = ["Asset"]
    for name in ("Asset", "Rock"):
        build.instance(name, wanted.collections[0], (0, 16, 0))
    if is_overridden:
        scene.collection.children.link(wanted.collections[0])
        override = wanted.collections[0].override_hierarchy_create(
            scene, bpy.context.view_layer, do_fully_editable=True
        )
        scene.collection.children.unlink(wanted.collections[0])
        for obj in override.objects:
            obj.location.y += 30

    def instances():
        found = bpy.context.evaluated_depsgraph_get().object_instances
        return {
            (each.random_id or names.hash_of(each.object.name), each.matrix_world.translation.y): bulk.triangle_count(
                each.object.data
            )
            for each in found
            if each.object.type == "MESH"
        }

    before = instances()
    bake_and_open(scene, tmp_path)
    assert instances().keys() == before.keys()
    assert max(instances().values()) < 5120
    assert widths() == [about(55)]


def widths_of_tiles():
    [width] = {image.size[0] for image in bpy.data.images if image.source == "TILED"}
    assert width == about(55)
    return width


def test_every_tile_of_a_udim_gets_smaller(scene, tmp_path):
    for number, kind in ((1001, "colour"), (1002, "cut-out")):
        bpy.data.images.remove(painted(tmp_path, kind))
        (tmp_path / f"{kind}.png").rename(tmp_path / f"skin.{number}.png")
    bpy.ops.image.open(filepath=str(tmp_path / "skin.1001.png"), use_udim_detecting=True)
    [image] = [image for image in bpy.data.images if image.source == "TILED"]
    image.colorspace_settings.name = "sRGB"
    obj, _ = poster(image)
    obj.data.transform(Matrix.Scale(2, 4, (1, 0, 0)))
    for corner in obj.data.uv_layers[0].data:
        corner.uv.x *= 2
    summary = bake_and_compare(scene, tmp_path, samples=16)
    assert summary["files"][0]["memory"]["textures"] == {
        "full": 8 * SIDE**2,
        "baked": pytest.approx(8 * widths_of_tiles() ** 2, rel=0.02),
    }
    assert len(list((tmp_path / "moved" / "shot_textures").iterdir())) == 2
    assert summary["psnr"] > 45


def grouped(node):
    """Move the image into a group within a group, which takes its scale from outside. Returns the outer group node."""
    tree, inner = node.id_data, None
    for depth in range(2):
        group = bpy.data.node_groups.new("Wrapper", "ShaderNodeTree")
        group.interface.new_socket("Scale", in_out="INPUT", socket_type="NodeSocketFloat")
        group.interface.new_socket("Color", in_out="OUTPUT", socket_type="NodeSocketColor")
        new, link = group.nodes.new, group.links.new
        scale = new("NodeGroupInput").outputs[0]
        if depth:
            last = new("ShaderNodeGroup")
            last.node_tree = inner
            link(scale, last.inputs[0])
        else:
            mapping, last = new("ShaderNodeMapping"), new("ShaderNodeTexImage")
            last.image = node.image
            link(new("ShaderNodeTexCoord").outputs["UV"], mapping.inputs["Vector"])
            link(scale, mapping.inputs["Scale"])
            link(mapping.outputs[0], last.inputs[0])
        link(last.outputs[0], new("NodeGroupOutput").inputs[0])
        inner = group
    outer = tree.nodes.new("ShaderNodeGroup")
    outer.node_tree, outer.inputs[0].default_value = inner, 4
    tree.links.new(outer.outputs[0], node.outputs[0].links[0].to_socket)
    tree.nodes.remove(node)
    return outer


def test_images_are_followed_through_node_groups(scene, tmp_path):
    grouped(poster(painted(tmp_path))[1]).inputs[0].default_value = 0.5
    bake_and_open(scene, tmp_path)
    assert widths() == [about(110)]


@pytest.mark.slow
def test_the_fine_bumps_of_a_normal_map_still_spread_its_highlight(scene, tmp_path):
    tilts = np.random.default_rng(0).normal(0, 0.15, (SIDE, SIDE, 2))
    tilts[: SIDE // 2] = 0
    normals = np.dstack([tilts, np.sqrt(1 - (tilts**2).sum(axis=2)), np.ones((SIDE, SIDE))])
    image = bpy.data.images.new("Bumps", SIDE, SIDE, is_data=True)
    image.pixels.foreach_set((normals / 2 + 0.5).astype(np.float32).ravel())
    image.pack()
    _, node = poster(image)
    tree, normal_map = node.id_data, node.id_data.nodes.new("ShaderNodeNormalMap")
    inputs = tree.nodes["Principled BSDF"].inputs
    tree.links.remove(node.outputs[0].links[0])
    tree.links.new(node.outputs[0], normal_map.inputs["Color"])
    tree.links.new(normal_map.outputs[0], inputs["Normal"])
    inputs["Emission Strength"].default_value, inputs["Base Color"].default_value = 0, (0.2, 0.2, 0.2, 1)
    inputs["Metallic"].default_value, inputs["Roughness"].default_value = 1, 0.25
    build.sun((np.pi / 2, 0, 0.3))
    expected = observe.render(scene, samples=128)
    bake_and_open(scene, tmp_path)
    found = observe.render(bpy.context.scene, samples=128)
    for ours, theirs in zip(np.array_split(found, 2), np.array_split(expected, 2), strict=True):
        assert ours[ours[..., 3] == 1, 0].mean() == pytest.approx(theirs[theirs[..., 3] == 1, 0].mean(), rel=0.1)


def test_a_long_chain_of_nodes_that_fork_and_join_is_followed_once(scene, tmp_path):
    _, node = poster(painted(tmp_path))
    tree, colour = node.id_data, node.outputs[0]
    for _ in range(40):
        mix = tree.nodes.new("ShaderNodeMixRGB")
        tree.links.new(colour, mix.inputs[1]), tree.links.new(colour, mix.inputs[2])
        colour = mix.outputs[0]
    tree.links.new(colour, tree.nodes["Principled BSDF"].inputs["Emission Color"])
    bake_and_open(scene, tmp_path)
    assert widths() == [about(55)]
