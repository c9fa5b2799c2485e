"""What an object's materials ask of its mesh."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, reduce
from typing import Any

from bpy.types import Material, Mesh, Scene

from . import nodes, versions

_OF_TOPOLOGY = {"Pointiness", "Random Per Island", "Parametric", "pointiness", "random_per_island"}
# With nothing plugged in, these textures do not use generated coordinates.
_NOT_GENERATED = {"TEX_IMAGE", "TEX_ENVIRONMENT", "TEX_COORD", "TEX_WHITE_NOISE"}
# The share of its card that a leaf fills. Cover depends little on the exact figure.
_LEAF_OF_CARD = 0.4
_ALWAYS_THERE = {"position", "material_index", "custom_normal"}


@dataclass(frozen=True)
class Needs:
    displaces: bool = False
    topology: bool = False  # the shading shows the edges or the islands
    scripted: bool = False  # there is no telling what a script node reads
    generated: bool = False  # it reads coordinates that remember the mesh before its modifiers
    radiant: bool = False  # it gives light on some frame or holds a volume, so its area matters at any distance
    holdout: bool = False
    cut_out: bool = False  # a texture makes parts of it transparent
    own_object: bool = False  # it tells objects apart: by Random, a custom property, or what placed them
    pass_index: bool = False
    default_uv: bool = False
    default_colour: bool = False
    names: frozenset[str] = frozenset()  # of the attributes that it asks for by name

    def __or__(self, other: "Needs") -> "Needs":
        return Needs(*(ours | theirs for ours, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))

    def attributes_of(self, mesh: Mesh) -> frozenset[str]:
        """The names of this mesh's attributes that are read."""
        if not (self.names or self.default_uv or self.default_colour):
            return frozenset()
        uv, colour = default_names(mesh)
        wanted = self.names | {uv if self.default_uv else "", colour if self.default_colour else ""}
        return wanted.intersection(mesh.attributes.keys()) - _ALWAYS_THERE


# Solid shading can show a mesh's colours, whatever its materials do.
SOLID = Needs(default_colour=True)


def default_names(mesh: Mesh) -> tuple[str, str]:
    """The UV map and the colour attribute that a material gets if it names none. Empty where there is none."""
    uv = next((layer.name for layer in mesh.uv_layers if layer.active_render), "")
    colours = mesh.color_attributes
    return uv, colours[max(colours.render_color_index, 0)].name if colours else ""


def texture_space(mesh: Mesh) -> tuple[Any, Any]:
    """The box that generated coordinates span."""
    return mesh.texspace_location[:], mesh.texspace_size[:]


def shows_others_in_solid(mesh: Mesh) -> bool:
    """Solid shading goes by the active UV map and colour attribute, which need not be those of renders."""
    uv, colour = default_names(mesh)
    is_other_colour = mesh.color_attributes.active_color_name not in ("", colour)
    return is_other_colour or getattr(mesh.uv_layers.active, "name", uv) != uv


def overrides_in(scene: Scene) -> list[Material]:
    return [layer.material_override for layer in scene.view_layers if layer.material_override]


class Shading:
    """Reads each material once."""

    def __init__(self, overrides: Iterable[Material] = (), also: Needs | None = None) -> None:
        """Any mesh may be shown with the `overrides` of view layers, and is `also` asked for this."""
        self._of_material = cache(_read)
        self._of_all = reduce(Needs.__or__, map(self._of_material, overrides), also or Needs())

    def needs(self, materials: Iterable[Material | None]) -> Needs:
        """What any of these materials asks of a mesh."""
        return reduce(Needs.__or__, map(self._of_material, filter(None, materials)), self._of_all)

    def opacities(self, materials: Iterable[Material | None]) -> tuple[float, ...]:
        """For each, about how much of its surface is opaque."""
        return tuple(_LEAF_OF_CARD if each and self._of_material(each).cut_out else 1.0 for each in materials)


def _read(material: Material) -> Needs:
    found = list(nodes.within(material.node_tree))
    used = {
        socket.name for node in found if node.type in ("NEW_GEOMETRY", "TEX_COORD") for socket in _linked(node.outputs)
    }
    outputs = {socket.name for node in found if node.type == "OUTPUT_MATERIAL" for socket in _linked(node.inputs)}
    textures = [node for node in found if node.type.startswith("TEX_") and node.type not in _NOT_GENERATED]
    unmapped = any("Vector" in node.inputs and not node.inputs["Vector"].is_linked for node in textures)
    wireframe = any(node.type == "WIREFRAME" and _linked(node.outputs) for node in found)
    read = [node for node in found if _linked(node.outputs)]
    uv_maps = {node.uv_map for node in read if _reads_uv_map(node)}
    colours = {node.layer_name for node in read if node.type == "VERTEX_COLOR"}
    named = {node.attribute_name for node in read if node.type == "ATTRIBUTE" and node.attribute_type == "GEOMETRY"}
    # Cycles derives these from the UV map of that name.
    named |= {name.rpartition(".")[0] for name in named if name.endswith((".tangent", ".tangent_sign"))}
    # Solid shading shows an image by the default UV map, however its node is wired.
    has_image = any(node.type == "TEX_IMAGE" for node in found)
    of_object = {socket.name for node in read if node.type == "OBJECT_INFO" for socket in _linked(node.outputs)}
    return Needs(
        own_object="Random" in of_object or any(map(_reads_its_object, read)),
        pass_index="Object Index" in of_object,
        scripted=any(node.type == "SCRIPT" for node in read),
        default_uv="" in uv_maps or "UV" in used or has_image or "uv" in named,
        default_colour="" in colours,
        names=frozenset(uv_maps | colours | named) - {""},
        displaces="Displacement" in outputs and material.displacement_method != "BUMP",
        topology=bool((used | named) & _OF_TOPOLOGY) or wireframe,
        generated="Generated" in used or "generated" in named or unmapped,
        radiant="Volume" in outputs or any(map(_emits, found)),
        cut_out=any(map(_cuts_out, read)),
        holdout=any(node.type == "HOLDOUT" for node in found),
    )


def _linked(sockets: Any) -> list[Any]:
    return [socket for socket in sockets if socket.is_linked]


def _reads_its_object(node: Any) -> bool:
    is_property = node.type == "ATTRIBUTE" and node.attribute_type in ("OBJECT", "INSTANCER")
    return is_property or node.type == "PARTICLE_INFO" or getattr(node, "from_instancer", False)


def _cuts_out(node: Any) -> bool:
    return node.type == "BSDF_TRANSPARENT" or (node.type == "BSDF_PRINCIPLED" and node.inputs["Alpha"].is_linked)


def _emits(node: Any) -> bool:
    if node.type != "BSDF_PRINCIPLED":
        return node.type == "EMISSION"
    colour, strength = node.inputs["Emission Color"], node.inputs["Emission Strength"]
    return (varies(colour) or any(colour.default_value[:3])) and (varies(strength) or strength.default_value > 0)


def varies(socket: Any) -> bool:
    """Whether an input may have another value elsewhere, or on another frame."""
    return socket.is_linked or is_animated(socket)


def is_animated(socket: Any) -> bool:
    return socket.path_from_id("default_value") in (curve.data_path for curve in versions.curves_of(socket.id_data))


def _reads_uv_map(node: Any) -> bool:
    if node.type == "NORMAL_MAP":
        return node.space == "TANGENT"
    return node.type == "UVMAP" or (node.type == "TANGENT" and node.direction_type == "UV_MAP")
