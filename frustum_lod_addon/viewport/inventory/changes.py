"""What the depsgraph has listed since the scene was last read."""

from dataclasses import dataclass, field

import bpy
from bpy.types import Depsgraph, Object

from .versions import Input

_OUR_FRAME_HANDLERS = 2
_INPUTS = {
    "SCENE": (Input.VISIBILITY, Input.ORDER),
    "COLLECTION": (Input.ORDER,),
    "MATERIAL": (Input.MATERIALS,),
    "NODETREE": (Input.MATERIALS,),
    "IMAGE": (Input.IMAGES,),
    "OBJECT": (Input.SOME_OBJECT,),
    "MESH": (Input.SOME_MESH,),
}


def inputs_of(depsgraph: Depsgraph) -> list[Input]:
    kinds = [kind for kind in _INPUTS if depsgraph.id_type_updated(kind)]  # type: ignore[arg-type]
    found = [each for kind in kinds for each in _INPUTS[kind]]
    # Both kinds are flagged whenever Blender rebuilds its relations.
    return [*found, Input.STRUCTURE] if "COLLECTION" in kinds and "SCENE" in kinds else found


@dataclass
class Changes:
    moved: set[int] = field(default_factory=set)  # session uids
    reshaped: set[int] = field(default_factory=set)
    touched: set[int] = field(default_factory=set)  # in some other way: a name, a colour, a material
    regrouped: set[int] = field(default_factory=set)  # collections
    has_scene_collection: bool = False  # as after any write to a flag that disables
    is_new_frame: bool = False
    # Blender evaluates what another add-on's handler has changed in a second pass, which it reports to nobody.
    is_incomplete: bool = False
    is_unexplained: bool = False  # nothing that is listed accounts for the update

    def note(self, depsgraph: Depsgraph, new_frame: bool) -> None:
        handlers = bpy.app.handlers.frame_change_post if new_frame else bpy.app.handlers.depsgraph_update_post
        is_scripted = new_frame and len(handlers) + len(bpy.app.handlers.frame_change_pre) > _OUR_FRAME_HANDLERS
        has_objects = False
        for update in depsgraph.updates:
            block = update.id
            if isinstance(block, Object):
                has_objects, uid = True, block.original.session_uid
                if update.is_updated_geometry:
                    self.reshaped.add(uid)
                (self.moved if update.is_updated_transform else self.touched).add(uid)
            elif isinstance(block, bpy.types.Collection):
                self.has_scene_collection |= block.is_embedded_data
                self.regrouped.add(block.original.session_uid)
        self.is_new_frame |= new_frame
        self.is_incomplete |= len(handlers) > 1
        self.is_unexplained |= is_scripted or not has_objects
