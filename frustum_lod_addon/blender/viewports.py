"""Read the 3D viewports that show a scene."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple, cast

import bpy
import gpu
import numpy as np
from bpy.types import Scene, ViewLayer

from ..core import CameraContext, perspective


def areas(scene: Scene | None = None) -> Iterator[tuple[bpy.types.Window, bpy.types.Area]]:
    for window in bpy.context.window_manager.windows:
        if scene is None or window.scene == scene:
            yield from ((window, area) for area in window.screen.areas if area.type == "VIEW_3D")


def spaces(scene: Scene) -> list[Any]:
    """The 3D viewports that show a scene. In the background a file has screens too, but they do not count."""
    return [] if bpy.app.background else [area.spaces.active for _, area in areas(scene)]


def ahead_of_drawing(scene: Scene) -> Iterator[tuple[Any, bpy.types.Region]]:
    """Each viewport and region, with the matrices that it will next be drawn with."""
    try:
        # From the closing of any window until the next draw there is no graphics context, and `update` would crash.
        gpu.types.GPUFrameBuffer()
    except RuntimeError:
        return
    for space, region in _views(scene):
        region.data.update()
        yield space, region


def _views(scene: Scene) -> Iterator[tuple[Any, bpy.types.Region]]:
    """Each viewport with its region, or with all four of a quad view."""
    for _, area in areas(scene):
        yield from ((area.spaces.active, each) for each in area.regions if each.type == "WINDOW" and each.width > 1)


def redraw() -> None:
    for _, area in areas():
        area.tag_redraw()


def redraw_sidebars() -> None:
    for region in (region for _, area in areas() for region in area.regions if region.type == "UI"):
        region.tag_redraw()


def scene_of(view_layer: ViewLayer) -> Scene:
    return cast(Scene, view_layer.id_data)


def sync(view_layer: ViewLayer) -> None:
    """Bring a view layer's list of objects up to date, evaluating nothing. Until then it has None for deleted ones."""
    _ = view_layer.objects.active


def view_layer_of(scene: Scene) -> ViewLayer:
    current = bpy.context.view_layer
    if current and bpy.context.scene == scene:
        return current
    return next((window.view_layer for window, _ in areas(scene)), scene.view_layers[0])


def from_viewports(scene: Scene) -> CameraContext | None:
    """One context for all that any viewport shows, quad views too. The largest leads."""
    if bpy.app.background:
        return None
    # The matrices are all zero until the region is first drawn.
    eyes = [from_region(region, space) for space, region in _views(scene) if region.data.window_matrix[0][0]]
    if not eyes:
        return None
    return replace(max(eyes, key=lambda eye: eye.width * eye.height), eyes=tuple(eyes))


class Modes(NamedTuple):
    """What any of a scene's viewports shows."""

    materials: bool = False  # their nodes, and the ray settings of objects
    shadows: bool = False  # or reflections: what is off screen can change the picture
    full_render: bool = False  # Cycles or another engine, which starts again at every change
    wires: bool = False
    names: bool = False  # as random colours, or through Cryptomatte
    attributes: bool = True  # UVs or colours. With no viewport, there is no telling
    solid_images: bool = False  # Solid shading lays a material's image out by the UV map as it is
    solid_attributes: bool = False  # it shows those, or colours
    solid_shadows: bool = False


def modes(scene: Scene) -> Modes:
    return Modes(*map(any, zip(*(_modes_of(space, scene) for space in spaces(scene)), strict=True)))


def _modes_of(space: Any, scene: Scene) -> Modes:
    shading, kind, engine = space.shading, space.shading.type, str(scene.render.engine)
    if kind == "RENDERED" and engine == "BLENDER_WORKBENCH":
        shading, kind = scene.display.shading, "SOLID"
    wires = kind == "WIREFRAME" or (space.overlay.show_overlays and space.overlay.show_wireframes)
    if kind in ("SOLID", "WIREFRAME"):
        is_solid = kind == "SOLID"
        colours = shading.color_type
        shadows, images = is_solid and shading.show_shadows, is_solid and colours == "TEXTURE"
        attributes = images or colours == "VERTEX"
        return Modes(False, shadows, False, wires, colours == "RANDOM", attributes, images, attributes, shadows)
    layer = view_layer_of(scene)
    names = shading.use_compositor != "DISABLED" or shading.render_pass.startswith("Crypto")
    names &= any(getattr(layer, f"use_pass_cryptomatte_{kind}") for kind in ("object", "asset", "material"))
    # Material Preview casts shadows even with its own lighting.
    return Modes(True, True, kind == "RENDERED" and not engine.startswith("BLENDER_EEVEE"), wires, names)


def are_all_plain_solid(scene: Scene) -> bool:
    found = [space.shading for space in spaces(scene)]
    return bool(found) and all(each.type == "SOLID" and not (each.show_xray or each.show_shadows) for each in found)


def shows_hidden_things(scene: Scene) -> bool:
    """Whether some viewport may show what lies behind an opaque surface."""
    return any(
        space.shading.type == "WIREFRAME"
        or (space.shading.type == "SOLID" and (space.shading.show_xray or space.shading.show_backface_culling))
        or space.local_view
        or space.use_local_collections
        or not (space.show_object_viewport_mesh and space.show_object_viewport_empty)
        or any(view.use_clip_planes for view in (space.region_3d, *space.region_quadviews))
        for space in spaces(scene)
    )


@cache
def draws_in_software() -> bool:
    """In the background there is no device to ask."""
    return bpy.app.background or gpu.platform.device_type_get() == "SOFTWARE"


def from_region(region: bpy.types.Region, space: Any) -> CameraContext:
    view: Any = region.data
    projection = np.array(view.window_matrix, dtype=np.float64)
    through_camera = view.view_perspective == "CAMERA" and space.camera and space.camera.type == "CAMERA"
    clip = space.camera.data if through_camera else space
    if view.is_perspective and clip.clip_start < clip.clip_end:
        # In float32 a distant far plane is lost to rounding.
        projection[2] = perspective(-1, 1, -1, 1, clip.clip_start, clip.clip_end)[2]
    return CameraContext.from_matrices(view.view_matrix, projection, region.width, region.height)
