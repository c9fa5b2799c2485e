"""Stand-ins show each image at the size that the view needs. The pictures are compared in tests/window."""

import bpy
import numpy as np
import pytest

from frustum_lod_addon import api
from frustum_lod_addon.blender import nodes, viewports
from frustum_lod_addon.events import scheduler
from frustum_lod_addon.viewport.state import state
from support import build, observe
from support.live import let_live_finish, optimize_and_start

SIDE = 1024


@pytest.fixture
def poster(scene, tmp_path, monkeypatch):
    """With no window, the add-on is told that a viewport shows Material Preview."""
    monkeypatch.setattr(viewports, "modes", lambda _: viewports.Modes(materials=True, shadows=True))
    return build.poster(tmp_path / "poster.png", SIDE, (0, 20, 0))


def shown():
    """The nodes of the one material that is drawn."""
    [name] = {name for each in observe.drawn() for name in each.materials}
    return list(nodes.within(bpy.data.materials[name].node_tree))


def side():
    return next((node.image.size[0] for node in shown() if node.type == "TEX_IMAGE"), None)


@pytest.mark.parametrize("way", ["file", "packed", "in a group", "with a modifier", "instanced"])
def test_it_sharpens_as_the_view_comes_near(scene, poster, way, tmp_path):
    material, image = poster.data.materials[0], bpy.data.images[0]
    if way == "packed":
        image.pack()
        (tmp_path / "poster.png").unlink()
    elif way == "in a group":
        build.move_image_into_group(material)
    elif way == "with a modifier":
        poster.modifiers.new("Finer", "SUBSURF").levels = 4
    elif way == "instanced":
        (group := build.collection("Set", linked=False)).objects.link(poster)
        scene.collection.objects.unlink(poster)
        build.instance("Placed", group, (0, 0, 0))
    before = observe.user_data(), observe.blocks(), bpy.data.images.keys()
    optimize_and_start()
    assert side() is None
    for distance in (20, 4):
        scene.camera.location.y = 20 - distance
        let_live_finish()
        pixels = api.camera_context(scene).pixel_size(2, [(0, 20, 0)])[0]
        assert pixels <= side() < 2.5 * pixels
        assert not image.has_data
    textures = state.outcomes[scene.session_uid].report.textures
    assert textures == {"full": 4 * SIDE**2, "drawn": 4 * side() ** 2}
    api.restore(scene)
    scene.camera.location.y = 0
    assert (observe.user_data(), observe.blocks(), bpy.data.images.keys()) == before


def test_every_change_shows_at_once(scene, poster, tmp_path):
    def roughness():
        return next(node for node in shown() if node.type == "BSDF_PRINCIPLED").inputs["Roughness"]

    material, image = poster.data.materials[0], bpy.data.images[0]
    optimize_and_start()
    let_live_finish()
    material.node_tree.nodes["Principled BSDF"].inputs["Roughness"].default_value = 0.125
    bpy.context.view_layer.update()
    scheduler.update()
    assert (roughness().default_value, side()) == (0.125, 64)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "saved.blend"), copy=True)
    with bpy.data.libraries.load(str(tmp_path / "saved.blend")) as (saved, _):
        assert (saved.images, saved.materials) == ([image.name], [material.name])
    image.pixels.foreach_set(np.ones(4 * SIDE**2, np.float32))
    image.update_tag()
    let_live_finish()
    assert side() == SIDE


@pytest.mark.parametrize("why", ["selected", "closest", "unmapped", "kept", "damaged"])
def test_it_stays_whole(scene, poster, why, tmp_path):
    node = next(node for node in poster.data.materials[0].node_tree.nodes if node.type == "TEX_IMAGE")
    poster.select_set(why == "selected")
    node.image.frustum_lod_keep = why == "kept"
    node.interpolation, node.projection = (
        "Closest" if why == "closest" else "Linear",
        "BOX" if why == "unmapped" else "FLAT",
    )
    if why == "damaged":
        (tmp_path / "poster.png").write_bytes(b"No picture")
    optimize_and_start()
    let_live_finish()
    assert node in shown()


def test_a_mesh_in_edit_mode_is_shown_as_it_is(scene, poster):
    bpy.context.view_layer.objects.active = poster
    poster.select_set(True)
    optimize_and_start()
    bpy.ops.object.mode_set(mode="EDIT")
    let_live_finish()
    assert (state.is_live, poster.visible_get(), poster.display_type) == (True, True, "TEXTURED")
    bpy.ops.object.mode_set(mode="OBJECT")


@pytest.mark.parametrize("what", ["object", "mesh", "material"])
def test_a_member_of_an_instanced_collection_may_be_deleted_in_a_large_scene(scene, poster, what):
    (group := build.collection("Set", linked=False)).objects.link(poster)
    scene.collection.objects.unlink(poster)
    build.add("Rock", build.rock(4), (3, 60, 0), group), build.instance("Placed", group, (0, 0, 0))
    build.crates_behind()
    optimize_and_start(), let_live_finish()
    bpy.data.batch_remove([{"object": poster, "mesh": poster.data, "material": poster.active_material}[what]])
    bpy.context.view_layer.update(), let_live_finish()
    ahead = [each for each in observe.drawn() if each.matrix[1, 3] > 0]
    assert (state.is_live, len(ahead)) == (True, 1 + (what == "material"))
