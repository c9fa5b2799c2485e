"""Bakes that must fit a stated memory, against the memory of a render in a process of its own."""

from contextlib import ExitStack

import bpy
import numpy as np
import pytest

from frustum_lod_addon import api, cli
from frustum_lod_addon.blender import files
from frustum_lod_addon.blender.undoable import put
from frustum_lod_addon.core import InputError
from frustum_lod_addon.textures import resizing
from support import build
from support.shots import bake_and_compare, megabytes

MB = 2**20


@pytest.fixture(autouse=True)
def one_thread(scene):
    """With more, Cycles' buffers for reading images overlap by chance, and a render's peak varies by 30 MB."""
    scene.render.threads_mode, scene.render.threads = "FIXED", 1


def poster(folder, number, side):
    """Half of its image is in view, at a texel to a pixel, so that the picture needs all of it."""
    grain = np.random.default_rng(number).random((256, 256, 4), np.float32) * 0.3**number + 0.2
    grain[..., 3] = 1
    with resizing.holding(np.tile(grain, (side // 256, side // 256, 1)), is_float=False) as image:
        resizing.save(image, folder / f"{number}.png", 8, "RGB")
    obj = build.add(f"Poster {number}", build.primitive("grid", x_segments=1, y_segments=1, size=1, calc_uvs=True))
    obj.location, obj.rotation_euler.x = (2 * number - 2, 9, 0), np.pi / 2
    for corner in obj.data.uv_layers[0].data:
        corner.uv *= 64 / side
    obj.data.materials.append(surface := build.material())
    (node := surface.node_tree.nodes.new("ShaderNodeTexImage")).image = bpy.data.images.load(f"{folder}/{number}.png")
    surface.node_tree.links.new(node.outputs[0], surface.node_tree.nodes["Principled BSDF"].inputs["Emission Color"])
    return node.image


@pytest.mark.slow
def test_a_budget_is_met_at_the_cost_of_what_shows_least_and_the_cost_is_told(scene, tmp_path):
    scene.render.use_persistent_data = True  # as a bake measures
    files.save_copy(tmp_path / "empty.blend")
    for number in range(3):
        poster(tmp_path, number, 4096)
    scene.frustum_lod.render_memory = 140 / 1024
    put(ExitStack(), scene.render, use_texture_cache=False)
    summary = api.bake(scene, tmp_path / "shot.blend", range(1, 2))
    [entry], [warning] = summary["files"], summary["warnings"]
    used = megabytes(tmp_path / "shot.blend") - megabytes(tmp_path / "empty.blend")
    assert 0.8 * 140 < used <= 140
    assert entry["budget"] == {"limit": 140 * MB, "used": pytest.approx(used * MB, abs=20 * MB)}
    assert f"{entry['checked'][0]['psnr']:.1f} dB" in warning
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))
    assert bpy.data.images["0.png"].size[0] > bpy.data.images["2.png"].size[0]


@pytest.mark.slow
@pytest.mark.skipif(bpy.app.version < (5, 2), reason="Cycles has no texture cache")
def test_an_image_that_is_seen_in_part_is_streamed_to_fit_and_loses_nothing(scene, tmp_path):
    files.save_copy(tmp_path / "empty.blend")
    poster(tmp_path, 0, 4096)
    scene.frustum_lod.render_memory = 60 / 1024
    found = bake_and_compare(scene, tmp_path)
    assert (found["files"][0]["streamed"], found["warnings"]) == (["0.png"], [])
    assert found["psnr"] > 45
    assert megabytes(tmp_path / "moved" / "shot.blend") - megabytes(tmp_path / "empty.blend") < 60
    assert [each.name for each in tmp_path.rglob("*.tx")] == [each.name for each in tmp_path.glob("moved/*/*")]


@pytest.mark.slow
@pytest.mark.parametrize("chunk", [None, 1])
def test_a_budget_that_cannot_be_met_writes_nothing_and_names_what_is_in_the_way(scene, tmp_path, chunk):
    poster(tmp_path, 0, 4096).frustum_lod_keep = True
    poster(tmp_path, 1, 256)
    # With chunks, the first one fits.
    build.animate(bpy.data.objects["Poster 0"], "hide_render", {1: bool(chunk), 2: False})
    with pytest.raises(InputError, match=r'does not fit in 50 MB.*"0.png" \(about 64 MB, as it is set to Always Keep'):
        api.bake(scene, tmp_path / "farm" / "shot.blend", range(1, 3), chunk=chunk, memory=50 * MB)
    assert not list(tmp_path.glob("farm/*"))


@pytest.mark.slow
def test_a_budget_that_is_met_anyway_changes_nothing(scene, tmp_path, capsys):
    build.add("Rock", build.rock(), (0, 40, 0))
    files.save_copy(tmp_path / "source.blend")
    plain = api.bake(scene, tmp_path / "plain.blend", range(1, 2))["files"][0]
    words = ["bake", str(tmp_path / "source.blend"), "-o", str(tmp_path / "shot.blend"), "--frames", "1"]
    assert cli.main([*words, "--memory", "1.5 gb"]) == 0
    printed = capsys.readouterr().out
    assert "MB, of 1,536" in printed
    assert f"Triangles: {plain['triangles']['baked']:,} of" in printed
    assert "Warning" not in printed


@pytest.mark.parametrize("memory", [0, -1, 8, float("nan"), float("inf"), "8G"])
def test_a_budget_that_is_no_size_in_bytes_is_refused(scene, tmp_path, memory):
    with pytest.raises(InputError, match="memory"):
        api.bake(scene, tmp_path / "shot.blend", memory=memory)


@pytest.mark.parametrize("size", ["8", "G", "8K", "1,5G", "0M"])
def test_the_command_refuses_a_size_that_it_would_have_to_guess(scene, tmp_path, capsys, size):
    assert cli.main(["bake", "source.blend", "-o", str(tmp_path / "shot.blend"), "--memory", size]) == 2
    assert "memory" in capsys.readouterr().err
