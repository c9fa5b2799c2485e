"""Bring what earlier releases stored up to date, once, as it is loaded."""

from typing import Any

import bpy

from ..blender import bulk, marks, origin, stored
from ..blender.settings import settings_of
from ..clouds import display, record, snapping
from ..levels import chains, conversion, fingerprint
from ..scatters import group, home, ownership
from ..simplify.ladder import SUSPECT_AREA


def migrate() -> None:
    _chains()
    for tree in bpy.data.node_groups:
        if marks.role_of(tree) == ownership.GROUP and group.REMOVE_OFF_SCREEN not in tree.nodes:
            _scatter(tree)
        elif marks.role_of(tree) == display.ROLE:
            snapping.add_to(tree)
    home.settle()
    # Every cloud went by its scene's origin, and did not say so.
    for scene in (scene for scene in bpy.data.scenes if settings_of(scene).format_version == 1 and record.meshes()):
        if (own := origin.of(scene)) is not None:
            for obj in filter(stored.is_local, origin.clouds_on(scene)):
                origin.store(obj, own)


def _scatter(tree: Any) -> None:
    """Neither the shading nor the cover of its levels was measured. Until an Update, renders get none."""
    for link in [link for link in tree.links if link.from_socket.name == "Render Pixel Error"]:
        link.to_socket.default_value = 0
        tree.links.remove(link)
    tree.nodes.new("FunctionNodeInputBool").name = group.REMOVE_OFF_SCREEN
    tree[group.NEEDS_UPDATE] = stored.FORMAT


def _chains() -> None:
    """Their errors cover the shape alone. They hold where nothing else can differ, and the rest stay, unused."""
    owners = (block for block in (*bpy.data.meshes, *bpy.data.scenes) if block.get(chains.RECORD))
    records = [(key, each[chains.RECORD]["chains"][key]) for each in owners for key in chains.keys_on(each)]
    if not (old := [(key, levels) for key, levels in records if "measured" not in levels["1"]]):
        return
    depsgraph, sizes = bpy.context.evaluated_depsgraph_get(), {key.rpartition("-")[0] for key, _ in old}
    drawn = {bulk.drawn_mesh(obj, depsgraph) for obj in bpy.data.objects if obj.type == "MESH"}
    full = {fingerprint.of(mesh): mesh for mesh in drawn if mesh and fingerprint.size_of(mesh) in sizes}
    for key, levels in old:
        mesh, last = full.get(key), levels[str(len(levels))]["mesh"]
        if mesh and last and (not chains.is_ours(last) or _shows_only_its_shape(mesh, last)):
            levels["1"]["measured"] = "[]"
            for level in levels.values():
                level["render_error"] = level["error"]


def _shows_only_its_shape(mesh: Any, last_level: Any) -> bool:
    is_thinned = conversion.area_of(last_level) < SUSPECT_AREA * conversion.area_of(mesh)
    return not (is_thinned or mesh.has_custom_normals or len(mesh.materials) > 1)
