"""Which prototypes may have levels, and their chains."""

from collections import Counter
from collections.abc import Generator
from functools import cache
from typing import Any

import bpy

from .. import compat
from ..levels import chains, fingerprint, generating, shading
from ..levels.bench import Bench
from .finding import Leaf, Prototype

# The levels of a prototype take a few nodes for each part.
_MOST_PARTS = 32


class Leveller:
    def __init__(self, used: set[Any], depsgraph: Any, bench: Bench) -> None:
        """`used` is every block that the scatter depends on."""
        self._depsgraph, self._bench, self._needs = depsgraph, bench, cache(shading.of)
        objects: list[Any] = [block for block in used if isinstance(block, bpy.types.Object) and block.type == "MESH"]
        meshes = {obj: generating.mesh_of(obj, depsgraph) for obj in objects}
        self._keys = {obj: fingerprint.of(mesh) for obj, mesh in meshes.items() if mesh}
        self._alike = Counter((key, tuple(obj.data.materials)) for obj, key in self._keys.items())
        groups = [block for block in used if isinstance(block, bpy.types.Collection)]
        members = [each for group in groups for each in (*group.objects, *group.children)]
        self._half_hidden = any(each.hide_render != each.hide_viewport for each in members)
        links = [obj.light_linking for obj in bpy.data.objects]
        lit = {group for each in links for group in (each.receiver_collection, each.blocker_collection) if group}
        self._light_linked = {obj for group in lit for obj in group.all_objects}
        self.chains: dict[Any, chains.Chain] = {}  # by a leaf's mesh

    def objection(self, prototype: Prototype) -> str:
        """Empty if there is none."""
        leaves = prototype.leaves
        paths = {leaf.path for leaf in leaves}
        holders = {leaf.path[:-1] for leaf in leaves if leaf.source is None}
        tangled = len(paths) < len(leaves) or any(
            leaf.path[:depth] in paths or (leaf.path[:depth] in holders and (leaf.source or depth < len(leaf.path) - 1))
            for leaf in leaves
            for depth in range(len(leaf.path))
        )
        if tangled or len(leaves) > _MOST_PARTS or any(map(_is_other_geometry, leaves)):
            return "it has instances of its own, or is not a mesh"
        if self._half_hidden and any(leaf.source and leaf.path for leaf in leaves):
            return "its collection differs between viewport and render"
        return next(filter(None, map(self._objection_to, leaves)), "")

    def generate(self, prototypes: list[Prototype], owner: Any) -> Generator[tuple[float, str], None, None]:
        """The chains are kept on `owner`, so they go when it does."""
        leaves = [leaf for prototype in prototypes for leaf in prototype.leaves if leaf.mesh]
        keys = {leaf.mesh: fingerprint.of(leaf.mesh) for leaf in leaves}
        # An object brings the levels that the user has made for it.
        objects = {key: obj for obj, key in self._keys.items() if not obj.modifiers}
        holders = [objects.get(key) or self._bench.holder(mesh) for mesh, key in keys.items()]
        yield from generating.generate(holders, self._depsgraph, {}, owner)
        catalogue = chains.Catalogue()
        for leaf in leaves:
            if chain := catalogue.get(keys[leaf.mesh]):
                radiant = any(self._needs(each).radiant for each in leaf.mesh.materials if each)
                self.chains[leaf.mesh] = chain.keeping_area(leaf.mesh) if radiant else chain

    def _objection_to(self, leaf: Leaf) -> str:
        source = leaf.source
        needs = [self._needs(each) for each in leaf.mesh.materials if each] if leaf.mesh else []
        if why := next((each.objection for each in needs if each.objection), ""):
            return why
        if not (source and leaf.mesh):
            return ""
        reasons = {
            "it is animated": compat.curves_of(source),
            "light linking names it": source in self._light_linked,
            "it has modifiers, and its material uses generated coordinates": source.modifiers
            and any(each.generated for each in needs),
            "its modifiers differ between viewport and render": any(map(_differs_in_render, source.modifiers)),
            "another object in the scatter has the same mesh": source.type == "MESH"
            and self._alike[self._keys.get(source), tuple(source.data.materials)] > 1,
        }
        return next((why for why, holds in reasons.items() if holds), "")


def _is_other_geometry(leaf: Leaf) -> bool:
    if leaf.mesh:
        return bool(leaf.source) and leaf.source.type != "MESH"
    return leaf.source is None or leaf.source.type not in ("LIGHT", "EMPTY")


def _differs_in_render(modifier: Any) -> bool:
    levels = getattr(modifier, "levels", 0), getattr(modifier, "render_levels", 0)
    return modifier.show_viewport != modifier.show_render or levels[0] != levels[1]
