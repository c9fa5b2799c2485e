"""Read a scene's camera as Blender renders it."""

import math
from dataclasses import replace
from typing import Any

import bpy
import numpy as np
from bpy.types import Depsgraph, Object, Scene

from ..core import CameraContext, InputError, orthographic, perspective
from ..core.arrays import Array


def active_camera(scene: Scene) -> Object | None:
    """The camera of this frame. Markers outrank `scene.camera`, which follows them only when the frame changes."""
    markers = [m for m in scene.timeline_markers if m.camera and not m.camera.hide_render]
    if not markers:
        return scene.camera
    passed = [m for m in markers if m.frame <= int(scene.frame_current_final)]
    return (max(passed, key=lambda m: m.frame) if passed else min(markers, key=lambda m: m.frame)).camera


def from_scene(scene: Scene, depsgraph: Depsgraph, camera: Any = None) -> CameraContext:
    camera = camera or active_camera(scene)
    if camera is None:
        raise InputError(f'Scene "{scene.name}" has no camera: add one, or choose it in the Scene properties')
    if camera.type != "CAMERA":
        raise InputError(f'The active camera of scene "{scene.name}", "{camera.name}", is not a camera object')
    render = scene.render
    evaluated = camera.evaluated_get(depsgraph)
    context = _eye(evaluated, render)
    if not render.use_multiview or context.panoramic:
        return context
    if render.views_format == "STEREO_3D":
        eyes = [_eye(evaluated, render, side) for side in (-1, 1)]
    else:
        eyes = [_eye(other.evaluated_get(depsgraph), render) for other in _view_cameras(scene, camera)]
    return next((eye for eye in eyes if eye.panoramic), replace(context, eyes=tuple(eyes)))


def _view_cameras(scene: Scene, camera: Object) -> list[Object]:
    """Multi-view finds each view's camera by swapping the suffix of the active one's name."""
    suffixes = [view.camera_suffix for view in scene.render.views]
    own = max((suffix for suffix in suffixes if camera.name.endswith(suffix)), key=len, default="")
    names = [camera.name.removesuffix(own) + view.camera_suffix for view in scene.render.views if view.use]
    found = [scene.objects.get(name, camera) for name in names]
    return [other for other in found if other.type == "CAMERA"] or [camera]


def _eye(camera: Object, render: bpy.types.RenderSettings, side: int = 0) -> CameraContext:
    """One eye's view. `side` is -1 for the left eye, 1 for the right, and 0 for the camera itself."""
    lens: Any = camera.data
    width, height = (
        max(1, pixels * render.resolution_percentage // 100) for pixels in (render.resolution_x, render.resolution_y)
    )
    world = np.array(camera.matrix_world, dtype=np.float64)
    if not np.isfinite(world).all() or np.linalg.det(world) == 0:
        raise InputError(f'Camera "{camera.name}" has a scale of zero, or a transform that is not finite')
    if lens.clip_start >= lens.clip_end:
        raise InputError(f'Camera "{camera.name}" sees nothing: its Clip End is not beyond its Clip Start')
    # Blender ignores a camera's scale.
    world[:3, :3] /= np.linalg.norm(world[:3, :3], axis=0)
    if lens.type not in ("PERSP", "ORTHO"):
        return _panorama(np.linalg.inv(world), lens, width, height)
    offset, shift = _stereo_offset(lens, side)
    projection = _projection(lens, (width * render.pixel_aspect_x) / (height * render.pixel_aspect_y), shift)
    return CameraContext.from_matrices(np.linalg.inv(world @ offset), projection, width, height)


def _projection(lens: Any, aspect: float, stereo_shift: float) -> Array:
    """The projection matrix. Blender's own is float32, and misplaces a distant far plane."""
    vertical = lens.sensor_fit == "VERTICAL" or (lens.sensor_fit == "AUTO" and aspect < 1)
    sensor = lens.sensor_height if lens.sensor_fit == "VERTICAL" else lens.sensor_width
    span = lens.ortho_scale if lens.type == "ORTHO" else sensor * lens.clip_start / lens.lens
    half_x, half_y = (span * aspect / 2, span / 2) if vertical else (span / 2, span / aspect / 2)
    x, y = (lens.shift_x + stereo_shift) * span, lens.shift_y * span
    make = orthographic if lens.type == "ORTHO" else perspective
    return make(x - half_x, x + half_x, y - half_y, y + half_y, lens.clip_start, lens.clip_end)


def _stereo_offset(lens: Any, side: int) -> tuple[Array, float]:
    """An eye's transform relative to the camera, and the lens shift that it adds."""
    stereo = lens.stereo
    share = (side - {"LEFT": -1, "CENTER": 0, "RIGHT": 1}[stereo.pivot]) / 2 if side else 0.0
    sideways = share * stereo.interocular_distance
    offset = np.identity(4)
    offset[0, 3] = sideways
    if stereo.convergence_mode == "OFFAXIS":
        return offset, -sideways * lens.lens / (lens.sensor_width * stereo.convergence_distance)
    if stereo.convergence_mode == "TOE" and share:
        half_angle = math.atan(stereo.interocular_distance / 2 / stereo.convergence_distance)
        cos, sin = math.cos(2 * share * half_angle), math.sin(2 * share * half_angle)
        offset[:3, :3] = np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])
        if stereo.pivot != "CENTER":
            offset[:3, 3] = sideways * np.array([math.cos(half_angle), 0, -share * math.sin(half_angle)])
    return offset, 0.0


def _panorama(view: Array, lens: Any, width: int, height: int) -> CameraContext:
    far = lens.clip_end
    box = CameraContext.from_matrices(view, orthographic(-far, far, -far, far, -far, far), width, height)
    # Pixel density varies over a panorama. These estimates err towards more detail.
    if lens.panorama_type == "EQUIRECTANGULAR":
        spans = (lens.longitude_max - lens.longitude_min, lens.latitude_max - lens.latitude_min)
        scale = max(pixels / max(abs(span), 1e-3) for pixels, span in zip((width, height), spans, strict=True))
    elif lens.panorama_type == "FISHEYE_EQUIDISTANT":
        scale = max(width, height) / lens.fisheye_fov
    else:
        scale = max(width, height) * max(1, lens.fisheye_lens / lens.sensor_width)
    return replace(box, panoramic=True, panoramic_scale=scale)


def lens_blur(camera: Object, depsgraph: Depsgraph) -> tuple[float, float]:
    """The radius of the aperture, and the depth that is in focus. The radius is 0 without depth of field."""
    evaluated = camera.evaluated_get(depsgraph)
    lens: Any = evaluated.data
    dof = lens.dof
    if not dof.use_dof:
        return 0.0, 1.0
    focus = dof.focus_distance
    if target := dof.focus_object:
        bone = target.pose and target.pose.bones.get(dof.focus_subtarget)
        place = target.matrix_world @ bone.head if bone else target.matrix_world.translation
        world = evaluated.matrix_world
        focus = abs((place - world.translation).dot(world.col[2].xyz.normalized()))
    # As Cycles has it: an orthographic camera's aperture does not depend on its lens.
    width = (1 if lens.type == "ORTHO" else lens.lens / 1000) / max(dof.aperture_fstop, 1e-5)
    return width / 2 * max(1, 1 / dof.aperture_ratio), max(focus, 1e-5)
