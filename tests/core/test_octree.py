from itertools import product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from frustum_lod_addon.core import octree
from frustum_lod_addon.core.arrays import transform
from support.contexts import SQUARE, in_clip_cube, random_context, random_rotation


def full_tree(depth=3, side=16.0):
    bounds, parents, levels = [np.array([[-side / 2] * 3, [side / 2] * 3])], [-1], [0]
    children = np.full(((8 ** (depth + 1) - 1) // 7, 8), -1)
    for row in range((8**depth - 1) // 7):
        half = (bounds[row][1] - bounds[row][0]) / 2
        for octant, corner in enumerate(product((0, 1), repeat=3)):
            children[row, octant] = len(bounds)
            bounds.append(bounds[row][0] + half * corner + np.outer((0, 1), half))
            parents.append(row), levels.append(levels[row] + 1)
    return octree.Octree(
        np.array(parents), children, np.array(bounds), side / 128 / 2.0 ** np.array(levels), np.full(len(bounds), 100)
    )


TREE, NONE = full_tree(), np.empty(0, int)


@given(st.integers(0, 10**6))
def test_every_place_in_view_is_refined_to_the_threshold(seed):
    random = np.random.default_rng(seed)
    context, scale = random_context(random), random.uniform(0.5, 3)
    matrix = random_rotation(random) @ np.diag([scale, scale, scale, 1])
    [rows] = octree.choose([TREE], [octree.needs(TREE, matrix, context, 0, np.inf, 1)], [NONE], 1, 10**9)
    assert set(TREE.parents[rows[1:]]) <= set(rows)
    skipped = np.setdiff1d(np.arange(len(TREE.counts)), rows)
    places = transform(matrix, random.uniform(TREE.bounds[skipped, 0], TREE.bounds[skipped, 1]))
    gaps = context.pixel_size(TREE.spacings[TREE.parents[skipped]] * scale, places)
    assert (gaps[in_clip_cube(context, places).all(axis=1)] <= 1).all()


def at(depth):
    matrix = np.identity(4)
    matrix[2, 3] = -depth
    return matrix


def test_what_is_behind_is_dropped_or_kept_coarse():
    dropped, coarse, seen = (
        (octree.needs(TREE, at(depth), SQUARE, 0, factor, 1) > 1).sum()
        for depth, factor in ((-30, np.inf), (-30, 4), (30, 4))
    )
    assert 1 == dropped < coarse < seen


def test_clouds_share_the_budget_and_the_nearer_gets_more():
    gaps = [octree.needs(TREE, at(depth), SQUARE, 0, np.inf, 0.1) for depth in (20, 60)]
    near, far = octree.choose([TREE, TREE], gaps, [NONE, NONE], 0.1, 10_000)
    assert len(near) + len(far) == 100
    assert len(near) > 3 * len(far) > 0


def test_going_coarser_needs_slack():
    def chosen(error, previous):
        return octree.choose([TREE], [octree.needs(TREE, at(90), SQUARE, 0, np.inf, error)], [previous], error, 10**9)[
            0
        ]

    limit = octree.needs(TREE, at(90), SQUARE, 0, np.inf, 0.1)[1:].max()
    finer = chosen(limit * 0.99, NONE)
    assert len(chosen(limit * 1.05, finer)) == len(finer) > 1 == len(chosen(limit * 1.05, NONE))
    assert len(chosen(limit * 1.15, finer)) == 1
