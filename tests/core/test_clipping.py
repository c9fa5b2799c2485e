import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.contexts import SQUARE, in_clip_cube, random_context

KINDS = {"SEGMENT": (0, 1), "RAY": (0, 40), "LINE": (-40, 40)}


@given(st.integers(0, 2**32 - 1), st.sampled_from(sorted(KINDS)))
def test_the_clipped_part_is_what_walking_along_the_line_finds(seed, kind):
    random = np.random.default_rng(seed)
    context = random_context(random)
    a, b = random.uniform(-30, 30, (2, 40, 3))
    starts, ends, hit = context.clip(a, b, kind)
    t = np.linspace(*KINDS[kind], 801)
    inside = in_clip_cube(context, a[:, None] + t[:, None] * (b - a)[:, None]).all(axis=2)
    first, last = (((point - a) * (b - a)).sum(axis=1) / ((b - a) ** 2).sum(axis=1) for point in (starts, ends))
    np.testing.assert_array_equal(inside, hit[:, None] & (t >= first[:, None] - 1e-9) & (t <= last[:, None] + 1e-9))
    assert in_clip_cube(context, np.r_[starts[hit], ends[hit]], 1e-7).all()
    np.testing.assert_array_equal(np.c_[starts, ends][~hit], np.c_[a, b][~hit])


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        pytest.param((0, 0, -10), (1, 0, -10), [(-10, 0, -10), (10, 0, -10)], id="parallel to near"),
        pytest.param((0, 0, 5), (1, 0, 5), None, id="parallel, behind"),
        pytest.param((0, 0, -1), (0.1, 0, -1), [(-1, 0, -1), (1, 0, -1)], id="on near"),
        pytest.param((2, 0, -2), (3, 0, -3), [(1, 0, -1), (100, 0, -100)], id="on a side"),
        pytest.param((2, 2, -2), (3, 3, -3), [(1, 1, -1), (100, 100, -100)], id="along an edge"),
        pytest.param((4, 6, -5), (6, 4, -5), [(5, 5, -5), (5, 5, -5)], id="touching an edge"),
        pytest.param((0, 2, -1), (2, 0, -1), [(1, 1, -1), (1, 1, -1)], id="touching a corner"),
        pytest.param((0, 0, 0), (0, 0, -0.5), [(0, 0, -1), (0, 0, -100)], id="from the eye"),
        pytest.param((0, 0, 0), (1, 0, 0), None, id="across the eye"),
        pytest.param((0, 0, -5), (0, 0, -5), [(0, 0, -5), (0, 0, -5)], id="no length, inside"),
        pytest.param((0, 0, 5), (0, 0, 5), None, id="no length, outside"),
    ],
)
def test_degenerate_lines(a, b, expected):
    starts, ends, hit = SQUARE.clip([a], [b], "LINE")
    assert hit[0] == (expected is not None)
    np.testing.assert_allclose([starts[0], ends[0]], expected or [a, b], atol=1e-7)
    for kind in KINDS:
        assert np.isfinite(SQUARE.clip([a], [b], kind)[:2]).all()


def test_a_segment_within_the_frustum_is_untouched_to_the_bit():
    a, b = [(0.1, 0.2, -3.3)], [(0.7, -0.3, -9.1)]
    starts, ends, _ = SQUARE.clip(a, b)
    assert (starts.tolist(), ends.tolist()) == ([list(a[0])], [list(b[0])])
