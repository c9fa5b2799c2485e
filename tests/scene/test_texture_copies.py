"""Copies of images, with no probe to step them back: each must look as its source does, by Blender's own render."""

import struct
import zlib

import bpy
import numpy as np
import pytest

from frustum_lod_addon.blender import versions
from support import build, observe
from support.shots import unchecked

SIDE = 256


def saved(path, pixels, kind):
    """The file holds these very numbers."""
    if kind == "exr":
        image = bpy.data.images.new("New", SIDE, SIDE, alpha=True, float_buffer=True, is_data=True)
        image.pixels.foreach_set(pixels.astype(np.float32).ravel())
        image.file_format = "OPEN_EXR"
        image.save(filepath=str(path.with_suffix(".exr")))
        bpy.data.images.remove(image)
        image = bpy.data.images.load(str(path.with_suffix(".exr")))
        image.colorspace_settings.name = "Linear Rec.709"
        return image
    rows = np.rint(pixels[::-1] * (2**kind - 1)).astype(f">u{kind // 8}")
    head = struct.pack(">IIBBBBB", SIDE, SIDE, kind, {1: 0, 3: 2, 4: 6}[pixels.shape[2]], 0, 0, 0)
    chunks = (b"IHDR", head), (b"IDAT", zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))), (b"IEND", b"")
    body = (
        struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data)) for name, data in chunks
    )
    path.with_suffix(".png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(body))
    return bpy.data.images.load(str(path.with_suffix(".png")))


def poster(scene, image, alpha=None):
    """It glows, and fills a picture of 32 by 32. Returns its mesh and its image node."""
    scene.render.resolution_x = scene.render.resolution_y = 32
    scene.camera.data.type, scene.camera.data.ortho_scale = "ORTHO", 2
    mesh = build.mesh([(-1, 0, -1), (1, 0, -1), (1, 0, 1), (-1, 0, 1)], faces=[(0, 1, 2, 3)])
    mesh.uv_layers.new()
    mesh.materials.append(build.material())
    tree = versions.node_tree(mesh.materials[0])
    node, inputs = tree.nodes.new("ShaderNodeTexImage"), tree.nodes["Principled BSDF"].inputs
    node.image = image
    tree.links.new(node.outputs["Color"], inputs["Emission Color"])
    if alpha:
        tree.links.new(node.outputs["Alpha"], inputs[alpha])
    build.add("Poster", mesh, (0, 5, 0))
    return mesh, node


def pattern(is_fine):
    y, x = np.indices((SIDE, SIDE, 1))[:2] / SIDE * 2 * np.pi
    smooth = 0.5 + 0.4 * np.sin(x + np.arange(4)) * np.cos(y * (1, 1, 2, 1))
    specks = np.random.default_rng(0).random((SIDE // 2, SIDE // 2, 2)).repeat(2, 0).repeat(2, 1) > 0.5
    return smooth * (0.2 + 0.8 * specks[..., (0, 0, 0, 1)]) if is_fine else smooth


def worst_patch(scene, tmp_path, render=lambda scene: observe.render(scene, samples=32, transparent=False)):
    """How far the mean of a square of 8 pixels is off, with a copy of an eighth of the width."""
    source = render(scene)
    with unchecked(scene, tmp_path, lambda change: int(np.argmin(np.abs(change.texels - SIDE**2 / 64)))):
        assert [image.size[0] for image in bpy.data.images if image.users and image.source == "FILE"] == [SIDE // 8]
        return np.abs((render(scene) - source).reshape(4, 8, 4, 8, 4).mean(axis=(1, 3))).max()


@pytest.mark.parametrize("alpha", [None, "Alpha", "Roughness"])
@pytest.mark.parametrize("mode", ["STRAIGHT", "PREMUL", "CHANNEL_PACKED", "NONE"])
@pytest.mark.parametrize("kind", [8, 16, "exr"])
def test_alpha_in_each_mode_and_depth(scene, tmp_path, kind, mode, alpha):
    pixels = pattern(is_fine=True)
    pixels[..., :3] *= pixels[..., 3:] if mode == "PREMUL" or (kind, mode) == ("exr", "STRAIGHT") else 1
    image = saved(tmp_path / "image", pixels, kind)
    image.alpha_mode = mode
    poster(scene, image, alpha)
    # Cycles divides the colour by an alpha that is read, which no mean follows exactly.
    assert worst_patch(scene, tmp_path) < (0.03 if alpha == "Roughness" else 0.015)


@pytest.mark.parametrize("working_space", ["Linear Rec.709", "ACEScg"][: 1 + (bpy.app.version >= (5, 0))])
@pytest.mark.parametrize(
    ("kind", "channels", "space"),
    [(8, 3, "sRGB"), (8, 4, "sRGB"), (8, 1, "sRGB"), (8, 1, "Non-Color"), (16, 3, "sRGB"), (16, 1, "Non-Color"),
     (8, 3, "Display P3"), (8, 3, "Linear Rec.709"), ("exr", 4, "ACEScg")],
)  # fmt: skip
def test_colour_spaces(scene, tmp_path, kind, channels, space, working_space):
    if bpy.app.version >= (5, 0):
        bpy.ops.wm.set_working_color_space(working_space=working_space)
    image = saved(tmp_path / "image", pattern(is_fine=True)[..., :channels], kind)
    image.colorspace_settings.name = space
    poster(scene, image)
    assert worst_patch(scene, tmp_path) < 0.015


def test_an_edge_that_is_extended_keeps_its_colour(scene, tmp_path):
    pixels = np.full((SIDE, SIDE, 3), 0.9)
    pixels[2:-2, 2:-2] = (0.8, 0, 0)
    mesh, node = poster(scene, saved(tmp_path / "image", pixels, 8))
    node.extension = "EXTEND"
    for corner in mesh.uv_layers[0].data:
        corner.uv = corner.uv * 9 - type(corner.uv)((4, 4))
    assert worst_patch(scene, tmp_path) < 0.03


@pytest.mark.parametrize("width", [0, 3, 21], ids=["swatch", "strip", "island"])
def test_the_gaps_of_an_atlas_do_not_bleed_into_its_islands(scene, tmp_path, width):
    pixels = np.zeros((SIDE, SIDE, 3))
    pixels[99 : 103 + width, 99 : 103 + width] = (0.9, 0.7, 0.2)
    mesh, _ = poster(scene, saved(tmp_path / "image", pixels, 8))
    for corner in mesh.uv_layers[0].data:
        corner.uv = [(101 + width * each) / SIDE for each in corner.uv]
    assert worst_patch(scene, tmp_path) < 0.03


@pytest.mark.posix
@pytest.mark.slow
@pytest.mark.parametrize(("kind", "alpha"), [(8, None), (8, "Alpha"), (16, None)])
def test_eevee_multiplies_by_alpha_after_it_decodes(scene, tmp_path, kind, alpha):
    mesh, _ = poster(scene, saved(tmp_path / "image", pattern(is_fine=False), kind), alpha)
    mesh.materials[0].surface_render_method = "BLENDED"
    scene.render.engine, scene.eevee.taa_render_samples, scene.eevee.use_shadows = build.EEVEE, 1, False
    assert worst_patch(scene, tmp_path, observe.render_as_set) < 0.015
