"""What a bake says of memory, against renders in processes of their own, and the sky's table."""

import bpy
import numpy as np
import pytest

from frustum_lod_addon import api
from frustum_lod_addon.bake.memory import Memory
from frustum_lod_addon.blender import files, graphics_card, versions
from frustum_lod_addon.textures import resizing
from support import build
from support.shots import bake_and_compare, megabytes


@pytest.mark.slow
def test_the_summary_gives_the_memory_that_renders_take(scene, tmp_path):
    scene.render.use_persistent_data = True  # as a bake measures
    files.save_copy(tmp_path / "empty.blend")
    for name, distance in (("Kept", 10), *(("Far", each) for each in (60, 70, 80, 90))):
        obj = build.add(name, build.primitive("icosphere", subdivisions=3, radius=1), (distance / 8, distance, 0))
        obj.data.shade_smooth()
        obj.modifiers.new("Subdivision", "SUBSURF").render_levels = 5
        obj.frustum_lod_keep = name == "Kept"
    build.sun()
    files.save_copy(tmp_path / "source.blend")
    [entry] = api.bake(scene, tmp_path / "shot.blend", range(1, 2))["files"]
    empty, full, baked = (megabytes(tmp_path / f"{name}.blend") for name in ("empty", "source", "shot"))
    told = [sum(each[state] for each in entry["memory"].values()) / 2**20 for state in ("full", "baked")]
    assert entry["is_measured"]
    assert told == pytest.approx([full - empty, baked - empty], rel=0.35)
    assert [(each["name"], each["why"]) for each in entry["largest_whole"]] == [("Kept", "it is set to Always Keep")]


def sky_of(scene, folder):
    pixels = np.full((256, 512, 4), 0.3, np.float32)
    pixels[200:203, 100:103], pixels[..., 3] = 3000, 1
    with resizing.holding(pixels) as image:
        resizing.save(image, folder / "sky.exr", 32, "RGB")
    scene.world = bpy.data.worlds.new("Sky")
    tree = versions.node_tree(scene.world)
    (node := tree.nodes.new("ShaderNodeTexEnvironment")).image = bpy.data.images.load(str(folder / "sky.exr"))
    tree.links.new(node.outputs[0], tree.nodes["Background"].inputs[0])
    build.cube().data.materials.append(build.material(glow=False))
    return scene.world


@pytest.mark.slow
def test_a_small_sky_takes_less_memory_and_lights_as_before(scene, tmp_path):
    sky_of(scene, tmp_path)
    files.save_copy(tmp_path / "source.blend")
    assert bake_and_compare(scene, tmp_path)["psnr"] > 45
    assert megabytes(tmp_path / "moved" / "shot.blend") < megabytes(tmp_path / "source.blend") - 100


@pytest.mark.slow
def test_a_table_that_the_user_has_chosen_stays(scene, tmp_path):
    own = sky_of(scene, tmp_path).cycles
    own.sampling_method, own.sample_map_resolution = "MANUAL", 300
    api.bake(scene, tmp_path / "shot.blend", range(1, 2))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))
    assert bpy.context.scene.world.cycles.sample_map_resolution == 300


@pytest.mark.parametrize(
    ("status", "free"), [("VRAM: 1.5/8.0 GiB | 5.2.0", 6.5), ("VRAM: 11.2 GiB Free | 4.2.3", 11.2), ("5.2.0", None)]
)
def test_the_free_memory_of_a_card_is_read_in_each_form_that_blender_gives(status, free):
    assert graphics_card.free_in(status) == free


def test_a_streamed_image_counts_for_what_was_measured_of_it():
    memory = Memory()
    memory.note_image("Streamed", 128, 128)
    memory.note_image("Small", 20, 10)
    memory.note_streamed(["Streamed"], 50)
    assert memory.figures({}, {}, {"full": 148, "baked": 50})["memory"]["textures"] == {"full": 148, "baked": 50}
