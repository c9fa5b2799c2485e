"""What the depsgraph has reported since the scene was last read."""

from dataclasses import dataclass, field

import bpy
from bpy.types import Depsgraph, Object

_OUR_FRAME_HANDLERS = 2


@dataclass
class Changes:
    everything: bool = False  # nothing that was read can be trusted
    structure: bool = False  # objects, or the relations between them
    visibility: bool = False  # also selection and scene settings
    materials: bool = False
    new_frame: bool = False
    moved: set[int] = field(default_factory=set)  # session uids
    reshaped: set[int] = field(default_factory=set)
    touched: set[int] = field(default_factory=set)  # in some other way: a name, a colour, a material
    regrouped: set[int] = field(default_factory=set)  # collections
    # Blender evaluates what another add-on's handler has changed in a second pass, which it reports to nobody.
    unreported: bool = False

    # The depsgraph never lists a disabled object or its mesh. It only says that something of the kind changed.
    any_object: bool = False
    any_mesh: bool = False
    unexplained: bool = False  # nothing that it lists accounts for the change
    collections: bool = False  # it lists the scene's own collection, as it does after any write to a flag that disables

    def note(self, depsgraph: Depsgraph, new_frame: bool) -> None:
        scene_changed = depsgraph.id_type_updated("SCENE")
        handlers = bpy.app.handlers.frame_change_post if new_frame else bpy.app.handlers.depsgraph_update_post
        scripted_frame = new_frame and len(handlers) + len(bpy.app.handlers.frame_change_pre) > _OUR_FRAME_HANDLERS
        # Both kinds are flagged whenever Blender rebuilds its relations.
        self.structure |= depsgraph.id_type_updated("COLLECTION") and scene_changed
        self.visibility |= scene_changed
        self.materials |= depsgraph.id_type_updated("MATERIAL") or depsgraph.id_type_updated("NODETREE")
        self.new_frame |= new_frame
        self.unreported |= len(handlers) > 1
        self.any_object |= depsgraph.id_type_updated("OBJECT")
        self.any_mesh |= depsgraph.id_type_updated("MESH")
        listed = False
        for update in depsgraph.updates:
            block = update.id
            if isinstance(block, Object):
                listed = True
                uid = block.original.session_uid
                if update.is_updated_geometry:
                    self.reshaped.add(uid)
                (self.moved if update.is_updated_transform else self.touched).add(uid)
            elif isinstance(block, bpy.types.Collection):
                self.collections |= block.is_embedded_data
                self.regrouped.add(block.original.session_uid)
        self.unexplained |= scripted_frame or not listed
