"""Whether a mesh may be simplified. Each function returns the reason why not, or None if it may."""

from typing import Any

import bpy
import numpy as np
from bpy.types import Mesh, Object, Scene

from ..blender import animation, bulk, instances, marks, nodes, shading, versions, viewports
from ..blender.dependencies import Dependencies
from ..blender.settings import settings_of
from ..blender.shading import Needs
from ..simplify.ladder import FEWEST_TRIANGLES
from . import chains, fingerprint
from .chains import Chain
from .reasons import Reason

# These move each vertex by its own place and weights alone, if at all.
_BY_VERTEX = {"ARMATURE", "LATTICE", nodes.SHADING}
# After these, generated coordinates are still the places of the vertices.
_KEEP_GENERATED = {
    *("SUBSURF", "MIRROR", "ARRAY", "BEVEL", "SOLIDIFY", "TRIANGULATE", "WEIGHTED_NORMAL", "EDGE_SPLIT", nodes.SHADING)
}
# These do the same to a coarser mesh on every frame. Others may be bound to its vertices, or count them.
_ON_ANY_MESH = {
    *(*_BY_VERTEX, "CURVE", "SIMPLE_DEFORM", "CAST", "WARP", "WAVE", "DISPLACE", "SHRINKWRAP", "SUBSURF"),
    *("SOLIDIFY", "MIRROR", "ARRAY", "TRIANGULATE", "WEIGHTED_NORMAL", "EDGE_SPLIT", "UV_WARP", "UV_PROJECT"),
}


def of_object(obj: Object) -> Reason | None:
    """The rules for replacing an object's mesh with a level."""
    emits = obj.particle_systems or obj.instance_type != "NONE"
    return of_surface(obj) or _first({Reason.EMITS_INSTANCES: emits})


def of_surface(obj: Object) -> Reason | None:
    """The rules that hold wherever levels are used: one chain must stand for the object on every frame."""
    if obj.type != "MESH" or marks.is_line(obj) or marks.is_cloud(obj):
        return Reason.NOT_A_MESH
    # If nothing moves the keys, levels are made of the shape that they give.
    if obj.data.shape_keys and versions.curves_of(obj.data.shape_keys):
        return Reason.SHAPE_KEYS
    if obj.parent and obj.parent_type in ("ARMATURE", "LATTICE"):
        return Reason.DEFORMING_PARENT
    if obj.data.animation_data:
        return Reason.ANIMATED_MESH
    if animation.is_deformed(obj) or any(map(animation.changes_with_time, nodes.groups_of(obj))):
        return Reason.DEFORMING_MODIFIER
    if obj.modifiers and animation.animates(obj, "modifiers["):
        return Reason.ANIMATED_MODIFIER
    return None


def of_materials(needs: Needs) -> Reason | None:
    return _first(
        {Reason.DISPLACED: needs.displaces, Reason.SHOWS_TOPOLOGY: needs.topology, Reason.UNMEASURABLE: needs.scripted}
    )


def of_shading(mesh: Mesh, needs: Needs) -> Reason | None:
    """Whether the error can cover all that the materials read of this mesh."""
    read: list[Any] = [mesh.attributes[name] for name in needs.attributes_of(mesh)]
    unmeasurable = any(each.domain == "EDGE" or each.data_type not in fingerprint.COVERED for each in read)
    return of_materials(needs) or _first({Reason.UNMEASURABLE: unmeasurable})


def for_chain(chain: Chain, mesh: Mesh, needs: Needs) -> Reason | None:
    """Whether a stored chain still holds for the materials that its mesh has now."""
    if reason := of_materials(needs):
        return reason
    if needs.generated and chain.texture_space and not np.allclose(chain.texture_space, shading.texture_space(mesh)):
        return Reason.OUTDATED
    read = needs.attributes_of(mesh)
    if chain.default_names is None or not read:
        return None
    defaults = zip(
        (needs.default_uv, needs.default_colour), shading.default_names(mesh), chain.default_names, strict=True
    )
    other_default = any(is_read and ours != theirs for is_read, ours, theirs in defaults)
    return of_shading(mesh, needs) or _first({Reason.READS_MORE: other_default or not read <= chain.measured})


def for_new_levels(
    obj: Object, mesh: Mesh | None, needs: Needs, *, is_level: bool, has_instances: bool
) -> Reason | None:
    """Whether to generate a chain. `mesh` is what the object draws, or None if Blender has not evaluated that."""
    if is_level:
        return Reason.IS_A_LEVEL
    # The viewport draws such an emitter's surface apart from what it places.
    own = of_surface(obj) if instances.places_objects(obj) else of_object(obj)
    if reason := own or _first({Reason.SEVERAL_MESHES: has_instances}) or of_materials(needs):
        return reason
    if mesh is None:
        return Reason.NOT_EVALUATED
    rules = {Reason.BEING_EDITED: obj.data.is_editmode, Reason.SIMPLE_ALREADY: _is_simple(mesh)}
    return _first(rules) or of_shading(mesh, needs)


def for_following_a_cage(mesh: Mesh, needs: Needs) -> Reason | None:
    """Whether the stored mesh of a character may get levels, which take the places of their vertices from it."""
    rules = {
        Reason.BEING_EDITED: mesh.is_editmode,
        Reason.SIMPLE_ALREADY: _is_simple(mesh),
        Reason.GENERATED_COORDINATES: needs.generated,
    }
    return _first(rules) or of_shading(mesh, needs)


def for_missing_levels(obj: Object, mesh: Mesh) -> Reason | None:
    """Why the viewport has found no chain for an object. None where that is not worth saying."""
    if obj.data.is_editmode or _is_simple(mesh):
        return None
    rules = of_surface if instances.places_objects(obj) else of_object
    return rules(obj) or _first({Reason.OUTDATED: chains.keys_on(obj.data)})


def for_stand_ins(scene: Scene, modes: viewports.Modes) -> Reason | None:
    """The rules for a whole scene: one instancer cannot show different objects to different viewports."""
    view_layers = set() if bpy.app.background else {window.view_layer.name for window, _ in viewports.areas(scene)}
    return _first(
        {
            Reason.STAND_INS_OFF: not settings_of(scene).use_stand_ins,
            Reason.SHOWS_WIRES: modes.wires,
            Reason.SHOWS_NAMES: modes.names,
            Reason.LOCAL_COLLECTIONS: any(space.use_local_collections for space in viewports.spaces(scene)),
            Reason.SEVERAL_VIEW_LAYERS: len(view_layers) > 1,
            Reason.LINKED_SCENE: scene.library,
        }
    )


def for_changing_images(obj: Object, dependencies: Dependencies) -> Reason | None:
    """Whether a bake may make the images of an object smaller."""
    return _first(
        {
            Reason.ALWAYS_KEEP: marks.settings_on(obj).frustum_lod_keep,
            Reason.OUT_OF_SCOPE: not dependencies.is_in_scope(obj),
            Reason.SCRIPTED: dependencies.all_scripted or obj in dependencies.scripted,
            Reason.IN_ANOTHER_SCENE: obj in dependencies.in_other_scenes,
        }
    )


def for_changing_in_bake(obj: Object, dependencies: Dependencies) -> Reason | None:
    """Whether a bake may touch the object's mesh, to simplify it or to remove it."""
    return for_changing_images(obj, dependencies) or _first(
        {
            Reason.LINE_ART: dependencies.draws_edges,
            Reason.CLOUD_OR_LINE: marks.is_cloud(obj) or marks.is_line(obj),
            Reason.READ_BY_ANOTHER: obj in dependencies.read_by_others,
            Reason.READ_BY_DRIVER: not dependencies.read_by_drivers.isdisjoint((obj, obj.data)),
            Reason.SIMULATED: dependencies.is_simulated(obj),
            Reason.WOULD_BE_RENAMED: dependencies.would_be_renamed(obj),
        }
    )


def for_applying_modifiers(obj: Object, needs: Needs, *, may_scatter: bool, changes: bool) -> Reason | None:
    """Whether a bake may replace an object's modifiers with a level of their result."""
    moves = any(each.show_render and nodes.kind_of(each) not in _KEEP_GENERATED for each in obj.modifiers)
    return _first(
        {
            Reason.MAY_SCATTER: may_scatter,
            Reason.CHANGES_OVER_TIME: changes,
            Reason.GENERATED_COORDINATES: needs.generated and (moves or bulk.mesh_of(obj).shape_keys),
            Reason.ADAPTIVE_SUBDIVISION: is_adaptive(obj),
        }
    )


def is_adaptive(obj: Object) -> bool:
    owners = (getattr(obj, "cycles", None), *obj.modifiers)
    return any(getattr(owner, "use_adaptive_subdivision", False) for owner in owners)


def for_less_subdivision(obj: Object, modifier: Any, is_still: bool) -> Reason | None:
    """Whether a bake may lower the level of this modifier. In a still, a probe shows all that follows from it."""
    stack: list[Any] = list(obj.modifiers)
    later = [each for each in stack[stack.index(modifier) :] if each.show_render and each != modifier]
    is_safe = (
        not each.particle_system.settings.use_modifier_stack
        if each.type == "PARTICLE_SYSTEM"
        else nodes.kind_of(each) in _ON_ANY_MESH
        for each in later
    )
    return _first(
        {
            Reason.EMITS_INSTANCES: obj.instance_type != "NONE",
            Reason.ANIMATED_MODIFIER: animation.animates(obj, modifier.path_from_id()),
            Reason.CHANGES_OVER_TIME: not (is_still or all(is_safe)),
        }
    )


def for_less_hair(obj: Any, system: str) -> Reason | None:
    """Whether a bake may thin this particle system, or with no name the object's curves."""
    if system:
        return _first({Reason.ANIMATED: versions.curves_of(obj.particle_systems[system].settings)})
    # A modifier would end the sharing.
    return _first({Reason.SHARED_HAIR: obj.data.users - obj.data.use_fake_user > 1 and not obj.modifiers})


def for_posed_levels(obj: Object, needs: Needs) -> Reason | None:
    """Whether a bake may drop vertices from a mesh that deforms. The rest must then move as they did."""
    return of_shading(bulk.mesh_of(obj), needs) or _first(
        {
            Reason.EMITS_INSTANCES: obj.particle_systems or obj.instance_type != "NONE",
            Reason.ANIMATED_MESH: bulk.mesh_of(obj).animation_data,
            Reason.DEFORMING_MODIFIER: any(
                each.show_render and nodes.kind_of(each) not in _BY_VERTEX for each in obj.modifiers
            ),
            Reason.ANIMATED_MODIFIER: animation.animates(obj, "modifiers["),
        }
    )


def for_instances(
    source: Object | None, needs: Needs, *, light_linked: bool, has_double: bool, is_rendered: bool
) -> Reason | None:
    """Whether a scatter may show levels of a mesh. `source` is the instanced object, or None for bare geometry."""
    if (reason := of_materials(needs)) or source is None:
        return reason
    return _first(
        {
            Reason.ANIMATED: versions.curves_of(source),
            Reason.LIGHT_LINKED: light_linked,
            Reason.GENERATED_COORDINATES: source.modifiers and needs.generated,
            Reason.MODIFIERS_DIFFER: is_rendered and any(map(_differs_in_render, source.modifiers)),
            Reason.LOOKS_LIKE_ANOTHER: has_double,
        }
    )


def _first(rules: dict[Reason, Any]) -> Reason | None:
    return next((reason for reason, applies in rules.items() if applies), None)


def _is_simple(mesh: Mesh) -> bool:
    return bulk.triangle_count(mesh) <= FEWEST_TRIANGLES


def _differs_in_render(modifier: Any) -> bool:
    levels = getattr(modifier, "levels", 0), getattr(modifier, "render_levels", 0)
    return modifier.show_viewport != modifier.show_render or levels[0] != levels[1]
