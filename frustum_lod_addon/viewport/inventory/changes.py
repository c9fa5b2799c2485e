"""What the depsgraph has reported since the scene was last read."""

from dataclasses import dataclass, field

from bpy.types import Depsgraph, Object


@dataclass
class Changes:
    structure: bool = False  # objects, or the relations between them
    visibility: bool = False  # also selection and scene settings
    moved: set[int] = field(default_factory=set)  # session uids
    reshaped: set[int] = field(default_factory=set)
    touched: set[int] = field(default_factory=set)  # in some other way: a name, a colour, a material

    # The depsgraph never lists a disabled object or its mesh. It only says that something of the kind changed.
    any_object: bool = False
    any_mesh: bool = False
    unexplained: bool = False  # nothing that it lists accounts for the change

    def note(self, depsgraph: Depsgraph, new_frame: bool) -> None:
        scene_changed = depsgraph.id_type_updated("SCENE")
        # Both kinds are flagged whenever Blender rebuilds its relations.
        self.structure |= scene_changed and depsgraph.id_type_updated("COLLECTION")
        self.visibility |= scene_changed
        self.any_object |= depsgraph.id_type_updated("OBJECT")
        self.any_mesh |= depsgraph.id_type_updated("MESH")
        listed = False
        for update in depsgraph.updates:
            if isinstance(update.id, Object):
                listed = True
                uid = update.id.original.session_uid
                if update.is_updated_geometry:
                    self.reshaped.add(uid)
                (self.moved if update.is_updated_transform else self.touched).add(uid)
        # On a new frame, other add-ons' handlers may have moved anything.
        self.unexplained |= new_frame or not listed
