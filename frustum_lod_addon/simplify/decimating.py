"""Collapse edges with Blender's Decimate. It sees only the shape, so other ways are tried where the look goes wrong."""

from dataclasses import replace

import numpy as np

from . import channels
from .error import ErrorMeter
from .snapping import snapped
from .tools import Tools
from .triangles import Triangles

# Of the mesh's size: enough that Decimate finds nothing flat.
_ROUGHNESS = 1e-4


def collapse(mesh: Triangles, target: int, tools: Tools, meter: ErrorMeter, is_plant: bool) -> tuple[Triangles, float]:
    """The best result of about so many triangles, and its error."""
    results = [tools.decimate(mesh, target, np.empty(0, np.int64))]
    if not results[0].area:
        return results[0], 0.0
    errors = meter.measure(results)

    def consider(result: Triangles) -> None:
        if result.area:
            results.append(result)
            errors.extend(meter.measure([result]))

    # Sparing the seams costs shape, so it is tried only where they may be what went wrong.
    if (
        errors[0].look > 1.5 * errors[0].shape
        and (seams := mesh.seams(each.name for each in channels.of(mesh))).any()
        and len(spared := tools.decimate(mesh, target, np.flatnonzero(seams))) < 1.5 * target
    ):
        consider(spared)
    # Leaves would lose their area by snapping.
    if not is_plant and errors[-1].look > 3 * errors[-1].shape:
        consider(snapped(results[-1], mesh, tools))
    if not is_plant and min(each.look for each in errors) > 5 * errors[0].shape:
        consider(_evenly(mesh, target, tools))
    best = min(range(len(errors)), key=lambda index: errors[index].largest)
    return results[best], errors[best].largest


def _evenly(mesh: Triangles, target: int, tools: Tools) -> Triangles:
    """Decimate empties flat areas first, whatever their paint. Roughened and all spared, short edges go first."""
    noise = np.random.default_rng(0).uniform(-1, 1, mesh.positions.shape) * _ROUGHNESS * mesh.size
    rough = replace(mesh, positions=mesh.positions + noise.astype(np.float32))
    result = tools.decimate(rough, target, np.arange(len(mesh.positions)))
    return snapped(result, mesh, tools) if result.area else result
