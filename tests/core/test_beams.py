import numpy as np
import pytest

from frustum_lod_addon.core.arrays import normalised
from frustum_lod_addon.core.beams import Beams, BoxTree

SIDES = np.array([(0, 0, 0), (1, 0, 0), (0, 1, 0)])


def from_the_origin(directions, spread=1e-3):
    count = len(directions)
    rays = normalised(np.asarray(directions, float)[:, None] + spread * SIDES)
    return Beams(0 * rays, rays, np.zeros(count), np.zeros(count), np.full(count, -1))


@pytest.mark.parametrize("count", [0, 1, 5, 300])
def test_the_tree_finds_the_boxes_that_stepping_along_each_ray_finds(count):
    random = np.random.default_rng(count)
    lows = random.uniform(-10, 10, (count, 3))
    highs = lows + random.uniform(1, 3, (count, 3))
    lows[4::50] = np.nan
    beams, reach = from_the_origin(random.normal(size=(40, 3))), random.uniform(0, 20, 40)
    points = (beams.directions[:, :1] * (reach[:, None] * np.linspace(0, 1, 400))[..., None]).reshape(-1, 3)
    surely, perhaps = (
        np.array(
            [
                ((points >= low - room) & (points <= high + room)).all(axis=1).any()
                for low, high in zip(lows, highs, strict=True)
            ],
            bool,
        )
        for room in (0, 0.05)
    )
    found = BoxTree(lows, highs).scales(beams, reach) > 0
    assert found[surely].all()
    assert not found[~perhaps].any()


def test_a_flat_mirror_shows_a_box_as_if_it_stood_behind_it():
    normals = np.tile([0.0, 0, -1], (1, 3, 1))
    beams = from_the_origin([(0, 0, 1)]).reaching(np.array([(0, 0, 4)]), normals[:, 0]).turned(normals, np.zeros(1))
    tree = BoxTree(np.array([(-1.0, -1, -3)]), np.array([(1.0, 1, -2)]))
    assert tree.scales(beams, np.array([np.inf])) == pytest.approx([1000 / (4 + 6)], rel=1e-3)


def test_glass_bends_a_ray_by_snells_law_and_back():
    normals, ior, beams = np.tile([0.0, 0, -1], (1, 3, 1)), np.array([1.5]), from_the_origin([(0.6, 0, 0.8)])
    inside = beams.turned(normals, ior)
    assert inside.directions[0, 0] == pytest.approx([0.4, 0, 0.84**0.5])
    assert inside.turned(-normals, ior).directions == pytest.approx(beams.directions)
