import re
import struct

import numpy as np
import pytest
from pye57 import libe57

from frustum_lod_addon.core import InputError
from frustum_lod_addon.points import indexing, readers, survey
from frustum_lod_addon.points.options import FIELDS, Options
from frustum_lod_addon.points.readers.columns import UnclearColumns
from support import clouds

POINTS = [(1.5, -2.25, 3.0, 255, 0, 10), (4.0, 5.5, -6.125, 0, 128, 20), (1000.5, 8.0, 9.0, 1, 2, 3)]


def rows(separator=" ", order=range(6)):
    return "".join(separator.join(str(point[index]) for index in order) + "\n" for point in POINTS)


def read(path, columns=None):
    with readers.blaming(path):
        return np.concatenate([batch for batch, _ in readers.open_source(path, columns).batches])


TEXTS = {
    "plain": rows(),
    "tabs and Windows line ends": rows("\t").replace("\n", "\r\n"),
    "byte order mark": "\ufeffx,y,z,r,g,b\n" + rows(","),
    "decimal commas": "X;Y;Z;Red;Green;Blue\n" + rows(";").replace(".", ","),
    "decimal commas and spaces": rows().replace(".", ","),
    "quoted decimal commas": re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', rows(",")),
    "another order": "Blue,Z,Easting (m),Northing (m),RED,green\n" + rows(",", (5, 2, 0, 1, 3, 4)),
    "title, comments and empty rows": "Survey of 3 May\n\n# by drone\nx,y,z,r,g,b\n"
    + rows(",").replace("\n", "\n,,,,,\n\n"),
    "CloudCompare": "//X Y Z R G B\n3\n" + rows(),
    "trailing separators": rows(",").replace("\n", ",\n"),
    "two files joined": "x y z r g b\n" + rows().replace("\n", "\nx y z r g b\n", 1),
}


@pytest.mark.parametrize("case", TEXTS)
def test_text_as_people_save_it(tmp_path, case):
    (tmp_path / "a.TXT").write_bytes(TEXTS[case].encode())
    assert read(tmp_path / "a.TXT")[["X", "Y", "Z", "red", "green", "blue"]].tolist() == POINTS


def test_columns_are_told_by_their_values(data):
    assert "red" not in (names := read(data / "pointclouds/car_normals.csv").dtype.names)
    assert "NormalZ" in names
    first = read(data / "pointclouds/scan.pts")[0]
    words = (data / "pointclouds/scan.pts").read_text().splitlines()[1].split()
    assert [first[name] for name in ("X", "Y", "Z", "intensity", "red", "green", "blue")] == list(map(float, words))


def test_a_ptx_pose_is_applied_and_empty_cells_are_dropped(tmp_path):
    header = "1\n2\n10 0 0\n0 1 0\n-1 0 0\n0 0 1\n0 1 0 0\n-1 0 0 0\n0 0 1 0\n10 0 0 1\n"
    (tmp_path / "a.ptx").write_text(2 * (header + "1 0 2 0.5\n0 0 0 0.5\n"))
    assert read(tmp_path / "a.ptx")[["X", "Y", "Z"]].tolist() == [(10, 1, 2)] * 2


PCD = "FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nPOINTS {}\nDATA {}\n"
BAD = {
    "empty.las": (b"", "is empty"),
    "text.las": (b"1 2 3\n" * 99, "does not start as a LAS"),
    "las.ply": (b"LASF" + bytes(400), "holds LAS data"),
    "header.las": (b"LASF" + bytes(40), "cut short"),
    "a.obj": (b"v 1 2 3", "not a kind of point cloud"),
    "words.xyz": (b"no numbers here\n", "no row of three or more numbers"),
    "short row.xyz": (b"1 2 3\n4 5 6\n7 8\n", "line 3 has 2 columns"),
    "word.csv": (b"x,y,z\n1,2,3\n4,five,6\n", "line 3 has 'five'"),
    "error.csv": (b"x,y,z\n#N/A,2,3\n4,5,6\n", "line 2 has '#N/A'"),
    "later error.csv": (b"x,y,z\n1,2,3\n#DIV/0!,5,6\n", "line 3 has '#DIV/0!'"),
    "no z.csv": (b"x,y,time\n1,2,3\n", "has no z"),
    "wide.txt": ("1 2 3\n".encode("utf-16"), "UTF-16"),
    "claims.pts": (b"5\n1 2 3\n4 5 6\n", "claims 5 points"),
    "claims.pcd": (PCD.format(10**15, "binary").encode() + bytes(24), "claims 1,000,000,000,000,000 points"),
    "bomb.pcd": (PCD.format(10**8, "binary_compressed").encode() + struct.pack("<II", 2, 12 * 10**8) + b"ab", "claims"),
    "short.asc": (b"ncols 2\nnrows 2\nxllcorner 0\nyllcorner 0\ncellsize 1\n1 2 3\n", "claims 4 points"),
    "units.csv": (b"x [m],y [ft],z\n1,2,3\n", "two units"),
    "nan.xyz": (b"nan nan nan\n", "holds no points"),
}


@pytest.mark.parametrize("name", BAD)
def test_bad_input_names_the_file_and_the_cause_and_leaves_nothing(tmp_path, name):
    content, cause = BAD[name]
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{re.escape(name)}: .*{cause}"):
        indexing.write([tmp_path / name], tmp_path / "out.copc.laz")
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize(
    "name",
    ["indoor.laz", "las11_pf1.las", "pump.e57", "b9_double.ply", "scene_ascii.ply", "table_mug.pcd", "autzen.ptx"],
)
def test_a_truncated_file_is_refused(data, tmp_path, name):
    whole = (data / "pointclouds" / name).read_bytes()
    (tmp_path / name).write_bytes(whole[: len(whole) * 2 // 3])
    with pytest.raises(InputError, match=re.escape(name)):
        indexing.write([tmp_path / name], tmp_path / "out.copc.laz")
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("name", ["autzen_paged.copc.laz", "lion.copc.laz", "lone_star.copc.laz"])
def test_other_writers_copc_streams_every_point(data, tmp_path, name):
    path = data / "pointclouds" / name
    opened, drawn = clouds.all_drawn(path)
    points = drawn["position"] + opened.anchor
    expected = clouds.xyz(clouds.read_copc(path))
    np.testing.assert_allclose(np.sort(points, axis=0), np.sort(expected, axis=0), rtol=0, atol=1e-3)
    (tmp_path / name).write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="cut short"):
        survey.of(tmp_path / name)


@pytest.mark.parametrize("is_scaled", [False, True])
def test_e57_colours_are_scaled_by_their_stated_limits(tmp_path, is_scaled):
    file = libe57.ImageFile(str(tmp_path / "a.e57"), "w")
    scans, scan = libe57.VectorNode(file, True), libe57.StructureNode(file)
    record, limits = libe57.StructureNode(file), libe57.StructureNode(file)
    columns = {f"cartesian{axis}": np.ones(2) for axis in "XYZ"}
    for name in ("colorRed", "colorGreen", "colorBlue"):
        columns[name] = np.array([1023.0, 341.0])
        limits.set(
            f"{name}Maximum",
            libe57.ScaledIntegerNode(file, 2046, 0, 4000, 0.5, 0.0) if is_scaled else libe57.IntegerNode(file, 1023),
        )
    buffers = libe57.VectorSourceDestBuffer()
    for name, values in columns.items():
        record.set(name, libe57.FloatNode(file))
        buffers.append(libe57.SourceDestBuffer(file, name, values, 2, True, True))
    points = libe57.CompressedVectorNode(file, record, libe57.VectorNode(file, True))
    scan.set("colorLimits", limits), scan.set("points", points), scans.append(scan), file.root().set("data3D", scans)
    writer = points.writer(buffers)
    writer.write(2), writer.close(), file.close()
    assert read(tmp_path / "a.e57")["green"] == pytest.approx([255, 85])


@pytest.mark.parametrize("withheld", [[0, 1, 0], [1, 1, 1]])
def test_withheld_points_are_indexed_but_not_drawn(tmp_path, withheld):
    source = clouds.write_las(tmp_path / "a.las", [(x, 0, 0) for x in range(3)], withheld=withheld)
    indexing.write([source], tmp_path / "a.copc.laz")
    opened, points = clouds.all_drawn(tmp_path / "a.copc.laz")
    drawn = points["position"][:, 0] + opened.anchor[0]
    assert (opened.count, drawn.tolist()) == (3, [x for x in range(3) if not withheld[x]])


def table(layout, count=40):
    """Columns as scanners write them: the channels of a colour go together."""
    random = np.random.default_rng(0)
    shade, normals = random.integers(40, 200, count), random.normal(size=(3, count))
    values = dict(zip("xyz", np.round(random.uniform(0, 30, (3, count)), 3), strict=True))
    values |= {name: shade + random.integers(0, 25, count) for name in ("red", "green", "blue")}
    values |= dict(zip(("nx", "ny", "nz"), normals / np.linalg.norm(normals, axis=0), strict=True))
    values |= {
        "intensity": random.integers(0, 256, count),
        "alpha": np.full(count, 255),
        "name": [f"P{n}" for n in shade],
    }
    values |= {
        "number": np.r_[900, 901, 1 : count - 1],
        "return": random.integers(1, 3, count),
        "code": ["TREE"] * count,
    }
    columns = [values[name] for name in layout.split()]
    return values, "".join(",".join(map(str, row)) + "\n" for row in zip(*columns, strict=True))


@pytest.mark.parametrize(
    "tail",
    ["", "code", "intensity", "red green blue", "intensity red green blue", "red green blue alpha", "nx ny nz",
     "red green blue nx ny nz", "nx ny nz red green blue", "intensity red green blue nx ny nz"],
)  # fmt: skip
def test_a_conventional_layout_needs_no_header(tmp_path, tail):
    values, text = table(f"x y z {tail}")
    (tmp_path / "a.txt").write_text(text)
    found = read(tmp_path / "a.txt")
    fields = {name: FIELDS[name] for name in f"x y z {tail}".split() if name in FIELDS}
    assert set(found.dtype.names) == set(fields.values())
    assert all((found[field] == values[name]).all() for name, field in fields.items())


@pytest.mark.parametrize(
    ("layout", "columns"),
    [
        ("number y x z code", "-,y,x,z,-"),
        ("number x y z", "-,x,y,z"),
        ("name y x z", "-,y,x,z"),
        ("x y z red green blue intensity", "x,y,z,red,green,blue,intensity"),
        ("x y z intensity return return", "x,y,z,-,-,-"),
        ("x y z intensity return return return", "x,y,z,-,-,-,-"),
    ],
)
def test_an_unclear_layout_is_refused_with_advice_that_works(tmp_path, layout, columns):
    values, text = table(layout)
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(UnclearColumns, match=f'option columns.*"{columns}"'):
        read(tmp_path / "a.csv")
    for title in ("", "Punkt;Höhe\n", ",".join("abcdefg"[: len(layout.split())]) + "\n"):
        (tmp_path / "a.csv").write_bytes((title + text).encode("latin-1"))
        found = read(tmp_path / "a.csv", columns)
        assert all((found[axis.upper()] == values[axis]).all() for axis in "xyz")


@pytest.mark.parametrize(
    ("columns", "cause"),
    [("x,y", "z is missing"), ("x,y,z,x", "twice"), ("x,y,z,red", "green"), ("x,y,h", '"h"'), (",x,y,z", "empty")],
)
def test_columns_that_cannot_be_right_are_refused(columns, cause):
    with pytest.raises(InputError, match=cause):
        Options(columns=columns)


def test_a_grid_of_heights_has_its_first_row_in_the_north(tmp_path):
    header = "NCOLS 3\nNROWS 2\nXLLCORNER 100\nYLLCORNER 200\nCELLSIZE 2\nNODATA_VALUE -1\n"
    (tmp_path / "a.asc").write_text(header + "1 -1\n3 4.5 5 6")
    expected = [(101, 203, 1), (105, 203, 3), (101, 201, 4.5), (103, 201, 5), (105, 201, 6)]
    assert read(tmp_path / "a.asc").tolist() == expected


def ply(encoding, properties, content, before=""):
    lines = "".join(f"property {each}\n" for each in ("float x", "float y", "float z", *properties))
    return f"ply\nformat {encoding} 1.0\n{before}element vertex 2\n{lines}end_header\n".encode() + content


COLOUR = ("uchar red", "uchar green", "uchar blue")
PLYS = {
    "two lines each": ply("ascii", COLOUR, b"1 2 3\n255 0 0\n4 5 6\n255 0 0\n"),
    "a list, as text": ply("ascii", ("list uchar int seen", *COLOUR), b"1 2 3 2 7 7 255 0 0\n4 5 6 0 255 0 0\n"),
    "a list, and faces first": ply(
        "binary_big_endian",
        ("list uchar int seen", *COLOUR),
        struct.pack(">B3i3fBi3B3fB3B", 3, 0, 1, 1, 1, 2, 3, 1, 7, 255, 0, 0, 4, 5, 6, 0, 255, 0, 0),
        "element face 1\nproperty list uchar int vertex_indices\n",
    ),
    "a splat": ply("ascii", [f"float f_dc_{n}" for n in range(3)], b"1 2 3 1.7725 -1.7725 -9\n4 5 6 9 -2 -2\n"),
}


@pytest.mark.parametrize("case", PLYS)
def test_ply_as_tools_write_it(tmp_path, case):
    (tmp_path / "a.ply").write_bytes(PLYS[case])
    indexing.write([tmp_path / "a.ply"], tmp_path / "a.copc.laz")
    points = clouds.read_copc(tmp_path / "a.copc.laz")
    np.testing.assert_allclose(clouds.in_order(clouds.xyz(points)), [(1, 2, 3), (4, 5, 6)], atol=1e-6)
    assert np.c_[points.red, points.green, points.blue].tolist() == [[65535, 0, 0]] * 2


def test_a_las_record_whose_name_is_not_utf8_is_passed_over(tmp_path):
    path = clouds.write_las(tmp_path / "a.las", clouds.hill(10), keys={1024: 1})
    path.write_bytes(path.read_bytes().replace(b"LASF_Projection", b"Vendor_\x8b\xe9______"))
    assert len(read(path)) == 10
