import numpy as np
import pytest

from frustum_lod_addon.core.difference import Difference, regions
from frustum_lod_addon.core.difference import figures as figures_of
from frustum_lod_addon.core.few_samples import other_light


def noisy(picture, seed):
    noise = np.random.default_rng(seed).normal(0, 0.05, (2, *picture.shape)) * (1, 1, 1, 0)
    return list(picture + noise)


def test_error_is_told_from_noise_and_found_where_it_is():
    clean = np.ones((270, 480, 4)) * (0.5, 0.5, 0.5, 1)
    spoilt = clean.copy()
    spoilt[100:120, 300:320, :3] += 0.4
    assert Difference.between(noisy(clean, 0)[:1], noisy(clean, 1)[:1]).figures()["psnr"] < 24
    same = Difference.between(noisy(clean, 0), noisy(clean, 1)).figures()
    assert same["psnr"] > 45
    cells = np.repeat([[[1e-4, 1e-4, -1e-4, -1e-4]]], 2, axis=1)
    cancelled = figures_of(cells, np.zeros((1, 2, 4)), regions(cells))
    assert (cancelled["psnr"], cancelled["worst_tile"]) == pytest.approx((43, 40), abs=0.1)
    assert same["off_percent"] < 0.1

    difference = Difference.between(noisy(clean, 0), noisy(spoilt, 1))
    figures = difference.figures()
    assert figures["psnr"] == pytest.approx(-10 * np.log10(0.4**2 * 400 / (270 * 480)), abs=0.3)
    assert figures["off_percent"] == pytest.approx(100 * 400 / (270 * 480), abs=0.15)
    assert figures["worst_tile"] < figures["psnr"] - 15
    errors = difference.errors((27, 48)).values
    assert set(map(tuple, np.argwhere(errors > 0.1).tolist())) == {(10, 30), (10, 31), (11, 30), (11, 31)}


def test_the_standard_error_is_the_spread_between_trials():
    clean = np.ones((64, 64, 4)) * (0.5, 0.5, 0.5, 1)
    trials = [Difference.between(noisy(clean, n), noisy(clean, 1000 + n)).errors((2, 2)) for n in range(100)]
    spread = np.std([each.values for each in trials])
    assert np.sqrt(np.mean([each.variances for each in trials])) == pytest.approx(spread, rel=0.1)


@pytest.mark.parametrize("around", [0.2, 50])
def test_a_glint_on_a_dark_pixel_is_judged_against_the_dark(around):
    before = np.full((3, 3, 3), around * 1.0)
    before[1, 1] = 0.2
    after = before.copy()
    after[1, 1] = 100
    assert 0.19 < other_light([before] * 2, [after] * 2, 8, 1)[1, 1, 0] < 1
