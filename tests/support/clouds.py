"""Point files for tests."""

import laspy
import numpy as np

from frustum_lod_addon.points import filters, stream, survey, tasks
from frustum_lod_addon.points.options import Options


def hill(count=120_000, size=40.0, seed=0):
    x, y = np.random.default_rng(seed).uniform(-size / 2, size / 2, (2, count))
    return np.c_[x, y, np.sin(x / 3) * np.cos(y / 4)]


def write_las(path, points, scale=0.001, offset=None, wkt=None, keys=None, **fields):
    header = laspy.LasHeader(version="1.4", point_format=7 if "red" in fields else 6)
    header.scales = np.broadcast_to(scale, 3).astype(float)
    header.offsets = np.floor(np.min(points, axis=0)) if offset is None else np.array(offset, float)
    if wkt:
        header.vlrs.append(laspy.vlrs.known.WktCoordinateSystemVlr(wkt))
    if keys:
        entries = [(1, 1, 0, len(keys)), *((key, 0, 1, value) for key, value in keys.items())]
        header.vlrs.append(laspy.VLR("LASF_Projection", 34735, "", np.array(entries, "<u2").tobytes()))
    cloud = laspy.LasData(header)
    cloud.x, cloud.y, cloud.z = np.array(points, float).T
    for name, values in fields.items():
        cloud[name] = np.broadcast_to(values, len(points))
    cloud.write(path)
    return path


def write_ply(path, points):
    properties = "".join(f"property double {axis}\n" for axis in "xyz")
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex {len(points)}\n{properties}end_header\n"
    path.write_bytes(header.encode() + np.asarray(points, "<f8").tobytes())
    return path


def read_copc(path, **query):
    """By laspy's reader, not ours."""
    with laspy.CopcReader.open(path) as reader:
        return reader.query(**query)


def xyz(points):
    return np.c_[points.x, points.y, points.z]


def in_order(points):
    return points[np.lexsort(np.round(points, 3).T)]


def index(sources, target, **options):
    """In a process of its own, as a scene does."""
    tasks.start("index", paths=list(map(str, sources)), target=str(target), options=vars(Options(**options))).result()
    return target


def all_drawn(*paths):
    """The survey, and what it draws with every node loaded."""
    opened = survey.of(*paths)
    source = stream.of(opened, filters.Filter())
    return opened, source.points(source.load(np.arange(len(opened.keys))), 10**9)
