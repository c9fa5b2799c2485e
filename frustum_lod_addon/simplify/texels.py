"""The arithmetic around the resizing of an image. Pixels are (height, width, 4), and places run from 0 to 1."""

import numpy as np

from ..core.arrays import Array

_BLOCK, _BLOCKS = 64, 24
# A texel is mended if the surfaces that read it are off to one side by this many standard errors.
_SURE = 3.5
_MENDING_ROUNDS, _UNSEEN = 10, 0.005


def blend(pixels: Array, share: float) -> None:
    """Give each texel this share of each neighbour. A negative share sharpens."""
    # As one long row it takes half the time. The pixels must be contiguous.
    flat, steps = pixels.reshape(-1), np.empty(pixels.size, pixels.dtype)
    for distance, last in ((pixels[0].size, np.s_[-1]), (4, np.s_[:, -1])):
        np.subtract(flat[distance:], flat[:-distance], out=steps[:-distance])
        steps.reshape(pixels.shape)[last] = 0
        steps *= share
        flat += steps
        flat[distance:] -= steps[:-distance]


def averaged(pixels: Array, rows: int, columns: int) -> Array:
    """The mean of each block of so many texels. They must divide the image."""
    if rows == columns == 1:
        return pixels
    lower = pixels.reshape(len(pixels) // rows, rows, -1).sum(axis=1)
    weights = np.tile(np.eye(4, dtype=np.float32) / (rows * columns), (columns, 1))
    return lower.reshape(len(lower), -1, 4 * columns) @ weights


def sharpen(pixels: Array, source_texel: float, between_texel: float) -> None:
    """Undo the blur that a copy has beyond its source's. The widths of texels are given in those of the copy.

    Averaging spreads a value by a variance of 1/12 of a texel squared, and the renderer's interpolation by 1/6.
    """
    lowest, highest = pixels.min(), pixels.max()
    blend(pixels, -((1 - source_texel**2) / 4 + (between_texel**2 - source_texel**2) / 12) / 2)
    np.clip(pixels, lowest, highest, out=pixels)


def detail(pixels: Array, places: Array) -> list[float]:
    """The variance that each halving has averaged away, from none on, around these places."""
    side = 1 << int(np.log2(min(_BLOCK, *pixels.shape[:2])))
    random = np.random.default_rng(0)
    places = places[random.integers(len(places), size=_BLOCKS)] if len(places) else random.random((_BLOCKS, 2))
    size = np.array(pixels.shape[1::-1])
    starts = (places * size - side / 2).clip(0, size - side).astype(np.int64)
    blocks = np.nan_to_num(np.array([pixels[y : y + side, x : x + side] for x, y in starts.tolist()], np.float64))
    # Bright floats count as the eye would see them.
    blocks = np.sqrt(np.abs(blocks) / (1 + np.abs(blocks))) if blocks.max() > 1 else blocks
    squares = [np.mean(blocks**2)]
    while blocks.shape[1] > 1:
        blocks = (blocks[:, ::2, ::2] + blocks[:, ::2, 1::2] + blocks[:, 1::2, ::2] + blocks[:, 1::2, 1::2]) / 4
        squares.append(np.mean(blocks**2))
    return [max(float(squares[0] - each), 0.0) for each in squares]


def mend(pixels: Array, places: Array, wanted: Array) -> None:
    """Bring the copy back to the source's values where surfaces read them.

    A mean takes in what no surface reads: the gaps of an atlas, the neighbours of a swatch, the inside of an edge that
    is extended.
    """
    height, width = pixels.shape[:2]
    at = places * (width, height) - 0.5
    low = np.floor(at)
    x, y = (
        (low[:, n].astype(np.int64) + np.array([[0], [1]])).clip(0, end - 1) for n, end in enumerate((width, height))
    )
    across, up = (np.array([1 - each, each], np.float32) for each in (at - low).T)
    weights: Array
    texels, weights = (y[:, None] * width + x).reshape(4, -1), (up[:, None] * across).reshape(4, -1)
    # A texel that few places read can never be surely off.
    counts = np.bincount(texels.ravel(), minlength=height * width)
    near = np.flatnonzero(counts[texels].max(axis=0) > _SURE**2)
    flat, is_off = pixels.reshape(-1, 4), None
    lowest, highest = min(flat.min(), wanted.min()), max(flat.max(), wanted.max())
    for _ in range(_MENDING_ROUNDS):
        texels, weights, wanted = texels[:, near], weights[:, near], wanted[near]
        missing = wanted - np.einsum("kn,knc->nc", weights, flat.take(texels, axis=0))
        total, *sums = (np.bincount(texels.ravel(), (weights * each).ravel()) for each in (1, *missing.T))
        if is_off is None:
            noise = np.bincount(texels.ravel(), (weights**2 * np.einsum("nc,nc->n", missing, missing)).ravel())
            is_off = np.flatnonzero(sum(each**2 for each in sums) > _SURE**2 * noise + 1e-12)
        steps = np.stack([each[is_off] / total[is_off] for each in sums], axis=1)
        if np.abs(steps).max(initial=0) < _UNSEEN * highest:
            return
        flat[is_off] = (flat[is_off] + steps).clip(lowest, highest)
        near = np.flatnonzero(np.isin(texels, is_off).any(axis=0))
