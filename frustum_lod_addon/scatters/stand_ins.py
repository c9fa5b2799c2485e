"""A scatter's stand-in: an object of ours that reads the hidden original, and culls its instances for any view.

The view is in the stand-in's own mesh, with a vertex for each eye. A second object, in no scene, recognises the
instances, so that this is not done again as the view moves.
"""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import bpy
import numpy as np
from bpy.types import Object, Scene

from ..blender import attributes, marks, nodes
from ..blender.nodes import Builder
from ..core import CameraContext
from ..core.arrays import Array
from . import choosing, counter, level_objects, ownership, view
from .library import Library
from .reading import Scatter

_NAME = "Frustum LOD Scatter"
_VECTOR, _MATRIX = "FLOAT_VECTOR", "FLOAT4X4"
_LOOKED_UP = {".row": "INT", ".centre": _VECTOR, ".half": _VECTOR, ".triangles": "INT"}


class Limits(NamedTuple):
    pixel_error: float
    off_screen_factor: float
    keeps_outside: bool
    max_distance: float
    min_pixels: float
    is_drawn: bool = True


def make(scatter: Scatter, library: Library, scene: Scene, eyes: int) -> Any:
    recogniser = _object(_build_recogniser(scatter, library))
    obj = _object(_build(scatter.obj, recogniser, library, eyes))
    obj.data.vertices.add(eyes)
    obj.hide_render = obj.hide_select = True
    obj.constraints.new("COPY_TRANSFORMS").target = scatter.obj
    follow_look(obj, scatter.obj)
    scene.collection.objects.link(obj)
    return obj


def follow_look(obj: Object, original: Object) -> None:
    """Its instances take their Random, colour and properties from it."""
    level_objects.copy_look(obj, original, _NAME)


def describe(context: CameraContext, margin: float, sides_only: bool) -> dict[str, Array]:
    """A view, as `show` takes it."""
    eyes, found = context.widened(margin).frusta, {}
    planes = np.array([eye.planes @ np.linalg.inv(eye.view) for eye in eyes])
    if sides_only:
        planes[:, 4:] = (0, 0, 0, 1)
    last_row = np.broadcast_to((0, 0, 0, 1), (len(eyes), 1, 4))
    found["to_camera"] = np.array([eye.view for eye in eyes])
    found["first"], found["second"] = (np.concatenate([half, last_row], axis=1) for half in np.split(planes, 2, axis=1))
    found["lens"] = np.array([(eye.scale_at(np.ones(1))[0], not eye.parallel, 0) for eye in eyes])
    return found


def show(obj: Any, described: dict[str, Array], limits: Limits) -> None:
    for name, values in described.items():
        is_matrix = values.ndim == 3
        attributes.write(
            obj.data, name, _MATRIX if is_matrix else _VECTOR, values.swapaxes(1, 2) if is_matrix else values
        )
    for name, value in limits._asdict().items():
        attributes.write(obj.data, name, "FLOAT", np.full(len(obj.data.vertices), value))
    obj.data.update_tag()


def remove(scenes: Sequence[Scene]) -> None:
    """Delete the stand-ins of these scenes, and those of no scene. They are found by their role alone."""
    if nodes.find(marks.SCATTER_STAND_IN):
        ours = (obj for obj in bpy.data.objects if obj.constraints and marks.role_of(obj) == marks.SCATTER_STAND_IN)
        delete([obj for obj in ours if not set(obj.users_scene).difference(scenes)])


def delete(objects: list[Any]) -> None:
    bpy.data.batch_remove(objects)
    ownership.sweep()


def _object(group: Any) -> Any:
    obj = bpy.data.objects.new(f".{_NAME}", ownership.part(bpy.data.meshes.new(f".{_NAME}")))
    marks.give_role(obj, marks.SCATTER_STAND_IN)
    nodes.add_modifier(obj, _NAME, group)
    return obj


def _build_recogniser(scatter: Scatter, library: Library) -> Any:
    tree = Builder(f".{_NAME}", marks.SCATTER_STAND_IN)
    instances = tree.node("GeometryNodeSeparateComponents", tree.geometry_of(scatter.obj)).outputs["Instances"]
    instances, *values = tree.call(choosing.build_lookup(scatter.keys), instances, tree.geometry_of(library.table))
    for (name, kind), value in zip(_LOOKED_UP.items(), values, strict=True):
        instances = tree.store(instances, _stored(name), kind, value, "INSTANCE")
    return tree.finish(instances)


def _build(original: Object, recogniser: Object, library: Library, eyes: int) -> Any:
    tree = Builder(f".{_NAME}", marks.SCATTER_STAND_IN)
    given = tree.input("View", "Geometry")

    def read(name: str, kind: str, eye: int = 0) -> Any:
        return tree.sample(given, kind, tree.attribute(name, kind), eye)

    limits = Limits(*(read(name, "FLOAT") for name in Limits._fields))
    row, centre, half, full = (tree.attribute(_stored(name), kind) for name, kind in _LOOKED_UP.items())
    own = tree.node("GeometryNodeObjectInfo", tree.out("GeometryNodeSelfObject")).outputs["Transform"]
    seen = []
    for eye in range(eyes):
        to_camera = tree.out("FunctionNodeMatrixMultiply", read("to_camera", _MATRIX, eye), own)
        sides, lens = [read(name, _MATRIX, eye) for name in ("first", "second")], tree.split(read("lens", _VECTOR, eye))
        seen.append(view.look(tree, (centre, half), to_camera, sides, lens[0], lens[1]))

    tree.section("For the eye that needs the most")
    outside, scale, distance = (
        reduce(lambda a, b, how=how: tree.math(how, a, b), each)  # type: ignore[misc]
        for how, each in zip(("MINIMUM", "MAXIMUM", "MINIMUM"), zip(*seen, strict=True), strict=True)
    )
    limit = tree.math("MULTIPLY", limits.pixel_error, tree.switch("FLOAT", outside, 1, limits.off_screen_factor))
    allowed = tree.math("DIVIDE", tree.math("MULTIPLY", limit, choosing.DOUBT), scale)
    level, pick, triangles = tree.call(
        choosing.build_choice(library.depth), tree.geometry_of(library.table), row, allowed, full
    )
    pixels = tree.math("MULTIPLY", tree.vector("LENGTH", tree.scale(half, 2)), scale)
    dropped = (
        tree.all(outside, tree.no(limits.keeps_outside)),
        tree.all(limits.max_distance, tree.math("GREATER_THAN", distance, limits.max_distance)),
        tree.math("LESS_THAN", pixels, limits.min_pixels),
    )

    tree.section("Drop it, or show its level")
    choice = choosing.Choice(tree.all(*map(tree.no, dropped)), level, pick, triangles, full)
    instances = tree.switch("GEOMETRY", limits.is_drawn, None, tree.geometry_of(recogniser))
    instances, drawn, swapped, choice = choosing.carry_out(
        tree, instances, choice, tree.no(limits.keeps_outside), library
    )
    counter.write(tree, (drawn, choice.triangles), (instances, choice.full))
    others = tree.node("GeometryNodeSeparateComponents", tree.geometry_of(original)).outputs
    result = tree.join(swapped, *(socket for socket in others if socket.name != "Instances"))
    return tree.finish(tree.switch("GEOMETRY", limits.is_drawn, None, result))


def _stored(name: str) -> str:
    """The user's instances may have attributes of any plain name."""
    return f"frustum_lod{name}"
