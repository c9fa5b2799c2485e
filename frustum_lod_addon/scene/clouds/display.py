"""A cloud's vertices, and the modifier and material that make them points. Blender 4 cannot resize a PointCloud."""

from typing import Any

import bpy
import numpy as np

from ...points.patches import Points, take
from .. import bulk, compat, nodes

ROLE = "points"
# Only a fill that was made for a render has this attribute, so a preview never passes for the cloud.
_RENDERS = "frustum_lod_renders"
_MATERIAL = "Frustum LOD Points"
_KINDS = {
    "position": ("FLOAT_VECTOR", "vector", np.float32, 3),
    "radius": ("FLOAT", "value", np.float32),
    "Color": ("FLOAT_COLOR", "color", np.float32, 4),
    "intensity": ("FLOAT", "value", np.float32),
    "classification": ("INT", "value", np.int32),
    "normal": ("FLOAT_VECTOR", "vector", np.float32, 3),
    _RENDERS: ("BOOLEAN", "value", bool),
}


def fill(mesh: Any, points: Points, renders: bool = False) -> None:
    mesh.clear_geometry()
    mesh.vertices.add(len(points["position"]))
    if renders:
        points = points | {_RENDERS: np.ones(len(mesh.vertices), bool)}
    for name, values in points.items() if len(mesh.vertices) else ():
        kind, field, *_ = _KINDS[name]
        attribute = mesh.attributes.get(name) or mesh.attributes.new(name, kind, "POINT")
        attribute.data.foreach_set(field, values.ravel())
    mesh.update_tag()


def thin(mesh: Any, limit: int) -> None:
    """Make a preview of what the mesh holds, when its file cannot give one."""
    if len(mesh.vertices) > limit or _RENDERS in mesh.attributes:
        held = [name for name in _KINDS if name in mesh.attributes and name != _RENDERS]
        points = {name: bulk.read(mesh.attributes[name].data, *_KINDS[name][1:]) for name in held}  # type: ignore[arg-type]
        step = -(-len(mesh.vertices) // limit)
        points = take(points, np.arange(0, len(mesh.vertices), step))
        fill(mesh, points | ({"radius": points["radius"] * step**0.5} if "radius" in points else {}))


def set_up(obj: Any) -> None:
    obj.data.materials.append(next((m for m in bpy.data.materials if nodes.role_of(m) == ROLE), None) or _material())
    obj.modifiers.new("Frustum LOD Points", "NODES").node_group = nodes.find(ROLE) or _build()


def _build() -> Any:
    tree = nodes.Builder("Frustum LOD Points", ROLE)
    geometry = tree.input("Geometry", "Geometry")
    tree.section("A preview does not render")
    wanted = tree.out(
        "FunctionNodeBooleanMath",
        tree.out("GeometryNodeIsViewport"),
        tree.attribute(_RENDERS, "BOOLEAN"),
        operation="OR",
    )
    radius = tree.attribute("radius", "FLOAT")
    points = tree.out("GeometryNodeMeshToPoints", geometry, wanted, named={"Radius": radius})
    material = tree.input("Material", "Material", description="Follows the object's first material")
    return tree.finish(tree.out("GeometryNodeSetMaterial", points, named={"Material": material}))


def follow_material(obj: Any) -> None:
    """Mesh to Points drops the mesh's materials."""
    if modifier := nodes.modifier_of(obj, ROLE):
        compat.set_input(modifier, "Material", obj.material_slots[0].material if obj.material_slots else None)


def _material() -> Any:
    """Scanned colours hold their own light, so they glow in part. The rest takes the scene's light and shadows."""
    material = bpy.data.materials.new(_MATERIAL)
    nodes.give_role(material, ROLE)
    tree = compat.node_tree(material)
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
