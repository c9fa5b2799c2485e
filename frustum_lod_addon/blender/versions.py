"""What differs between Blender versions."""

from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import ID, Scene
from mathutils import Color

from ..core.arrays import Array
from ..jobs import workspace

HAS_INSTANCE_REFERENCES = hasattr(bpy.types, "GeometryNodeInputInstanceReference")
HAS_FREE_NORMALS = bpy.app.version >= (4, 5)
HAS_PATH_TEMPLATES = bpy.app.version >= (4, 5)
# Before, Cycles took the alpha of every PNG file to be straight, and that of every EXR to be premultiplied.
CYCLES_HEEDS_ALPHA_MODE = bpy.app.version >= (5, 2)
HAS_NODE_MESSAGES = bpy.app.version >= (4, 3)
# The property of a File Output node that holds its folder.
OUTPUT_FOLDER = "directory" if bpy.app.version >= (5, 0) else "base_path"
_REC_709 = "Linear Rec.709"


def get_input(modifier: Any, name: str) -> Any:
    """The value of a Geometry Nodes modifier's input."""
    return input_of(modifier, _identifier(modifier, name))


def input_of(modifier: Any, identifier: str) -> Any:
    """The same by its identifier, since names may repeat."""
    if bpy.app.version >= (5, 2):
        return getattr(modifier.properties.inputs, identifier).value
    return modifier.get(identifier)


def set_input(modifier: Any, name: str, value: Any) -> None:
    """Set an input, and have the object evaluated again, if the value is new."""
    if get_input(modifier, name) == value:
        return
    identifier = _identifier(modifier, name)
    if bpy.app.version >= (5, 2):
        getattr(modifier.properties.inputs, identifier).value = value
    else:
        modifier[identifier] = value
    modifier.id_data.update_tag()


def node_tree(owner: Any) -> Any:
    """The nodes of a new material or world."""
    if bpy.app.version < (5, 0):
        owner.use_nodes = True
    return owner.node_tree


def compositor_of(scene: Scene) -> Any:
    return getattr(scene, "compositing_node_group" if bpy.app.version >= (5, 0) else "node_tree")


def composites(scene: Any) -> bool:
    return bool(compositor_of(scene)) and (bpy.app.version >= (5, 0) or scene.use_nodes)


def working_space() -> str:
    """The linear colour space in which the open file is rendered."""
    data: Any = bpy.data
    return data.colorspace.working_space if hasattr(data, "colorspace") else _REC_709


def in_working_space(colours: Array, back: bool = False) -> Array:
    """From linear Rec.709, or `back` to it, as rows of RGBA."""
    if working_space() == _REC_709:
        return colours
    matrix: Any = np.identity(4, np.float32)
    matrix[:3, :3] = [Color(primary).from_rec709_linear_to_scene_linear() for primary in np.identity(3).tolist()]
    return np.einsum("nc,cd->nd", colours, np.linalg.inv(matrix) if back else matrix)


def curves_of(block: ID) -> list[Any]:
    """The F-curves of a block's drivers, of its action, and of the actions in its NLA tracks."""
    animation = getattr(block, "animation_data", None)
    if not animation:
        return []
    strips = [strip for track in animation.nla_tracks for strip in track.strips]
    holders = actions = [user.action for user in (animation, *strips) if user.action]
    if bpy.app.version >= (4, 4):
        holders = [bag for action in actions for layer in action.layers for s in layer.strips for bag in s.channelbags]
    return [*animation.drivers, *(curve for holder in holders for curve in holder.fcurves)]


def _identifier(modifier: Any, name: str) -> str:
    items = modifier.node_group.interface.items_tree
    return next(i.identifier for i in items if i.name == name and getattr(i, "in_out", "") == "INPUT")


def library_folders() -> list[Path]:
    """Where Blender keeps the shared libraries that it ships."""
    resources = Path(bpy.utils.resource_path("LOCAL") or bpy.utils.resource_path("SYSTEM"))
    return [resources.parent / "lib", resources.parent / "blender.shared", resources.parent]


def write_scene(scene: Scene, path: Path, path_remap: str = "NONE") -> None:
    """Write a file with just this scene, and what it uses."""
    libraries: Any = bpy.data.libraries
    libraries.write(str(path), {scene}, path_remap=path_remap)
    if (4, 3) <= bpy.app.version[:2] < (4, 5) and (before := set(libraries)):
        # That has spoiled Blender's index of linked names, and a save would report corruption. Linking renews it.
        with workspace.temporary() as folder:
            libraries.write(tiny := str(folder / "tiny.blend"), {text := bpy.data.texts.new("Tiny")})
            with libraries.load(tiny, link=True) as (found, wanted):
                wanted.texts = found.texts
        bpy.data.batch_remove({text, *libraries} - before)


def clear_custom_normals(obj: Any) -> None:
    if HAS_FREE_NORMALS:
        obj.data.attributes.remove(obj.data.attributes["custom_normal"])
        return
    with bpy.context.temp_override(object=obj, mesh=obj.data):
        bpy.ops.mesh.customdata_custom_splitnormals_clear()


def is_diced(scene: Any, obj: Any, modifier: Any) -> bool:
    """Whether Cycles subdivides adaptively, in place of this modifier at the end of the stack."""
    if scene.render.engine != "CYCLES" or modifier.type != "SUBSURF":
        return False
    if bpy.app.version >= (5, 0):
        return modifier.use_adaptive_subdivision
    return obj.cycles.use_adaptive_subdivision and scene.cycles.feature_set == "EXPERIMENTAL"


def dicing_of(obj: Any, modifier: Any) -> tuple[Any, str]:
    """The owner and the name of the setting for the size of the pieces."""
    if bpy.app.version < (5, 0):
        return obj.cycles, "dicing_rate"
    return modifier, "adaptive_pixel_size" if modifier.adaptive_space == "PIXEL" else "adaptive_object_edge_length"


def strips_of(scene: Any) -> list[Any]:
    editor = scene.sequence_editor
    return list(editor.strips_all if hasattr(editor, "strips_all") else editor.sequences_all) if editor else []
