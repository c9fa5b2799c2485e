"""Copies of images for Cycles' texture cache, of which a render loads only the tiles and sizes that it looks at."""

import importlib
from pathlib import Path
from typing import Any

_ALPHA = {"STRAIGHT": "straight", "PREMUL": "premultiplied", "CHANNEL_PACKED": "channel_packed", "NONE": "none"}


def can_be_used(scene: Any) -> bool:
    return scene.render.engine == "CYCLES" and getattr(scene.render, "use_texture_cache", False)


def write(path: Path, colour_space: str, alpha_mode: str, folder: Path) -> Path:
    """An image can name the result in place of its file."""
    maketx = importlib.import_module("_cycles").maketx
    return Path(maketx(str(path), colorspace=colour_space, alpha_type=_ALPHA[alpha_mode], cache_dir=str(folder)))
