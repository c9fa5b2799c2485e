"""A job's folder renders elsewhere, with all that it was made from gone."""

import shutil
import subprocess

import bpy
import numpy as np
import pytest

from frustum_lod_addon import api
from frustum_lod_addon.blender import nodes, versions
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
