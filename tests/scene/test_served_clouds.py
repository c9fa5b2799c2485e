"""Clouds that stream from a server on loopback."""

import json
import subprocess
import time
from contextlib import ExitStack

import bpy
import laspy
import numpy as np
import pyproj
import pytest

from frustum_lod_addon import api
from frustum_lod_addon.blender import bulk
from frustum_lod_addon.blender.undoable import put
from frustum_lod_addon.points import remote, stream, survey
from frustum_lod_addon.viewport import updates
from support import clouds, observe
from support.commands import frustum_lod
from support.server import serving

SITE, COUNT = np.array([576_000.0, 5_188_000.0, 150.0]), 200_000
UTM = pyproj.CRS(32615)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    found = tmp_path_factory.mktemp("served")
    points = clouds.write_las(found / "hill.las", clouds.hill(COUNT) + SITE, wkt=UTM.to_wkt(), red=200, green=0, blue=9)
    clouds.index([points], found / "hill.copc.laz")
    return found


@pytest.fixture
def server(scene, folder, tmp_path, monkeypatch):
    monkeypatch.setenv("FRUSTUM_LOD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    bpy.context.preferences.system.use_online_access = True
    scene.camera.location, scene.camera.rotation_euler, scene.frustum_lod.pixel_error = (0, 0, 90), (0, 0, 0), 0.01
    with serving(folder) as found:
        yield found
    bpy.context.preferences.system.use_online_access = False


def forget():
    """As in a new run of Blender."""
    survey._open.cache_clear(), stream.of.cache_clear(), stream.trim(0)


def placed(obj):
    origin = np.array(bpy.context.scene.frustum_lod.origin.split(","), float)
    return bulk.positions(obj.data) + np.array(obj.location) + origin


def live_until_loaded(scene):
    while (outcome := updates.apply(scene, limit_loading=True)).loading:
        time.sleep(0.005)
    return outcome.report


def test_only_what_is_needed_is_fetched_and_only_once(scene, server, folder, tmp_path):
    [cloud] = api.import_points(scene, [f"{server.url}/hill.copc.laz?key=1"])
    assert cloud.name == "hill"
    assert sum(size for *_, size in server.sent) < (folder / "hill.copc.laz").stat().st_size / 2
    api.apply(scene)
    np.testing.assert_allclose(np.sort(placed(cloud), axis=0), np.sort(clouds.hill(COUNT) + SITE, axis=0), atol=2e-3)
    assert api.export_points(cloud, tmp_path / "out.laz") == COUNT
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "saved.blend"))
    forget(), server.sent.clear()
    bpy.ops.wm.revert_mainfile()
    assert live_until_loaded(bpy.context.scene).to_dict()["points"]["drawn"] == COUNT
    assert not server.sent


@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ("offline", "Online Access"),
        ("no ranges", "ranges"),
        ("gone", "cannot be fetched"),
        ("missing", "404"),
        ("las", "COPC"),
    ],
)
def test_a_refusal_names_its_cause(scene, server, how, cause):
    bpy.context.preferences.system.use_online_access = how != "offline"
    server.sends_ranges, server.is_gone = how != "no ranges", how == "gone"
    name = {"missing": "none.copc.laz", "las": "hill.las"}.get(how, "hill.copc.laz")
    with pytest.raises(api.InputError, match=cause):
        api.import_points(scene, f"{server.url}/{name}")
    assert not (how == "offline" and server.sent)
    assert list(scene.objects.keys()) == ["Camera"]


def test_a_server_that_goes_away_loses_nothing_and_no_render_finishes_without_its_points(scene, server, tmp_path):
    [cloud] = api.import_points(scene, f"{server.url}/hill.copc.laz")
    server.is_gone, scene.frustum_lod.render_pixel_error = True, 0.01
    assert "missing" in live_until_loaded(scene).notes[0]
    assert 0 < len(cloud.data.vertices) < COUNT
    scene.render.filepath, scene.frame_end = str(tmp_path / "out" / "frame"), 2
    for options in ({"write_still": True}, {"animation": True}):
        with pytest.raises(RuntimeError, match="could not fetch"):
            bpy.ops.render.render(**options)
    assert not list(tmp_path.glob("out/*"))
    assert scene.render.filepath == str(tmp_path / "out" / "frame")
    with pytest.raises(api.InputError, match="cannot be fetched"):
        api.bake(scene, tmp_path / "bake.blend", range(1, 2))
    server.is_gone = False
    assert api.bake(scene, tmp_path / "bake.blend", range(1, 2))["files"][0]["points"] == COUNT
    api.apply(scene)
    assert len(cloud.data.vertices) == COUNT
    assert observe.render(scene)[90, 160, 3] == 1


def test_a_movie_ends_where_points_are_missing_and_the_scene_is_as_before(scene, server, tmp_path):
    api.import_points(scene, f"{server.url}/hill.copc.laz")
    observe.set_up_cycles(scene, samples=1)
    put(ExitStack(), scene.render.image_settings, media_type="VIDEO", file_format="FFMPEG")
    scene.render.filepath, scene.frame_end, scene.frustum_lod.render_pixel_error = str(tmp_path / "film"), 2, 0.01
    camera = scene.timeline_markers.new("Cut", frame=1).camera = scene.camera
    server.is_gone = True
    with pytest.raises(RuntimeError, match="no camera"):
        bpy.ops.render.render(animation=True)
    assert (scene.camera, scene.timeline_markers[0].camera) == (camera, camera)
    server.is_gone = False
    bpy.ops.render.render(animation=True)
    assert [bpy.data.movieclips.load(str(each)).frame_duration for each in tmp_path.glob("film*")] == [2]


def test_a_server_that_trickles_is_given_up(server, monkeypatch):
    monkeypatch.setattr(remote, "access", remote.Access(is_online=True))
    monkeypatch.setattr(remote, "_SECONDS", 1)
    server.trickles = True
    with pytest.raises(api.InputError, match="too slow"):
        remote.version_of(remote.Url(f"{server.url}/hill.copc.laz"))


def test_live_does_not_wait_for_a_slow_server(scene, server, tmp_path, monkeypatch):
    [cloud] = api.import_points(scene, f"{server.url}/hill.copc.laz")
    monkeypatch.setenv("FRUSTUM_LOD_CACHE", str(tmp_path / "another machine"))
    forget(), server.sent.clear()
    server.delay = 0.3
    assert updates.apply(scene, limit_loading=True).loading
    assert not server.sent
    server.delay = 0
    live_until_loaded(scene)
    assert len(cloud.data.vertices) == COUNT


def write_ept(folder, places, crs, scale):
    """Two levels, the second in a hierarchy file of its own."""
    (folder / "ept-data").mkdir(parents=True), (folder / "ept-hierarchy").mkdir()
    low, side = places.min(axis=0), np.ptp(places, axis=0).max() * 1.01
    cells = ((places - low) // (side / 2)).astype(int)
    keys = np.array(["0-0-0-0" if n % 4 == 0 else "1-{}-{}-{}".format(*cell) for n, cell in enumerate(cells.tolist())])
    for key, count in zip(*np.unique(keys, return_counts=True), strict=True):
        node = laspy.create(point_format=3, file_version="1.2")
        node.header.scales, node.header.offsets = scale, low
        node.x, node.y, node.z = places[keys == key].T
        node.green, node.classification = np.full(count, 65535), np.full(count, 6)
        node.write(folder / f"ept-data/{key}.laz")
        below = dict.fromkeys(set(keys.tolist()), -1) if key == "0-0-0-0" else {}
        (folder / f"ept-hierarchy/{key}.json").write_text(json.dumps(below | {key: int(count)}))
    schema = [
        {"name": name, "scale": step, "offset": start} for name, step, start in zip("XYZ", scale, low, strict=True)
    ]
    described = {"bounds": [*low, *(low + side)], "boundsConforming": [*low, *places.max(axis=0)], "span": 128}
    described |= {
        "dataType": "laszip",
        "points": len(places),
        "schema": [*schema, {"name": "Red"}],
        "srs": {"wkt": crs.to_wkt()},
    }
    (folder / "ept.json").write_text(json.dumps(described))


@pytest.mark.parametrize(("code", "step"), [(32615, 1e-3), (3857, 1e-3), (4326, 1e-8)])
def test_an_entwine_dataset_lines_up_with_a_local_file_in_any_system(scene, server, folder, tmp_path, code, step):
    true = clouds.hill(20_000, size=3000) + SITE
    theirs = np.array(pyproj.Transformer.from_crs(UTM, code, always_xy=True).transform(*true.T)).T
    write_ept(folder / str(code), theirs, pyproj.CRS(code), [step, step, 1e-3])
    api.import_points(scene, folder / "hill.copc.laz")
    [cloud] = api.import_points(scene, f"{server.url}/{code}/ept.json")
    scene.camera.location.z, scene.camera.data.clip_end = 9000, 1e5
    api.apply(scene)
    np.testing.assert_allclose(np.sort(placed(cloud), axis=0), np.sort(true, axis=0), atol=3e-3)
    assert cloud.data.attributes["Color"].data[0].color[:3] == (0, 1, 0)
    api.export_points(cloud, tmp_path / "out.las")
    exported = laspy.read(tmp_path / "out.las")
    np.testing.assert_allclose(
        np.sort(exported.xyz[:, :2], axis=0), np.sort(theirs[:, :2], axis=0), atol=4 * step, rtol=0
    )
    assert set(exported.classification) == {6}


def test_a_wrong_reply_is_not_kept_for_a_node(scene, server, folder, tmp_path):
    write_ept(folder / "spoilt", clouds.hill(2000) + SITE, UTM, [1e-3] * 3)
    right = (node := folder / "spoilt/ept-data/0-0-0-0.laz").read_bytes()
    for wrong in (b"<html>Down for maintenance</html>" * 99, right[:-500]):
        node.write_bytes(wrong)
        with pytest.raises(api.InputError, match="not as its hierarchy says"):
            api.import_points(scene, f"{server.url}/spoilt/ept.json")
    node.write_bytes(right)
    [cloud] = api.import_points(scene, f"{server.url}/spoilt/ept.json")
    assert api.export_points(cloud, tmp_path / "out.las") == 2000


@pytest.mark.posix
def test_copc_in_web_mercator_by_pdal_is_true_to_scale(scene, server, folder, pdal):
    options = ["reprojection", "--filters.reprojection.out_srs=EPSG:3857"]
    subprocess.run([pdal, "translate", folder / "hill.las", folder / "web.copc.laz", *options], check=True)
    [cloud] = api.import_points(scene, f"{server.url}/web.copc.laz")
    scene.camera.location.z = 99
    api.apply(scene)
    assert len(cloud.data.vertices) > COUNT / 2
    assert np.ptp(placed(cloud), axis=0)[:2] == pytest.approx(40, abs=0.8)


def test_the_index_command_takes_a_url_and_keeps_every_field(server, folder, tmp_path):
    timed = clouds.write_las(tmp_path / "timed.las", clouds.hill(1000) + SITE, gps_time=np.arange(1000.0))
    clouds.index([timed], folder / "timed.copc.laz")
    assert frustum_lod("index", f"{server.url}/timed.copc.laz", "-o", tmp_path / "own.copc.laz").returncode == 0
    found = clouds.read_copc(tmp_path / "own.copc.laz")
    np.testing.assert_allclose(clouds.xyz(found)[np.argsort(found.gps_time)], laspy.read(timed).xyz, atol=1e-6, rtol=0)
