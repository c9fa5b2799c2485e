import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from frustum_lod_addon.core import (
    INSIDE,
    INTERSECT,
    OUTSIDE,
    CameraContext,
    InputError,
    levels,
    orthographic,
    perspective,
    sight,
)
from frustum_lod_addon.core.boxes import CUBE_CORNERS, Boxes
from support.contexts import SQUARE, in_clip_cube, random_context, random_rotation

seeds = st.integers(0, 2**32 - 1)


def test_planes_and_corners_of_a_right_angled_frustum():
    r = np.sqrt(0.5)
    expected = [(r, 0, -r, 0), (-r, 0, -r, 0), (0, r, -r, 0), (0, -r, -r, 0), (0, 0, -1, -1), (0, 0, 1, 100)]
    np.testing.assert_allclose(SQUARE.planes, expected, atol=1e-9)
    corners = {(x * z, y * z, -z) for x in (-1, 1) for y in (-1, 1) for z in (1, 100)}
    assert {tuple(corner) for corner in SQUARE.corners.round(6)} == corners


def test_pixel_size_goes_by_depth_not_distance():
    assert SQUARE.perspective_scale == 1000
    sizes = SQUARE.pixel_size(0.1, [(0, 0, -10), (9, 9, -10), (0, 0, -20), (0, 0, 5)])
    np.testing.assert_allclose(sizes, [10, 10, 5, 1e6])


def test_orthographic_pixel_size_is_the_same_everywhere():
    context = CameraContext.from_matrices(np.identity(4), orthographic(-8, 8, -5, 5, 1, 50), 1600, 1000)
    assert (context.parallel, context.parallel_scale) == (True, 5)
    np.testing.assert_allclose(context.pixel_size([1, 2], [(0, 0, -2), (3, 3, -40)]), [100, 200])


def test_project_counts_from_the_bottom_left():
    np.testing.assert_allclose(SQUARE.project([(-4, -4, -4), (1, 0, -2)]), [(0, 0, 4), (1500, 1000, 2)], atol=1e-9)


@given(seeds)
def test_a_point_on_a_plane_is_seen(seed):
    random = np.random.default_rng(seed)
    context = random_context(random)
    on_faces = random.uniform(-1, 1, (60, 4))
    on_faces[np.arange(60), np.arange(60) % 3], on_faces[:, 3] = random.choice((-1, 1), 60), 1
    points = on_faces @ np.linalg.inv(context.view_projection).T
    points = np.r_[points[:, :3] / points[:, 3:], context.corners]
    assert (context.classify_spheres(points, 0) == INSIDE).all()
    assert (context.classify_boxes(points, points) == INSIDE).all()


@given(seeds)
def test_boxes_agree_with_their_corners_in_clip_space(seed):
    random = np.random.default_rng(seed)
    context = random_context(random)
    centres, half = random.uniform(-30, 30, (300, 3)), random.uniform(0, 5, (300, 3))
    sides = in_clip_cube(context, centres[:, None] + CUBE_CORNERS * half[:, None])
    expected = np.where(sides.all(axis=(1, 2)), INSIDE, np.where((~sides).all(axis=1).any(axis=1), OUTSIDE, INTERSECT))
    np.testing.assert_array_equal(context.classify_boxes(centres - half, centres + half), expected)


@given(seeds)
def test_spheres_agree_with_points_on_them(seed):
    random = np.random.default_rng(seed)
    context = random_context(random)
    centres, radii = random.uniform(-30, 30, (300, 3)), random.uniform(0, 5, 300)
    normals = context.planes[:, :3]
    sides = in_clip_cube(context, centres[:, None] + np.r_[normals, -normals] * radii[:, None, None])
    expected = np.where(sides.all(axis=(1, 2)), INSIDE, np.where((~sides).all(axis=1).any(axis=1), OUTSIDE, INTERSECT))
    np.testing.assert_array_equal(context.classify_spheres(centres, radii), expected)


@given(seeds)
def test_no_point_of_a_culled_oriented_box_is_in_view(seed):
    random = np.random.default_rng(seed)
    context = random_context(random)
    matrices = np.array([random_rotation(random) for _ in range(60)])
    matrices[:, :3, :3] = random.uniform(0.5, 2, (60, 3, 1)) * matrices[:, :3, :3]
    half = random.uniform(0, 1, (60, 3)) ** 4 * 25
    boxes = Boxes.placed(np.stack([-half, half], axis=1), matrices)
    samples = boxes.centres[:, None] + np.r_[CUBE_CORNERS, random.uniform(-1, 1, (400, 3))] @ boxes.axes
    within = in_clip_cube(context, samples).all(axis=2)
    states = sight.look(context, boxes).states
    assert not within[states == OUTSIDE].any()
    np.testing.assert_array_equal(states == INSIDE, within.all(axis=1))


def test_a_long_beam_that_passes_a_corner_is_culled():
    beam = np.identity(4)
    beam[:2, :2] = np.array([[1, 1], [-1, 1]]) / np.sqrt(2)
    beam[:3, 3] = (12, 12, -10)
    boxes = Boxes.placed(np.array([[(-30, -0.1, -0.1), (30, 0.1, 0.1)]]), beam[None])
    assert SQUARE.classify_spheres(boxes.centres, boxes.radii) == [INTERSECT]
    assert sight.look(SQUARE, boxes).states == [OUTSIDE]


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_bounds_that_are_not_finite_count_as_visible(bad):
    assert SQUARE.classify_boxes([(bad, 0, 50)], [(1, 1, 51)]) == [INTERSECT]
    assert SQUARE.classify_spheres([(0, 0, bad), (0, 0, 50)], [1, bad]).tolist() == [INTERSECT] * 2
    boxes = Boxes.placed(np.array([[(0, 0, 50), (1, bad, 51)]]), np.identity(4)[None])
    assert sight.look(SQUARE, boxes).states == [INTERSECT]


def test_empty_arrays_give_empty_answers():
    assert SQUARE.classify_boxes([], []).shape == SQUARE.classify_spheres([], []).shape == (0,)
    assert SQUARE.clip([], [])[0].shape == SQUARE.project([]).shape == (0, 3)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: perspective(-1, 1, -1, 1, 0, 10), "near > 0"),
        (lambda: orthographic(1, 1, -1, 1, 0, 10), "left < right"),
        (lambda: CameraContext.from_matrices(np.zeros((4, 4)), np.identity(4), 1, 1), "invertible"),
        (lambda: CameraContext.from_matrices(np.identity(4), np.identity(4), 0, 1), "positive size"),
        (lambda: SQUARE.classify_boxes(np.zeros((2, 3)), np.zeros((3, 3))), "2 rows"),
        (lambda: SQUARE.project(np.zeros((3, 2))), "shape"),
        (lambda: SQUARE.clip([], [], "ARC"), "SEGMENT, RAY or LINE"),
    ],
)
def test_bad_input_names_the_cause(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


def test_going_coarser_needs_slack_and_going_finer_does_not():
    level, seen = np.array([levels.UNTAGGED]), []
    for pixels in (105, 95, 91, 89, 95, 101, 5, np.nan):
        level = levels.by_size(np.array([pixels]), (100, 10), level)
        seen.append(level[0])
    assert seen == [0, 0, 0, 1, 1, 0, 2, 0]
