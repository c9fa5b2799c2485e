"""A job's folder renders elsewhere, with all that it was made from gone."""

import json
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import bpy
import numpy as np
import pytest

from frustum_lod_addon import api
from frustum_lod_addon.bake import warnings
from frustum_lod_addon.blender import nodes, versions
from frustum_lod_addon.blender.undoable import put
from support import build, observe, shots
from support.commands import frustum_lod

NARROW_BEAM = "IESNA:LM-63-2002\nTILT=NONE\n1 1000 1 4 1 1 2 0 0 0\n1 1 100\n0 20 30 180\n0\n900 900 0 0\n"
# Braces are a farm's own syntax.
NAME = "a {{Param.Blender}} $(b) 'é'"


def save_image(path, colour, size=4):
    image = bpy.data.images.new("Made", size, size)
    image.generated_color = (*colour, 1)
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(filepath=str(path))
    bpy.data.images.remove(image)
    return path


def poster(path, x, source="FILE"):
    obj = build.add("Poster", build.primitive("grid", x_segments=1, y_segments=1, size=0.5), (x, 10, 0))
    obj.rotation_euler.x = np.pi / 2
    obj.data.uv_layers.new().data.foreach_set("uv", [0.1, 0.1, 0.9, 0.1, 0.9, 0.9, 0.1, 0.9])
    obj.data.materials.append(build.material())
    tree = obj.active_material.node_tree
    texture = tree.nodes.new("ShaderNodeTexImage")
    texture.image = bpy.data.images.load(str(path))
    texture.image.source, texture.image_user.frame_duration = source, 3
    tree.links.new(texture.outputs[0], tree.nodes["Material Output"].inputs[0])
    return obj


def add_spot(profile):
    profile.write_text(NARROW_BEAM)
    lamp = build.add("Lamp", bpy.data.lights.new("Lamp", "POINT"), (0, 10, 1))
    tree = versions.node_tree(lamp.data)
    beam = tree.nodes.new("ShaderNodeTexIES")
    beam.mode, beam.filepath = "EXTERNAL", bpy.path.relpath(str(profile))
    tree.links.new(beam.outputs[0], tree.nodes["Emission"].inputs["Strength"])
    build.add("Floor", build.primitive("grid", x_segments=1, y_segments=1, size=5), (0, 10, -1))


@pytest.fixture
def shot(scene, tmp_path):
    """The file, and its three frames. It has a library, two images of one name, a sequence, a UDIM and a profile."""
    home = tmp_path / "home"
    asset = build.collection("Asset", linked=False)
    asset.objects.link(poster(save_image(home / "library/skin.png", (1, 0, 0), size=512), -2))
    bpy.data.libraries.write(str(home / "library/assets.blend"), {asset})
    scene = build.empty_scene()
    bpy.ops.wm.save_as_mainfile(filepath=str(home / "shot.blend"))
    with bpy.data.libraries.load(str(home / "library/assets.blend"), link=True) as (_, wanted):
        wanted.collections = ["Asset"]
    build.instance("Asset", wanted.collections[0], (0, 0, 0))
    poster(save_image(home / "one/skin.png", (0, 1, 0)), -1)
    poster(save_image(home / "two/skin.png", (0, 0, 1)), 0)
    film = [save_image(home / f"film/take2_{n}.png", (n / 3, 1, 1)) for n in (1, 2, 3)]
    poster(film[0], 1, "SEQUENCE")
    poster(save_image(home / "tiles/skin.1001.png", (1, 1, 0)), 2, "TILED")
    add_spot(home / "beam.ies")
    scene.frame_end = 3
    expected = observe.renders(scene, animation=True)
    scene.render.filepath = "//pictures/frame_"
    bpy.ops.wm.save_mainfile()
    build.empty_scene()
    return home / "shot.blend", expected


def moved_job(source, folder, *flags):
    result = frustum_lod("bake", source, "-o", folder / "job" / f"{NAME}.blend", "--job", *flags)
    assert result.returncode == 0 and "Warning" not in result.stdout, result.stdout + result.stderr
    shutil.rmtree(source.parent)
    return shutil.move(folder / "job", folder / "far" / "away")


def test_the_folder_has_all_that_the_render_reads(shot, tmp_path):
    source, expected = shot
    folder = moved_job(source, tmp_path)
    pictures = shots.render_plainly(folder / f"{NAME}.blend", tmp_path / "pictures")
    assert min(observe.psnr(*pair) for pair in zip(pictures, expected, strict=True)) > 45


@pytest.mark.executable
@pytest.mark.parametrize("flags", [(), ("--chunk", 2)], ids=["frames", "chunks"])
def test_openjd_renders_it(shot, tmp_path, openjd, flags):
    source, expected = shot
    folder = moved_job(source, tmp_path, *flags)
    command = [openjd, "run", folder / f"{NAME}.job.yaml", "-p", f"Blender={bpy.app.binary_path}"]
    subprocess.run(command, check=True, cwd=tmp_path)
    pictures = [observe.pixels(path) for path in sorted((folder / f"{NAME}_render").iterdir())]
    assert min(observe.psnr(*pair) for pair in zip(pictures, expected, strict=True)) > 45


@pytest.mark.posix
@pytest.mark.slow
def test_a_render_finds_relative_files_from_a_temporary_folder_that_is_a_link(shot, tmp_path, monkeypatch):
    (tmp_path / "private/var/tmp").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "private/var/tmp")
    monkeypatch.setenv("TMPDIR", str(tmp_path / "link"))
    assert frustum_lod("render", shot[0], "-o", tmp_path / "pictures", "--frames", 1).returncode == 0
    assert observe.psnr(observe.pixels(tmp_path / "pictures/frame_0001.png"), shot[1][0]) > 45


def simulated():
    tree = nodes.Builder("Fall", None)
    start, end = (tree.group.nodes.new(f"GeometryNodeSimulation{each}") for each in ("Input", "Output"))
    start.pair_with_output(end)
    tree.group.links.new(tree.input("Geometry", "Geometry"), start.inputs["Geometry"])
    moved = tree.out("GeometryNodeSetPosition", start.outputs["Geometry"], named={"Offset": (0, 0, -0.5)})
    tree.group.links.new(moved, end.inputs["Geometry"])
    obj = build.cube()
    obj.modifiers.new("Fall", "NODES").node_group = tree.finish(end.outputs["Geometry"])
    bpy.context.view_layer.objects.active = obj
    return obj


@pytest.mark.parametrize("where", ["PACKED", "DISK"])
@pytest.mark.slow
def test_a_baked_simulation_is_no_cause_for_a_warning_and_goes_with_the_job(scene, tmp_path, where):
    obj, scene.frame_end, source = simulated(), 3, tmp_path / "home/shot.blend"
    if hasattr(obj.modifiers[0], "bake_target"):
        obj.modifiers[0].bake_target = where
    source.parent.mkdir()
    bpy.ops.wm.save_as_mainfile(filepath=str(source))
    assert api.bake(scene, tmp_path / "early.blend")["warnings"] == ['Simulation not baked: "Fall" on "Cube"']
    obj.modifiers[0].bake_directory = "//cache"
    bpy.ops.object.simulation_nodes_cache_bake()
    bpy.ops.wm.save_mainfile()
    build.empty_scene()
    bpy.ops.wm.open_mainfile(filepath=str(moved_job(source, tmp_path) / f"{NAME}.blend"))
    bpy.context.scene.frame_set(3)
    fallen = bpy.data.objects["Cube"].evaluated_get(bpy.context.evaluated_depsgraph_get())
    assert np.mean(observe.vertices(fallen), axis=0)[2] == pytest.approx(-1.5)


@pytest.mark.slow
def test_a_job_holds_a_librarys_disk_cache_and_the_colour_configuration(scene, tmp_path, monkeypatch):
    def height(path):
        bpy.ops.wm.open_mainfile(filepath=str(path))
        bpy.context.scene.frame_set(12)
        return np.mean(observe.vertices(bpy.data.objects["Flag"].evaluated_get(bpy.context.evaluated_depsgraph_get())))

    (home := tmp_path / "home").mkdir()
    flag = build.add("Flag", build.primitive("grid", x_segments=3, y_segments=3, size=1), build.AHEAD)
    bpy.ops.wm.save_as_mainfile(filepath=str(home / "flag.blend"))
    cache = flag.modifiers.new("Cloth", "CLOTH").point_cache
    cache.frame_end, cache.use_disk_cache = 12, True
    with bpy.context.temp_override(point_cache=cache, object=flag):
        bpy.ops.ptcache.bake(bake=True)
    bpy.ops.wm.save_mainfile()
    scene = build.empty_scene()
    with bpy.data.libraries.load(str(home / "flag.blend"), link=True) as (_, wanted):
        wanted.objects = ["Flag"]
    scene.collection.objects.link(wanted.objects[0])
    scene.frame_end = 12
    bpy.ops.wm.save_as_mainfile(filepath=str(home / "shot.blend"))
    expected = height(home / "shot.blend")
    shutil.copytree(bpy.utils.system_resource("DATAFILES", path="colormanagement"), home / "colour")
    monkeypatch.setenv("OCIO", str(home / "colour/config.ocio"))
    (tmp_path / "a").mkdir()
    folder = moved_job(home / "shot.blend", tmp_path / "a" / "..")
    assert height(folder / f"{NAME}.blend") == pytest.approx(expected) != 0
    assert "_files/ocio/config.ocio" in (folder / f"{NAME}.job.yaml").read_text("utf-8")
    assert list((folder / f"{NAME}_files/ocio").rglob("AgX_Base_sRGB.cube"))


def test_a_bake_is_made_for_the_full_size_and_for_layers_that_are_off(scene, tmp_path):
    build.add("Rock", build.rock(6), (0, 12, 0))
    build.cube("Later", collection=build.collection("Later"))
    scene.view_layers.new("Off").use = False
    scene.view_layers[0].layer_collection.children["Later"].exclude = True
    scene.render.resolution_percentage, scene.frame_end = 25, 3
    full, small = (api.bake(scene, tmp_path / f"{n}.blend", percent=n)["files"][0] for n in (None, 25))
    assert (full["made_for"]["size"], small["made_for"]["size"]) == ([320, 180], [80, 45])
    assert full["triangles"]["baked"] > small["triangles"]["baked"]
    bpy.ops.wm.open_mainfile(filepath=full["path"])
    assert len(bpy.data.objects["Later"].data.polygons) == 6
    assert (bpy.context.scene.render.resolution_percentage, bpy.context.scene.render.use_persistent_data) == (25, True)


def test_an_edit_has_each_of_its_scenes_baked(scene, tmp_path):
    edit, scene.frame_end = bpy.data.scenes.new("Edit"), 1
    build.sun(), build.add("Rock", build.rock(6), (0, 40, 0))
    bpy.ops.scene.new(type="FULL_COPY")
    other, editor = bpy.context.scene, edit.sequence_editor_create()
    other.objects["Rock.001"].location.x = 5
    for frame, each in enumerate((scene, other), 1):
        (editor.strips if hasattr(editor, "strips") else editor.sequences).new_scene(each.name, each, frame, frame)
    bpy.context.window.scene, edit.frame_end, edit.render.resolution_x, edit.render.resolution_y = edit, 2, 320, 180
    expected = observe.renders(edit, animation=True)
    api.bake(edit, tmp_path / "edit.blend")
    pictures = shots.render_plainly(tmp_path / "edit.blend", tmp_path / "pictures")
    assert min(observe.psnr(*pair) for pair in zip(pictures, expected, strict=True)) > 42
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "edit.blend"))
    assert [len(bpy.data.objects[name].data.polygons) < 10_000 for name in ("Rock", "Rock.001")] == [True, True]


@pytest.mark.slow
def test_chunks_choose_their_length_where_that_saves_memory(scene, tmp_path):
    for x in (0, 200):
        build.poster(tmp_path / f"{x}.png", 4096, (x, 0.11, 0)).scale = (0.5, 0.5, 0.5)
    build.animate(scene.camera, "location", {24: (0, 0, 0), 25: (200, 0, 0)})
    scene.frame_end, scene.camera.data.clip_start = 48, 0.01
    for image in bpy.data.images:
        image.pixels[0] = 0.5 + bpy.data.images.find(image.name) / 4
        image.save()
    spans = [each["frames"] for each in api.bake(scene, tmp_path / "shot.blend", chunk="auto")["files"]]
    assert [(each["start"], each["end"]) for each in spans] == [(1, 24), (25, 48)]


@pytest.mark.skipif(bpy.app.version < (5, 2), reason="Cycles has no texture cache")
def test_a_job_holds_the_texture_cache_of_an_image_that_stays_whole(scene, tmp_path):
    (home := tmp_path / "home").mkdir()
    build.poster(home / "poster.png", 256, build.AHEAD)
    bpy.data.images[0].frustum_lod_keep, scene.frame_end = True, 1
    scene.render.use_texture_cache = scene.render.use_auto_generate_texture_cache = True
    observe.render(scene)
    bpy.ops.wm.save_as_mainfile(filepath=str(home / "shot.blend"))
    folder = moved_job(home / "shot.blend", tmp_path)
    [cached] = folder.rglob("*.tx")
    before = cached.stat().st_mtime_ns
    bpy.ops.wm.open_mainfile(filepath=str(folder / f"{NAME}.blend"))
    observe.render(bpy.context.scene)
    assert [each.stat().st_mtime_ns for each in folder.rglob("*.tx")] == [before]


@pytest.mark.skipif(bpy.app.version < (5, 2), reason="Cycles has no texture cache")
def test_a_copy_in_place_of_a_streamed_image_is_told(scene, tmp_path):
    build.poster(tmp_path / "poster.png", 1024, build.AHEAD)
    scene.render.use_texture_cache = scene.render.use_auto_generate_texture_cache = True
    observe.render(scene)
    assert "none: poster.png" in "".join(api.bake(scene, tmp_path / "bake.blend", range(1, 2))["warnings"])


@pytest.mark.parametrize("kind", ["background", "strip"])
def test_a_linked_scene_stays(scene, tmp_path, kind):
    scene.name, scene.frame_end = "Set", 1
    build.add("Rock", build.rock(6), (0, 40, 0))
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "set.blend"), copy=True)
    (scene := build.empty_scene()).frame_end = 1
    with bpy.data.libraries.load(str(tmp_path / "set.blend"), link=True) as (_, wanted):
        wanted.scenes = ["Set"]
    if kind == "background":
        scene.background_set = wanted.scenes[0]
    else:
        editor = scene.sequence_editor_create()
        (editor.strips if hasattr(editor, "strips") else editor.sequences).new_scene("Set", wanted.scenes[0], 1, 1)
    shots.bake_and_open(scene, tmp_path)
    shown = bpy.context.scene.background_set or versions.strips_of(bpy.context.scene)[0].scene
    assert 0 < len(shown.objects["Rock"].data.polygons) < 10_000


@pytest.mark.parametrize("end", ["end", "depsgraph.scene.frame_end"])
def test_chunks_keep_what_follows_the_frame_range_and_each_has_a_movie_of_its_own(scene, tmp_path, end):
    build.drive(build.cube("Turntable"), scene, f"frame / {end}", end="frame_end")
    put(ExitStack(), scene.render.image_settings, media_type="VIDEO", file_format="FFMPEG")
    scene.render.ffmpeg.format, scene.render.filepath, scene.frame_end = "MPEG4", str(tmp_path / "film.mp4"), 4
    found = {}
    for entry in api.bake(scene, tmp_path / "shot.blend", chunk=2)["files"]:
        bpy.ops.wm.open_mainfile(filepath=entry["path"])
        (baked := bpy.context.scene).frame_set(baked.frame_end)
        found[Path(baked.render.frame_path()).name] = baked.objects["Turntable"].location.x
    assert found == pytest.approx({"film_0001-0002.mp4": 0.5, "film_0003-0004.mp4": 1})


@pytest.mark.parametrize("why", ["a shader reads the range", "a simulation in an instance"])
def test_a_shot_that_would_differ_in_chunks_is_one_file(scene, tmp_path, why):
    observe.set_up_cycles(scene, samples=1)
    scene.frame_end = 2
    if why == "a shader reads the range":
        build.cube().data.materials.append(build.material())
        tree = scene.objects["Cube"].active_material.node_tree
        end = tree.nodes.new("ShaderNodeAttribute")
        end.attribute_type, end.attribute_name = "VIEW_LAYER", "frame_end"
        tree.links.new(end.outputs["Color"], tree.nodes["Material Output"].inputs[0])
    else:
        (group := build.collection("Effect", linked=False)).objects.link(obj := simulated())
        scene.collection.objects.unlink(obj), build.instance("Placed", group, (0, 0, 0))
    summary = api.bake(scene, tmp_path / "shot.blend", chunk=1)
    assert [path.name for path in tmp_path.glob("shot*.blend")] == ["shot_0001-0002.blend"]
    assert ["in one file" in each for each in summary["warnings"]][-1]
    assert any("not baked" in each for each in summary["warnings"]) == ("simulation" in why)


def test_a_job_with_a_simulation_that_is_not_baked_is_one_task(scene, tmp_path):
    scene.frame_end = 2
    simulated(), bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    assert frustum_lod("bake", tmp_path / "shot.blend", "-o", tmp_path / "job" / "a.blend", "--job").returncode == 0
    [step] = json.loads((tmp_path / "job" / "a.job.yaml").read_bytes())["steps"]
    assert ("parameterSpace" in step, step["script"]["actions"]["onRun"]["args"][-1]) == (False, "--render-anim")


@pytest.mark.skipif(bpy.app.version < (5, 2), reason="Its fur has no simulation")
@pytest.mark.parametrize("mode", ["Animation", "Physics (Experimental)"])
def test_fur_counts_as_a_simulation_only_with_its_physics_on(scene, mode):
    (head := build.add("Head", build.primitive("uvsphere", u_segments=8, v_segments=8, radius=1))).data.uv_layers.new()
    bpy.context.view_layer.objects.active = head
    head.select_set(True), bpy.ops.object.quick_fur(density="LOW")
    [fur] = (each for each in scene.objects if each.type == "CURVES")
    versions.set_input(fur.modifiers["Hair Dynamics"], "Mode", mode)
    before = observe.blocks()
    assert (any(warnings.unbaked_simulations(scene)), observe.blocks()) == (mode != "Animation", before)


def test_a_job_renders_what_a_missing_library_leaves(scene, tmp_path):
    (home := tmp_path / "home").mkdir()
    (surface := build.material()).name = "Lost"
    bpy.data.libraries.write(str(home / "surfaces.blend"), {surface}, fake_user=True)
    with bpy.data.libraries.load(str(home / "surfaces.blend"), link=True) as (_, wanted):
        wanted.materials = ["Lost"]
    build.sun(), build.cube().data.materials.append(wanted.materials[0])
    observe.set_up_cycles(scene, samples=1)
    scene.frame_end = 1
    bpy.ops.wm.save_as_mainfile(filepath=str(home / "shot.blend"))
    (home / "surfaces.blend").unlink()
    assert frustum_lod("bake", home / "shot.blend", "-o", tmp_path / "job" / "a.blend", "--job").returncode == 0
    pictures = [shots.render_plainly(each, tmp_path / each.stem)[0] for each in tmp_path.glob("*/*.blend")]
    assert observe.psnr(*pictures) > 45


def test_a_job_holds_both_eyes_of_a_strip(scene, tmp_path):
    plates = [save_image(tmp_path / "home" / f"plate_{eye}.png", (1, 0, 0)) for eye in "LR"]
    editor, scene.frame_end, scene.render.use_multiview = scene.sequence_editor_create(), 1, True
    strip = (editor.strips if hasattr(editor, "strips") else editor.sequences).new_image("Plate", str(plates[0]), 1, 1)
    strip.use_multiview, strip.views_format = True, "INDIVIDUAL"
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "home" / "shot.blend"))
    folder = moved_job(tmp_path / "home" / "shot.blend", tmp_path)
    assert sorted(path.name for path in folder.rglob("*.png")) == [path.name for path in plates]


@pytest.mark.skipif(
    not (bpy.app.build_options.usd and hasattr(bpy.utils, "expose_bundled_modules")), reason="No USD library"
)
def test_a_job_holds_the_layers_that_a_usd_file_names(scene, tmp_path):
    (home := tmp_path / "home").mkdir()
    mesh = "int[] faceVertexCounts = [3]\nint[] faceVertexIndices = [0, 1, 2]\npoint3f[] points = "
    (tmp_path / "shape.usda").write_text(f'#usda 1.0\ndef Mesh "M" {{\n{mesh}[(0, 0, 0), (1, 0, 0), (0, 0, 1)]\n}}\n')
    (home / "asset.usda").write_text("#usda 1.0\n(\nsubLayers = [@../shape.usda@]\n)\n")
    bpy.ops.cachefile.open(filepath=str(home / "asset.usda"))
    reader = build.cube().modifiers.new("Read", "MESH_SEQUENCE_CACHE")
    reader.cache_file, reader.object_path, scene.frame_end = bpy.data.cache_files[0], "/M", 1
    bpy.ops.wm.save_as_mainfile(filepath=str(home / "shot.blend"))
    build.empty_scene()
    folder = moved_job(home / "shot.blend", tmp_path)
    (tmp_path / "shape.usda").unlink()
    bpy.ops.wm.open_mainfile(filepath=str(folder / f"{NAME}.blend"))
    assert [each.triangles for each in observe.drawn()] == [1]


def test_freestyle_leaves_everything_as_it_is(scene, tmp_path):
    scene.render.use_freestyle, count = True, len(build.add("Rock", build.rock(4), (0, 90, 0)).data.polygons)
    shots.bake_and_open(scene, tmp_path)
    assert (bpy.context.scene.render.use_freestyle, len(bpy.data.objects["Rock"].data.polygons)) == (True, count)


@pytest.mark.skipif(bpy.app.version < (4, 5), reason="Nodes import no files")
@pytest.mark.parametrize("where", ["modifier", "node"])
def test_a_job_holds_the_file_of_an_import_node(scene, tmp_path, where):
    (home := tmp_path / "home").mkdir()
    (home / "prop.obj").write_text("v 0 9 0\nv 1 9 0\nv 0 9 1\nf 1 2 3\n")
    tree = nodes.Builder("Import", None)
    tree.input("Geometry", "Geometry")
    typed = tree.input("File", "String"), tree.out("FunctionNodeInputString", string="//prop.obj" * (where == "node"))
    group = tree.finish(tree.out("GeometryNodeImportOBJ", typed[where == "node"]))
    versions.set_input(
        nodes.add_modifier(build.cube("Prop"), "Import", group), "File", "//prop.obj" * (where != "node")
    )
    scene.frame_end = 1
    bpy.ops.wm.save_as_mainfile(filepath=str(home / "shot.blend"))
    assert frustum_lod("bake", home / "shot.blend", "-o", tmp_path / "job" / "shot.blend", "--job").returncode == 0
    shutil.rmtree(home), shutil.move(tmp_path / "job", tmp_path / "moved")
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "moved" / "shot.blend"))
    assert [each.triangles for each in observe.drawn()] == [1]


def linked_collection(path, fill):
    """In a new scene. `fill` is given the collection in a scene of its own."""
    fill(build.collection("Asset"))
    bpy.ops.wm.save_as_mainfile(filepath=str(path), copy=True)
    build.empty_scene().frame_end = 1
    with bpy.data.libraries.load(str(path), link=True) as (_, wanted):
        wanted.collections = ["Asset"]
    return wanted.collections[0]


@pytest.mark.parametrize("where", ["library", "scene"])
def test_a_parent_from_outside_the_scene_stays(scene, tmp_path, where):
    def fill(group):
        build.add("Rock", build.rock(6), (0, 40, 0), group).parent = build.add("Root", None, (3, 0, 0))

    if where == "library":
        build.instance("Placed", linked_collection(tmp_path / "asset.blend", fill), (0, 0, 0))
    else:
        fill(build.collection("Asset"))
        bpy.data.scenes.new("Parts").collection.objects.link(scene.objects["Root"])
        scene.collection.objects.unlink(scene.objects["Root"])
    shots.bake_and_open(bpy.context.scene, tmp_path)
    assert [(each.matrix[0, 3], each.triangles < 10_000) for each in observe.drawn()] == [(3, True)]


@pytest.mark.parametrize("kind", ["object", "collection"])
def test_what_is_linked_under_a_name_that_is_taken_keeps_its_place_in_the_order(scene, tmp_path, kind):
    def fill(group):
        for number, name in enumerate(("Rock", "Rock.001", "Rock 2")):
            group.children.link(own := build.collection(name, False)) if kind == "collection" else (own := group)
            build.add(name, build.rock(5, number), (0, 0, 0), own).data.materials.append(build.material())

    def picked():
        return sorted((each.matrix[0, 3], each.materials) for each in observe.drawn() if each.materials)

    asset, tree = linked_collection(tmp_path / "asset.blend", fill), nodes.Builder("Pick", None)
    sources = tree.out("GeometryNodeCollectionInfo", asset, True, True)
    group = tree.finish(
        tree.out("GeometryNodeInstanceOnPoints", tree.input("Geometry", "Geometry"), None, sources, True)
    )
    nodes.add_modifier(build.add("Rock", build.mesh([(0, 0, 0), (3, 0, 0), (6, 0, 0)]), (0, 60, 0)), "Pick", group)
    build.collection("Rock")
    before = picked()
    shots.bake_and_open(bpy.context.scene, tmp_path)
    assert not any(each.library for each in bpy.data.objects)
    assert picked() == before


@pytest.mark.parametrize("how", ["single", "keyed"])
def test_view_layers_that_render_only_at_times(scene, tmp_path, how):
    build.sun(), build.add("Rock", build.rock(5), (0, 60, 0))
    layer, scene.render.resolution_percentage = scene.view_layers.new("Second"), 50
    if how == "single":
        scene.render.use_single_layer = True
    else:
        build.animate(layer, "use", {1: True, 2: False})
    assert api.bake(scene, tmp_path / "shot.blend", range(1, 3), percent=50)["files"][0]["simplified"] == ["Rock"]
