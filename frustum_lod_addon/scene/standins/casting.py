"""Keep a scene's layer of stand-ins in step with its inventory."""

from typing import Any

import numpy as np

from ...core.arrays import Array
from .. import bulk, stored
from ..inventory import Inventory
from ..levels import chains
from ..report import Report
from .layer import Cast, Layer, Materials, Prototype

# By the scene's session uid.
layers: dict[int, Layer] = {}
_cast_for: dict[int, tuple[Any, ...]] = {}


def show(view_layer: Any, inventory: Inventory, report: Report) -> None:
    scene, detail = view_layer.id_data, report.detail
    uid, rows = scene.session_uid, np.flatnonzero(detail.members)
    if uid not in layers:
        layers[uid] = Layer(scene)
        _cast_for.pop(uid, None)
    layer, tinted = layers[uid], stored.settings(scene).tint_levels
    state = (inventory.revision, detail.many, tinted)
    if _cast_for.get(uid) != state or not np.array_equal(rows, layer.cast.rows):
        if not layer.is_intact():
            layer = layers[uid] = Layer(scene)
        layer.recast(_cast(view_layer, inventory, rows, detail.many, tinted))
        inventory.survey.aligned = False
        _cast_for[uid] = state
    elif inventory.moved.any() and inventory.moved[rows].any():
        layer.place(inventory.matrices[rows])
    inventory.moved[:] = False
    layer.draw(detail.stand_in_levels[rows])


def _cast(view_layer: Any, inventory: Inventory, rows: Array, many: bool, tinted: bool) -> Cast:
    found, tracker = inventory.survey, inventory.chains
    if not len(rows):
        return Cast(rows, rows, np.empty((0, 4, 4)), rows, np.empty((0, 4)), rows, [])
    depsgraph, known = view_layer.depsgraph, inventory.materials
    variants: dict[tuple[int, int, Materials], int] = {}
    numbers: list[int] = []
    prototypes: list[list[Prototype | None]] = []
    columns = (rows, found.meshes[rows] * (found.plain[rows] & many), tracker.rows[rows], found.plain[rows])
    for row, mesh, chain, is_plain in zip(*(column.tolist() for column in columns), strict=True):
        if row not in known:
            obj = found.objects[row]
            known[row] = bulk.materials_of(obj if is_plain else obj.evaluated_get(depsgraph))
        key = (mesh, chain, known[row])
        if key not in variants:
            variants[key] = len(prototypes)
            coarser = tracker.catalogue.chains[chain].meshes if chain >= 0 else []
            prototypes.append(_prototypes(found.objects[row], bool(mesh), coarser, known[row], tinted))
        numbers.append(variants[key])
    looks = inventory.looks(view_layer)
    return Cast(
        rows,
        found.uids[rows],
        inventory.matrices[rows],
        looks.groups[rows],
        looks.colours,
        np.array(numbers),
        prototypes,
    )


def _prototypes(
    obj: Any, with_full: bool, coarser: list[Any], materials: Materials, tinted: bool
) -> list[Prototype | None]:
    found: list[Prototype | None] = [(obj.data, materials) if with_full else None]
    for level, mesh in enumerate(coarser, 1):
        found.append((mesh, level if tinted else chains.materials_for(mesh, obj, materials)))
    return found
