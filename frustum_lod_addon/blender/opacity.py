"""Whether a material hides what is behind it."""

from typing import Any

from bpy.types import Material

from . import nodes, shading

_SEE_THROUGH = {
    "BSDF_TRANSPARENT", "BSDF_GLASS", "BSDF_REFRACTION", "BSDF_RAY_PORTAL", "HOLDOUT", "SCRIPT", "EEVEE_SPECULAR",
}  # fmt: skip


def is_opaque(material: Material) -> bool:
    if material.node_tree is None:
        return True
    used = [node for node in nodes.within(material.node_tree) if any(each.is_linked for each in node.outputs)]
    outputs: list[Any] = [node for node in material.node_tree.nodes if node.type == "OUTPUT_MATERIAL"]
    return (
        all(node.inputs["Surface"].is_linked for node in outputs)
        and not (material.use_backface_culling or shading.Shading().needs([material]).displaces)
        and not any(map(_lets_through, used))
    )


def _lets_through(node: Any) -> bool:
    if node.type != "BSDF_PRINCIPLED":
        return node.type in _SEE_THROUGH
    glass, alpha = node.inputs["Transmission Weight"], node.inputs["Alpha"]
    return shading.varies(glass) or glass.default_value > 0 or shading.varies(alpha) or alpha.default_value < 1
