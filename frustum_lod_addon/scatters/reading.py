"""Scatters as the modifier and the stand-ins need to know them."""

from dataclasses import dataclass

from bpy.types import ID, Material, Mesh, NodeTree, Object, ViewLayer

from ..blender.relations import Relations
from ..blender.scratch import Scratch
from ..blender.shading import Shading
from . import checksums, inputs, ownership, prototypes
from .prototypes import Prototype


@dataclass(frozen=True)
class Scatter:
    obj: Object
    uses: set[ID]  # every data-block that it depends on
    keys: NodeTree  # the node group that recognises its instances
    prototypes: list[Prototype]


def read(objects: list[Object], view_layer: ViewLayer, relations: Relations, scratch: Scratch) -> list[Scatter]:
    """It leaves our groups on these objects paused."""
    uses, keys = {}, {}
    for obj in objects:
        ours = ownership.groups_of(obj)
        uses[obj] = relations.reached_from([obj], avoiding=ours) - {obj}
        keys[obj] = _keys_for(uses[obj])
        for each in ours:
            inputs.pause(each, True)
    found = prototypes.find(keys, view_layer, scratch)
    return [Scatter(obj, uses[obj], keys[obj], found[obj]) for obj in objects]


def _keys_for(uses: set[ID]) -> NodeTree:
    materials = sorted((block for block in uses if isinstance(block, Material)), key=lambda block: block.name_full)
    meshes = [block for block in uses if isinstance(block, Mesh)]
    # Nodes may store a colour that no mesh has.
    names = set(Shading().needs(materials).names)
    names.update(*(each.keys() for mesh in meshes for each in (mesh.color_attributes, mesh.uv_layers)))
    return checksums.build_keys(materials, sorted(names))
