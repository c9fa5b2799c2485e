"""Importing, converting and finding point clouds."""

from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.props import CollectionProperty, EnumProperty, FloatProperty, StringProperty
from bpy.types import Object
from mathutils import Matrix

from ..blender import arguments, bulk, camera, marks, origin, viewports
from ..clouds import importing, record
from ..core import InputError
from ..core.arrays import transform
from ..events import live
from ..jobs.processes import Job
from ..points import indexes, readers, remote
from ..points.options import Options
from ..points.readers import READERS
from ..points.readers.columns import UnclearColumns
from . import column_dialog
from .job_operator import JobOperator
from .operators import Action, SelectionAction

_PATTERNS = ";".join(f"*{suffix}" for suffix in READERS)


class Import(JobOperator):
    _index: importing.Indexing

    def act(self, context: Any) -> str:
        obj = importing.add(context.scene, self._index)
        if self._interactive and not bpy.app.background:
            _present(context, obj)
        apart = ". It has no place in the scene's survey, so it lies at the origin"
        notes = apart * origin.is_apart(context.scene, obj) + indexes.left_out(record.survey_of(obj.data).files)
        return f"{obj.name}: {record.count(obj.data):,} points{notes}"


class PointFiles(JobOperator):
    filepath: StringProperty(subtype="FILE_PATH", options={"SKIP_SAVE", "HIDDEN"})
    directory: StringProperty(subtype="DIR_PATH", options={"SKIP_SAVE", "HIDDEN"})
    files: CollectionProperty(type=bpy.types.OperatorFileListElement, options={"SKIP_SAVE", "HIDDEN"})
    filter_glob: StringProperty(default=_PATTERNS, options={"HIDDEN"})

    def invoke(self, context: Any, _event: Any) -> set[Any]:
        self._interactive = True
        if self.filepath or self.files:  # dropped
            return self.execute(context)
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def paths(self) -> list[Any]:
        """The chosen files, or with none, the folder that is open."""
        chosen = [Path(self.directory, file.name) for file in self.files if file.name]
        return chosen or [remote.place_of(path) for path in (self.filepath, self.directory) if path][:1]


class ImportPoints(PointFiles, Import):
    """Stream LAS, LAZ, COPC, E57, PLY, PCD or text from disk. Several files, or a folder, make one cloud"""

    bl_idname = "frustum_lod.import_points"
    bl_label = "Import Point Cloud"

    unit: EnumProperty(
        name="Unit",
        description="The unit of the file's coordinates",
        items=[
            ("AUTO", "From the File", "As its reference system says, or metres if it has none"),
            ("METRES", "Metres", ""),
            ("FEET", "Feet", "International feet"),
            ("US_FEET", "US Survey Feet", ""),
            ("MILLIMETRES", "Millimetres", ""),
        ],
    )
    up: EnumProperty(
        name="Up",
        description="The axis of the file that points up",
        items=[(axis, axis, "") for axis in "ZYX"],
        options={"SKIP_SAVE"},
    )
    crs: StringProperty(
        name="Reference System",
        description="The files' system, where they name none or a wrong one, such as EPSG:4326",
        options={"SKIP_SAVE"},
    )
    columns: StringProperty(
        name="Columns",
        description="What the columns of a text file hold, such as -,y,x,z. If that is unclear, you are asked",
        options={"SKIP_SAVE"},
    )

    def execute(self, context: Any) -> set[Any]:
        if self._interactive and not (bpy.app.background or self.columns) and (unclear := self._unclear_columns()):
            given = {name: getattr(self, name) for name in ("filepath", "directory", "unit", "up", "crs")}
            column_dialog.ask(unclear, given | {"files": [{"name": file.name} for file in self.files]})
            return {"CANCELLED"}
        return super().execute(context)

    def begin(self, context: Any) -> Job:
        options = Options(self.unit, self.up, self.columns or None, self.crs or None)
        self._index = importing.Indexing.for_scene(context.scene, self.paths(), options)
        return self._index.job

    def _unclear_columns(self) -> UnclearColumns | None:
        try:
            for path in indexes.sources_among(arguments.places(self.paths())):
                if readers.check(path) == "text":
                    readers.open_source(path)
        except UnclearColumns as unclear:
            return unclear
        except (InputError, OSError):
            pass  # the import itself says what is wrong
        return None


class ImportUrl(Import):
    """Stream a COPC file or an Entwine dataset from a web server. Only what the view needs is fetched"""

    bl_idname = "frustum_lod.import_url"
    bl_label = "Import Point Cloud from a URL"

    url: StringProperty(name="URL", description="That of a .copc.laz file, or of an ept.json")
    crs: StringProperty(name="Reference System", description="Where it names none or a wrong one, such as EPSG:4326")

    def invoke(self, context: Any, _event: Any) -> set[Any]:
        self._interactive = True
        return context.window_manager.invoke_props_dialog(self, width=600, confirm_text="Import")

    def begin(self, context: Any) -> Job:
        if not isinstance(remote.place_of(self.url), remote.Url):
            raise InputError(f'"{self.url}" is no URL: it must start with https:// or http://')
        self._index = importing.Indexing.for_scene(context.scene, [self.url], Options(crs=self.crs or None))
        return self._index.job


class LocateCloud(PointFiles):
    """Choose the cloud's index, or the files that it was made from"""

    bl_idname = "frustum_lod.locate_cloud"
    bl_label = "Locate"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return bool(context.object) and marks.is_cloud(context.object)

    def begin(self, context: Any) -> Job | None:
        self._mesh = context.object.data.session_uid
        self._index = importing.relocating(context.object.data, self.paths())
        return self._index.job

    def act(self, context: Any) -> None:
        for mesh in [mesh for mesh in record.meshes() if mesh.session_uid == self._mesh]:
            importing.locate(mesh, self._index)


class StreamPoints(JobOperator, SelectionAction):
    """Make streamed clouds of the selected point clouds and vertex-only meshes. The originals stay, disabled"""

    bl_idname = "frustum_lod.stream_points"
    bl_label = "Stream Selected"

    def begin(self, context: Any) -> Job | None:
        for obj in context.selected_objects:
            importing.check_convertible(obj)
        self._indexes = {obj.session_uid: importing.write_out(obj) for obj in context.selected_objects}
        return next(iter(self._indexes.values())).job

    def act(self, context: Any) -> None:
        for obj in [obj for obj in bpy.data.objects if obj.session_uid in self._indexes]:
            importing.replace(obj, self._indexes[obj.session_uid])

    def cancel(self, context: Any) -> None:
        for job in (index.job for index in self._indexes.values() if not self._job.done):
            job.cancel()
        super().cancel(context)


class AddCrop(Action):
    """Add a box that crops the cloud. Move, turn and scale it like any object"""

    bl_idname = "frustum_lod.add_crop"
    bl_label = "Add Crop Box"
    bl_options = {"INTERNAL", "UNDO"}

    def act(self, context: Any) -> None:
        cloud = context.object
        low, high = _usual_bounds(cloud)
        box = bpy.data.objects.new(f"{cloud.name} Crop", None)
        box.empty_display_type, box.parent = "CUBE", cloud
        box.matrix_basis = Matrix.LocRotScale((low + high) / 2, None, np.maximum(high - low, 0.01) * 0.6)
        cloud.users_collection[0].objects.link(box)
        cloud.data.frustum_lod_cloud.crop = box


class ExtendClip(Action):
    """Move Clip End beyond the cloud"""

    bl_idname = "frustum_lod.extend_clip"
    bl_label = "Extend Clip End"
    bl_options = {"INTERNAL", "UNDO"}

    distance: FloatProperty()

    def act(self, context: Any) -> None:
        _extend(clip_owner(context), self.distance)


class FRUSTUM_LOD_FH_points(bpy.types.FileHandler):
    bl_label = "Streamed Point Cloud"
    bl_import_operator = ImportPoints.bl_idname
    bl_file_extensions = ";".join(READERS)

    @classmethod
    def poll_drop(cls, context: Any) -> bool:
        return bool(context.area) and context.area.type in ("VIEW_3D", "OUTLINER")


def clip_owner(context: Any) -> Any:
    """The camera or the viewport whose Clip End holds in this view."""
    lens = camera.active_camera(context.scene)
    through_camera = context.space_data.region_3d.view_perspective == "CAMERA" and lens and lens.type == "CAMERA"
    return lens.data if through_camera else context.space_data


def import_menu(menu: Any, _context: Any) -> None:
    menu.layout.operator(ImportPoints.bl_idname, text="Point Cloud, Streamed (.las .laz .e57 .ply .pcd .xyz)")
    menu.layout.operator(ImportUrl.bl_idname, text="Point Cloud, Streamed from a URL")


def _extend(owner: Any, distance: float) -> None:
    owner.clip_end = max(owner.clip_end, distance)
    # The depth buffer cannot hold a much wider range.
    owner.clip_start = max(owner.clip_start, owner.clip_end / 1e6)


def _usual_bounds(cloud: Object) -> Any:
    return transform(record.to_object(bulk.mesh_of(cloud)), record.survey_of(bulk.mesh_of(cloud)).usual_bounds)


def _present(context: Any, obj: Object) -> None:
    """Frame a new cloud in the viewports, show its colours, and start Live."""
    for other in context.selected_objects:
        other.select_set(False)
    context.view_layer.objects.active = obj
    low, high = _usual_bounds(obj) + obj.location
    size = max(float(np.linalg.norm(high - low)), 0.5)
    for space in viewports.spaces(context.scene):
        view = space.region_3d
        view.view_perspective = "PERSP" if view.view_perspective == "CAMERA" else view.view_perspective
        view.view_location, view.view_distance = (low + high) / 2, 1.2 * size
        _extend(space, 10 * size)
        if space.shading.type == "WIREFRAME":
            space.shading.type = "SOLID"
    live.start(context.scene)
