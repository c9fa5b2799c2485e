"""Bring the instance modifiers up to date before a bake."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from ...core import InputError
from ...jobs import Progress
from .. import compat, files, nodes, stored, viewports
from ..relations import Relations
from ..scatters import adding, roles

_ALL_OFF_SCREEN = 1e-6


def prepared(scene: Any, source: files.Source, path: Path, notes: list[str], progress: Progress) -> files.Source:
    """The source from now on: if anything has changed, it is saved to `path`."""
    objects = list(filter(stored.is_local, roles.objects_in(scene.objects)))
    if not objects:
        return source
    relations, skipped = Relations(), dict[str, str]()
    # These would take their levels from a place where they are not drawn.
    misplaced = [obj for obj in objects if adding.is_shown_elsewhere(obj, relations)]
    adding.remove(misplaced)
    for obj in (obj for obj in objects if obj not in misplaced):
        try:
            for share, doing in adding.add([obj], viewports.view_layer_of(scene), skipped):
                progress(share, doing)
        except InputError as error:
            notes.append(f"The levels of a scatter were not renewed: {error}")
        if stored.settings(scene).remove_off_screen and (modifier := nodes.modifier_of(obj, roles.GROUP)):
            compat.set_input(modifier, "Drop Beyond", _ALL_OFF_SCREEN)
    notes += [f'Instances of "{name}" have no levels: {why}' for name, why in skipped.items()]
    files.save_copy(path)
    return replace(source, path=path)
