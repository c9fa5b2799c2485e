"""The cells' depths, against rays cast by brute force."""

import numpy as np
import pytest

from frustum_lod_addon.core import CameraContext, occlusion, orthographic, perspective, sight
from frustum_lod_addon.core.boxes import Boxes
from support.contexts import unproject


def view(is_parallel):
    lens = orthographic(-8, 8, -5, 5, 0.5, 100) if is_parallel else perspective(-0.4, 0.4, -0.25, 0.25, 0.5, 100)
    return CameraContext.from_matrices(np.identity(4), lens, 320, 200)


def sheet(random, side, centre, size, roughness):
    """A crumpled grid, turned at random."""
    flat = np.dstack([*np.indices((side + 1,) * 2) / side - 0.5, random.normal(0, roughness, (side + 1,) * 2)])
    points = size * flat @ np.linalg.qr(random.normal(size=(3, 3)))[0] + centre
    a, b, c, d = points[:-1, :-1], points[1:, :-1], points[1:, 1:], points[:-1, 1:]
    return np.concatenate([np.stack(corners, axis=2).reshape(-1, 3, 3) for corners in ((a, b, c), (a, c, d))])


def first_hits(eye, places, triangles):
    starts = unproject(eye, places, -1)
    ways, found = unproject(eye, places, 0) - starts, np.full(len(places), np.inf)
    for a, b, c in triangles:
        systems = np.stack(np.broadcast_arrays(b - a, c - a, -ways), axis=2)
        u, v, t = np.linalg.solve(systems, (starts - a)[..., None])[..., 0].T
        is_hit = (u >= -1e-9) & (v >= -1e-9) & (u + v <= 1 + 1e-9) & (t >= 0)
        found[is_hit] = np.minimum(found, -(starts + t[:, None] * ways)[:, 2])[is_hit]
    return found


@pytest.mark.parametrize("seed", range(12))
def test_no_ray_gets_past_its_cell(seed):
    random, eye = np.random.default_rng(seed), view(seed % 3 == 0)
    centres = random.uniform((-4, -3, -14), (4, 3, 1), (4, 3))
    triangles = np.concatenate([sheet(random, 4, centre, random.uniform(3, 20), 0.05) for centre in centres])
    triangles = triangles[random.random(len(triangles)) > 0.1]
    depths, places = occlusion.depths(eye, triangles), random.uniform(-1, 1, (6000, 2))
    columns, rows = ((places + 1) / 2 * depths.shape[::-1]).astype(int).T
    true = first_hits(eye, places, triangles)
    assert (true <= depths[rows, columns] + 1e-6).all()
    assert np.isfinite(depths[rows, columns]).sum() > 0.6 * np.isfinite(true).sum()


def test_a_curved_wall_of_many_faces_has_no_cracks_but_a_pinhole_shows():
    eye, grid = view(False), np.indices((41, 41)) - 20.0
    points = np.dstack([*grid, -10 - 0.01 * grid[0] ** 2])
    a, b, c, d = points[:-1, :-1], points[1:, :-1], points[1:, 1:], points[:-1, 1:]
    wall = np.concatenate([np.stack(corners, axis=2).reshape(-1, 3, 3) for corners in ((a, b, c), (a, c, d))])
    place = np.identity(4)[None]
    boxes = Boxes.placed(np.array([[(-3, -3, -30), (3, 3, -25)], [(-3, -3, -30), (3, 3, -9)]]), place)
    assert sight.behind(eye, boxes, occlusion.depths(eye, wall)).tolist() == [True, False]
    wall[20 * 40 + 20, 0, 0] += 0.002
    assert not sight.behind(eye, boxes, occlusion.depths(eye, wall)).any()


def test_nothing_hides_nothing():
    assert np.isinf(occlusion.depths(view(False), np.empty((0, 3, 3)))).all()
