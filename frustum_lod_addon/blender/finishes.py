"""What a material does to a ray: stops it, lets it through, or turns it."""

from dataclasses import dataclass
from typing import Any

from bpy.types import Material

from . import nodes, shading

# A rougher surface blurs more than the Off Screen factor does.
_POLISHED = 0.15
# What a mirror or a glass is taken to have, where nodes vary the value.
_VARIED = {"Roughness": 0.05, "IOR": 1.5}
_GLASS = {"BSDF_GLASS", "BSDF_REFRACTION"}
_METAL = {"BSDF_GLOSSY", "BSDF_ANISOTROPIC", "BSDF_METALLIC"}
_SEE_THROUGH = {"BSDF_TRANSPARENT", "BSDF_RAY_PORTAL", "HOLDOUT", "SCRIPT", "EEVEE_SPECULAR", *_GLASS}


@dataclass(frozen=True)
class Finish:
    is_opaque: bool = True
    shows_sharply: bool = False  # it is polished
    is_mirror: bool = False  # it is polished metal or glass, and shows little but its surroundings
    ior: float = 0.0  # of a glass
    blur: float = 0.0  # in radians


def of(material: Material | None) -> Finish:
    if material is None or material.node_tree is None:
        return Finish()
    found = [node for node in nodes.within(material.node_tree) if any(each.is_linked for each in node.outputs)]
    outputs: list[Any] = [node for node in material.node_tree.nodes if node.type == "OUTPUT_MATERIAL"]
    is_opaque = (
        all(node.inputs["Surface"].is_linked for node in outputs)
        and not (material.use_backface_culling or shading.Shading().needs([material]).displaces)
        and not any(map(_lets_through, found))
    )
    if not (sharp := [node for node in found if _shows_sharply(node)]):
        return Finish(is_opaque)
    node = max(sharp, key=_is_glass)
    metallic = node.inputs.get("Metallic")
    is_mirror = _is_glass(node) or not metallic or metallic.is_linked or metallic.default_value > 0.5
    return Finish(
        is_opaque, True, is_mirror, _value(node, "IOR") if _is_glass(node) else 0, _value(node, "Roughness") ** 2
    )


def _lets_through(node: Any) -> bool:
    if node.type != "BSDF_PRINCIPLED":
        return node.type in _SEE_THROUGH
    return _is_glass(node) or shading.varies(node.inputs["Alpha"]) or node.inputs["Alpha"].default_value < 1


def _is_glass(node: Any) -> bool:
    weight = node.inputs.get("Transmission Weight")
    return node.type in _GLASS or bool(weight and (shading.varies(weight) or weight.default_value > 0))


def _shows_sharply(node: Any) -> bool:
    if node.type not in ("BSDF_PRINCIPLED", *_GLASS, *_METAL):
        return False
    if not shading.varies(node.inputs["Roughness"]):
        return node.inputs["Roughness"].default_value <= _POLISHED
    # Most props have a roughness map, and few of them are mirrors.
    metallic = node.inputs.get("Metallic")
    return not metallic or _is_glass(node) or (not metallic.is_linked and metallic.default_value > 0.5)


def _value(node: Any, name: str) -> float:
    return _VARIED[name] if shading.varies(node.inputs[name]) else node.inputs[name].default_value
