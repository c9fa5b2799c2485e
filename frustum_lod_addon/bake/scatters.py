"""Bring the instance modifiers up to date before a bake."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from bpy.types import Depsgraph, Scene

from ..blender import files, instances, measure, stored, viewports
from ..blender.relations import Relations
from ..blender.settings import settings_of
from ..core import InputError
from ..jobs.progress import Progress, run_to_end
from ..levels.reasons import Reason, in_words
from ..scatters import group, home, modifiers, ownership


def prepared(scene: Scene, source: files.Source, path: Path, notes: list[str], progress: Progress) -> files.Source:
    """Renew the modifiers, and return the file to bake from: a copy at `path` if the scene has any."""
    if not (objects := list(filter(stored.is_local, ownership.objects_in(scene.objects)))):
        return source
    relations, skipped = Relations(), dict[str, Reason]()
    # These would take their levels from a place where they are not drawn.
    unwanted = [obj for obj in objects if home.is_shown_elsewhere(obj, relations)]
    modifiers.remove(unwanted)
    for obj in (obj for obj in objects if obj not in unwanted):
        try:
            run_to_end(modifiers.add([obj], viewports.view_layer_of(scene), skipped, progress))
        except InputError as error:
            notes.append(f"The levels of a scatter were not renewed: {error}")
        for tree in ownership.groups_of(obj):
            tree.nodes[group.REMOVE_OFF_SCREEN].boolean = settings_of(scene).remove_off_screen
    notes += [f'Instances of "{name}" have no levels: {why}' for name, why in in_words(skipped).items()]
    files.save_copy(path)
    return replace(source, path=path, paint=None)


def count(scene: Scene, depsgraph: Depsgraph) -> Counter[str]:
    """The instances that the modifiers give, and their triangles."""
    found = instances.generated_by(set(ownership.objects_in(scene.objects)), depsgraph)
    triangles = [measure.counts_of(each.object.data)[measure.TRIANGLES] for _, each in found]
    return Counter(count=len(triangles), triangles=sum(triangles))
