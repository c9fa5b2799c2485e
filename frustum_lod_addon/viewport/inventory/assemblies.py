"""What a collection instance or an emitter places: which objects, and where in its own space."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from bpy.types import Collection, Depsgraph, Object

from ...blender import instances, nodes
from ...core.arrays import Array
from ...levels.reasons import Reason

MOST_PARTS = 200_000
_DEEPEST = 8  # Blender's own limit
_IDENTITY = np.identity(4)[None]
Placed = tuple[Array, Array]  # the number of each part's source, and its matrix


@dataclass(frozen=True, eq=False)
class Assembly:
    outline: list[tuple[Any, ...]]  # if that is the same, then so are the parts
    depends_on: frozenset[int]  # the session uids of collections, objects and meshes
    problem: Reason | None = None  # why it has no parts
    sources: list[Object] = field(default_factory=list)
    numbers: Array = field(default_factory=lambda: np.empty(0, np.int64))
    matrices: Array = field(default_factory=lambda: np.empty((0, 4, 4)))
    compound: frozenset[Object] = frozenset()  # the sources that may draw more than their own mesh


@dataclass
class _Listing:
    """What the depsgraph says of one owner's instances."""

    objects: Counter[Object] = field(default_factory=Counter)
    generators: set[Object] = field(default_factory=set)  # their nodes or curves give geometry of its own
    emitted: dict[Object, list[Any]] = field(default_factory=lambda: defaultdict(list))  # world matrices


class _NoParts(Exception):
    """Its argument is the `Reason`."""


def read(owners: list[Object], depsgraph: Depsgraph) -> list[Assembly]:
    """They must be visible: Blender lists no instances for a hidden object."""
    used = {owner: _used_by(owner) for owner in owners}
    # Only the depsgraph knows where particles are, and what nodes give.
    listings = _list({o for o in owners if o.type != "EMPTY" or any(map(_has_nodes, used[o]))}, depsgraph)
    found = []
    for owner in owners:
        blocks = (*used[owner], *(block.data for block in used[owner] if getattr(block, "data", None)))
        blank = Assembly(outline_of(owner, depsgraph), frozenset(block.session_uid for block in blocks))
        try:
            found.append(_Reader(depsgraph).fill(blank, owner, used[owner], listings.get(owner)))
        except _NoParts as refusal:
            found.append(replace(blank, problem=refusal.args[0]))
    return found


def outline_of(owner: Object, depsgraph: Depsgraph) -> list[tuple[Any, ...]]:
    return [
        (block.session_uid, block.instance_offset[:], [obj.session_uid for obj in _shown_in(block)])
        if isinstance(block, Collection)
        else (
            block.session_uid,
            block.evaluated_get(depsgraph).matrix_world.copy(),
            block.data and block.data.session_uid,
        )
        for block in _used_by(owner)
    ]


def _used_by(owner: Object) -> list[Any]:
    """The collections and objects that it places, however deeply. Those that are switched off count too."""
    found = [*instances.sources_of(owner), *(owner.children if owner.instance_type in ("VERTS", "FACES") else ())]
    known = set(found)
    for block in found:
        inner = (*block.children, *block.objects) if isinstance(block, Collection) else instances.sources_of(block)
        found += (new := [each for each in dict.fromkeys(inner) if each not in known])
        known.update(new)
    return found


def _shown_in(collection: Any) -> list[Object]:
    if collection.hide_viewport:
        return []
    inner = (obj for child in collection.children for obj in _shown_in(child))
    return list(dict.fromkeys([*(obj for obj in collection.objects if not obj.hide_viewport), *inner]))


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
        if (
            owner in depths
            and each.persistent_id[depths[owner]] == instances.NO_ID
            and len(listing.emitted[source]) <= MOST_PARTS
        ):
            listing.emitted[source].append(each.matrix_world.copy())
    return found


class _Reader:
    def __init__(self, depsgraph: Depsgraph) -> None:
        self._depsgraph = depsgraph
        self._sources: dict[Object, int] = {}
        self._collections: dict[Collection, Placed] = {}

    def fill(self, blank: Assembly, owner: Object, used: list[Any], listing: _Listing | None) -> Assembly:
        objects = [block for block in used if isinstance(block, Object)]
        # These change how other objects are drawn.
        if any(obj.type == "META" or obj.instance_type in ("VERTS", "FACES") for obj in objects):
            raise _NoParts(Reason.CANNOT_SEPARATE)
        is_emitter = owner.type != "EMPTY"
        numbers, matrices = self._emitted(owner, objects, listing) if is_emitter else self._placed_by(owner, 0)
        sources = list(self._sources)
        compound = {obj for obj in sources if obj.type != "MESH" or obj.particle_systems}
        if listing:
            compound |= listing.generators
            expected = Counter(dict(zip(sources, np.bincount(numbers, minlength=len(sources)).tolist(), strict=True)))
            # Blender lists a curve only as the mesh that it gives.
            if listing.objects - expected:
                compound.update(filter(_has_nodes, sources))
                if is_emitter and _has_nodes(owner):
                    raise _NoParts(Reason.CANNOT_SEPARATE)
        return replace(blank, sources=sources, numbers=numbers, matrices=matrices, compound=frozenset(compound))

    def _emitted(self, owner: Object, objects: list[Object], listing: Any) -> Placed:
        world = np.array(owner.evaluated_get(self._depsgraph).matrix_world, np.float64)
        # Blender does not list such sources themselves, so nothing tells where they are.
        unlisted = any(
            (o.is_instancer and not o.show_instancer_for_viewport) or o in listing.generators for o in objects
        )
        is_mixed = owner in listing.generators or (owner.particle_systems and owner.instance_type != "NONE")
        has_own_look = any(slot.link == "OBJECT" for slot in owner.material_slots)
        if unlisted or is_mixed or has_own_look or not (instances.places_objects(owner) and np.linalg.det(world)):
            raise _NoParts(Reason.CANNOT_SEPARATE)
        to_local = np.linalg.inv(world)
        return _joined([_repeated(self._placed_by(o, 1), to_local @ np.array(at)) for o, at in listing.emitted.items()])

    def _placed_by(self, obj: Object, depth: int) -> Placed:
        """The object itself, or what it instances."""
        found = []
        if obj.data is not None:
            found.append((np.array([self._sources.setdefault(obj, len(self._sources))]), _IDENTITY))
        if collection := instances.collection_of(obj):
            if depth >= _DEEPEST - 1 or obj.data is not None:
                raise _NoParts(Reason.CANNOT_SEPARATE)
            if collection not in self._collections:
                members = [
                    (self._placed_by(each, depth + 1), self._place(each, collection)) for each in _shown_in(collection)
                ]
                self._collections[collection] = _joined([_repeated(*member) for member in members])
            found.append(self._collections[collection])
        return _joined(found)

    def _place(self, member: Object, collection: Collection) -> Array:
        matrix = np.array(member.evaluated_get(self._depsgraph).matrix_world, np.float64)
        matrix[:3, 3] -= np.array(collection.instance_offset)
        return matrix[None]


def _repeated(placed: Placed, places: Array) -> Placed:
    if len(places) * len(placed[0]) > MOST_PARTS:
        raise _NoParts(Reason.TOO_MANY_PARTS)
    return np.tile(placed[0], len(places)), (places[:, None] @ placed[1]).reshape(-1, 4, 4)


def _joined(pieces: list[Placed]) -> Placed:
    if sum(len(numbers) for numbers, _ in pieces) > MOST_PARTS:
        raise _NoParts(Reason.TOO_MANY_PARTS)
    numbers, matrices = zip((np.empty(0, np.int64), _IDENTITY[:0]), *pieces, strict=True)
    return np.concatenate(numbers), np.concatenate(matrices)
