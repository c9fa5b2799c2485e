"""What a collection instance or an emitter places: which objects, and where in its own space."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from bpy.types import Collection, Depsgraph, Object

from ...blender import instances, nodes
from ...blender.instances import Layout
from ...blender.relations import reached
from ...core.parts import IDENTITY
from ...levels.reasons import Reason

MOST_PARTS = 200_000
_DEEPEST = 7  # Blender draws no instances beyond this level


@dataclass
class Assembly:
    outline: list[tuple[Any, ...]]  # if that is the same, then so are the parts
    depends_on: frozenset[int]  # the session uids of collections, objects and meshes
    problem: Reason | None = None  # why it has no parts
    layout: Layout = field(default_factory=dict)
    compound: set[Object] = field(default_factory=set)  # the sources that may draw more than their own mesh

    @property
    def count(self) -> int:
        return sum(map(len, self.layout.values()))


@dataclass
class _Listing:
    """What the depsgraph says of one owner's instances."""

    objects: Counter[Object] = field(default_factory=Counter)
    generators: set[Object] = field(default_factory=set)  # their nodes or curves give geometry of its own
    emitted: dict[Object, list[Any]] = field(default_factory=lambda: defaultdict(list))  # world matrices


def read(owners: list[Object], depsgraph: Depsgraph) -> list[Assembly]:
    """They must be visible: Blender lists no instances for a hidden object."""
    used = {owner: _used_by(owner) for owner in owners}
    # Only the depsgraph knows where particles are, and what nodes give.
    listings = _list({o for o in owners if o.type != "EMPTY" or any(map(_has_nodes, used[o]))}, depsgraph)
    found = []
    for owner in owners:
        blocks = (*used[owner], *(block.data for block in used[owner] if getattr(block, "data", None)))
        found.append(each := Assembly(outline_of(owner, depsgraph), frozenset(block.session_uid for block in blocks)))
        objects = [block for block in used[owner] if isinstance(block, Object)]
        each.problem = _fill(each, owner, objects, listings.get(owner, _Listing()), depsgraph)
    return found


def outline_of(owner: Object, depsgraph: Depsgraph) -> list[tuple[Any, ...]]:
    return [
        (each.session_uid, each.instance_offset[:], [obj.session_uid for obj in instances.shown_in(each, depsgraph)])
        if isinstance(each, Collection)
        else (each.session_uid, each.evaluated_get(depsgraph).matrix_world.copy(), each.data and each.data.session_uid)
        for each in _used_by(owner)
    ]


def _used_by(owner: Object) -> list[Any]:
    """The collections and objects that it places, however deeply. Those that are switched off count too."""
    repeated = owner.children if owner.instance_type in ("VERTS", "FACES") else ()
    return list(reached([*instances.sources_of(owner), *repeated], instances.sources_of))


def _has_nodes(block: Any) -> bool:
    return isinstance(block, Object) and bool(nodes.modifiers_of(block))


def _list(owners: set[Object], depsgraph: Depsgraph) -> dict[Object, _Listing]:
    found = {owner: _Listing() for owner in owners}
    # A particle's id has a step for its system too.
    depths = {owner: 2 if owner.particle_systems else 1 for owner in owners if owner.type != "EMPTY"}
    for owner, each in instances.generated_by(owners, depsgraph):
        listing, evaluated, data = found[owner], each.instance_object, each.object.data
        source = evaluated.original
        if data is not None and (evaluated.data is None or data.as_pointer() != evaluated.data.as_pointer()):
            listing.generators.add(source)
            continue
        listing.objects[source] += data is not None
        is_emitted = owner in depths and each.persistent_id[depths[owner]] == instances.NO_ID
        if is_emitted and len(listing.emitted[source]) <= MOST_PARTS:
            listing.emitted[source].append(each.matrix_world.copy())
    return found


def _fill(found: Assembly, owner: Object, used: list[Object], listing: _Listing, depsgraph: Depsgraph) -> Reason | None:
    """Give an assembly its parts, or return why it can have none."""
    is_emitter, world = owner.type != "EMPTY", np.array(owner.evaluated_get(depsgraph).matrix_world, np.float64)
    # These change how other objects are drawn.
    if any(obj.type == "META" or obj.instance_type in ("VERTS", "FACES") for obj in used):
        return Reason.CANNOT_SEPARATE
    tops = {owner: IDENTITY}
    if is_emitter:
        if not (_lists_all_it_emits(owner, used, listing) and np.linalg.det(world)):
            return Reason.CANNOT_SEPARATE
        to_local = np.linalg.inv(world)
        tops = {obj: to_local @ np.array(at) for obj, at in listing.emitted.items()}
    if _is_too_deep(set(tops), _DEEPEST - is_emitter):
        return Reason.CANNOT_SEPARATE
    layout = instances.with_members(tops, depsgraph)
    layout = {obj: places for obj, places in layout.items() if obj.data is not None or _is_marker(obj)}
    if sum(map(len, layout.values())) > MOST_PARTS:
        return Reason.TOO_MANY_PARTS
    # Blender lists a curve only as the mesh that it gives.
    lists_more = bool(listing.objects - Counter({obj: len(places) for obj, places in layout.items()}))
    if any(map(instances.collection_of, layout)) or (lists_more and is_emitter and _has_nodes(owner)):
        return Reason.CANNOT_SEPARATE
    compound = {obj for obj in layout if obj.type != "MESH" or obj.particle_systems or (lists_more and _has_nodes(obj))}
    found.layout, found.compound = layout, compound | listing.generators
    return None


def _is_marker(empty: Object) -> bool:
    """Whether it was given a shape. Imported assets have hundreds of plain axes, which only hold their parts."""
    return empty.empty_display_type != "PLAIN_AXES" and not instances.collection_of(empty)


def _lists_all_it_emits(owner: Object, used: list[Object], listing: _Listing) -> bool:
    # Blender does not list such sources themselves, so nothing tells where they are.
    unlisted = any((o.is_instancer and not o.show_instancer_for_viewport) or o in listing.generators for o in used)
    is_mixed = owner in listing.generators or (owner.particle_systems and owner.instance_type != "NONE")
    has_own_look = any(slot.link == "OBJECT" for slot in owner.material_slots)
    return instances.places_objects(owner) and not (unlisted or is_mixed or has_own_look)


def _is_too_deep(objects: set[Object], levels: int) -> bool:
    for _ in range(levels):
        objects = {obj for each in set(map(instances.collection_of, objects)) if each for obj in each.all_objects}
    return any(map(instances.collection_of, objects))
