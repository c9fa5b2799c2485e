"""Lock Interface, without which changing data between rendered frames can crash Blender."""

from typing import Any

from . import stored


def require(scene: Any) -> None:
    if not scene.render.use_lock_interface:
        stored.settings(scene).locked_interface = True
        scene.render.use_lock_interface = True


def release(scene: Any) -> None:
    """Switch it off again, if it was we who switched it on."""
    settings = stored.settings(scene)
    if settings.locked_interface:
        scene.render.use_lock_interface = False
        settings.property_unset("locked_interface")
