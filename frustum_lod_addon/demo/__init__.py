"""The demo: make a scene, cull it, and draw what happened."""

from pathlib import Path

from .. import api
from ..blender import files
from . import picture, valley


def run(folder: Path) -> str:
    folder.mkdir(parents=True, exist_ok=True)
    blend, image = folder / "demo.blend", folder / "demo.png"
    scene = valley.build(folder)
    report = api.apply(scene)
    files.save_copy(blend)
    picture.render(scene, report, image)
    return f"{report}\n\nScene:   {blend}\nPicture: {image}"
