"""Frustum LOD: Blender pays only for what the camera can see.

Blender is imported on `register()`, not here, so that `core` works without it.
"""


def register() -> None:
    """Add the settings, operators, panels and handlers to Blender. A second call does nothing."""
    from .ui import registration

    registration.register()


def unregister() -> None:
    """Stop Live, restore every scene, and remove what `register` added."""
    from .ui import registration

    registration.unregister()
