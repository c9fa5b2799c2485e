"""The settings, on scenes and on objects."""

from collections.abc import Callable
from enum import Enum, auto
from typing import Any

import bpy
from bpy.props import (
    BoolProperty,
    CollectionProperty,
    EnumProperty,
    FloatProperty,
    FloatVectorProperty,
    IntProperty,
    IntVectorProperty,
    PointerProperty,
    StringProperty,
)
from bpy.types import Object, Scene

from ..core import InputError
from . import marks, origin, stored

# Files store the numbers of enum items, so those never change.
LINE_KINDS = [
    ("SEGMENT", "Segment", "Runs between its two points, and never grows", 1),
    ("RAY", "Ray", "Starts at its first point, and runs through the second without end", 2),
    ("LINE", "Line", "Runs through both points, without end either way", 3),
]


MAX_LINE_WIDTH = 1000


class Change(Enum):
    """What must be brought up to date after a setting has changed."""

    VIEW = auto()
    OBJECTS = auto()
    LINE = auto()
    MODIFIER_INPUTS = auto()
    PAUSE = auto()
    CLOUD = auto()
    HOOKS = auto()


# The features are built on the settings, so `events` fills this in. Each is called with the setting's owner.
reactions: dict[Change, Callable[[Any], None]] = {}


def settings_of(scene: Scene) -> Any:
    found = getattr(scene, "frustum_lod", None)
    if found is None:
        raise InputError("Frustum LOD is not registered: call frustum_lod_addon.register() first")
    return found


def check_format(scene: Scene) -> None:
    if settings_of(scene).format_version > stored.FORMAT:
        raise InputError(f'Scene "{scene.name}" was saved by a newer Frustum LOD: update the extension')


def stamp_format(scene: Scene) -> None:
    """Record our format in a scene, before storing anything in it. A scene of a later format is refused."""
    check_format(scene)
    if settings_of(scene).format_version != stored.FORMAT:
        settings_of(scene).format_version = stored.FORMAT


def _announce(change: Change) -> Callable[[Any, Any], None]:
    return lambda owner, _context: reactions[change](owner)


def _type_origin(settings: Any, text: str) -> None:
    """Blender would only print what a setter raises, so the panel shows it."""
    try:
        origin.type_in(settings.id_data, text)
        settings.property_unset("origin_problem")
    except InputError as error:
        settings.origin_problem = str(error)


class PointClass(bpy.types.PropertyGroup):
    number: IntProperty(min=0, max=255)
    show: BoolProperty(
        name="Show", description="Draw and render this class", default=True, update=_announce(Change.CLOUD)
    )


class CloudSettings(bpy.types.PropertyGroup):
    colour_by: EnumProperty(
        name="Colour By",
        description="What the points' Color attribute shows",
        items=[
            ("RGB", "RGB", "The scanned colour, or height if the file has none", 0),
            ("HEIGHT", "Height", "From blue at the lowest to orange at the highest", 1),
            ("INTENSITY", "Intensity", "The strength of the return, in grey", 2),
            ("CLASS", "Class", "A colour for each class", 3),
        ],
        update=_announce(Change.CLOUD),
    )
    point_size: FloatProperty(
        name="Point Size",
        description="At 1, points are just large enough to close a surface",
        default=1,
        min=0.01,
        soft_max=3,
        update=_announce(Change.CLOUD),
    )
    height_range: FloatVectorProperty(
        name="Range",
        description="The heights at the two ends of the ramp, in the survey's unit. Two zeros follow the points",
        size=2,
        precision=2,
        step=10,
        update=_announce(Change.CLOUD),
    )
    intensity_range: FloatVectorProperty(
        name="Range",
        description="The intensities that are black and white. Two zeros follow the points",
        size=2,
        precision=0,
        step=1000,
        update=_announce(Change.CLOUD),
    )
    classes: CollectionProperty(type=PointClass)
    crop: PointerProperty(
        name="Crop",
        description="Keep only the points within this object's box",
        type=Object,
        poll=lambda _, obj: not marks.is_cloud(obj),
        update=_announce(Change.CLOUD),
    )


class ScopeItem(bpy.types.PropertyGroup):
    collection: PointerProperty(
        name="Collection",
        description="Cull and tag the objects in this collection and in its children",
        type=bpy.types.Collection,
        update=_announce(Change.OBJECTS),
    )


class Settings(bpy.types.PropertyGroup):
    format_version: IntProperty(options={"HIDDEN"})
    locked_interface: BoolProperty(options={"HIDDEN"})
    saved_live: BoolProperty(options={"HIDDEN"})

    source: EnumProperty(
        name="Follow",
        description="The view that decides what the viewport draws. Renders always use the scene camera",
        items=[
            ("CAMERA", "Camera", "Keep what the scene's active camera sees", "CAMERA_DATA", 0),
            ("VIEWPORT", "Viewport", "Keep what any 3D viewport shows", "VIEW3D", 1),
        ],
        update=_announce(Change.MODIFIER_INPUTS),
    )
    scope: EnumProperty(
        name="Scope",
        description="The objects to cull and tag",
        items=[
            ("SCENE", "Scene", "Every object with geometry", 0),
            ("COLLECTIONS", "Collections", "Only the objects in the listed collections", 1),
        ],
        update=_announce(Change.OBJECTS),
    )
    collections: CollectionProperty(type=ScopeItem)
    margin: FloatProperty(
        name="Margin",
        description="Also keep what lies within this fraction of the frame beyond each side",
        default=0.05,
        min=0,
        soft_max=1,
        max=100,
        subtype="FACTOR",
        update=_announce(Change.MODIFIER_INPUTS),
    )
    max_distance: FloatProperty(
        name="Max Distance",
        description="Cull objects farther away than this, even in view. 0 is off",
        min=0,
        subtype="DISTANCE",
        update=_announce(Change.VIEW),
    )
    min_pixels: FloatProperty(
        name="Min Size",
        description="Cull objects smaller than this on screen, even in view. 0 is off",
        min=0,
        soft_max=50,
        subtype="PIXEL",
        update=_announce(Change.VIEW),
    )
    sides_only: BoolProperty(
        name="Side Planes Only",
        description="Keep what lies nearer than Clip Start or beyond Clip End",
        update=_announce(Change.VIEW),
    )
    level_thresholds: FloatVectorProperty(
        name="Thresholds",
        description="An object gets one level coarser for each of these sizes, in pixels, that it falls under",
        size=4,
        default=(256, 64, 16, 4),
        min=0,
        precision=0,
        step=100,
        update=_announce(Change.VIEW),
    )
    pixel_error: FloatProperty(
        name="Pixel Error",
        description="In the viewport, use the least detail that is right to within this many pixels",
        default=1,
        min=0.01,
        soft_max=16,
        subtype="PIXEL",
        update=_announce(Change.MODIFIER_INPUTS),
    )
    render_pixel_error: FloatProperty(
        name="Render Pixel Error",
        description="In renders, how many pixels a level may be off. The limits of a bake's picture follow it",
        default=0.25,
        min=0.01,
        soft_max=4,
        subtype="PIXEL",
        update=_announce(Change.MODIFIER_INPUTS),
    )
    triangle_budget: IntProperty(
        name="Triangle Budget",
        description="Raise the viewport's pixel error just enough to draw at most this many triangles. 0 is off",
        min=0,
        soft_max=50_000_000,
        update=_announce(Change.VIEW),
    )
    use_stand_ins: BoolProperty(
        name="Stand-ins",
        description="Draw objects as instances of their levels. Without this, the viewport only culls",
        default=True,
        update=_announce(Change.VIEW),
    )
    use_automatic_levels: BoolProperty(
        name="Automatic Levels",
        description="Make levels, and cull within scatters, as you work. Nothing of it is saved in the file",
        options=set(),
        update=_announce(Change.OBJECTS),
    )
    use_occlusion: BoolProperty(
        name="Occlusion",
        description="Also cull what opaque surfaces wholly hide. Live suspends this while it costs more than it saves",
        update=_announce(Change.VIEW),
    )
    paused: BoolProperty(
        name="Show All",
        description="Draw every object and instance in full until you click again. Live stays on",
        options=set(),
        update=_announce(Change.PAUSE),
    )
    off_screen_factor: FloatProperty(
        name="Off Screen",
        description="What is out of sight may have this many times the error. A bake checks mirrors and shadows",
        default=4,
        min=1,
        soft_max=64,
        update=_announce(Change.MODIFIER_INPUTS),
    )
    render_memory: FloatProperty(
        name="Memory, GB",
        description="A bake gives up as little of the picture as it can for its render to fit in this. 0 is no budget",
        min=0,
        soft_max=96,
        max=1e6,
        step=50,
        options=set(),
    )
    use_light_render: BoolProperty(
        name="Light F12",
        description="F12, Ctrl-F12 and the Render menu render a bake of the scene, which takes less memory",
        options=set(),
        update=_announce(Change.HOOKS),
    )
    remove_off_screen: BoolProperty(
        name="Remove Off Screen",
        description="Leave out of a bake what the camera never sees. Its shadows and reflections are lost",
    )

    point_budget: IntProperty(
        name="Point Budget",
        description="The most points that the viewport draws, of all streamed clouds together",
        default=2_000_000,
        min=1000,
        soft_max=20_000_000,
        max=500_000_000,
        update=_announce(Change.VIEW),
    )
    render_point_budget: IntProperty(
        name="Render Point Budget",
        description="The most points in a rendered frame, of all streamed clouds together",
        default=10_000_000,
        min=1000,
        soft_max=100_000_000,
        max=500_000_000,
    )
    eye_dome: FloatProperty(
        name="Eye-Dome Lighting",
        description="In Solid shading, how much a cloud darkens behind its edges and on its slopes",
        default=1,
        min=0,
        soft_max=4,
        update=_announce(Change.VIEW),
    )
    origin: StringProperty(
        name="Origin",
        description="The survey coordinates of the scene's origin, in metres: x, y, z. Changing it moves the clouds",
        get=lambda settings: origin.as_text(settings.id_data),
        set=_type_origin,
    )
    origin_problem: StringProperty(options={"HIDDEN"})

    tint_levels: BoolProperty(
        name="Tint Levels",
        description="Colour simplified objects by level, from teal at level 1 to orange at the coarsest",
        update=_announce(Change.VIEW),
    )
    show_nodes: BoolProperty(
        name="Cloud Nodes",
        description="Draw the box of each octree node that is chosen, coloured by its depth",
        update=_announce(Change.VIEW),
    )
    show_planes: BoolProperty(
        name="Planes",
        description="Draw the frustum's six planes and its edges",
        default=True,
        update=_announce(Change.VIEW),
    )
    show_bounds: EnumProperty(
        name="Bounds",
        description="Draw the box around each object",
        items=[
            ("NONE", "None", "Draw no boxes", 0),
            ("STATE", "State", "Green inside the frustum, yellow crossing it, red outside", 1),
            ("LEVEL", "Level", "From blue at full detail to orange at the coarsest, and grey if culled", 2),
        ],
        update=_announce(Change.VIEW),
    )
    show_readout: BoolProperty(
        name="Readout",
        description="Show how much is drawn",
        default=True,
        update=_announce(Change.VIEW),
    )


# Flat on the object: merely reading a property group would store one on every object.
_ON_OBJECTS = {
    "frustum_lod_keep": BoolProperty(
        name="Always Keep",
        description="Never cull this object",
        options=set(),
        override={"LIBRARY_OVERRIDABLE"},
        update=_announce(Change.OBJECTS),
    ),
    "frustum_lod_line": EnumProperty(
        name="Kind",
        description="How far this object's lines reach",
        items=[("NONE", "None", "An ordinary object", 0), *LINE_KINDS],
        options=set(),
        update=_announce(Change.LINE),
    ),
    "frustum_lod_line_width": FloatProperty(
        name="Width",
        description="Draw and render the lines at this constant width. 0 leaves their thickness to the object",
        min=0,
        soft_max=20,
        max=MAX_LINE_WIDTH,
        subtype="PIXEL",
        options=set(),
        update=_announce(Change.LINE),
    ),
    # See `subdivisions`. A library override would not keep a custom property.
    "frustum_lod_lowered": IntVectorProperty(size=4, options={"HIDDEN"}, override={"LIBRARY_OVERRIDABLE"}),
}


def attach() -> None:
    bpy.types.Scene.frustum_lod = PointerProperty(type=Settings)  # type: ignore[attr-defined]
    bpy.types.Mesh.frustum_lod_cloud = PointerProperty(type=CloudSettings)  # type: ignore[attr-defined]
    bpy.types.Image.frustum_lod_keep = BoolProperty(  # type: ignore[attr-defined]
        name="Always Keep", description="A bake leaves this image at its full size", options=set()
    )
    for name, definition in _ON_OBJECTS.items():
        setattr(bpy.types.Object, name, definition)


def detach() -> None:
    del bpy.types.Scene.frustum_lod  # type: ignore[attr-defined]
    del bpy.types.Mesh.frustum_lod_cloud  # type: ignore[attr-defined]
    del bpy.types.Image.frustum_lod_keep  # type: ignore[attr-defined]
    for name in _ON_OBJECTS:
        delattr(bpy.types.Object, name)
