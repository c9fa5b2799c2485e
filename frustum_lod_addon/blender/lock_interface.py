"""Lock Interface, without which changing data between rendered frames can crash Blender."""

from bpy.types import Scene

from .settings import settings_of


def require(scene: Scene) -> None:
    if not scene.render.use_lock_interface:
        settings_of(scene).locked_interface = True
        scene.render.use_lock_interface = True


def release(scene: Scene) -> None:
    """Switch Lock Interface off, if we switched it on."""
    settings = settings_of(scene)
    if settings.locked_interface:
        scene.render.use_lock_interface = False
        settings.property_unset("locked_interface")
