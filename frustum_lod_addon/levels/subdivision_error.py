"""How far each lower level of a Subdivision or Multires modifier is from the level that renders."""

from typing import Any

import numpy as np
from bpy.types import Mesh

from ..blender.scratch import Scratch
from ..core.arrays import Array
from ..simplify import error
from ..simplify.posing import CONVERGENCE, NEARLY_ALL
from ..simplify.tools import Tools
from ..simplify.triangles import Triangles
from . import conversion

_SETTINGS = ("subdivision_type", "use_limit_surface", "quality", "use_creases", "boundary_smooth", "uv_smooth")
_POSE_STRETCH = 1.25


def of_subdivision(cage: Mesh, modifier: Any, top: int, scratch: Scratch, tools: Tools) -> Array:
    """The errors of the levels under `top`. Only the first is made: the surface converges at a known rate."""
    to_limit = _distance(_triangles(cage), _subdivided_once(cage, modifier, scratch), tools) * _to_limit(modifier)
    # The level that renders is itself short of the limit surface.
    return to_limit * (CONVERGENCE ** -np.arange(top) - CONVERGENCE**-top)


def of_cage(cage: Mesh, modifier: Any, top: int, scratch: Scratch, tools: Tools) -> Array:
    """How far it is from level `top`: nearly everywhere, and at most."""
    meshes = _triangles(cage), _subdivided_once(cage, modifier, scratch)
    found = [np.quantile(_distances(*pair, tools), (NEARLY_ALL, 1)) for pair in (meshes, meshes[::-1])]
    # Unless its vertices are put on the limit surface, that level is itself short of it.
    share = 1 if modifier.use_limit_surface else 1 - CONVERGENCE**-top
    return np.nan_to_num(np.maximum(*found)) * _to_limit(modifier) * share


def of_multires(obj: Any, modifier: Any, top: int, scratch: Scratch, tools: Tools) -> Array:
    """Sculpted detail follows no rule, so each level is measured, at rest."""
    holder = scratch.own(obj.copy())
    holder.animation_data_clear()
    holder.parent, holder.hide_viewport = None, False
    for each in [each for each in holder.modifiers if each.name != modifier.name]:
        holder.modifiers.remove(each)
    holder.modifiers[0].show_viewport, levels = True, []
    for holder.modifiers[0].levels in range(top + 1):
        levels.append(_evaluated(holder, scratch))
    scratch.clear()
    *lower, full = levels
    errors = [max(_distance(level, full, tools), _distance(full, level, tools)) for level in lower]
    return _POSE_STRETCH * np.maximum.accumulate(errors[::-1])[::-1]


def _subdivided_once(cage: Mesh, modifier: Any, scratch: Scratch) -> Triangles:
    holder = scratch.holder(cage)
    copy = holder.modifiers.new("Subdivision", "SUBSURF")
    for name in _SETTINGS:
        setattr(copy, name, getattr(modifier, name))
    copy.levels = 1
    found = _evaluated(holder, scratch)
    scratch.clear()
    return found


def _to_limit(modifier: Any) -> float:
    """How much farther the limit surface is than the first level."""
    return 1 if modifier.use_limit_surface else CONVERGENCE / (CONVERGENCE - 1)


def _distances(mesh: Triangles, other: Triangles, tools: Tools) -> Array:
    """From the vertices of one to the surface of the other."""
    points = mesh.positions[mesh.corner_of >= 0]
    return error.closest(other, tools.nearest(other, points), points)[1]


def _evaluated(holder: Any, scratch: Scratch) -> Triangles:
    with scratch.evaluated(holder) as evaluated:
        return _triangles(evaluated.data)


def _triangles(mesh: Mesh) -> Triangles:
    return conversion.to_arrays(mesh, (), with_shading=False)


def _distance(mesh: Triangles, other: Triangles, tools: Tools) -> float:
    """The root of the mean square by area.

    A level holds for the whole object, so by the largest distance one stud would keep a character subdivided.
    """
    used = mesh.corner_of >= 0
    areas = np.bincount(mesh.indices.ravel(), np.repeat(mesh.areas, 3), len(used))[used]
    return float(np.sqrt(np.average(_distances(mesh, other, tools) ** 2, weights=areas + 1e-30)))
