"""What else in a render depends on an object's geometry or on its name."""

from collections import Counter
from collections.abc import Container, Iterator
from typing import Any

import bpy
from bpy.types import ID, Mesh, Object, Scene

from . import drivers, nodes, scattering, scripts
from .relations import Relations
from .settings import settings_of

_GEOMETRY = ("modifiers", "data", "dimensions", "bound_box", "vertex_groups")
_ON_GEOMETRY = {"SHRINKWRAP", "GEOMETRY_ATTRIBUTE"}  # constraints
_LINE_ART = {"LINEART", "GP_LINEART"}


class Dependencies:
    def __init__(self, scene: Scene, relations: Relations, needed: set[ID], lacks_handlers: bool) -> None:
        """`needed` is every data-block that the render uses. A handler that has not run may move any of them."""
        self.scripted = scripts.moved_by_drivers_not_run(relations, needed | {scene})
        cameras = {scene.camera, *(marker.camera for marker in scene.timeline_markers)}
        self.all_scripted = lacks_handlers or not self.scripted.isdisjoint(cameras | {scene})
        self._relations = relations
        objects = [obj for obj in bpy.data.objects if obj in needed]
        self.draws_edges = scene.render.use_freestyle or any(map(_draws_line_art, objects))
        uses = [
            (user, block)
            for block in needed
            if isinstance(block, Object | bpy.types.Collection)
            for user in relations.users.get(block, set()) & needed
        ]
        read = [block for user, block in uses if _reads(user, block)]
        for obj in objects:
            for socket in scattering.reading_sockets(obj):
                read += scattering.inputs_of(obj) if socket.is_linked else [socket.default_value]
        self.read_by_others = relations.reached_from(filter(None, read))
        scattered = [*filter(_is_template, objects), *(block for user, block in uses if _scatters(user, block))]
        self.scattered = relations.reached_from(scattered) - self.read_by_others  # those that are only instanced
        self.read_by_drivers = {block for user in needed for block in _read_by_drivers_of(user)}
        self.in_other_scenes = relations.reached_from(relations.other_scenes(scene))
        settings = settings_of(scene)
        listed = relations.reached_from(item.collection for item in settings.collections if item.collection)
        self._scope = listed if settings.scope == "COLLECTIONS" else None
        self._name_clashes = name_clashes(scene, needed)
        world = scene.rigidbody_world
        self._simulates_bodies = bool(world and world.enabled and not world.point_cache.is_baked)

    def is_in_scope(self, obj: Object) -> bool:
        return self._scope is None or obj in self._scope

    def is_simulated(self, obj: Object) -> bool:
        collides = any(modifier.type == "COLLISION" for modifier in obj.modifiers)
        return collides or (self._simulates_bodies and bool(obj.rigid_body)) or is_force(obj)

    def would_be_renamed(self, block: ID) -> bool:
        """Whether making the block local would cost it, or an object that uses it, a name that is needed."""
        return bool(self._name_clashes and self._name_clashes & self._relations.linked_users(block))


def name_clashes(scene: Scene, needed: Container[Any]) -> set[Any]:
    """The linked blocks whose names Cryptomatte needs, and which would lose them on becoming local."""
    passes = {"objects": ("object", "asset"), "materials": ("material",)}
    found = set()
    for kind, own in passes.items():
        if any(getattr(layer, f"use_pass_cryptomatte_{each}") for layer in scene.view_layers for each in own):
            blocks = [each for each in getattr(bpy.data, kind) if each.library is None or each in needed]
            names = Counter(each.name for each in blocks)
            found |= {each for each in blocks if each.library and names[each.name] > 1}
    return found


def _read_by_drivers_of(user: ID) -> Iterator[ID]:
    """The objects whose modifiers or geometry a block's drivers read, and the meshes that they read."""
    for variable in (variable for curve in drivers.curves_of(user) for variable in curve.driver.variables):
        for target in variable.targets if variable.type == "SINGLE_PROP" else ():
            if isinstance(target.id, Mesh | bpy.types.Key) or (
                isinstance(target.id, Object) and target.data_path.startswith(_GEOMETRY)
            ):
                yield target.id.user if isinstance(target.id, bpy.types.Key) else target.id


def is_force(obj: Object) -> bool:
    return bool(obj.field) and obj.field.type != "NONE"


def _draws_line_art(obj: Object) -> bool:
    return any(m.type in _LINE_ART for m in (*obj.modifiers, *getattr(obj, "grease_pencil_modifiers", ())))


def _is_template(block: ID) -> bool:
    parent = getattr(block, "parent", None)
    return bool(parent) and (parent.instance_type in ("VERTS", "FACES") or _is_template(parent))


def _scatters(user: Any, block: ID) -> bool:
    """Whether the user may show the block as instances. `scattering` says where nodes do more with it."""
    if isinstance(user, bpy.types.ParticleSettings):
        return block not in (user.collision_collection, user.effector_weights.collection)
    return isinstance(user, bpy.types.GeometryNodeTree) or (isinstance(user, Object) and bool(nodes.modifiers_of(user)))


def _reads(user: Any, block: ID) -> bool:
    """Whether the user may depend on the block's geometry, and not only on its place."""
    if not isinstance(user, Object):
        return not (isinstance(user, bpy.types.Collection | Scene | bpy.types.Camera) or _scatters(user, block))
    constraints: Any = user.constraints
    on_surface = (each for each in constraints if each.type in _ON_GEOMETRY or bool(getattr(each, "subtarget", None)))
    return (
        user.type == "ARMATURE"
        or (user.parent == block and user.parent_type != "OBJECT")
        or any(_points_to(each, block) for each in (*user.modifiers, *on_surface))
    )


def _points_to(owner: Any, block: ID) -> bool:
    """Whether a modifier or constraint points to the block. Those that keep their pointers deeper always count."""
    pointers = (each.identifier for each in owner.bl_rna.properties if each.type == "POINTER")
    deeper = owner.type in ("PARTICLE_SYSTEM", "FLUID", "DYNAMIC_PAINT")
    return deeper or any(getattr(owner, name) == block for name in pointers)
