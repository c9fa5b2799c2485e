import numpy as np
import pytest

from frustum_lod_addon.core.difference import Difference


def noisy(picture, seed):
    noise = np.random.default_rng(seed).normal(0, 0.05, (2, *picture.shape)) * (1, 1, 1, 0)
    return list(picture + noise)


def test_error_is_told_from_noise_and_found_where_it_is():
    clean = np.ones((270, 480, 4)) * (0.5, 0.5, 0.5, 1)
    spoilt = clean.copy()
    spoilt[100:120, 300:320, :3] += 0.4
    assert Difference(noisy(clean, 0)[:1], noisy(clean, 1)[:1]).figures()["psnr"] < 24
    same = Difference(noisy(clean, 0), noisy(clean, 1)).figures()
    assert same["psnr"] > 45
    assert same["off_percent"] < 0.1

    difference = Difference(noisy(clean, 0), noisy(spoilt, 1))
    figures = difference.figures()
    assert figures["psnr"] == pytest.approx(-10 * np.log10(0.4**2 * 400 / (270 * 480)), abs=0.3)
    assert figures["off_percent"] == pytest.approx(100 * 400 / (270 * 480), abs=0.15)
    assert figures["worst_tile"] < figures["psnr"] - 15
    assert np.median(difference.worst_pixels(100), axis=0) == pytest.approx((310, 110), abs=5)
