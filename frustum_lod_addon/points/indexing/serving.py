"""Make what is on a server ready to stream. It gets no index, so it is reprojected as it comes."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...core import InputError
from ...core.arrays import Array, extent
from .. import readers, survey
from ..remote import Url
from ..warps import Warp
from . import frames
from .frames import Site
from .systems import System

_TOLERANCE = 1e-3  # metres


def ready_to_stream(sites: list[Site], frame: System) -> list[Url]:
    """It leaves in the cache what the scene will read first."""
    urls = [_reprojected(site, frame) for site in sites]
    if len({survey.open_file(url).kind for url in urls}) > 1:
        raise InputError(f"{urls[0]}: the files differ in the format of their points, so import them separately")
    survey.of(*urls)
    return urls


def _reprojected(site: Site, frame: System) -> Url:
    url: Any = site.path
    if site.is_in(frame):
        return url
    file = survey.open_file(url)
    with readers.blaming(url):
        if site.up != "Z" or (site.system.crs is not None and site.system.crs.is_geocentric):
            raise InputError("does not have Z up, so it cannot be streamed from a server: index it first")
        # Headers are often a little off.
        bounds = extent(np.r_[file.header.bounds, site.sample.T])
        bounds += np.outer((-0.01, 0.01), np.maximum(np.ptp(bounds, axis=0), file.header.scales))
        if not (warp := Warp.fitted(partial(_converted, site.system, frame), bounds, _TOLERANCE / frame.across)):
            raise InputError("covers too large an area to be reprojected as one cloud")
    return replace(url, warp=warp.as_text())


def _converted(source: System, target: System, places: Array) -> Array:
    return frames.convert(places.T, source, target).T
