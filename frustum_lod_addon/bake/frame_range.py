"""Give a bake its own frames, without changing what follows the source's."""

import re
from typing import Any

from ..blender import drivers
from .open_copy import OpenCopy

# By the path of each property that stands in for one.
STANDING_FOR = {f'["source_{name}"]': name for name in ("frame_start", "frame_end", "frame_step")}
_IN_PYTHON = re.compile(r"(?<![\w.])(?:depsgraph|bpy\.context)\.scene\.(frame_(?:start|end|step))\b")


def narrow(copy: OpenCopy, frames: range) -> None:
    """A driver that reads the range, as a turntable's may, gets the source's values in its place."""
    if blocks := [
        block for block, each in drivers.every() if _targets(each, copy) or _IN_PYTHON.search(each.expression)
    ]:
        copy.make_local(blocks)
        for _, driver in drivers.every():
            for target in _targets(driver, copy):
                name = target.data_path
                copy.scene[f"source_{name}"], target.data_path = getattr(copy.scene, name), f'["source_{name}"]'
            if _IN_PYTHON.search(driver.expression):
                driver.expression = _IN_PYTHON.sub(lambda found: str(getattr(copy.scene, found[1])), driver.expression)
    copy.scene.frame_start, copy.scene.frame_end, copy.scene.frame_step = frames[0], frames[-1], frames.step
    if copy.scene.frame_current not in frames:
        copy.scene.frame_current = frames[0]


def _targets(driver: Any, copy: OpenCopy) -> list[Any]:
    found = (each.targets[0] for each in drivers.reading(driver, copy.scene))
    return [each for each in found if each.data_path in STANDING_FOR.values()]
