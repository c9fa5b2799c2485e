"""Surveys of any size."""

import math

import laspy
import numpy as np
import pyproj

CORNER = np.array([500_000.0, 5_000_000.0, 0.0])
_BATCH = 1_000_000


def side_of(count):
    return math.sqrt(count / 100)


def height(x, y):
    return 100 + 12 * np.sin(x / 37) * np.cos(y / 53) + 1.5 * np.sin(x / 3.1 + y / 4.7)


def write(path, count):
    """Made-up hills with colour, at 100 points to the square metre, in flight strips."""
    header = laspy.LasHeader(version="1.2", point_format=3)
    header.scales, header.offsets = np.full(3, 0.001), CORNER
    side, random = side_of(count), np.random.default_rng(0)
    per_line = round(side * 10)
    with laspy.open(path, "w", header=header) as file:
        for first in range(0, count, _BATCH):
            numbers = np.arange(first, min(first + _BATCH, count))
            x, y = (np.array(np.divmod(numbers, per_line))[::-1] + random.random((2, len(numbers)))) / 10
            z = height(x, y) + random.normal(0, 0.02, len(x))
            points = laspy.ScaleAwarePointRecord.zeros(len(x), header=header)
            points.x, points.y, points.z = x + CORNER[0], y + CORNER[1], z
            shade = random.integers(0, 30, len(x)) + (z - 85) * 5
            points.red, points.green, points.blue = ((shade * gain).astype(np.uint16) * 257 for gain in (1, 1.3, 0.6))
            points.intensity, points.gps_time = random.integers(0, 2000, len(x)), numbers * 1e-5
            file.write_points(points)
    return path


def tile(scan, path, count, code=None):
    """A real scan, repeated side by side. With an EPSG code of degrees, it is written in that system."""
    real = laspy.read(scan)
    header = laspy.LasHeader(version=real.header.version, point_format=real.point_format)
    own, size = real.header.parse_crs(), np.ptp(real.xyz, axis=0)
    convert = pyproj.Transformer.from_crs(own, code or own, always_xy=True).transform
    header.add_crs(pyproj.CRS(code or own))
    header.scales, header.offsets = (1e-8, 1e-8, 0.001) if code else real.header.scales, convert(*real.header.mins)
    with laspy.open(path, "w", header=header) as file:
        for number, first in enumerate(range(0, count, len(real))):
            records = real.points.array[: count - first].copy()
            points = laspy.ScaleAwarePointRecord(records, header.point_format, header.scales, header.offsets)
            points.x, points.y, points.z = convert(*(real.xyz[: len(records)] + size * (*divmod(number, 4), 0)).T)
            file.write_points(points)
    return path
