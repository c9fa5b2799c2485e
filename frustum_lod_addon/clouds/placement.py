"""Where a cloud lies in a scene: in its place beside the others if it has one, and otherwise near the origin."""

from collections.abc import Iterable

import numpy as np
from bpy.types import Object, Scene

from ..blender import bulk, marks, origin, stored
from ..core.arrays import Array
from . import record

# Metres. Coordinates that are farther apart, and are not known to be of one system, are of different sites.
_FAR = 100_000


def scene_system(scene: Scene) -> str:
    """As WKT or a code. For a cloud of format 1, it is the path of its index."""
    if origin.is_georeferenced(scene):
        return str(scene.get("SRID") or "")
    meshes = [bulk.mesh_of(obj) for obj in origin.clouds_on(scene)]
    known = (record.system_of(mesh) for mesh in meshes)
    first = next((each.wkt for each in known if each and each.is_on_earth), "")
    return first or next((str(record.paths_of(mesh)[0]) for mesh in meshes if not record.system_of(mesh)), "")


def origin_for(scene: Scene, place: Array, is_on_earth: bool, lines_up: bool | None) -> tuple[Array, bool]:
    """The origin for a new cloud at this place, and whether it lies apart. A scene with none worth keeping takes it.

    `lines_up` says whether the cloud is in the scene's system, and is None if either has none.
    """
    current, own = origin.of(scene), origin.suited_to(place)
    if current is not None and (lines_up or (lines_up is None and _is_of_the_site(scene, place, is_on_earth))):
        return current, False
    is_in_use = origin.is_chosen(scene) or (current is not None and current.any() and origin.clouds_on(scene))
    if not is_in_use:
        origin.store(scene, own)
        return own, False
    # The next tile of a survey that lies apart goes beside the first.
    used = (origin.of_cloud(obj) for obj in scene.objects if marks.is_cloud(obj) and origin.is_apart(scene, obj))
    return next((each for each in used if own.any() and np.abs(each - place).max() < _FAR), own), True


def follow(scene: Scene, clouds: Iterable[Object]) -> bool:
    """Put the clouds that came from another file in their places. Returns whether any has moved."""
    has_moved = False
    for obj in (obj for obj in clouds if stored.is_local(obj) and stored.is_local(scene)):
        current, used, anchor = origin.of(scene), origin.of_cloud(obj), record.anchor_of(bulk.mesh_of(obj))
        if obj.parent or (used is None and not anchor.any()) or (used is not None and not origin.is_apart(scene, obj)):
            continue
        location, scale = np.array(obj.location, np.float64), origin.map_scale(scene)
        # A cloud of format 1 does not say, so it is taken to stand where its import put it.
        used = anchor - location * scale if used is None else used
        if current is None:
            origin.store(scene, current := used)
        system, theirs = record.system_of(bulk.mesh_of(obj)), _system_name(scene)
        is_on_earth = bool(system and system.is_on_earth)
        fits = system.name == theirs if is_on_earth and theirs else _is_of_the_site(scene, anchor, is_on_earth)
        if not fits or len(obj.users_scene) > 1:
            continue
        # BlenderGIS moves the objects itself when it changes the origin.
        if np.abs(location * scale + current - anchor).max() > 1e-3:
            obj.location, has_moved = location + (used - current) / scale, True
        origin.store(obj, current)
    return has_moved


def _is_of_the_site(scene: Scene, place: Array, is_on_earth: bool) -> bool:
    """By its coordinates alone. Those near zero are a scanner's own, and have no place in a survey."""
    current = origin.of(scene)
    if origin.is_chosen(scene) and origin.suited_to(place).any():
        return True
    is_mixed = (is_on_earth and not current.any()) or (_system_name(scene) and not origin.suited_to(place).any())
    reach = _FAR if origin.clouds_on(scene) or origin.is_chosen(scene) else _FAR / 100
    return not is_mixed and bool(np.abs(place - current).max() < reach)


def _system_name(scene: Scene) -> str:
    systems = (
        record.system_of(bulk.mesh_of(obj)) for obj in origin.clouds_on(scene) if origin.of_cloud(obj) is not None
    )
    return next((each.name for each in systems if each and each.is_on_earth), "")
