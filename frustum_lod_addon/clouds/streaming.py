"""Choose each cloud's nodes for a view, and fill its mesh with them."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import bpy
import numpy as np
from bpy.types import Depsgraph, Mesh, Object, Scene

from ..blender import instances, marks, measure
from ..blender.settings import settings_of
from ..core import CameraContext, InputError, octree
from ..core.arrays import Array
from ..points import stream, styling
from . import display, record

# How many points an update may read from disk, when loading is limited.
LOAD_LIMIT = 250_000
_CACHED_PER_BUDGET = 2

Placements = dict[Any, list[Array]]  # by object: each world matrix at which it is drawn
View = tuple[CameraContext, Placements]


@dataclass(frozen=True)
class Choice:
    """The nodes for one cloud. It holds no Blender data."""

    mesh: int  # session uid
    stream: stream.Stream
    rows: Array
    limit: int  # fewer than the nodes hold, if the roots alone are over the budget
    style: styling.Style
    matrix: Array  # from the file's coordinates to the world

    @property
    def count(self) -> int:
        return min(int(self.stream.tree.counts[self.rows].sum()), self.limit)


@dataclass(frozen=True)
class Plan:
    choices: list[Choice]
    problems: list[str]
    budget: int


# By the session uid of a cloud's mesh: what the viewport was last filled with.
Shown = dict[int, Choice]


def for_viewport(scene: Scene, objects: Iterable[Object], context: CameraContext, shadows: bool, shown: Shown) -> Plan:
    settings = settings_of(scene)
    placements = {obj: [np.array(obj.matrix_world, np.float64)] for obj in objects}
    off_screen = settings.off_screen_factor if shadows else np.inf
    views = [(context, placements)]
    return _plan(views, settings.margin, off_screen, settings.pixel_error, settings.point_budget, shown)


def for_render(scene: Scene, views: Sequence[View], off_screen: float | None = None) -> Plan:
    """What any of the views needs. Each frame is chosen afresh, so that a farm's machines agree."""
    settings = settings_of(scene)
    error, budget = settings.render_pixel_error, settings.render_point_budget
    return _plan(views, settings.margin, off_screen or settings.off_screen_factor, error, budget, {})


def placements_in(depsgraph: Depsgraph) -> Placements:
    """Every cloud that this depsgraph draws or uses, also within collection instances."""
    found: Placements = defaultdict(list)
    if not record.meshes():
        return found
    drawn: list[Any] = [obj for obj in depsgraph.objects if obj.type in ("MESH", "EMPTY", "POINTCLOUD")]
    for obj in drawn:
        if marks.is_cloud(obj.original):
            found[obj.original].append(np.array(obj.matrix_world, np.float64))
    for members, matrices in instances.members(instances.placements_of(drawn), depsgraph):
        for column, obj in enumerate(members):
            if marks.is_cloud(obj.original):
                found[obj.original] += list(matrices[:, column])
    used: list[Any] = [block for block in depsgraph.ids if isinstance(block, Object)]
    for obj in used:
        if marks.is_cloud(obj.original) and obj.original not in found:
            found[obj.original].append(np.array(obj.matrix_world, np.float64))
    return found


def show(plan: Plan, shown: Shown, limit_loading: bool = False, renders: bool = False) -> bool:
    """Fill the meshes, coarse nodes first, and note that in `shown`. Returns whether more is left to load."""
    if not plan.choices:
        return False
    meshes = {mesh.session_uid: mesh for mesh in record.meshes()}
    allowance, pending = LOAD_LIMIT if limit_loading else np.inf, False
    for choice in sorted(plan.choices, key=lambda choice: len(choice.rows)):
        if (mesh := meshes.get(choice.mesh)) is None:
            continue
        if mesh[marks.CLOUD]["shown"] == _key(choice, renders):
            choice.stream.load(choice.rows, 0)
            continue
        unread = choice.stream.unread(choice.rows)
        ready = replace(choice, rows=choice.stream.load(choice.rows, allowance))
        allowance -= unread
        pending |= len(ready.rows) < len(choice.rows)
        # Refilling costs more than one load does, so it waits until there is half as much again to show.
        if len(ready.rows) == len(choice.rows) or ready.count > 1.5 * len(mesh.vertices) or _has_moved_on(ready, shown):
            _fill(mesh, ready, renders)
            shown[choice.mesh] = ready
    stream.trim(_CACHED_PER_BUDGET * plan.budget + sum(int(c.stream.tree.counts[0]) for c in plan.choices))
    return pending


def show_previews(meshes: Iterable[Mesh]) -> None:
    for mesh in meshes:
        if mesh.is_editmode:
            continue
        try:
            opened = record.stream_of(mesh)
            user = next((obj for obj in bpy.data.objects if obj.data == mesh), None) if _crop_of(mesh) else None
            rows = opened.load(opened.top)
            _fill(mesh, Choice(0, opened, rows, stream.PREVIEW_POINTS, _style(mesh, user), np.identity(4)), False)
        except InputError:
            display.thin(mesh, stream.PREVIEW_POINTS)
            mesh[marks.CLOUD]["shown"] = ""


def suspend(blend: str, shown: Shown) -> Callable[[], None]:
    """Make the clouds fit to be saved to this file, and return the function that undoes that."""
    paths = {mesh: record.path_of(mesh) for mesh in record.meshes()}
    show_previews(paths)
    for mesh, path in paths.items():
        record.store_path(mesh, path, blend)

    def resume() -> None:
        for mesh, path in paths.items():
            record.store_path(mesh, path, bpy.data.filepath)
            if (choice := shown.get(mesh.session_uid)) and not mesh.is_editmode:
                with suppress(InputError):
                    _fill(mesh, replace(choice, rows=choice.stream.load(choice.rows)), False)

    return resume


def _plan(views: Sequence[View], margin: float, off_screen: float, error: float, budget: int, previous: Shown) -> Plan:
    sightings: dict[Any, list[tuple[Any, CameraContext, Array]]] = defaultdict(list)
    for context, placements in views:
        for obj, matrices in placements.items():
            sightings[obj.data] += [(obj, context, matrix @ record.to_object(obj.data)) for matrix in matrices]
    opened, problems = {}, []
    for mesh in sightings:
        try:
            opened[mesh] = record.stream_of(mesh)
        except InputError as problem:
            problems.append(f'Cloud "{sightings[mesh][0][0].name}" has only its preview. {problem}')
    opened = {mesh: source for mesh, source in opened.items() if not mesh.is_editmode}
    trees = [source.tree for source in opened.values()]
    gaps, before = [], []
    for mesh, source in opened.items():
        each = (
            octree.needs(source.tree, matrix, view, margin, off_screen, error) for _, view, matrix in sightings[mesh]
        )
        gaps.append(reduce(np.maximum, each))
        _drop_cropped(gaps[-1], source, mesh, _style(mesh, sightings[mesh][0][0]))
        last = previous.get(mesh.session_uid)
        before.append(last.rows if last and last.stream is source else np.empty(0, np.int64))
    chosen = octree.choose(trees, gaps, before, error, budget)
    counts = [int(tree.counts[rows].sum()) for tree, rows in zip(trees, chosen, strict=True)]
    total = max(sum(counts), 1)
    choices = []
    for (mesh, source), rows, count in zip(opened.items(), chosen, counts, strict=True):
        obj, _, matrix = sightings[mesh][0]
        choices.append(
            Choice(mesh.session_uid, source, rows, count * min(budget, total) // total, _style(mesh, obj), matrix)
        )
    return Plan(choices, problems, budget)


def _drop_cropped(gaps: Array, source: stream.Stream, mesh: Mesh, style: styling.Style) -> None:
    """Zero the gaps of the nodes outside the crop, so that the budget goes to the others."""
    if style.to_crop:
        matrix = np.reshape(style.to_crop, (4, 4)) @ record.to_object(mesh)
        low, high = source.tree.bounds.transpose(1, 0, 2)
        centres, reach = (
            (low + high) / 2 @ matrix[:3, :3].T + matrix[:3, 3],
            (high - low) / 2 @ np.abs(matrix[:3, :3]).T,
        )
        gaps[1:][(np.abs(centres) - reach > 1 + 1e-6).any(axis=1)[1:]] = 0


def _crop_of(mesh: Mesh) -> Any:
    return marks.settings_on(mesh).frustum_lod_cloud.crop


def _style(mesh: Mesh, obj: Object) -> styling.Style:
    settings, to_crop = marks.settings_on(mesh).frustum_lod_cloud, None
    if obj and (crop := _crop_of(mesh)):
        low, high = (
            np.outer((-1, 1), [crop.empty_display_size] * 3) if crop.type == "EMPTY" else measure.own_bounds(crop)
        )
        box = np.diag([*(high - low) / 2, 1])
        box[:3, 3] = (high + low) / 2
        to_crop = tuple(
            (np.linalg.pinv(np.array(crop.matrix_world) @ box) @ np.array(obj.matrix_world)).ravel().tolist()
        )
    hidden = tuple(item.number for item in settings.classes if not item.show)
    return styling.Style(settings.colour_by, settings.point_size, hidden, to_crop)


def _has_moved_on(ready: Choice, shown: Shown) -> bool:
    """Whether the mesh holds so few of the nodes now at hand that waiting would show a coarse picture for long."""
    last = shown.get(ready.mesh)
    return bool(len(ready.rows)) and (last is None or np.isin(ready.rows, last.rows).mean() < 0.6)


def _key(choice: Choice, renders: bool) -> str:
    """A digest of what a fill holds. It is stored with the vertices, so that it stays true through undo."""
    facts = (id(choice.stream), np.sort(choice.rows).tolist(), choice.count, choice.style, renders)
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def _fill(mesh: Mesh, choice: Choice, renders: bool) -> None:
    if mesh[marks.CLOUD]["shown"] != (key := _key(choice, renders)):
        points = choice.stream.points(choice.rows, choice.limit)
        display.fill(mesh, styling.attributes(choice.stream, points, record.to_object(mesh), choice.style), renders)
        mesh[marks.CLOUD]["shown"] = key
