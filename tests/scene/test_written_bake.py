"""Probes see the open source, so the file that is written gets a check of its own."""

import bpy
import pytest

from frustum_lod_addon import api
from support import build, shots


def hidden_object():
    build.add("Ruler", build.primitive("cube", size=3)).hide_render = True
    return "bpy.data.objects['Ruler'].data.vertices[-1].co.x"


def other_scene():
    bpy.data.scenes.new("Settings")["offset"] = 1.5
    return "bpy.data.scenes['Settings']['offset']"


def spare_mesh():
    mesh = build.primitive("cube", size=3)
    mesh.name, mesh.use_fake_user = "Spare", True
    return "bpy.data.meshes['Spare'].vertices[-1].co.x"


@pytest.fixture
def steered(scene, tmp_path, monkeypatch):
    """Opens a file in which a trusted script finds a cube's place by this expression. No pointer tells of it."""

    def opened(expression):
        scene.camera.data.clip_end, scene.frame_end = 1000, 4
        build.sun((1.2, 0, 0.3)), build.add("Rock", build.rock(), (9, 200, 0))
        text = bpy.data.texts.new("rig.py")
        text.write(f"import bpy\nbpy.app.driver_namespace['place'] = lambda: {expression}")
        text.use_module = True
        build.cube(location=(0, 10, 0)).driver_add("location", 0).driver.expression = "place()"
        bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "source.blend"))
        monkeypatch.setattr(bpy.context.preferences.filepaths, "use_scripts_auto_execute", True)
        bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "source.blend"), use_scripts=True)
        return bpy.context.scene

    yield opened
    # The bpy 4.2 wheel crashes at its exit if a file's Python drivers are still loaded.
    build.empty_scene()


@pytest.mark.parametrize("make", [hidden_object, other_scene, spare_mesh])
def test_what_only_seemed_unused_is_kept(steered, tmp_path, make):
    scene = steered(make())
    # The second time, the cache tells.
    for _ in range(1 + (make is hidden_object)):
        summary = api.bake(scene, tmp_path / "shot.blend", range(1, 2))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"), use_scripts=True)
    assert bpy.data.objects["Cube"].matrix_world.translation.x == pytest.approx(1.5)
    assert (summary["files"][0]["simplified"], shots.triangles("Rock") < 500) == (["Rock"], True)
    assert ["seemed unused" in each for each in summary["warnings"]] == [True]


def test_a_difference_that_nothing_mends_is_told(steered, tmp_path):
    hidden_object()
    summary = api.bake(steered("bpy.context.scene.frame_end / 2"), tmp_path / "shot.blend", range(1, 2))
    assert ["renders differently" in each for each in summary["warnings"]] == [True]
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))
    assert shots.triangles("Ruler") == 0
