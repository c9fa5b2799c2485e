"""One site of 30 by 20 by 5 metres, in many systems. The oracle is the geodesic between its points."""

import json
import subprocess
from pathlib import Path

import laspy
import numpy as np
import pyproj
import pytest

from frustum_lod_addon.core import InputError
from frustum_lod_addon.points import exporting, indexing
from frustum_lod_addon.points.filters import Filter
from frustum_lod_addon.points.options import Options
from support import clouds

SITE = np.r_[[(0, 0, 0), (30, 20, 5)], np.random.default_rng(0).random((3000, 3)) * (30, 20, 5)]
US_FOOT = 1200 / 3937


def site_in(code, longitude, latitude, points=SITE, height_unit=1):
    x, y, z = points.T
    lons, lats, _ = pyproj.Geod(ellps="WGS84").fwd(
        x * 0 + longitude, x * 0 + latitude, np.degrees(np.arctan2(x, y)), np.hypot(x, y)
    )
    found = np.array(pyproj.Transformer.from_crs(4979, code, always_xy=True).transform(lons, lats, z + 100)).T
    return found / (1, 1, height_unit)


def prepared(path, beside="", **options):
    found = indexing.prepare([path], Options(**options), beside, False, path.parent / "cache")
    across, up = found["metres"]
    return found, clouds.xyz(clouds.read_copc(found["paths"][0])) * (across, across, up)


def exported(found, target):
    way_back = exporting.WayBack(found["system"]["wkt"], found["system"]["converted_from"])
    exporting.write([Path(path) for path in found["paths"]], Filter(), way_back, target, lambda *_: None)
    return laspy.read(target)


DEGREES = (1e-9, 1e-9, 1e-4)
CASES = {
    "feet by the code alone": (site_in(2263, -74, 40.7, height_unit=US_FOOT), {"keys": {1024: 1, 3072: 2263}}),
    "heights in feet": (site_in(26918, -75, 40, height_unit=US_FOOT), {"keys": {1024: 1, 3072: 26918, 4096: 6360}}),
    "a unit that overrides the code": (site_in(26918, -75, 40) / 0.3048, {"keys": {1024: 1, 3072: 26918, 3076: 9002}}),
    "degrees": (site_in(4326, 11, 47), {"keys": {1024: 2, 2048: 4326}, "scale": DEGREES}),
    "geocentric": (site_in(4978, 14, -41), {"keys": {1024: 3, 2048: 4326}}),
    "Web Mercator": (site_in(3857, 25, 60), {"wkt": pyproj.CRS(3857).to_wkt("WKT1_GDAL")}),
}


@pytest.mark.parametrize("case", CASES)
def test_the_site_is_upright_and_true_to_scale_and_exports_as_it_came(tmp_path, case):
    points, stated = CASES[case]
    source = clouds.write_las(tmp_path / "a.las", points, **stated)
    found, placed = prepared(source)
    np.testing.assert_allclose(np.ptp(placed, axis=0), (30, 20, 5), atol=0.02)
    back = exported(found, tmp_path / "out.laz")
    tolerance = 2e-8 if case == "degrees" else 2.1e-3
    np.testing.assert_allclose(np.sort(back.xyz, axis=0)[:, :2], np.sort(points, axis=0)[:, :2], rtol=0, atol=tolerance)
    # What was exported says its system in a way that reads the same.
    np.testing.assert_allclose(np.ptp(prepared(tmp_path / "out.laz")[1], axis=0), (30, 20, 5), atol=0.02)


@pytest.mark.parametrize(
    ("header", "points", "options"),
    [
        ("X [mm],Y [mm],Z [mm]", SITE * 1000, {}),
        ("x,y,z\ncm,cm,cm", SITE * 100, {}),
        ("Easting (m),Northing (m),Elevation (US ft)", SITE / (1, 1, US_FOOT), {}),
        ("x,y,z", SITE * 1000, {"unit": "MILLIMETRES"}),
        ("x,y,z", SITE[:, (0, 2, 1)] * (1, 1, -1), {"up": "Y"}),
        ("lat,lon,alt", site_in(4326, -70, -33)[:, (1, 0, 2)], {}),
        ("x,y,z", site_in(4326, 11, 47), {"crs": "epsg:4326"}),
    ],
)
def test_a_header_or_an_option_gives_the_size(tmp_path, header, points, options):
    np.savetxt(tmp_path / "a.csv", points, "%.10f", ",", header=header, comments="")
    placed = prepared(tmp_path / "a.csv", **options)[1]
    np.testing.assert_allclose(np.sort(placed - placed.min(axis=0), axis=0), np.sort(SITE, axis=0), atol=0.005)


def test_degrees_with_no_system_are_refused_and_so_is_a_system_that_cannot_be(tmp_path):
    path = clouds.write_las(tmp_path / "a.las", site_in(4326, 11, 47), DEGREES)
    with pytest.raises(InputError, match=r"a\.las: seems to be in degrees.*crs, to EPSG:4326"):
        prepared(path)
    for crs, cause in (("EPSG:4978", "no place in"), ("EPSG:1", "not a reference system"), ("feet", "not a ref")):
        with pytest.raises(InputError, match=cause):
            prepared(path, crs=crs)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("size", [1, 3000])
def test_a_tile_in_another_zone_lands_in_its_place(tmp_path, size):
    """The larger is too large for the quadratic."""
    east = SITE * (size, size, 1) + (40, 0, 0)
    first = clouds.write_las(tmp_path / "a.las", site_in(32633, 18, 50), keys={1024: 1, 3072: 32633})
    second = clouds.write_las(tmp_path / "b.las", site_in(32634, 18, 50, east), keys={1024: 1, 3072: 32634})
    expected = np.sort(site_in(32633, 18, 50, east), axis=0)
    found, placed = prepared(second, beside=prepared(first)[0]["system"]["wkt"])
    np.testing.assert_allclose(np.sort(placed, axis=0), expected, rtol=0, atol=1.5e-3)
    assert found["lines_up"] and found["system"]["survey_name"] == "WGS 84 / UTM zone 34N"
    # The index that another scene may stream is not replaced.
    assert prepared(second)[0]["paths"] != found["paths"]
    indexing.write([first, second], tmp_path / "both.copc.laz")
    both = np.sort(clouds.xyz(clouds.read_copc(tmp_path / "both.copc.laz")), axis=0)
    np.testing.assert_allclose(both, np.sort(np.r_[site_in(32633, 18, 50), expected], axis=0), rtol=0, atol=1.5e-3)


def test_a_tile_from_the_other_side_of_the_world_keeps_its_own_system(tmp_path):
    path = clouds.write_las(tmp_path / "a.las", site_in(32615, -93, 45), keys={1024: 1, 3072: 32615})
    found, placed = prepared(path, beside="EPSG:32633")
    assert found["lines_up"] is False
    np.testing.assert_allclose(np.ptp(placed, axis=0), (30, 20, 5), atol=0.02)


def test_a_real_file_that_names_a_geocentric_system_in_error_streams_as_it_is(data, tmp_path):
    path = data / "pointclouds/lone_star.copc.laz"
    assert indexing.prepare([path], Options(), "", False, tmp_path)["paths"] == [str(path)]


@pytest.mark.posix
def test_pdal_reads_an_exported_crop_as_its_own_crop_of_the_source(data, pdal, tmp_path):
    source, target = data / "pointclouds/brighton_beach.laz", tmp_path / "ours.laz"
    found = indexing.prepare([source], Options(), "", False, tmp_path)
    low, high = np.array([576_700.005, 5_188_150.005, 0]), np.array([576_730.005, 5_188_170.005, 500])
    to_crop = np.r_[np.c_[np.diag(2 / (high - low)), -(high + low) / (high - low)], [[0, 0, 0, 1]]]
    way_back = exporting.WayBack(found["system"]["wkt"], "")
    exporting.write([Path(found["paths"][0])], Filter((), tuple(to_crop.ravel())), way_back, target, lambda *_: None)
    bounds = f"--filters.crop.bounds=([{low[0]},{high[0]}],[{low[1]},{high[1]}])"
    text = [
        "--writers.text.order=X,Y,Z,Red,Green,Blue,Intensity,Classification",
        "--writers.text.keep_unspecified=false",
    ]
    subprocess.run([pdal, "translate", source, tmp_path / "theirs.csv", "crop", bounds, *text], check=True)
    subprocess.run([pdal, "translate", target, tmp_path / "ours.csv", *text], check=True)
    ours, theirs = (sorted((tmp_path / f"{name}.csv").read_text().splitlines()) for name in ("ours", "theirs"))
    assert len(ours) > 10_000 and ours == theirs
    answer = subprocess.run([pdal, "info", "--metadata", target], capture_output=True, check=True).stdout
    assert json.loads(answer)["metadata"]["srs"]["proj4"] == "+proj=utm +zone=15 +datum=WGS84 +units=m +no_defs"
