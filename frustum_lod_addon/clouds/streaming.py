"""Choose each cloud's nodes for a view, and fill its mesh with them."""

import hashlib
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from contextlib import ExitStack, suppress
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
from ..core.boxes import Boxes
from ..points import remote, stream, styling
from ..points.survey import PREVIEW_POINTS
from . import display, looks, record

# A render's points have this radius in pixels at least. Each then covers the pixel that it lies in.
_LEAST_RADIUS = 1.0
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
    least: Array | None = None  # by row, the least spacing of its points

    @property
    def is_thinned(self) -> bool:
        return int(self.stream.tree().counts[self.rows].sum()) > self.limit

    @property
    def count(self) -> int:
        return min(int(self.stream.tree().counts[self.rows].sum()), self.limit)


@dataclass(frozen=True)
class Plan:
    choices: list[Choice]
    problems: list[str]
    budget: int
    is_opening: bool = False  # a cloud waits for its server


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
    plan = _plan(views, settings.margin, off_screen or settings.off_screen_factor, error, budget, {}, may_read=True)
    return replace(plan, choices=[replace(each, least=_least_spacings(each, views)) for each in plan.choices])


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


def show(plan: Plan, shown: Shown, renders: bool = False) -> None:
    """Load all that it has, fill the meshes, and note that in `shown`."""
    for choice, mesh in _with_meshes(plan):
        choice.stream.load(choice.rows)
        _fill(mesh, choice, renders)
        shown[choice.mesh] = choice
    _trim(plan)


def show_soon(plan: Plan, shown: Shown, flying: Shown, may_fly: Container[int], in_motion: bool) -> bool:
    """The same, with what other threads have loaded so far. Returns whether more is on its way.

    While its nodes come and go, a mesh that `may_fly` is left empty, and the overlay draws what `flying` has for it.
    """
    pending, before = False, dict(flying)
    flying.clear()
    for choice, mesh in _with_meshes(plan):
        # Reading tells how many points a filter leaves, and the next plan may then afford more.
        is_counted, problem = choice.stream.is_counted(choice.rows), choice.stream.problem
        ready = replace(choice, rows=choice.stream.load_soon(choice.rows))
        is_whole = len(ready.rows) == len(choice.rows)
        is_loading = not ((is_whole and is_counted) or choice.stream.problem)
        # The next plan tells the user that a problem has come or gone.
        pending |= is_loading or problem != choice.stream.problem
        if not len(ready.rows) or (choice.mesh not in before and mesh[marks.CLOUD]["shown"] == _key(ready, False)):
            continue
        if choice.mesh in may_fly and (in_motion or is_loading) and not ready.is_thinned:
            flying[choice.mesh] = ready
            if len(mesh.vertices):
                display.fill(mesh, {"position": np.empty((0, 3))})
                mesh[marks.CLOUD]["shown"] = ""
        # Refilling costs more than loading, so it waits until there is half as much again to show.
        elif not is_loading or ready.count > 1.5 * len(mesh.vertices) or _has_moved_on(ready, shown):
            _fill(mesh, ready, False)
            shown[choice.mesh] = ready
    _trim(plan)
    return pending


def show_previews(meshes: Iterable[Mesh]) -> None:
    for mesh in meshes:
        if mesh.is_editmode:
            continue
        try:
            opened, has_crop = record.survey_of(mesh), looks.settings_of(mesh).crop
            user = next((obj for obj in bpy.data.objects if obj.data == mesh), None) if has_crop else None
            source = stream.of(opened, looks.filter_of(mesh, user))
            with remote.without_waiting():
                rows = source.load(opened.top)
            _fill(mesh, Choice(0, source, rows, PREVIEW_POINTS, looks.style_of(mesh, opened), np.identity(4)), False)
        except InputError:
            display.thin(mesh, PREVIEW_POINTS)
            mesh[marks.CLOUD]["shown"] = ""


def suspend(blend: str, shown: Shown, resuming: ExitStack) -> None:
    """Make the clouds fit to be saved to this file, until `resuming` closes."""
    for mesh in record.meshes():
        show_previews([mesh])
        record.store_path(mesh, path := record.paths_of(mesh)[0], blend)
        resuming.callback(_resume, mesh, path, shown.get(mesh.session_uid))


def _resume(mesh: Mesh, path: remote.Place, choice: Choice | None) -> None:
    record.store_path(mesh, path, bpy.data.filepath)
    if choice and not mesh.is_editmode:
        with suppress(InputError), remote.without_waiting():
            _fill(mesh, replace(choice, rows=choice.stream.load(choice.rows)), False)


def _plan(
    views: Sequence[View], margin: float, off_screen: float, error: float, budget: int, previous: Shown, may_read: bool
) -> Plan:
    """With `may_read`, it waits for servers and reads what a filter leaves. Otherwise it goes by estimates."""
    sightings: dict[Any, list[tuple[Any, CameraContext, Array]]] = defaultdict(list)
    for context, placements in views:
        for obj, matrices in placements.items():
            sightings[obj.data] += [(obj, context, matrix @ record.to_object(obj.data)) for matrix in matrices]
    opened, problems, is_opening = {}, [], False
    for mesh in sightings:
        try:
            opened[mesh] = stream.of(record.survey_of(mesh, may_read), looks.filter_of(mesh, sightings[mesh][0][0]))
        except InputError as problem:
            problems.append(f'Cloud "{sightings[mesh][0][0].name}" has only its preview. {problem}')
            is_opening |= isinstance(problem, remote.NotFetched)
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
    stopped = (source.problem for source in sources if source.problem and not may_read)
    return Plan(choices, problems + [f"Some points are missing. {each}" for each in stopped], budget, is_opening)


def _least_spacings(choice: Choice, views: Sequence[View]) -> Array:
    """By the view that has each node nearest, so that no point is larger than it must be."""
    tree, scales = choice.stream.survey.tree, np.zeros(len(choice.rows))
    for context, placements in views:
        for obj in (obj for obj in placements if obj.data.session_uid == choice.mesh):
            for matrix in (each @ record.to_object(obj.data) for each in placements[obj]):
                boxes = Boxes.placed(tree.bounds[choice.rows], matrix[None])
                scales = np.fmax(
                    scales, context.scale_at(boxes.gaps(context.position)) * np.linalg.norm(matrix[:3, :3], 2)
                )
    least = np.zeros(len(tree.counts), np.float32)
    least[choice.rows] = _LEAST_RADIUS / np.where(scales > 0, scales, np.inf)
    return least


def _with_meshes(plan: Plan) -> list[tuple[Choice, Any]]:
    meshes = {mesh.session_uid: mesh for mesh in record.meshes()} if plan.choices else {}
    return [(choice, meshes[choice.mesh]) for choice in plan.choices if choice.mesh in meshes]


def _trim(plan: Plan) -> None:
    if plan.choices:
        stream.trim(_CACHED_PER_BUDGET * plan.budget + sum(map(_in_roots, plan.choices)))


def _in_roots(choice: Choice) -> int:
    tree = choice.stream.survey.tree
    return int(tree.counts[tree.roots].sum())


def _has_moved_on(ready: Choice, shown: Shown) -> bool:
    """Whether the mesh holds so few of the nodes now at hand that waiting would show a coarse picture for long."""
    last = shown.get(ready.mesh)
    return last is None or np.isin(ready.rows, last.rows).mean() < 0.6


def _key(choice: Choice, renders: bool) -> str:
    """A digest of what a fill holds. It is stored with the vertices, so that it stays true through undo."""
    facts = (
        id(choice.stream),
        np.sort(choice.rows).tolist(),
        choice.count,
        choice.style,
        renders,
        choice.least is None or choice.least.tobytes(),
        versions.working_space(),
    )
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def _fill(mesh: Mesh, choice: Choice, renders: bool) -> None:
    if mesh[marks.CLOUD]["shown"] != (key := _key(choice, renders)):
        points = choice.stream.points(choice.rows, choice.limit, choice.least)
        values = styling.attributes(choice.stream.survey, points, record.to_object(mesh), choice.style)
        display.fill(mesh, values | {"Color": versions.in_working_space(values["Color"])}, renders)
        mesh[marks.CLOUD]["shown"] = key
