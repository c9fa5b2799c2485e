"""A cloud's vertices, and the modifier and material that make them points. Blender 4 cannot resize a PointCloud."""

from typing import Any

import bpy
import numpy as np
from bpy.types import Mesh, Object

from ..blender import attributes, marks, nodes, versions
from ..points.patches import Points, take
from . import snapping

ROLE = "points"
# Only a fill that was made for a render has this attribute, so a preview never passes for the cloud.
_RENDERS = "frustum_lod_renders"
_MATERIAL = "Frustum LOD Points"
_DATA_TYPES = {
    "position": "FLOAT_VECTOR",
    "radius": "FLOAT",
    "Color": "FLOAT_COLOR",
    "intensity": "FLOAT",
    "classification": "INT",
    "normal": "FLOAT_VECTOR",
    _RENDERS: "BOOLEAN",
}


def fill(mesh: Mesh, points: Points, renders: bool = False) -> None:
    mesh.clear_geometry()
    mesh.vertices.add(len(points["position"]))
    if renders:
        points = points | {_RENDERS: np.ones(len(mesh.vertices), bool)}
    for name, values in points.items() if len(mesh.vertices) else ():
        attributes.write(mesh, name, _DATA_TYPES[name], values)
    mesh.update_tag()


def thin(mesh: Mesh, limit: int) -> None:
    """Make a preview of what the mesh holds, when its file cannot give one."""
    if len(mesh.vertices) > limit or _RENDERS in mesh.attributes:
        held = [name for name in _DATA_TYPES if name in mesh.attributes and name != _RENDERS]
        points = {name: attributes.read(mesh.attributes[name]) for name in held}
        step = -(-len(mesh.vertices) // limit)
        points = take(points, np.arange(0, len(mesh.vertices), step))
        fill(mesh, points | ({"radius": points["radius"] * step**0.5} if "radius" in points else {}))


def visible_in(context: Any) -> list[Any]:
    """The clouds that this viewport draws as they are, with no further modifier."""
    if not any(marks.with_role(bpy.data.node_groups, ROLE)):
        return []
    return [obj for obj in context.visible_objects if marks.is_cloud(obj) and _has_no_more(obj)]


def is_plain(obj: Object) -> bool:
    """Whether Solid shading shows nothing of it but its points."""
    return _has_no_more(obj) and obj.display_type in ("SOLID", "TEXTURED")


def _has_no_more(obj: Object) -> bool:
    return len(obj.modifiers) == 1 and obj.modifiers[0].show_viewport and obj.mode == "OBJECT"


def set_up(obj: Object) -> None:
    obj.data.materials.append(next(marks.with_role(bpy.data.materials, ROLE), None) or _material())
    snapping.add_to(nodes.add_modifier(obj, "Frustum LOD Points", nodes.find(ROLE) or _build()).node_group)


def _build() -> Any:
    tree = nodes.Builder("Frustum LOD Points", ROLE)
    geometry = tree.input("Geometry", "Geometry")
    tree.section("A preview does not render")
    is_viewport, renders = tree.out("GeometryNodeIsViewport"), tree.attribute(_RENDERS, "BOOLEAN")
    wanted = tree.out("FunctionNodeBooleanMath", is_viewport, renders, operation="OR")
    radius = tree.attribute("radius", "FLOAT")
    points = tree.out("GeometryNodeMeshToPoints", geometry, wanted, named={"Radius": radius})
    material = tree.input("Material", "Material", description="Follows the object's first material")
    return tree.finish(tree.out("GeometryNodeSetMaterial", points, named={"Material": material}))


def follow_material(obj: Object) -> None:
    """Pass the object's first material to the modifier, since Mesh to Points drops it."""
    if modifier := nodes.modifier_of(obj, ROLE):
        versions.set_input(modifier, "Material", obj.material_slots[0].material if obj.material_slots else None)


def _material() -> Any:
    """Scanned colours hold their own light, so they glow in part. The rest takes the scene's light and shadows."""
    material = marks.give_role(bpy.data.materials.new(_MATERIAL), ROLE)
    tree = versions.node_tree(material)
    colour = tree.nodes.new("ShaderNodeAttribute")
    colour.attribute_name, colour.location = "Color", (-300, 250)
    inputs = tree.nodes["Principled BSDF"].inputs
    for name in ("Base Color", "Emission Color"):
        tree.links.new(colour.outputs["Color"], inputs[name])
    inputs["Emission Strength"].default_value, inputs["Specular IOR Level"].default_value = 0.4, 0
    inputs["Roughness"].default_value = 1
    if hasattr(material, "cycles"):
        material.cycles.emission_sampling = "NONE"
    return material
