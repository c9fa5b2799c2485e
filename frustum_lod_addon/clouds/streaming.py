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

from ..blender import instances, marks, versions
from ..blender.settings import settings_of
from ..core import CameraContext, InputError, octree
from ..core.arrays import Array
from ..points import stream, styling
from ..points.survey import PREVIEW_POINTS
from . import display, looks, record

# How many points an update may read from disk, when loading is limited.
LOAD_LIMIT = 250_000
_CACHED_PER_BUDGET = 2
_MOST_ROUNDS = 32

Placements = dict[Any, list[Array]]  # by object: each world matrix at which it is drawn
View = tuple[CameraContext, Placements]


@dataclass(frozen=True)
class Choice:
    """The nodes for one cloud. It holds no Blender data."""

    mesh: int  # session uid
    stream: stream.Stream
    rows: Array
    limit: int  # its share of the budget. The nodes hold more if the roots alone are over that
    style: styling.Style
    matrix: Array  # from the file's coordinates to the world

    @property
    def count(self) -> int:
        return min(int(self.stream.tree().counts[self.rows].sum()), self.limit)


@dataclass(frozen=True)
class Plan:
    choices: list[Choice]
    problems: list[str]
    budget: int


# By the session uid of a cloud's mesh: what the viewport was last filled with.
Shown = dict[int, Choice]


def for_viewport(
    scene: Scene, objects: Iterable[Object], context: CameraContext, shadows: bool, shown: Shown, may_read: bool
) -> Plan:
    settings = settings_of(scene)
    placements = {obj: [np.array(obj.matrix_world, np.float64)] for obj in objects}
    off_screen = settings.off_screen_factor if shadows else np.inf
    views = [(context, placements)]
    return _plan(views, settings.margin, off_screen, settings.pixel_error, settings.point_budget, shown, may_read)


def for_render(scene: Scene, views: Sequence[View], off_screen: float | None = None) -> Plan:
    """What any of the views needs. Each frame is chosen afresh, so that a farm's machines agree."""
    settings = settings_of(scene)
    error, budget = settings.render_pixel_error, settings.render_point_budget
    return _plan(views, settings.margin, off_screen or settings.off_screen_factor, error, budget, {}, may_read=True)


def placements_in(depsgraph: Depsgraph) -> Placements:
    """Every cloud that this depsgraph draws or uses, also within collection instances."""
    found: Placements = defaultdict(list)
    if not record.meshes():
        return found
    drawn: list[Any] = [obj for obj in depsgraph.objects if obj.type in ("MESH", "EMPTY", "POINTCLOUD")]
    wanted = (obj for obj in drawn if marks.is_cloud(obj.original) or instances.collection_of(obj))
    layout = {obj.original: np.array([obj.matrix_world], np.float64) for obj in wanted}
    for obj, places in instances.with_members(layout, depsgraph).items():
        if marks.is_cloud(obj):
            found[obj] += list(places)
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
        # Reading tells how many points a filter leaves, and the next plan may then afford more.
        pending |= not choice.stream.is_counted(choice.rows)
        unread = choice.stream.unread(choice.rows)
        ready = replace(choice, rows=choice.stream.load(choice.rows, allowance))
        allowance -= unread
        pending |= len(ready.rows) < len(choice.rows)
        # Refilling costs more than one load does, so it waits until there is half as much again to show.
        if len(ready.rows) == len(choice.rows) or ready.count > 1.5 * len(mesh.vertices) or _has_moved_on(ready, shown):
            _fill(mesh, ready, renders)
            shown[choice.mesh] = ready
    stream.trim(_CACHED_PER_BUDGET * plan.budget + sum(map(_in_roots, plan.choices)))
    return pending


def show_previews(meshes: Iterable[Mesh]) -> None:
    for mesh in meshes:
        if mesh.is_editmode:
            continue
        try:
            opened, has_crop = record.survey_of(mesh), looks.settings_of(mesh).crop
            user = next((obj for obj in bpy.data.objects if obj.data == mesh), None) if has_crop else None
            source = stream.of(opened, looks.filter_of(mesh, user))
            rows = source.load(opened.top)
            _fill(mesh, Choice(0, source, rows, PREVIEW_POINTS, looks.style_of(mesh, opened), np.identity(4)), False)
        except InputError:
            display.thin(mesh, PREVIEW_POINTS)
            mesh[marks.CLOUD]["shown"] = ""


def suspend(blend: str, shown: Shown) -> Callable[[], None]:
    """Make the clouds fit to be saved to this file, and return the function that undoes that."""
    paths = {mesh: record.paths_of(mesh)[0] for mesh in record.meshes()}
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


def _plan(
    views: Sequence[View], margin: float, off_screen: float, error: float, budget: int, previous: Shown, may_read: bool
) -> Plan:
    """With `may_read`, it reads what a filter leaves of the nodes. Otherwise it goes by estimates."""
    sightings: dict[Any, list[tuple[Any, CameraContext, Array]]] = defaultdict(list)
    for context, placements in views:
        for obj, matrices in placements.items():
            sightings[obj.data] += [(obj, context, matrix @ record.to_object(obj.data)) for matrix in matrices]
    opened, problems = {}, []
    for mesh in sightings:
        try:
            opened[mesh] = stream.of(record.survey_of(mesh), looks.filter_of(mesh, sightings[mesh][0][0]))
        except InputError as problem:
            problems.append(f'Cloud "{sightings[mesh][0][0].name}" has only its preview. {problem}')
    opened = {mesh: source for mesh, source in opened.items() if not mesh.is_editmode}
    sources, gaps, before = list(opened.values()), [], []
    for mesh, source in opened.items():
        tree = source.survey.tree
        each = (octree.needs(tree, matrix, view, margin, off_screen, error) for _, view, matrix in sightings[mesh])
        gaps.append(np.where(source.in_crop, reduce(np.maximum, each), 0))
        last = previous.get(mesh.session_uid)
        before.append(last.rows if last and last.stream is source else np.empty(0, np.int64))

    def choose(points: float) -> list[tuple[stream.Stream, Array]]:
        trees = [source.tree() for source in sources]
        return list(zip(sources, octree.choose(trees, gaps, before, error, int(points)), strict=True))

    for _ in range(_MOST_ROUNDS if may_read and any(source.filter for source in sources) else 0):
        # A little past the budget, so that no estimate decides where it ends.
        if not (due := [(source, rows) for source, rows in choose(1.1 * budget) if not source.is_counted(rows)]):
            break
        for source, rows in due:
            source.load(rows)
    chosen = choose(budget)
    counts = [int(source.tree().counts[rows].sum()) for source, rows in chosen]
    total, choices = max(sum(counts), 1), []
    for mesh, (source, rows), count in zip(opened, chosen, counts, strict=True):
        limit = count * budget // total if total > budget else budget - total + count
        style = looks.style_of(mesh, source.survey)
        choices.append(Choice(mesh.session_uid, source, rows, limit, style, sightings[mesh][0][2]))
    return Plan(choices, problems, budget)


def _in_roots(choice: Choice) -> int:
    tree = choice.stream.survey.tree
    return int(tree.counts[tree.roots].sum())


def _has_moved_on(ready: Choice, shown: Shown) -> bool:
    """Whether the mesh holds so few of the nodes now at hand that waiting would show a coarse picture for long."""
    last = shown.get(ready.mesh)
    return bool(len(ready.rows)) and (last is None or np.isin(ready.rows, last.rows).mean() < 0.6)


def _key(choice: Choice, renders: bool) -> str:
    """A digest of what a fill holds. It is stored with the vertices, so that it stays true through undo."""
    facts = (
        id(choice.stream),
        np.sort(choice.rows).tolist(),
        choice.count,
        choice.style,
        renders,
        versions.working_space(),
    )
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def _fill(mesh: Mesh, choice: Choice, renders: bool) -> None:
    if mesh[marks.CLOUD]["shown"] != (key := _key(choice, renders)):
        points = choice.stream.points(choice.rows, choice.limit)
        values = styling.attributes(choice.stream.survey, points, record.to_object(mesh), choice.style)
        display.fill(mesh, values | {"Color": versions.in_working_space(values["Color"])}, renders)
        mesh[marks.CLOUD]["shown"] = key
