import json
import os
import signal
import subprocess
import time

import laspy
import numpy as np
import pytest

from frustum_lod_addon.core import InputError
from frustum_lod_addon.points import copc, indexes, indexing, survey, tasks
from frustum_lod_addon.points.indexing import building
from support import clouds


def index(*sources):
    target = sources[0].with_name("out.copc.laz")
    indexing.write(sources, target)
    return target


@pytest.mark.posix
@pytest.mark.slow
def test_every_real_cloud_indexes_to_its_truth_for_laspy_and_pdal(data, pdal, tmp_path):
    truths = {name: truth for name, truth in json.loads((data / "truth.json").read_text()).items() if "points" in truth}
    assert len(truths) > 20
    for name, truth in truths.items():
        target = tmp_path / "out.copc.laz"
        indexing.write([data / name], target)
        if copc.Copc(target).converted_from:
            continue  # see test_systems
        points = clouds.xyz(clouds.read_copc(target))
        answer = subprocess.run([pdal, "info", "--stats", target], capture_output=True, check=True).stdout
        stats = json.loads(answer)["stats"]["statistic"][:3]
        assert len(points) == stats[0]["count"] == truth["points"], name
        for ours, key, theirs in ((points.min(axis=0), "min", "minimum"), (points.max(axis=0), "max", "maximum")):
            np.testing.assert_allclose(ours, truth[key], rtol=0, atol=1e-5, err_msg=name)
            np.testing.assert_allclose([axis[theirs] for axis in stats], truth[key], rtol=0, atol=1e-3, err_msg=name)
        assert survey.of(target).has_colour == truth["has_color"], name


@pytest.mark.parametrize("name", ["autzen_trim.laz", "ign_france.laz", "las13_pf5.laz", "las11_pf1.las"])
@pytest.mark.slow
def test_every_field_of_a_las_point_is_kept(data, tmp_path, name):
    source = laspy.read(data / "pointclouds" / name)
    indexing.write([data / "pointclouds" / name], tmp_path / "out.copc.laz")
    result = laspy.read(tmp_path / "out.copc.laz")
    names = sorted(set(source.point_format.dimension_names) & set(result.point_format.dimension_names))
    assert {"X", "gps_time", "return_number", "withheld", *source.point_format.extra_dimension_names} <= set(names)
    tables = [np.column_stack([np.array(cloud[name]) for name in names]) for cloud in (source, result)]
    np.testing.assert_array_equal(*(table[np.lexsort(table.T)] for table in tables))


@pytest.mark.posix
def test_geotiff_keys_become_the_wkt_that_other_tools_read(data, pdal, tmp_path):
    indexing.write([data / "pointclouds/las10_pf1.las"], tmp_path / "out.copc.laz")
    answer = subprocess.run([pdal, "info", "--metadata", tmp_path / "out.copc.laz"], capture_output=True, check=True)
    assert json.loads(answer.stdout)["metadata"]["srs"]["proj4"] == "+proj=utm +zone=15 +datum=NAD83 +units=m +no_defs"


SHAPES = {
    "one point": lambda random: np.array([[5e5, 5e6, 12.0]]),
    "flat": lambda random: clouds.hill() * (1, 1, 0),
    "a line": lambda random: clouds.hill() * (1, 0, 0),
    "a volume": lambda random: random.uniform(0, 10, (150_000, 3)),
    "a far outlier": lambda random: np.r_[clouds.hill(), [[1e6, 0, 0]]],
    "coincident": lambda random: np.r_[np.ones((2_000_000, 3)), clouds.hill(1000)],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_each_point_is_kept_once_and_lies_in_its_node(tmp_path, monkeypatch, shape):
    monkeypatch.setattr(building, "IN_MEMORY", 50_000)
    points = np.round(SHAPES[shape](np.random.default_rng(1)), 3)
    target = index(clouds.write_ply(tmp_path / "a.ply", points))
    np.testing.assert_allclose(
        clouds.in_order(clouds.xyz(clouds.read_copc(target))), clouds.in_order(points), atol=1e-6
    )
    file = copc.Copc(target)
    for (low, high), records in zip(file.tree.bounds, file.read(range(len(file.keys))), strict=True):
        places = np.c_[records["X"], records["Y"], records["Z"]] * file.header.scales + file.header.offsets
        assert ((places >= low - 1e-9) & (places <= high + 1e-9)).all()
    drawn = clouds.all_drawn(target)[1]
    assert len(drawn["position"]) == len(points)
    assert 0 < drawn["spacing"].min() <= drawn["spacing"].max() < 15
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.ply", "out.copc.laz"]


def test_the_top_level_is_an_even_sample_of_an_uneven_cloud(tmp_path):
    target = index(
        clouds.write_las(tmp_path / "a.las", np.r_[clouds.hill(200_000), clouds.hill(400_000, 5)] * (1, 1, 0))
    )
    top = clouds.xyz(clouds.read_copc(target, level=0))
    counts = np.histogram2d(top[:, 0], top[:, 1], 8)[0]
    assert counts.max() < 1.2 * counts.min()


def test_tiles_with_other_offsets_and_formats_make_one_cloud(tmp_path):
    parts = [np.round(clouds.hill(1000, seed=n), 2) + np.array([5e5 + 40 * n, 5e6, 0]) for n in range(3)]
    first = clouds.write_las(tmp_path / "a.las", parts[0], 0.01, red=255, green=0, blue=0)
    target = index(
        first, clouds.write_las(tmp_path / "b.laz", parts[1]), clouds.write_ply(tmp_path / "c.ply", parts[2])
    )
    result = clouds.read_copc(target)
    np.testing.assert_allclose(
        clouds.in_order(clouds.xyz(result)), clouds.in_order(np.concatenate(parts)), atol=1e-6, rtol=0
    )
    assert (result.red == 65535).sum() == 1000


def test_an_outlier_that_would_round_the_rest_away_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"a\.ply: has points 1e\+12 units from the rest"):
        index(clouds.write_ply(tmp_path / "a.ply", np.r_[clouds.hill(1000), [[1e12, 0, 0]]]))


def test_an_index_is_reused_until_its_source_changes(tmp_path):
    source = clouds.write_las(tmp_path / "a.las", clouds.hill(100))
    before = source.read_bytes()
    place = indexes.place_for([source], [], tmp_path / "cache")
    assert (place.parent, indexes.is_current(place, [source], [])) == (tmp_path, False)
    indexing.write([source], place)
    assert indexes.is_current(place, [source], [])
    assert indexes.sources_among([place, source, source]) == indexes.sources_among([tmp_path]) == [source]
    assert source.read_bytes() == before
    os.utime(source, (1e6, 1e6))
    assert not indexes.is_current(place, [source], [])
    with pytest.raises(InputError, match="never modified"):
        indexing.write([place], place)


def test_a_read_only_folder_or_a_taken_name_sends_the_index_to_the_cache(tmp_path):
    source = clouds.write_las(tmp_path / "a.las", clouds.hill(100))
    tmp_path.chmod(0o555)
    # On Windows the mark means nothing, and Documents has it.
    assert (indexes.place_for([source], [], tmp_path / "cache").parent == tmp_path) == (os.name == "nt")
    tmp_path.chmod(0o755)
    (tmp_path / "a.las.copc.laz").write_text("The user's own")
    assert indexes.place_for([source], [], tmp_path / "cache").parent.name == "cache"


def test_a_job_shows_progress_and_leaves_nothing_when_cancelled(tmp_path):
    source = clouds.write_las(tmp_path / "a.las", clouds.hill(4_000_000))
    # As when a shell script starts Blender in the background.
    usual = signal.signal(signal.SIGINT, signal.SIG_IGN)
    job = tasks.start("index", paths=[str(source)], target=str(tmp_path / "a.copc.laz"), options={})
    signal.signal(signal.SIGINT, usual or signal.SIG_DFL)
    while job.share < 0.35:
        assert not job.done
        time.sleep(0.005)
    job.cancel()
    with pytest.raises(InputError, match="Cancelled"):
        job.result()
    assert list(tmp_path.iterdir()) == [source]
