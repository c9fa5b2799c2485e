"""Image files of each depth and kind."""

import bpy
import numpy as np

SIDE = 512


def painted(folder, kind="colour"):
    """Broad waves under faint noise."""
    y, x = np.indices((SIDE, SIDE, 1))[:2] / SIDE * 2 * np.pi
    pixels = 0.5 + 0.4 * np.sin(x + np.arange(4)) * np.cos(y) + np.random.default_rng(0).uniform(-0.02, 0.02, x.shape)
    if kind != "cut-out":
        pixels[..., 3] = 1
    image = bpy.data.images.new("New", SIDE, SIDE, alpha=True, float_buffer=kind in ("float", "16 bits"))
    image.pixels.foreach_set(pixels.astype(np.float32).ravel())
    image.file_format = "OPEN_EXR" if kind == "float" else "PNG"
    path = folder / f"{kind}.{'exr' if kind == 'float' else 'png'}"
    image.save(filepath=str(path))
    bpy.data.images.remove(image)
    image = bpy.data.images.load(str(path))
    if kind == "data":
        image.colorspace_settings.name = "Non-Color"
    if kind == "packed":
        image.pack()
        path.unlink()
    return image
