"""Who uses whom in the file."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

import bpy
from bpy.types import ID, Scene

from . import stored


def reached(roots: Iterable[Any], next_of: Callable[[Any], Iterable[Any]]) -> Iterator[Any]:
    """The roots, and all that `next_of` leads to from any of those. Each comes once, and the nearest first."""
    found = list(known := dict.fromkeys(roots))
    for each in found:
        yield each
        for new in next_of(each):
            if new not in known:
                known[new] = None
                found.append(new)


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
        uses = self._uses
        return set(reached(roots, lambda user: (b for b in uses[user] if not (isinstance(b, Scene) or b in avoiding))))

    def other_scenes(self, scene: Scene) -> set[Any]:
        """The scenes that this one uses, as in its compositor or sequencer, but for its background sets."""
        used = reached([scene], self._uses.__getitem__)
        return {block for block in used if isinstance(block, Scene)} - own_scenes(scene)

    def linked_users(self, block: ID) -> set[Any]:
        """What has to become local, for a change to this block to be saved."""
        users = reached([block], lambda each: () if stored.is_local(each) else self.users.get(each, ()))
        return {each for each in users if not stored.is_local(each)}


def light_linked() -> set[Any]:
    """The objects that some lamp or glowing mesh singles out, to light them or to be blocked by them."""
    links = (obj.light_linking for obj in bpy.data.objects)
    groups = {group for each in links for group in (each.receiver_collection, each.blocker_collection) if group}
    return {obj for group in groups for obj in group.all_objects}
