"""Which change each error in a picture comes from, and the steps that keep the errors within limits for least memory.

A change has a ladder of steps, of which step 0 is the original. The error of a cell of a picture is taken to be a sum
over the changes that show there: each one's weight in that cell, times the loss of its step. Probes set the weights.
"""

from dataclasses import dataclass

import numpy as np

from .arrays import Array, ragged_range
from .difference import SPOTS, Estimate, regions
from .limits import Loads

# An error where nothing seems to show is blamed on every change, the more on those that were found guilty elsewhere.
_ANYWHERE = 1e-9
# How strongly things may show in a cell, in all, and be missed by the footprints.
_MISSED = 0.03
# Where a step back has left less than this share of the error, the blame was right.
_PROVEN = 0.02
# The least share of its weights that a cell keeps after one probe.
_CLEARED = 0.01
# This share of a thing's footprint may lie anywhere in its cell, since outlines and thin parts are surveyed roughly.
_STRAY = 0.2
_PLACING_ROUNDS, _FITTING_ROUNDS, _PRICING_ROUNDS, _PRICE_STEP = 3, 6, 600, 1.15
_FILLING_ROUNDS, _MOST_FILLED = 4, 100


@dataclass(frozen=True)
class Footprints:
    """How strongly things show in the spots of cells, as a sparse table. One that fills a cell has 1 there in all."""

    spots: Array
    things: Array
    weights: Array

    @classmethod
    def joined(cls, some: list["Footprints"]) -> "Footprints":
        none = cls(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
        return cls(*map(np.concatenate, zip(*(vars(each).values() for each in (none, *some)), strict=True)))

    def shared(self, members: list[Array]) -> "Footprints":
        """Each thing stands for these, in equal shares. To save memory, several get only each cell's strongest spot."""
        counts = np.array([len(each) for each in members], np.int64)
        order = np.argsort(-self.weights, kind="stable")
        spots, things = self.spots[order], self.things[order]
        keys = np.where(counts[things] > 1, spots - spots % SPOTS, spots) * len(members) + things
        _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        spots, things, weights = spots[first], things[first], np.bincount(inverse, self.weights[order])
        which, places = ragged_range((counts.cumsum() - counts)[things], counts.cumsum()[things])
        rows = np.concatenate([np.empty(0, np.int64), *members])[places]
        return Footprints(spots[which], rows, (weights / counts[things])[which])


class Blame:
    def __init__(self, footprints: Footprints, count: int, shape: tuple[int, ...]) -> None:
        """Of `count` changes, in pictures whose cells have this shape."""
        cells, spots = np.divmod(footprints.spots, SPOTS)
        pairs, which = np.unique(cells * count + footprints.things, return_inverse=True)
        by_spot = np.bincount(which * SPOTS + spots, footprints.weights, len(pairs) * SPOTS).reshape(-1, SPOTS)
        (self._cells, self._changes), self._shown = np.divmod(pairs, count), by_spot.sum(axis=1) * 1.0
        self._spread = ((1 - _STRAY) * by_spot / self._shown[:, None].clip(min=1e-30) + _STRAY / SPOTS).astype("f")
        self._count, self._shape, self._weights = count, shape, self._shown.copy()
        self._anywhere = np.full(int(np.prod(shape)), _ANYWHERE / count)
        self._guilt, self._has_doubted = np.ones(count), False

    def learn(self, losses: Array, errors: Estimate) -> None:
        """Fit the weights to the errors of a probe in which the changes had these losses."""
        values, variances = errors.values.ravel(), errors.variances.ravel()
        was_changed = losses[self._changes] > 0
        for _ in range(_PLACING_ROUNDS):
            parts = self._weights * losses[self._changes]
            self._weights[was_changed] *= self._likeness(parts, errors)[was_changed]
        for _ in range(_FITTING_ROUNDS):
            # A change's share of many cells has far less noise than any one cell.
            parts = self._weights * losses[self._changes]
            shares = parts / self.predict(losses).ravel()[self._cells].clip(min=1e-30)
            measured = self._by_change(shares * values[self._cells])
            noise = np.sqrt(self._by_change(shares**2 * variances[self._cells]))
            expected = self._by_change(parts)
            measured = np.maximum.reduce([measured, np.minimum(noise, expected), expected / 4])
            factors = measured / expected.clip(min=1e-30)
            self._weights[was_changed] *= factors[self._changes[was_changed]]
            self._guilt *= np.where((expected > 0) & (not self._has_doubted), factors, 1)
        expected = self.predict(losses).ravel().clip(min=1e-30)
        spread = np.maximum(expected**2, (values - expected) ** 2 - 4 * variances)
        factors = 1 + (values / expected - 1) * spread / (spread + variances + 1e-60)
        # One quiet probe does not clear a cell, unless its noise is far under what was expected.
        factors = factors.clip(min=((values.clip(min=0) + 3 * np.sqrt(variances)) / expected).clip(_CLEARED, 0.1))
        self._weights[was_changed] *= factors[self._cells[was_changed]]
        is_explained = np.bincount(self._cells, was_changed, len(factors)) > 0
        self._anywhere *= np.where(is_explained, np.minimum(factors, 1), factors)

    def learn_with_doubt(self, losses: Array, before: Array, errors: Estimate, share: float) -> None:
        """For a probe that has failed, although its losses were stepped back from those `before`.

        This share of the error that has stayed goes to the changes whose losses have stayed too: most to those that
        show there, and some to all, since the footprints may have missed the culprit.
        """
        was, expected, values = self.predict(before).ravel(), self.predict(losses).ravel(), errors.values.ravel()
        stayed = ((values - expected) / np.maximum(was - expected, was / 4).clip(min=1e-30)).clip(0, 1) * was
        moved = share * np.minimum(stayed / values.clip(min=1e-30), 1) * (values > _PROVEN * was)
        self.learn(losses, errors)
        fitted, unplaced = self.predict(losses).ravel(), self._anywhere * (self._guilt * losses).sum()
        odds = (losses / np.maximum(before, losses).clip(min=1e-30)) ** 2
        self._guilt, self._has_doubted = odds / losses.clip(min=1e-30), True
        placed = self._shown * self._likeness(self._shown * odds[self._changes], errors)
        shown = np.bincount(self._cells, placed * odds[self._changes], len(values))
        each = moved * fitted / (shown + _MISSED * odds.mean())
        self._weights *= 1 - (moved[self._cells] * (losses[self._changes] > 0))
        self._weights += each[self._cells] * placed * self._guilt[self._changes]
        self._anywhere = (each * _MISSED + (1 - moved) * unplaced / odds.mean()) / self._count

    def unexplained(self, losses: Array, errors: Estimate) -> Estimate:
        """What is surely more error than the changes could make where they show, even by vanishing."""
        most = np.bincount(self._cells, self._shown * (losses[self._changes] > 0), errors.values.size)
        return errors.surely_beyond(most.reshape(self._shape))

    def predict(self, losses: Array) -> Array:
        known = np.bincount(self._cells, self._weights * losses[self._changes], len(self._anywhere))
        return (known + self._anywhere * (self._guilt * losses).sum()).reshape(self._shape)

    def costs(self, prices: Array) -> Array:
        """For each change, the sum over the cells of its weight times the cell's price."""
        prices = prices.ravel()
        return self._by_change(self._weights * prices[self._cells]) + self._guilt * (self._anywhere * prices).sum()

    def choose(self, sizes: Array, losses: Array, steps: Array, loads: Loads) -> Array:
        """The step of each change for which no load is over 1, from the `loads` at these `steps`.

        Both tables have a column for each step, and a step with an infinite size is not taken. Each limit has a price,
        which rises while it is missed, and each change takes its cheapest step at those prices.
        """
        numbers = np.arange(self._count)
        now = self.predict(losses[numbers, steps]).clip(min=1e-30)
        whole_limits = now.mean(axis=(1, 2)) / loads.wholes.clip(min=1e-9)
        region_limits = regions(now) / loads.regions.clip(min=1e-9)
        # An error as large as its limit starts out as dear as a kilobyte.
        whole_prices, region_prices = 1e3 / whole_limits, 1e3 / region_limits / region_limits[0].size
        for _ in range(_PRICING_ROUNDS):
            prices = regions(np.pad(region_prices, ((0, 0), (1, 1), (1, 1))))
            prices += whole_prices[:, None, None] / prices[0].size
            steps = (sizes + losses * self.costs(prices)[:, None]).argmin(axis=1)
            errors = self.predict(losses[numbers, steps])
            wholes_over, regions_over = errors.mean(axis=(1, 2)) > whole_limits, regions(errors) > region_limits
            if not (wholes_over.any() or regions_over.any()):
                break
            whole_prices[wholes_over] *= _PRICE_STEP
            region_prices[regions_over] *= _PRICE_STEP**2
        # Steps are coarse and prices only rise, which leaves room. The changes that save the most take it up.
        sizes, losses = (np.pad(each, ((0, 0), (0, 1)), constant_values=np.inf) for each in (sizes, losses))
        for _ in range(_FILLING_ROUNDS):
            gains = sizes[numbers, steps] - sizes[numbers, steps + 1]
            for change in np.argsort(-gains)[: min((gains > 0).sum(), _MOST_FILLED)]:
                own, more = self._changes == change, losses[change, steps[change] + 1] - losses[change, steps[change]]
                added = (
                    np.bincount(self._cells[own], self._weights[own], errors.size)
                    + self._anywhere * self._guilt[change]
                )
                tried = errors + more * added.reshape(self._shape)
                if (tried.mean(axis=(1, 2)) <= whole_limits).all() and (regions(tried) <= region_limits).all():
                    errors, steps[change] = tried, steps[change] + 1
        return steps

    def _likeness(self, parts: Array, errors: Estimate) -> Array:
        """Factors for these parts of cells, which favour those that lie where the error is. Each cell keeps its sum."""
        if errors.spots is None:
            return np.ones(len(parts))
        found, cells = errors.spots.reshape(-1, SPOTS).clip(min=0), self._cells
        expected = np.stack([np.bincount(cells, parts * each, len(found)) for each in self._spread.T], axis=1)
        totals = expected.sum(axis=1)
        expected = expected * (found.sum(axis=1) / totals.clip(min=1e-60))[:, None]
        # An error that is mostly noise says little of its place.
        noise = np.sqrt(errors.variances).reshape(-1, 1) + _STRAY * found.mean(axis=1, keepdims=True) + 1e-30
        ratios = (found + noise) / (expected + noise)
        factors = sum(spread * ratio[cells] for spread, ratio in zip(self._spread.T, ratios.T, strict=True))
        sums = np.bincount(cells, parts * factors, len(found))
        return factors * np.where(sums > 0, totals / sums.clip(min=1e-60), 1)[cells]

    def _by_change(self, values: Array) -> Array:
        return np.bincount(self._changes, values, self._count)
