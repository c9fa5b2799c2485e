"""What earlier releases stored opens whole. The files are never made again: see scripts/make_fixture.py."""

import json
import shutil
from pathlib import Path

import bpy
import numpy as np
import pytest

from frustum_lod_addon import api
from frustum_lod_addon.blender import stored
from frustum_lod_addon.clouds import record
from support import build, clouds, interface, observe, scatters

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize("name", ["saved", "autosave"])
@pytest.mark.parametrize("version", range(1, stored.FORMAT + 1))
def test_it_opens_whole(scene, tmp_path, version, name):
    folder = shutil.copytree(FIXTURES / f"format-{version}", tmp_path / "moved")
    bpy.ops.wm.open_mainfile(filepath=str(folder / f"{name}.blend"))
    scene, objects = bpy.context.scene, bpy.context.scene.objects
    settings = scene.frustum_lod
    assert (settings.margin, settings.pixel_error, settings.point_budget) == (0.125, 2, 5000)
    assert settings.show_bounds == "LEVEL"
    assert [float(number) for number in settings.origin.split(",")] == pytest.approx([500_000, 4_000_000, 100], abs=100)
    shown = {"Camera", "Rock", "Static", "Modified", "Kept", "Ray", "Scatter", "hill"}
    assert {obj.name: observe.visible(obj) for obj in objects} == dict.fromkeys(shown, True) | {"Hidden": False}
    assert [objects[each]["lod_level"] for each in ("Rock", "Static")] == [1, -1]
    assert observe.vertices(objects["Ray"]) == [(0, 5, 0), (1, 5, 0)]
    assert (objects["Ray"].frustum_lod_line, objects["Ray"].frustum_lod_line_width) == ("RAY", 3)
    cloud = objects["hill"].data.frustum_lod_cloud
    assert (cloud.colour_by, cloud.point_size) == ("CLASS", 2)
    assert [each[0] for each in scatters.instances(objects["Scatter"]).values()] == [320, 80]

    report = api.apply(scene).to_dict()
    assert (report["points"]["drawn"], report["objects"]["Kept"]["kept"]) == (500, "always keep")
    assert observe.drawn_at(objects["Rock"]).triangles == 80
    assert observe.vertices(objects["Ray"])[1][0] == pytest.approx(1.8, abs=0.01)
    assert api.cull_instances([objects["Scatter"]]) == {}

    origin = np.array(settings.origin.split(","), float) - (500_000, 4_000_000, 100)
    placed = np.add(observe.vertices(objects["hill"]), objects["hill"].location) + origin
    np.testing.assert_allclose(np.sort(placed, axis=0), np.sort(clouds.hill(500), axis=0), atol=1e-3)
    assert api.export_points(objects["hill"], tmp_path / "out.las") == 500
    if version > 1:
        assert (cloud.height_range[:], settings.eye_dome, settings.use_occlusion) == ((99, 101), 0.5, True)
        assert record.system_of(objects["hill"].data).name == "WGS 84 / UTM zone 33N"


@pytest.mark.parametrize("version", range(1, stored.FORMAT + 1))
def test_remove_all_frees_the_scatters_of_an_earlier_release(scene, tmp_path, version):
    folder = shutil.copytree(FIXTURES / f"format-{version}", tmp_path / "moved")
    bpy.ops.wm.open_mainfile(filepath=str(folder / "saved.blend"))
    assert api.remove_all(bpy.context.scene)["modifiers"] == 1
    scatter = bpy.context.scene.objects["Scatter"]
    assert [each[0] for each in scatters.instances(scatter).values()] == [320] * 3
    assert len(scatter.modifiers) == 1


def test_the_last_releases_interface_is_still_there():
    assert not set(json.loads((FIXTURES / "interface.json").read_text())) - set(interface.describe())


def test_a_scatter_of_the_first_release_renders_its_originals(scene, tmp_path):
    bpy.ops.wm.open_mainfile(filepath=str(shutil.copytree(FIXTURES / "format-1", tmp_path / "moved") / "saved.blend"))
    scene = bpy.context.scene
    scene.frustum_lod.render_pixel_error, scatter = 8, scene.objects["Scatter"]
    build.sun()
    picture = observe.render(scene)
    api.uncull_instances([scatter])
    assert observe.psnr(observe.render(scene), picture) > 80
