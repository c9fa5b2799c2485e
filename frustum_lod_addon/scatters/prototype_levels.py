"""Which prototypes may have levels, and their chains."""

from collections import Counter
from typing import Any

import bpy
from bpy.types import Depsgraph, Object

from ..blender import bulk, relations, shading
from ..blender.scratch import Scratch
from ..blender.shading import Shading
from ..levels import chains, eligibility, fingerprint
from ..levels.reasons import Reason
from .prototypes import Leaf, Prototype
from .reading import Scatter

# The levels of a prototype take a few nodes for each part.
_MOST_PARTS = 32
# Past this many distinct prototypes, the rest are culled but get no levels.
MOST_PROTOTYPES = 200


class PrototypeLevels:
    def __init__(
        self,
        scatter: Scatter,
        depsgraph: Depsgraph,
        scratch: Scratch,
        skipped: dict[str, Reason],
        is_rendered: bool = False,
    ) -> None:
        """`skipped` gets, by prototype, why it may have none. Only the modifier's levels are rendered."""
        used, self._is_rendered = scatter.uses, is_rendered
        self._shading = Shading(shading.overrides_in(depsgraph.scene.original))
        objects: list[Any] = [block for block in used if isinstance(block, Object) and block.type == "MESH"]
        meshes = {obj: bulk.drawn_mesh(obj, depsgraph) for obj in objects}
        self._keys = {obj: fingerprint.of(mesh) for obj, mesh in meshes.items() if mesh}
        self._alike = Counter((key, tuple(obj.data.materials)) for obj, key in self._keys.items())
        groups = [block for block in used if isinstance(block, bpy.types.Collection)]
        members = [each for group in groups for each in (*group.objects, *group.children)]
        self._half_hidden = is_rendered and any(each.hide_render != each.hide_viewport for each in members)
        self._light_linked = relations.light_linked()
        self.eligible: list[Prototype] = []
        for index, prototype in enumerate(scatter.prototypes):
            if reason := Reason.TOO_MANY_PROTOTYPES if index >= MOST_PROTOTYPES else self._reason_against(prototype):
                skipped[next((leaf.source for leaf in prototype.leaves if leaf.source), scatter.obj).name] = reason
            else:
                self.eligible.append(prototype)
        leaves = (leaf for prototype in self.eligible for leaf in prototype.leaves if leaf.mesh)
        self._leaf_keys = {leaf.mesh: fingerprint.of(leaf.mesh) for leaf in leaves}
        # An object brings the levels that the user has made for it.
        plain = {key: obj for obj, key in self._keys.items() if not bulk.is_reshaped(obj)}
        self.holders = [plain.get(key) or scratch.holder(mesh) for mesh, key in self._leaf_keys.items()]

    def chains_in(self, catalogue: chains.Catalogue) -> dict[Any, chains.Chain]:
        """By a leaf's mesh."""
        found = {}
        for mesh, key in self._leaf_keys.items():
            needs, chain = self._shading.needs(mesh.materials), catalogue.get(key)
            if chain and not eligibility.for_chain(chain, mesh, needs):
                found[mesh] = chain.keeping_area(mesh) if needs.radiant else chain
        return found

    def _reason_against(self, prototype: Prototype) -> Reason | None:
        """Why the nodes cannot show levels of this prototype, or None if they can."""
        leaves = prototype.leaves
        paths = {leaf.path for leaf in leaves}
        holders = {leaf.path[:-1] for leaf in leaves if leaf.source is None}
        tangled = len(paths) < len(leaves) or any(
            leaf.path[:depth] in paths or (leaf.path[:depth] in holders and (leaf.source or depth < len(leaf.path) - 1))
            for leaf in leaves
            for depth in range(len(leaf.path))
        )
        if tangled or len(leaves) > _MOST_PARTS or any(map(_is_other_geometry, leaves)):
            return Reason.NESTED_INSTANCES
        if self._half_hidden and any(leaf.source and leaf.path for leaf in leaves):
            return Reason.COLLECTION_DIFFERS
        return next(filter(None, map(self._reason_against_mesh, leaves)), None)

    def _reason_against_mesh(self, leaf: Leaf) -> Reason | None:
        if not leaf.mesh:
            return None
        source, needs = leaf.source, self._shading.needs(leaf.mesh.materials)
        has_double = bool(source) and self._alike[self._keys.get(source), tuple(source.data.materials)] > 1
        return eligibility.for_instances(
            source,
            needs,
            light_linked=source in self._light_linked,
            has_double=has_double,
            is_rendered=self._is_rendered,
        )


def _is_other_geometry(leaf: Leaf) -> bool:
    if leaf.mesh:
        return bool(leaf.source) and leaf.source.type != "MESH"
    return leaf.source is None or leaf.source.type not in ("LIGHT", "EMPTY")
