"""The choice of steps for a budget, against brute force."""

from itertools import product

import numpy as np
import pytest

from frustum_lod_addon.core.budget import estimate_for, steps_within


@pytest.mark.parametrize("seed", range(20))
def test_the_steps_fit_and_lose_little_more_than_the_best_that_do(seed):
    random, numbers = np.random.default_rng(seed), np.arange(4)
    sizes = 10 ** random.uniform(7, 8, (4, 1)) * 0.7 ** np.arange(8)
    errors = 10 ** random.uniform(-6, -3, (4, 1)) * np.arange(8) ** 2
    sizes[0, 5:] = np.inf
    most, every = random.uniform(0.3, 0.7) * sizes[:, 0].sum(), np.array(list(product(range(8), repeat=4)))
    best = errors[numbers, every].sum(axis=1)[sizes[numbers, every].sum(axis=1) <= most].min()
    steps = steps_within(sizes, errors, most)
    assert sizes[numbers, steps].sum() <= most
    assert errors[numbers, steps].sum() <= 2 * best


def test_where_nothing_fits_the_steps_are_the_lightest():
    assert steps_within(np.array([[9, 5, np.inf], [9, 5, 3]]), np.tile([0, 1, 2], (2, 1)), 7).tolist() == [1, 2]


def test_the_estimate_follows_the_line_through_what_was_measured():
    assert estimate_for(400, [(1000, 700), (800, 600)]) == pytest.approx(400)
    assert estimate_for(500, [(1000, 700), (999, 720)]) == pytest.approx(800)
