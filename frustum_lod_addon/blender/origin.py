"""The survey coordinates of the scene's origin, in float64. Blender's own properties have 32 bits."""

import math
import re

import numpy as np
from bpy.types import Object, Scene

from ..core import InputError
from ..core.arrays import Array
from . import marks

_ORIGIN, _TYPED, _APART = "_frustum_lod_origin", "_frustum_lod_origin_typed", "_frustum_lod_apart"
# Within this many metres of zero, float32 keeps a tenth of a millimetre, so a cloud stays where its file says.
_NEAR = 1000


def is_georeferenced(scene: Scene) -> bool:
    """Whether BlenderGIS has set the origin. It works in its reference system's units, and shifts no heights."""
    return None not in (scene.get("crs x"), scene.get("crs y"))


def of(scene: Scene) -> Array | None:
    if is_georeferenced(scene):
        return np.array([scene["crs x"], scene["crs y"], 0], np.float64)
    return np.array(scene[_ORIGIN]) if scene.get(_ORIGIN) is not None else None


def map_scale(scene: Scene) -> float:
    return float(scene.get("scale") or 1) if is_georeferenced(scene) else 1.0


def suited_to(place: Array) -> Array:
    """The origin that a cloud at this place would have on its own."""
    return np.round(place) if np.abs(place).max() > _NEAR else np.zeros(3)


def of_cloud(obj: Object) -> Array | None:
    """The origin by which a cloud was placed. It is not the scene's for one that lies apart, or was appended."""
    return np.array(obj[_ORIGIN]) if obj.get(_ORIGIN) is not None else None


def store(owner: Scene | Object, origin: Array) -> None:
    owner[_ORIGIN] = np.asarray(origin, np.float64).tolist()
    owner.pop(_APART, None)


def set_apart(obj: Object) -> None:
    """Two systems can have the same numbers for different places, so its origin alone would not tell."""
    obj[_APART] = True


def is_apart(scene: Scene, obj: Object) -> bool:
    return (used := of_cloud(obj)) is not None and (bool(obj.get(_APART)) or not np.array_equal(used, of(scene)))


def is_chosen(scene: Scene) -> bool:
    """Whether the user has set it, and not an import."""
    return is_georeferenced(scene) or bool(scene.get(_TYPED))


def clouds_on(scene: Scene) -> list[Object]:
    """Those that go by the scene's origin."""
    return [obj for obj in scene.objects if marks.is_cloud(obj) and not is_apart(scene, obj)]


def as_text(scene: Scene) -> str:
    origin = of(scene)
    return "" if origin is None else ", ".join(np.format_float_positional(value, trim="-") for value in origin)


def type_in(scene: Scene, text: str) -> None:
    """Set the origin from text. The clouds move, so that they keep lining up with later ones."""
    if is_georeferenced(scene):
        raise InputError("BlenderGIS sets this scene's origin: change it there")
    words = re.split(r"\s*;\s*|,?\s+" if re.search(r"[;\s]", text.strip()) else ",", text.strip(" ()[]"))
    try:
        values = [float(word.replace(",", ".")) for word in words]
    except ValueError:
        values = []
    if len(values) not in (2, 3) or not all(map(math.isfinite, values)):
        raise InputError(f'The origin must be two or three numbers, such as "576700, 5188160, 150", not "{text}"')
    old, new = of(scene), np.array([*values, 0.0][:3])
    for obj in clouds_on(scene) if old is not None else ():
        if obj.parent is None:
            obj.location = np.array(obj.location) + old - new
        store(obj, new)
    store(scene, new)
    scene[_TYPED] = True
