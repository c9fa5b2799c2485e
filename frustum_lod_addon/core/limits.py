"""Whether pictures are within a bake's limits, where noise leaves their errors uncertain."""

from dataclasses import dataclass

import numpy as np

from .arrays import Array
from .difference import Estimate, regions

# At the default pixel error: 45 dB, no region under 35, and 0.1% of the pixels off.
_PIXEL_ERROR, _WHOLE, _REGION, _OFF = 0.25, 10**-4.5, 10**-3.5, 0.001
# Probes get this share of them. Rounding two pictures to bytes takes 8% of the first, and other seeds differ a little.
_SHARE = 0.85
# A figure holds if it is within its share by a standard error. The next probe aims for this many, and for this much of
# the share, since no forecast is exact.
_AIMED_DOUBT, _AIM = 1.5, 0.75
# Errors and noise under this share of a limit need no close look.
_NEGLIGIBLE = 0.2
# Among hundreds of regions, noise alone takes one to about this many standard errors, its doubt included.
_BY_CHANCE = 4.5


@dataclass(frozen=True)
class Loads:
    """The errors of n pictures, such as the passes of some frames, as shares of what they may be."""

    wholes: Array  # (n,)
    regions: Array  # (n, rows - 1, columns - 1)

    @property
    def hold(self) -> bool:
        return bool(max(self.wholes.max(), self.regions.max()) <= 1)

    def failing_cells(self) -> Array:
        """(n, rows, columns)"""
        return (regions(np.pad(self.regions > 1, ((0, 0), (1, 1), (1, 1))) * 1) > 0) | (self.wholes > 1)[:, None, None]

    def raised_to(self, found: "Loads", factor: float) -> "Loads":
        """Where a limit was found to be missed, they are at least this many times what was found."""
        pairs = (self.wholes, found.wholes), (self.regions, found.regions)
        return Loads(*(np.where(seen > 1, np.maximum(own, seen * factor), own) for own, seen in pairs))


class Limits:
    def __init__(self, pixel_error: float) -> None:
        """A picture's error goes with the square of the pixel error."""
        share = _SHARE * (pixel_error / _PIXEL_ERROR) ** 2
        self._whole, self._region, self._off = share * np.array([_WHOLE, _REGION, _OFF])

    def loads(self, errors: Estimate, off: Estimate, doubt: float = 1) -> Loads:
        """From the mean squared error of each cell, and the share of its pixels that are off.

        `doubt` is how many standard errors count as error. A region that reads no more than noise alone would give
        says nothing, and is left to the forecast.
        """
        return self._loads(errors, off, doubt, self._readable(errors))

    def regions_of(self, errors: Estimate, fitted: Array) -> Array:
        """Each region's error as it reads or, where noise alone could take it over the limit, as it is fitted."""
        return np.where(self._readable(errors) > self._region, regions(fitted), regions(errors.values))

    def allow_fit(self, errors: Estimate, fitted: Array) -> bool:
        """A fit draws on all the cells that show a change, so it tells what one noisy region cannot."""
        return bool(self.regions_of(errors, fitted).max() <= self._region / _SHARE)

    def allow(self, errors: Estimate) -> bool:
        return self.loads(errors, Estimate(0 * errors.values, 0 * errors.values)).hold

    def loads_to_aim_by(self, errors: Estimate, off: Estimate, noise: float) -> Loads:
        """Of a forecast, for a next probe that has this share of the noise."""
        found = self._loads(errors, off, _AIMED_DOUBT * noise, self._region)
        return Loads(found.wholes / _AIM, found.regions / _AIM)

    def open_cells(self, errors: Estimate) -> Array:
        """(n, rows, columns): all but the cells whose errors are surely too small to matter, even together."""
        most = errors.values.clip(min=0) + np.sqrt(errors.variances)
        in_order = np.sort(most.reshape(len(most), -1), axis=1)
        fits = in_order.cumsum(axis=1) <= _NEGLIGIBLE * self._whole * most[0].size
        open_regions = np.pad(regions(most) > _NEGLIGIBLE * self._region, ((0, 0), (1, 1), (1, 1)))
        adds_to_whole = most > (in_order * fits).max(axis=1)[:, None, None]
        return adds_to_whole | ((regions(open_regions * 1) > 0) & (most > _NEGLIGIBLE * self._region))

    def is_noisy(self, errors: Estimate) -> bool:
        pairs = (errors.means(), self._whole), (errors.regions(), self._region)
        return any(np.sqrt(each.variances.max()) > _NEGLIGIBLE * limit for each, limit in pairs)

    def _readable(self, errors: Estimate) -> Array:
        return np.maximum(self._region, _BY_CHANCE * errors.noise_of_regions())

    def _loads(self, errors: Estimate, off: Estimate, doubt: float, region_limits: Array) -> Loads:
        wholes = (errors.means(), self._whole), (off.means(), self._off)
        whole, share = ((each.values.clip(min=0) + doubt * each.variances**0.5) / most for each, most in wholes)
        # The worst region's figure is high by chance already, so it gets half the doubt.
        own = errors.regions()
        region = own.values.clip(min=0) / region_limits + doubt / 2 * own.variances**0.5 / self._readable(errors)
        return Loads(np.maximum(whole, share), region)
