"""Surveys that were misread in silence."""

import struct

import laspy
import numpy as np
import pyproj
import pytest
from pye57 import libe57

from frustum_lod_addon.core import InputError
from frustum_lod_addon.jobs.progress import silent
from frustum_lod_addon.points import exporting, indexes, indexing, readers
from frustum_lod_addon.points.filters import Filter
from frustum_lod_addon.points.options import Options
from frustum_lod_addon.points.readers.columns import UnclearColumns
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


@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (" ", "."), (";", ",")])
def test_a_first_row_that_ends_early_is_refused_with_its_line(tmp_path, separator, mark):
    rows = [("CP1", *PLACES[0, :2]), *((f"P{n}", *each, "GND") for n, each in enumerate(PLACES[1:], 1))]
    lines = (separator.join(map(str, row)).replace(".", mark) for row in rows)
    (tmp_path / "a.csv").write_text("\n".join(lines), "utf-8")
    with pytest.raises(InputError, match="line 1 "):
        indexed(tmp_path / "a.csv", columns="-,x,y,z")


def test_classes_that_do_not_fit_into_a_byte_are_kept_as_labels(tmp_path):
    labels = [-1, 259, 70_000, *range(len(PLACES) - 3)]
    indexed(table(tmp_path / "a.csv", ("x", "y", "z", "label"), *np.c_[PLACES, labels]))
    for name in ("out.laz", "out.ply"):
        exporting.write([tmp_path / "index.copc.laz"], Filter(), exporting.WayBack("", ""), tmp_path / name, silent)
    assert sorted(laspy.read(tmp_path / "out.laz")["label"]) == sorted(labels)
    head, body = (tmp_path / "out.ply").read_bytes().split(b"end_header\n")
    assert head.endswith(b"double label\n")
    assert sorted(np.frombuffer(body, [("rest", "V27"), ("label", "<f8")])["label"]) == sorted(labels)


def test_flat_land_in_degrees_is_refused_and_a_trunk_is_not(tmp_path):
    rows, columns = np.indices((60, 60))
    heights = "\n".join(" ".join(map(str, row)) for row in (2 + np.sin(rows / 9) * np.cos(columns / 7)).round(2))
    (tmp_path / "a.asc").write_text(f"ncols 60\nnrows 60\nxllcorner 5\nyllcorner 52\ncellsize 0.001\n{heights}")
    with pytest.raises(InputError, match="seems to be in degrees"):
        indexed(tmp_path / "a.asc")
    turns, heights = np.random.default_rng(0).random((2, 3000)) * [[2 * np.pi], [9]]
    trunk = np.c_[5 + 0.15 * np.cos(turns), 52 + 0.15 * np.sin(turns), heights]
    assert len(indexed(table(tmp_path / "a.csv", *trunk))) == len(trunk)


def test_rows_with_no_place_are_counted_aloud(tmp_path):
    source = table(tmp_path / "a.csv", ("x", "y", "z"), ("nan", 1, 2), *PLACES, (1, 2, "inf"))
    for _ in range(2):
        assert frustum_lod("index", source, "-o", tmp_path / "a.copc.laz").stdout.rstrip().endswith("infinite: 2")


@pytest.mark.parametrize(
    "last",
    [("", *PLACES.sum(axis=0).round(2)), ("Average", *PLACES.mean(axis=0)), ("TOTAL:", 1, 2, 3), ("Min", 1, 2, 3)],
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


def rows_of(pattern):
    return [pattern.format(n=n, x=x, y=y, z=z) for n, (x, y, z) in enumerate(PLACES, 1)]


def read(path, lines, columns=None):
    path.write_text("\n".join(lines) + "\n\n", "utf-8")
    source = readers.open_source(path, columns)
    return np.concatenate([source.places(batch).T for batch, _ in source.batches]), source


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Point,Easting,Northing,Elevation,\u03c3X,\u03c3Y,\u0394H", "{n},{x},{y},{z},0.01,0.02,0.03"),
        ("N°;Easting;Northing;Elevation", "{n};{x};{y};{z}"),
        ("N,X,Y,Z,Height", "{n},{x},{y},{z},1.8"),
        ("Latitude,Longitude,Easting,Northing,Elevation", "48.1,8.2,{x},{y},{z}"),
        ("Label,Description,X,Y,Z", "P{n},Rebar #5,{x},{y},{z}"),
        ("Point ID   Easting   Northing   Elevation  Code", "{n} {x} {y} {z} 12"),
        ("Point X Y Z Description", "{n} {x} {y} {z} iron pin found"),
        ("# Columns: x y z intensity", "{x} {y} {z} {n}"),
    ],
)
def test_a_header_with_more_than_the_axes(tmp_path, header, row):
    assert read(tmp_path / "a.txt", [header, *rows_of(row)])[0] == pytest.approx(PLACES, abs=1e-6)


@pytest.mark.parametrize(
    ("header", "row", "columns"),
    [
        ("Point,Easting,Northing,Elevation,Height", "{n},{x},{y},{z},1.8", "-,x,y,z,-"),
        ("Easting,Northing,Z,X (error),Y (error)", "{x},{y},{z},0.1,0.2", "x,y,z,-,-"),
        ('"x" "y" "z"', '"{n}" {x} {y} {z}', "-,x,y,z"),
        ("Point No   Easting   Northing   Elevation", "{n} {x} {y} {z} 12", "-,x,y,z,-"),
        ("", "{n}.000 {y} {x} {z}", "-,y,x,z"),
        ("", "1.{n:03} {y} {x} {z}", "-,y,x,z"),
    ],
)
def test_a_table_with_two_readings_is_refused_with_the_right_one_among_them(tmp_path, header, row, columns):
    with pytest.raises(UnclearColumns) as refusal:
        read(tmp_path / "a.txt", [header, *rows_of(row)])
    assert columns in refusal.value.readings
    assert read(tmp_path / "a.txt", [header, *rows_of(row)], columns)[0] == pytest.approx(PLACES, abs=1e-6)


@pytest.mark.parametrize("row", ["CP 9 1.5 2.5 3.5 101", "9 1.5 2.5 101", "9 1.5 2.5 3.5 101 10 1.5 2.5 3.5 101"])
def test_a_row_whose_spaces_shift_its_columns_is_refused(tmp_path, row):
    with pytest.raises(InputError, match="line 16 "):
        read(tmp_path / "a.txt", ["Pt X Y Z Code", *rows_of("{n} {x} {y} {z} 101"), row])


def test_rows_that_are_marked_as_comments_are_counted(tmp_path):
    lines = ["Name,X,Y,Z", "#1,1,2,3", "# day two", *rows_of("P{n},{x},{y},{z}"), "#2,1,2,3"]
    places, source = read(tmp_path / "a.csv", lines)
    assert (len(places), sum(source.left_out)) == (len(PLACES), 2)


def test_a_unit_is_read_before_its_datum_and_a_plain_foot_is_that_of_the_system(tmp_path):
    reference = read(tmp_path / "a.csv", ["X (m),Y (m),Z (ft NAVD88)", *rows_of("{x},{y},{z}")])[1].reference
    assert (reference.across, reference.up) == (1, 0.3048)
    path = table(tmp_path / "b.csv", ("X (ft)", "Y (ft)", "Z (ft)"), (6e6, 2.1e6, 1), (6.0001e6, 2.1e6, 2))
    indexed(path, crs="EPSG:2227")
    assert laspy.read(tmp_path / "index.copc.laz").header.parse_crs().axis_info[0].unit_name == "US survey foot"


def test_degrees_beside_a_prj_of_lengths_are_refused(tmp_path):
    path = table(tmp_path / "a.csv", ("Longitude", "Latitude", "Z"), (-123, 37, 0), (-123.001, 37.001, 5))
    path.with_suffix(".prj").write_text(pyproj.CRS(32610).to_wkt("WKT1_ESRI"))
    with pytest.raises(InputError, match=r"degrees.*a\.prj"):
        indexed(path)
    assert np.ptp(indexed(path, crs="EPSG:4326").y) == pytest.approx(111, abs=1)


def test_more_points_than_the_header_claims_are_refused(tmp_path):
    content = bytearray(clouds.write_las(tmp_path / "a.las", PLACES).read_bytes())
    struct.pack_into("<I", content, 107, 9), struct.pack_into("<Q", content, 247, 9)
    rows = "\n".join(rows_of("{x} {y} {z}")).encode()
    ply = "ply\nformat {} 1.0\nelement vertex 9\nproperty double x\nproperty double y\nproperty double z\nend_header\n"
    for name, each in {
        "a.las": content,
        "a.pcd": b"FIELDS x y z\nSIZE 8 8 8\nTYPE F F F\nPOINTS 9\nDATA ascii\n" + rows,
        "a.ply": ply.format("ascii").encode() + rows,
        "b.ply": ply.format("binary_little_endian").encode() + PLACES.tobytes(),
    }.items():
        (tmp_path / name).write_bytes(each)
        with pytest.raises(InputError, match="more than the 9 points"):
            indexed(tmp_path / name)


def test_a_folder_loses_no_tile_and_brings_none_back(tmp_path):
    tiles = [table(tmp_path / name, *PLACES) for name in ("a.xyz", "b.csv", "c.txt")]
    (tmp_path / "readme.txt").write_text("Flown on 3 May\n")
    indexing.write(tiles, index := indexes.place_for(tiles, [], tmp_path))
    assert indexes.sources_among([tmp_path]) == tiles
    tiles[0].unlink()
    with pytest.raises(InputError, match="a file that is gone"):
        indexes.sources_among([tmp_path])
    index.unlink(), clouds.write_las(tmp_path / "d.las", PLACES)
    with pytest.raises(InputError, match="tables beside its scans"):
        indexes.sources_among([tmp_path])


def test_tiles_of_one_name_in_other_folders_get_another_index(tmp_path):
    first, second, third = (tmp_path / day / "points.las" for day in "abc")
    for each in (first, second, third):
        each.parent.mkdir(), clouds.write_las(each, PLACES)
    assert indexes.place_for([first, second], [], tmp_path) != indexes.place_for([first, third], [], tmp_path)


def test_an_export_replaces_an_earlier_one_but_no_scan_and_keeps_a_long_system(tmp_path):
    tiles = [clouds.write_las(tmp_path / name, PLACES) for name in ("a.las", "b.las")]
    way_back = exporting.WayBack(pyproj.CRS("EPSG:2227+6360").to_wkt(), "")
    for _ in range(2):
        indexing.write(tiles, index := indexes.place_for(tiles, [], tmp_path))
        for tile in tiles:
            with pytest.raises(InputError, match="was made from"):
                exporting.write([index], Filter(), way_back, tile, silent)
        assert exporting.write([index], Filter(), way_back, tmp_path / "out.ply", silent) == 2 * len(PLACES)
        index.unlink()
    assert pyproj.CRS(readers.open_source(tmp_path / "out.ply").reference.name) == pyproj.CRS("EPSG:2227+6360")
