"""Blame, the choice of steps and the patches, against made-up pictures and brute force."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays

from frustum_lod_addon.core import patches
from frustum_lod_addon.core.blame import Blame, Footprints
from frustum_lod_addon.core.difference import SPOTS, Difference, Estimate, estimates, spots_of
from frustum_lod_addon.core.limits import Limits

SHAPE = 1, 4, 6
NONE_OFF = Estimate(np.zeros(SHAPE), np.zeros(SHAPE))


def exact(values):
    return Estimate(values.reshape(SHAPE), np.zeros(SHAPE))


def blame_of(weights):
    cells, things = np.nonzero(weights)
    return Blame(Footprints(cells * SPOTS, things, np.ones(len(cells))), weights.shape[1], SHAPE)


@pytest.mark.parametrize("seed", range(10))
def test_the_chosen_steps_hold_and_are_nearly_the_lightest_that_do(seed):
    random, limits = np.random.default_rng(seed), Limits(0.25)
    weights = np.identity(4)[random.permutation(24) % 4] * 10 ** random.uniform(-5, -3, 4)
    sizes, losses = 10 ** random.uniform(6, 8, (4, 1)) * 0.7 ** np.arange(9), np.tile(np.arange(9) ** 2 / 64, (4, 1))

    def loads(steps):
        return limits.loads(exact(weights @ losses[range(4), steps]), NONE_OFF)

    blame, boldest = blame_of(weights), np.full(4, 8)
    blame.learn(losses[:, 8], exact(weights @ losses[:, 8]))
    chosen = blame.choose(sizes, losses, boldest, loads(boldest))
    best = min(sizes[range(4), steps].sum() for steps in product(range(9), repeat=4) if loads(steps).hold)
    assert max(loads(chosen).wholes.max(), loads(chosen).regions.max()) < 1.15
    assert sizes[range(4), chosen].sum() < 1.35 * best


def test_an_error_where_nothing_seems_to_show_steps_back_all_the_same():
    weights, errors = np.zeros((24, 2)), np.zeros(24)
    errors[23] = 0.1
    blame, losses, steps = blame_of(weights), np.tile([0, 1e-4], (2, 1)), np.ones(2, np.int64)
    blame.learn(losses[:, 1], exact(errors))
    loads = Limits(0.25).loads(exact(errors), NONE_OFF)
    assert blame.choose(np.tile([2e6, 1e6], (2, 1)), losses, steps, loads).tolist() == [0, 0]


@pytest.mark.parametrize("guilty", [0, 1])
def test_of_two_things_in_a_cell_the_one_where_the_error_lies_is_stepped_back(guilty):
    things, change = np.full((64, 96), -1), np.zeros((64, 96, 3))
    things[16:32, 16:26], things[16:20, 28:32] = 0, 1
    change[things == guilty] = np.sqrt(1.5 / (things == guilty).sum())
    spots, errors = spots_of(things.shape, SHAPE[1:])[things >= 0], Difference([change]).errors(SHAPE[1:])
    errors = Estimate(errors.values[None], errors.variances[None], errors.spots[None])
    blame = Blame(Footprints(spots, things[things >= 0], np.full(len(spots), 1 / 256)), 2, SHAPE)
    blame.learn(np.full(2, 1e-4), errors)
    loads, losses = Limits(0.25).loads(errors, NONE_OFF), np.tile([0, 1e-4], (2, 1))
    chosen = blame.choose(np.tile([2e6, 1e6], (2, 1)), losses, np.ones(2, np.int64), loads)
    assert chosen.tolist() == [guilty, 1 - guilty]


@pytest.mark.parametrize("doubts", [False, True])
def test_an_error_that_stays_moves_on_to_what_was_not_stepped_back(doubts):
    """Change 0 seems to show in the cell, and has been stepped back in vain. The survey has missed change 1."""
    weights, errors = np.zeros((24, 2)), np.zeros(24)
    weights[9, 0], errors[9] = 1, 3e-3
    blame, losses, steps = blame_of(weights), np.tile([0, 1e-6, 5e-5, 1e-4], (2, 1)), np.array([1, 3])
    blame.learn(losses[:, 3], exact(errors))
    blame.learn_with_doubt(losses[range(2), steps], losses[:, 3], exact(errors), 0.75 * doubts)
    loads = Limits(0.25).loads(exact(errors), NONE_OFF)
    assert (blame.choose(np.tile([8e6, 4e6, 2e6, 1e6], (2, 1)), losses, steps, loads)[1] < 3) == doubts


@pytest.mark.parametrize(("pixel_error", "decibels"), [(0.25, 45), (1, 33), (0.125, 51)])
def test_the_limits_follow_the_pixel_error_and_leave_room_for_rounding(pixel_error, decibels):
    found = [
        Limits(pixel_error).loads(exact(np.full(24, 10 ** (-each / 10))), NONE_OFF).hold
        for each in (decibels + 0.35, decibels + 1)
    ]
    assert found == [False, True]


@pytest.mark.parametrize(
    ("place", "size", "holding"),
    [(np.s_[:0], 0, (18, 19, 20)), (np.s_[40:42, 200:202], 0.6, (0,)), (np.s_[:24, :24], 0.2, (0,))],
)
def test_noise_alone_seldom_fails_a_region_and_hides_no_error_beside_it_or_above_it(place, size, holding):
    held = 0
    for changes in np.random.default_rng(0).normal(0, 0.15, (20, 2, 256, 256, 1)):
        changes[:, :, 128:] = 0
        for change in changes:
            change[place] += size
        errors, off = estimates(Difference(changes).table((16, 16))[None])
        assert errors.regions().values.max() > 10**-3.5
        held += Limits(0.25).loads(errors, off).regions.max() <= 1
    assert held in holding


@pytest.mark.parametrize("seed", range(20))
def test_what_gets_no_close_look_is_far_within_the_limits(seed):
    random, limits, shape = np.random.default_rng(seed), Limits(0.25), (2, 18, 32)
    errors, none = 10 ** random.normal(-7, 1.3, shape), np.zeros(shape)
    is_open = limits.open_cells(Estimate(errors, none))
    left = limits.loads(Estimate(errors * ~is_open, none), Estimate(none, none))
    assert max(left.wholes.max(), left.regions.max()) <= 0.2
    assert 0 < is_open.mean() < 0.05


def test_a_speck_that_leaves_its_regions_far_within_the_limit_gets_no_close_look():
    errors = np.zeros((1, 18, 32))
    errors[0, 3, 3], errors[0, 9, 9] = 10**-3.5 * np.array([0.5, 1])
    assert np.argwhere(Limits(0.25).open_cells(Estimate(errors, 0 * errors))).tolist() == [[0, 9, 9]]


@given(arrays(bool, (8, 10)))
def test_patches_cover_each_cell_once(mask):
    found, covered = patches.covering(mask, 3), np.zeros(mask.shape, int)
    for patch in found:
        covered[patch.cells] += 1
    assert len(found) <= 3
    assert (covered[mask] == 1).all()
    assert covered.max() <= 1


def test_a_noisy_region_is_judged_by_its_fit_and_a_quiet_one_as_it_reads():
    changes = np.random.default_rng(0).normal(0, 0.15, (2, 256, 256, 1))
    changes[:, :, 128:] = 0
    errors, limits = estimates(Difference(changes).table((16, 16))[None])[0], Limits(0.25)
    noisy, quiet = np.zeros((2, 1, 16, 16))
    noisy[..., :4] = quiet[..., 12:] = 10**-3.3
    assert [limits.allow_fit(errors, fit) for fit in (0 * noisy, noisy, quiet)] == [True, False, True]
