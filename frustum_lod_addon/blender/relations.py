"""Who uses whom in the file."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any

import bpy
from bpy.types import ID, Scene

from . import stored


def own_scenes(scene: Scene) -> set[Any]:
    return {scene} | own_scenes(scene.background_set) if scene else set()


class Relations:
    def __init__(self) -> None:
        self.users: dict[Any, set[Any]] = bpy.data.user_map()
        self._uses = defaultdict(list)
        for block, users in self.users.items():
            for user in users:
                self._uses[user].append(block)

    def reached_from(self, roots: Iterable[Any], avoiding: Collection[Any] = ()) -> set[Any]:
        """The roots and all that they use, short of other scenes."""
        found = set(roots)
        pending = list(found)
        while pending:
            new = [b for b in self._uses[pending.pop()] if b not in found and not isinstance(b, Scene)]
            new = [block for block in new if block not in avoiding]
            found.update(new)
            pending += new
        return found

    def other_scenes(self, scene: Scene) -> set[Any]:
        """The scenes that this one uses, as in its compositor or sequencer, but for its background sets."""
        found, own = {scene}, own_scenes(scene)
        while True:
            used = (other for block in self.reached_from(found) for other in self._uses[block])
            if not (new := {other for other in used if isinstance(other, Scene)} - found):
                return found - own
            found |= new

    def linked_users(self, block: ID) -> set[Any]:
        """What has to become local, for a change to this block to be saved."""
        found: set[Any] = set()
        pending = [block]
        while pending:
            if (each := pending.pop()) not in found and not stored.is_local(each):
                found.add(each)
                pending += self.users.get(each, ())
        return found


def light_linked() -> set[Any]:
    """The objects that some lamp or glowing mesh singles out, to light them or to be blocked by them."""
    links = (obj.light_linking for obj in bpy.data.objects)
    groups = {group for each in links for group in (each.receiver_collection, each.blocker_collection) if group}
    return {obj for group in groups for obj in group.all_objects}
