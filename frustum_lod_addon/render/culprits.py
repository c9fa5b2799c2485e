"""Which objects are behind the errors of a frame, and what to do about them. It is the blame that the bake uses."""

from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ..blender import files, still_frame
from ..core.blame import Blame, Footprints
from ..core.difference import Estimate, regions
from ..scatters import ownership
from . import survey

_MOST_NAMED = 5
_LEAST_SHARE = 0.05
# Where a removed object and a changed one both show, the first is this much likelier to be the cause.
_REMOVED_ODDS = 100

_ADVICE = {
    "removed": "It shows from off screen: switch off Remove Off Screen, or set it to Always Keep",
    "instances": "Lower Render Pixel Error on the scatter's modifier",
    "dropped": "Instances off screen were dropped: switch off Remove Off Screen, or raise Drop Beyond on its modifier",
    "textures": "Its images are smaller: lower Render Pixel Error, or set it to Always Keep",
    "meshes": "Lower Render Pixel Error, or set it to Always Keep",
}


def find(source: files.Source, frame: int, errors: list[Any], entry: Any, folder: Path) -> list[dict[str, Any]]:
    """For the worst few: the `name`, its `share` of the error, and `advice`. `errors` is an `Estimate`, as lists."""
    scene, kinds = source.open(), dict[str, str]()
    for obj in ownership.objects_in(scene.objects):
        kinds[obj.name_full] = "dropped"
        for group in ownership.groups_of(obj):
            ownership.bypass(group)
    for change in reversed(entry["changes"]):
        kinds |= dict.fromkeys(change["objects"], change["kind"] if change["kind"] in _ADVICE else "meshes")
    kinds |= dict.fromkeys(entry["removed"], "removed")
    # An edit of other scenes may have no camera of its own.
    if not (scene.camera and (objects := [obj for obj in bpy.data.objects if obj.name_full in kinds])):
        return []
    with survey.set_up(scene) as grid, still_frame.held(scene, frame):
        seen = survey.Survey(scene, objects, grid, folder)
        found, is_seen = [seen.direct(seen.rows)], np.isin(np.arange(len(objects)), seen.rows)
        for rows in (np.flatnonzero(~is_seen), np.flatnonzero(is_seen)):
            own = seen.indirect([[objects[row]] for row in rows], not is_seen[rows].any())[0]
            found.append(Footprints(own.spots, rows[own.things], own.weights))
    measured = Estimate(*(np.array(each)[None] for each in errors))
    blame = Blame(Footprints.joined(found), len(objects), measured.values.shape)
    losses = 1e-4 * np.array([_REMOVED_ODDS if kinds[obj.name_full] == "removed" else 1 for obj in objects])
    blame.learn(losses, measured)
    # Only the regions that are truly off count.
    is_worst = (worst := regions(measured.values)) >= worst.max() / 4
    shares = losses * blame.costs(regions(np.pad(is_worst * 1.0, ((0, 0), (1, 1), (1, 1)))) > 0)
    shares /= shares.sum()
    return [
        {"name": objects[row].name_full, "share": float(shares[row]), "advice": _ADVICE[kinds[objects[row].name_full]]}
        for row in np.argsort(-shares)[:_MOST_NAMED]
        if shares[row] >= _LEAST_SHARE
    ]
