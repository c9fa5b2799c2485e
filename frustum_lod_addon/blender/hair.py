"""Hair and fur, as Curves objects and as particles: how much of it there is, and less of it."""

from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np

from ..core.arrays import lengths
from . import nodes
from .undoable import put

CURVES = ""  # in place of the name of a particle system
# What Cycles gives to curves that have no radius.
_RADIUS = 0.005
_SAMPLED = 32
# Multiples of this are spread evenly, so every part of a coat keeps the same share.
_GOLDEN = 40503 / 65536


@dataclass(frozen=True)
class Strands:
    count: int
    segments: int  # of each
    length: float  # in the object's units
    fewest: int  # that there can be: a particle keeps one child at least


def of(evaluated: Any) -> dict[str, Strands]:
    """What an object has in a render's depsgraph, by particle system."""
    if evaluated.type == "CURVES" and (count := len(evaluated.data.curves)):
        some = (evaluated.data.curves[n].points for n in range(0, count, -(-count // _SAMPLED)))
        segments = round(len(evaluated.data.points) / count) - 1
        return {CURVES: Strands(count, segments, _length([[each.position for each in own] for own in some]), 1)}
    found = {}
    for system in (each.particle_system for each in evaluated.modifiers if _is_hair(each)):
        parents, settings = system.particles, system.settings
        children = 1 if settings.child_type == "NONE" else settings.rendered_child_count
        if count := len(parents) * children:
            some = (parents[n].hair_keys for n in range(0, len(parents), -(-len(parents) // _SAMPLED)))
            length = _length([[each.co for each in own] for own in some])
            found[system.name] = Strands(count, 2**settings.render_step, length, len(parents))
    return found


def thin(obj: Any, system: str, share: float, halvings: int, undo: ExitStack) -> None:
    """Keep this share of the strands, as much wider, and halve their segments so many times."""
    if system == CURVES:
        group = _thinning(share, 2**halvings)
        undo.callback(bpy.data.node_groups.remove, group)
        undo.callback(obj.modifiers.remove, nodes.add_modifier(obj, "Fewer Strands", group))
        return
    # Other objects may share the settings.
    own = obj.particle_systems[system].settings.copy()
    undo.callback(bpy.data.particles.remove, own)
    own.render_step -= halvings
    if share < 1:
        children = max(round(own.rendered_child_count * share), 1)
        own.radius_scale *= own.rendered_child_count / children
        own.rendered_child_count = children
    put(undo, obj.particle_systems[system], settings=own)


def _is_hair(modifier: Any) -> bool:
    settings = modifier.type == "PARTICLE_SYSTEM" and modifier.show_render and modifier.particle_system.settings
    return bool(settings) and (settings.type, settings.render_type) == ("HAIR", "PATH")


def _length(strands: list[list[Any]]) -> float:
    return float(np.mean([lengths(np.diff(np.reshape(each, (-1, 3)), axis=0)).sum() for each in strands]))


def _thinning(share: float, stride: int) -> Any:
    """As a modifier, it also holds for hair that other modifiers grow or deform."""
    b = nodes.Builder("Fewer Strands", None)
    curves = b.input("Geometry", "Geometry")
    if share < 1:
        turn = b.math("MULTIPLY", b.math("MODULO", b.index(), 65536), _GOLDEN)
        curves = b.select(curves, b.math("LESS_THAN", b.math("FRACT", turn), share), "CURVE")
        stored = b.node("GeometryNodeInputNamedAttribute", "radius", data_type="FLOAT").outputs
        radius = b.switch("FLOAT", stored["Exists"], _RADIUS, next(each for each in stored if each.enabled))
        curves = b.out("GeometryNodeSetCurveRadius", curves, None, b.math("DIVIDE", radius, share))
    if stride > 1:
        is_between = b.math("MODULO", b.node("GeometryNodeSplineParameter").outputs["Index"], stride)
        is_tip = b.out("GeometryNodeCurveEndpointSelection", 0, 1)
        curves = b.out("GeometryNodeDeleteGeometry", curves, b.all(is_between, b.no(is_tip)), domain="POINT")
    return b.finish(curves)
