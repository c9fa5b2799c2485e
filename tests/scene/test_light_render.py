"""F12 from a bake gives the picture of a plain one, and leaves nothing. See tests/window for the keys."""

import bpy
import bmesh
import numpy as np
import pytest

from frustum_lod_addon.blender.snapshots import Snapshot
from frustum_lod_addon.events import light_render
from frustum_lod_addon.render import pipelines
from frustum_lod_addon.viewport.state import state
from support import build, observe, shots


def result(scene, path):
    """What Render Result holds for this scene."""
    bpy.data.images["Render Result"].save_render(str(path), scene=scene)
    return observe.pixels(path)


@pytest.fixture
def shot(scene, tmp_path):
    """With a holdout, an excluded collection, a linked one, and an object in the scene's own collection."""
    (asset := build.collection("Asset", linked=False)).objects.link(build.cube("Linked", (-2, 12, 1)))
    bpy.data.libraries.write(str(tmp_path / "asset.blend"), {asset})
    scene = build.empty_scene()
    with bpy.data.libraries.load(str(tmp_path / "asset.blend"), link=True) as (_, wanted):
        wanted.collections = ["Asset"]
    scene.collection.children.link(wanted.collections[0])
    build.sun()
    rock = build.add("Rock", build.rock(6), (0, 40, 0))
    rock.data.materials.append(shots.randomly_coloured())
    for name, x in (("Held Out", 2), ("Excluded", 0)):
        build.cube(name, (x, 12, -1), build.collection(name))
    layers = scene.view_layers[0].layer_collection.children
    layers["Held Out"].holdout = layers["Excluded"].exclude = True
    observe.set_up_cycles(scene, samples=16)
    return scene


def test_it_gives_the_plain_picture_and_leaves_nothing(shot, tmp_path):
    bpy.ops.render.render()
    plain, before = (
        result(shot, tmp_path / "plain.png"),
        (observe.user_data(), observe.blocks(), len(bpy.data.libraries)),
    )
    shot.render.film_transparent = False
    bpy.ops.render.render()
    shot.render.film_transparent = True
    bpy.ops.frustum_lod.light_render()
    assert "MB" in state.rendered[shot.session_uid]
    ours = result(shot, tmp_path / "ours.png")
    assert 45 < observe.psnr(ours, plain) < 100
    assert np.abs(ours - plain)[..., 3].mean() < 1e-3
    assert (observe.user_data(), observe.blocks(), len(bpy.data.libraries)) == before
    assert not (shot.render.use_lock_interface or any(each.hide_render for each in bpy.data.collections))
    assert light_render.start_bake(shot, range(1, 2)) is None
    assert bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "saved.blend"), copy=True) == {"FINISHED"}
    shot.objects["Sun"].rotation_euler.x += 0.1
    (job := light_render.start_bake(shot, range(1, 2))).cancel()
    assert job


EDITS = {
    "a vertex": lambda scene: setattr(scene.objects["Rock"].data.vertices[7].co, "x", 0.123),
    "an edge": lambda scene: setattr(scene.objects["Rock"].data.edges[7], "use_edge_sharp", True),
    "the order of materials": lambda scene: swap(scene.objects["Rock"].data.materials),
    "which mesh is where": lambda scene: swap_meshes(scene.objects["Held Out"], scene.objects["Excluded"]),
    "a node's link": lambda scene: (links := scene.objects["Rock"].active_material.node_tree.links).remove(links[0]),
    "a sample": lambda scene: setattr(scene.cycles, "samples", 17),
}


def swap(materials):
    materials[0], materials[1] = materials[1], materials[0]


def swap_meshes(one, other):
    one.data, other.data = other.data, one.data


@pytest.mark.parametrize("edit", EDITS)
def test_a_snapshot_holds_until_an_edit(shot, edit):
    shot.objects["Rock"].data.materials.append(shots.randomly_coloured())
    shot.view_layers[0].update()
    snapshot = Snapshot(shot)
    for _ in range(5):
        # What Blender allocates for the next file then lies elsewhere.
        bpy.data.meshes.new("Unused")
        assert snapshot.is_of(shot)
    EDITS[edit](shot)
    assert not snapshot.is_of(shot)


def test_a_snapshot_knows_of_what_is_moved_in_edit_mode(shot):
    shot.view_layers[0].objects.active = shot.objects["Held Out"]
    bpy.ops.object.mode_set(mode="EDIT")
    snapshot = Snapshot(shot)
    next(iter(bmesh.from_edit_mesh(shot.objects["Held Out"].data).verts)).co.x += 1
    assert not snapshot.is_of(shot)
    bpy.ops.object.mode_set(mode="OBJECT")


def test_a_snapshot_holds_while_unused_data_comes_and_goes(shot):
    """A file is written through short-lived memory, and removing any data-block flags the others for an update."""
    random, meshes = np.random.default_rng(0), []
    snapshot = Snapshot(shot)
    for _ in range(40):
        meshes += [build.primitive("circle", segments=count) for count in random.integers(3, 40, 60).tolist()]
        random.shuffle(meshes)
        bpy.data.batch_remove(meshes[::2])
        meshes = meshes[1::2]
        assert snapshot.is_of(shot)


def test_paint_that_is_not_saved_renders(shot, tmp_path):
    build.poster(tmp_path / "poster.png", 512, (0, 8, 0))
    image = bpy.data.images["poster.png"]
    image.pixels.foreach_set(np.tile(np.float32([1, 0, 0, 1]), 512**2))
    bpy.ops.frustum_lod.light_render()
    assert "MB" in state.rendered[shot.session_uid]
    red, green, *_ = result(shot, tmp_path / "ours.png")[80:100, 150:170].mean(axis=(0, 1))
    assert red > 3 * green
    assert not image.packed_file
    # With no window, any render in Blender 4 frees the images.
    assert image.is_dirty or bpy.app.version < (5, 0)


@pytest.mark.parametrize("space", ["as it is", "Non-Color"])
@pytest.mark.parametrize("kind", ["generated", "generated floats", "PNG", "PNG of floats", "OPEN_EXR of floats"])
def test_paint_reaches_a_bake_with_its_colours_and_alpha(scene, tmp_path, kind, space):
    image = bpy.data.images.new("Paint", 4, 4, float_buffer="floats" in kind)
    if "generated" not in kind:
        image.file_format = kind.split()[0]
        image.save(filepath=str(tmp_path / "file"))
        image = bpy.data.images.load(str(tmp_path / "file"))
    if space == "Non-Color":
        image.colorspace_settings.name = space
    image.use_fake_user, name = True, image.name
    image.pixels.foreach_set(np.tile(np.float32([0.1, 0.45, 0.2, 0.5]), 16))
    painted = image.pixels[:]
    with pipelines.as_file(scene, tmp_path / "bake.blend") as (source, _):
        source.open()
        assert bpy.data.images[name].pixels[:] == pytest.approx(painted, abs=1e-3)


@pytest.mark.parametrize("kind", ["SINGLE_PROP", "CONTEXT_PROP"])
def test_drivers_that_read_the_scene_move_as_they_do_without(scene, tmp_path, kind):
    build.sun(), build.add("Heavy", build.rock(7), build.BEHIND)
    build.drive(build.cube("Cube", (0, 12, 0)), scene, "now * 3 / end - 2", kind, now="frame_current", end="frame_end")
    observe.set_up_cycles(scene, samples=2)
    scene.frame_end, scene.render.filepath = 3, str(tmp_path / "frame")
    found = []
    for render in (bpy.ops.render.render, bpy.ops.frustum_lod.light_render):
        render(), (still := result(scene, tmp_path / "still.png")), render(animation=True)
        found.append([still, *map(observe.pixels, sorted(tmp_path.glob("frame*")))])
    assert "MB" in state.rendered[scene.session_uid]
    assert min(observe.psnr(*pair) for pair in zip(*found, strict=True)) > 45
    assert observe.psnr(*found[0][1:3]) < 40


def test_freestyle_inks_the_same_collection(scene, tmp_path):
    build.sun(), build.cube("Other", (2, 8, 0)), build.poster(tmp_path / "poster.png", 2048, (-6, 40, 0))
    build.cube("Inked", (0, 8, 0), inked := build.collection("Inked"))
    observe.set_up_cycles(scene, samples=2)
    scene.render.use_freestyle, lines = True, scene.view_layers[0].freestyle_settings.linesets.new("Ink")
    lines.select_by_collection, lines.collection, lines.linestyle.color = True, inked, (0, 1, 0)
    renders = bpy.ops.render.render, bpy.ops.frustum_lod.light_render
    found = [render() and result(scene, tmp_path / "a.png") for render in renders]
    assert "MB" in state.rendered[scene.session_uid]
    assert (observe.psnr(*found) > 40, lines.collection) == (True, inked)


@pytest.mark.parametrize(
    "why", ["a tenth", "sequencer", "not baked", "a driver reads", "no camera object", "Edit Mode"]
)
def test_it_says_why_it_renders_the_source(scene, tmp_path, why):
    cube = build.cube()
    if why == "not baked":
        cube.modifiers.new("Cloth", "CLOTH")
    if why == "a driver reads":
        build.drive(build.cube("Other"), scene, "off", off='objects["Cube"].hide_render')
    if why == "no camera object":
        scene.camera = build.add("Eye")
    if why == "Edit Mode":
        cube.modifiers.new("Thick", "SOLIDIFY").show_in_editmode = False
        bpy.context.view_layer.objects.active = cube
        bpy.ops.object.mode_set(mode="EDIT")
    if why == "sequencer":
        editor = scene.sequence_editor_create()
        (editor.strips if hasattr(editor, "strips") else editor.sequences).new_scene(
            "Self", bpy.data.scenes.new("Other"), 1, 300
        )
    bpy.ops.frustum_lod.light_render()
    assert why in state.rendered[scene.session_uid]
