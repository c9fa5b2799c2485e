"""Surveys that were misread in silence."""

import struct

import numpy as np
import pyproj
import pytest
from pye57 import libe57

from frustum_lod_addon.core import InputError
from frustum_lod_addon.points import indexing, readers
from frustum_lod_addon.points.options import Options
from support import clouds
from support.commands import frustum_lod

PLACES = (np.random.default_rng(0).random((14, 3)) * (900, 700, 50) + (412_000, 5_403_000, 200)).round(3)
GRID = "ncols 3\nnrows 2\nxllcenter {}\nyllcenter {}\ncellsize {}\nNODATA_value {}\n{} 1 2\n3 4 5\n"


def indexed(path, **options):
    indexing.write([path], path.with_name("index.copc.laz"), Options(**options))
    return clouds.read_copc(path.with_name("index.copc.laz"))


def table(path, *rows):
    path.write_text("\n".join(",".join(map(str, row)) for row in rows) + "\n", "utf-8")
    return path


@pytest.mark.parametrize("title", [(), [("Survey of 12", 5, 2024)]])
def test_a_first_row_with_a_name_is_a_point(tmp_path, title):
    rows = [("CP1", *PLACES[0], "TOP"), *((n, *place, "GND") for n, place in enumerate(PLACES[1:], 1))]
    assert len(indexed(table(tmp_path / "a.csv", *title, *rows), columns="-,y,x,z,-")) == len(PLACES)


@pytest.mark.parametrize("header", [[], [("Name", "Easting", "Northing", "Elevation")]])
@pytest.mark.parametrize("cell", ["", "#DIV/0!", "about 412000.5", "\uff14\uff11\uff0e\uff12"])
def test_a_first_row_with_a_spoiled_cell_is_refused_with_its_line(tmp_path, header, cell):
    rows = [*header, ("P0", cell, *PLACES[0, 1:]), *((f"P{n}", *each) for n, each in enumerate(PLACES[1:], 1))]
    with pytest.raises(InputError, match=f"line {len(header) + 1} "):
        indexed(table(tmp_path / "a.csv", *rows), columns="-,x,y,z")


def test_rows_with_no_place_are_counted_aloud(tmp_path):
    source = table(tmp_path / "a.csv", ("x", "y", "z"), ("nan", 1, 2), *PLACES, (1, 2, "inf"))
    for _ in range(2):
        assert frustum_lod("index", source, "-o", tmp_path / "a.copc.laz").stdout.rstrip().endswith("infinite: 2")


@pytest.mark.parametrize(
    "last", [("", *PLACES.sum(axis=0).round(2)), ("Average", *PLACES.mean(axis=0)), ("TOTAL:", 1, 2, 3)]
)
def test_a_row_of_totals_is_refused_with_its_line(tmp_path, last):
    rows = [("Name", "Easting", "Northing", "Elevation"), *((f"Summit {n}", *each) for n, each in enumerate(PLACES))]
    assert len(indexed(table(tmp_path / "a.csv", *rows))) == len(PLACES)
    with pytest.raises(InputError, match="line 16"):
        indexed(table(tmp_path / "a.csv", *rows, last, ("", "", "", "")))


@pytest.mark.parametrize(
    ("stated", "written"),
    [
        ("null", "NULL"),
        ("-3.4028234663852885981e+38", "-3.402823466e+38"),
        ("-9999", "*"),
        ("-9999.99", "-9999.990234"),
        ("nan", "nan"),
    ],
)
def test_an_empty_cell_however_it_is_spelled(tmp_path, stated, written):
    (tmp_path / "a.asc").write_text(GRID.format(400_000, 700_000, 10, stated, written))
    assert sorted(indexed(tmp_path / "a.asc").z) == [1, 2, 3, 4, 5]


def test_a_prj_file_names_the_system_and_a_change_of_it_is_followed(tmp_path):
    (tmp_path / "a.asc").write_text(GRID.format(0, 0, 0.01, -9999, 0))
    assert np.ptp(indexed(tmp_path / "a.asc", unit="METRES").x) == pytest.approx(0.02)
    (tmp_path / "a.prj").write_text(pyproj.CRS(4326).to_wkt("WKT1_ESRI"))
    assert np.ptp(indexed(tmp_path / "a.asc").x) == pytest.approx(2226.4, abs=0.1)
    (tmp_path / "a.prj").write_text("Projection UTM\nZone 16\n")
    with pytest.raises(InputError, match=r"a\.prj.*crs"):
        indexed(tmp_path / "a.asc")


@pytest.mark.parametrize(
    ("code", "longitude", "latitude"), [(5513, 14.4, 50.1), (2065, 14.4, 50.1), (2048, 19.1, -33.9)]
)
def test_axes_that_point_south_or_west_give_east_along_x_and_north_along_y(tmp_path, code, longitude, latitude):
    marks = np.array([(longitude, latitude, 0), (longitude + 0.001, latitude, 1), (longitude, latitude + 0.001, 2)])
    np.savetxt(
        tmp_path / "a.xyz", np.array(pyproj.Transformer.from_crs(4326, code, always_xy=True).transform(*marks.T)).T
    )
    corner, east, north = sorted(clouds.xyz(indexed(tmp_path / "a.xyz", crs=f"EPSG:{code}")), key=lambda each: each[2])
    assert [*np.sign(np.trunc(east - corner))[:2], *np.sign(np.trunc(north - corner))[:2]] == [1, 0, 0, 1]


def test_las_1_4_with_only_the_older_count(tmp_path):
    content = bytearray(clouds.write_las(tmp_path / "a.las", PLACES).read_bytes())
    struct.pack_into("<I", content, 107, len(PLACES)), struct.pack_into("<Q", content, 247, 0)
    (tmp_path / "a.las").write_bytes(content)
    assert sum(len(batch) for batch, _ in readers.open_source(tmp_path / "a.las").batches) == len(PLACES)


def test_the_scans_of_one_e57_differ_in_their_fields_and_limits(tmp_path):
    file = libe57.ImageFile(str(tmp_path / "a.e57"), "w")
    file.root().set("data3D", scans := libe57.VectorNode(file, True))
    for number, (colour, intensity) in enumerate([(255, 1), (65535, 2047), (None, 255)]):
        fields = {f"cartesian{axis}": np.array([number, number + 0.5]) for axis in "XYZ"}
        fields |= {f"color{name}": np.array([0.2, 1]) * colour for name in ("Red", "Green", "Blue") if colour}
        fields["intensity"] = np.array([0.5, 1]) * intensity
        scan, record, limits = (libe57.StructureNode(file) for _ in range(3))
        buffers = libe57.VectorSourceDestBuffer()
        for name, values in fields.items():
            record.set(name, libe57.FloatNode(file))
            buffers.append(libe57.SourceDestBuffer(file, name, values, 2, True, True))
        for name, value in (("intensityMinimum", 0), ("intensityMaximum", intensity)):
            limits.set(name, libe57.FloatNode(file, value))
        scan.set("intensityLimits", limits)
        scan.set("points", points := libe57.CompressedVectorNode(file, record, libe57.VectorNode(file, True)))
        scans.append(scan)
        (writer := points.writer(buffers)).write(2), writer.close()
    file.close()
    found = indexed(tmp_path / "a.e57")
    order = np.argsort(found.x)
    assert found.red[order] / 65535 == pytest.approx([0.2, 1, 0.2, 1, 0.63, 0.63], abs=0.01)
    assert found.intensity[order] / 65535 == pytest.approx([0.5, 1] * 3, abs=0.01)
