"""An artist at work with Blender's own operators, and a few scripts. Only the eye knows whether Live is on."""

import math
from unittest import mock

import bpy
import numpy as np
from mathutils import Matrix

from frustum_lod_addon import api
from frustum_lod_addon.blender import bulk, nodes
from frustum_lod_addon.events import pauses
from frustum_lod_addon.levels import tasks
from frustum_lod_addon.viewport.state import state

from . import build, observe, scatters

OURS = "Frustum LOD"


def make_set(scene, count, image=None):
    """A disc of objects around the camera: shared and own meshes, families, collections, and things that move."""
    random, rock, box = np.random.default_rng(0), build.rock(3), build.primitive("cube", size=1)
    rock.materials.append(build.poster(image, 1024, (3, 40, 0)).data.materials[0] if image else build.material())
    rock.uv_layers.new().uv.foreach_set("vector", bulk.positions(rock)[bulk.corner_vertices(rock), :2].ravel() * 4)
    groups, objects = [build.collection(f"Group {number}") for number in range(3)], []
    for number in range(count):
        distance, angle = random.uniform(8, 90), number * 2.4
        mesh = (rock, box, box.copy() if number % 4 == 2 else box, box)[number % 4]
        place = (distance * math.sin(angle), distance * math.cos(angle), 0)
        objects.append(build.add(f"Thing {number:04}", mesh, place, groups[number % 3]))
    for number in range(3, count, 5):
        objects[number].parent = objects[number // 2]
        objects[number].matrix_parent_inverse = objects[number // 2].matrix_basis.inverted()
    for obj in objects[7::97]:
        build.animate(obj, "location", {5: -obj.location, 1: obj.location.copy()})
    for obj in objects[9::101]:
        obj.modifiers.new("Bevel", "BEVEL")
    add_placed_things(rock, groups)
    for number in range(3):
        build.character(f"Arm {number}", (4 * number + 6, (50, 30, -30)[number], 0), subdivisions=number)
    bpy.context.view_layer.update()
    objects[11].hide_set(True)
    objects[12].hide_viewport = objects[14].hide_select = True
    with mock.patch.object(tasks, "WORTH_TILES", 5000):
        api.optimize(scene)


def add_placed_things(rock, groups):
    """Collection instances, with a light and a source in the scene; particles; scatters; tiles; and a wall."""
    kit = build.collection("Kit", linked=False)
    groups[0].objects.link(build.add("Member", rock.copy(), (0, 70, 0), kit))
    build.add("Lamp", bpy.data.lights.new("Lamp", "POINT"), collection=kit)
    for number in range(4):
        build.instance(f"Placed {number}", kit, (5 * number - 8, -60 * (number % 2), 2))
    meadow = build.add("Meadow", build.primitive("grid", x_segments=1, y_segments=1, size=60), (0, 0, -2), groups[1])
    build.emit(meadow, bpy.data.objects.new("Pebble", rock), count=12)
    bush = scatters.source("Bush", build.rock(3, 1))
    for name, way in (("Forest", "collection"), ("Shrubs", "geometry")):
        scatters.scatter([bush], scatters.disc(40, 80), way, name=name)
    build.add("Hills", build.hills(56), (0, -30, -9), groups[2])
    build.cube("Wall", (-2, 7, 0)).scale = (3, 0.2, 6)


def theirs(objects):
    return sorted((obj for obj in objects if not obj.name.startswith((OURS, ".Stand-in"))), key=lambda obj: obj.name)


def glance():
    """What a script can read at any moment."""
    view_layer = bpy.context.view_layer
    view_layer.update()
    objects, active = view_layer.objects, view_layer.objects.active
    places = np.c_[bulk.read(objects, "matrix_world", np.float32, 16), bulk.read(objects, "dimensions", np.float32, 3)]
    for row, obj in enumerate(objects):
        # After an undo, Blender itself may give the dimensions of such an object without its modifiers.
        if obj.modifiers:
            places[row, -3:] = obj.evaluated_get(view_layer.depsgraph).dimensions
        # While it is held back, it has the size of its cage: see docs/working.md.
        places[row, -3:] *= not obj.name.startswith("Arm")
    rows = zip(objects.keys(), places.round(3).tolist(), strict=True)
    return {
        "active": active and active.name,
        "selected": sorted(obj.name for obj in objects.selected),
        "places": {name: place for name, place in rows if not name.startswith(OURS)},
    }


def everything():
    """All that the steps can change, and all that the add-on might leave behind but for its tags."""

    def describe(obj):
        return {
            "visibility": (obj.hide_viewport, obj.hide_render, obj.hide_select, obj.hide_get(), obj.display_type),
            "relations": (
                obj.parent and obj.parent.name,
                obj.data and obj.data.name,
                [getattr(each, "levels", None) for each in obj.modifiers],
                len(obj.constraints),
            ),
            "animation": [
                (each.data_path, [key.co[:] for key in each.keyframe_points]) for each in observe.curves(obj)
            ],
            "properties": sorted(set(obj.keys()) - {"lod_level"}),
        }

    return glance() | {
        "objects": {obj.name: describe(obj) for obj in bpy.context.view_layer.objects},
        "blocks": observe.blocks(),
        "images": [image.name for image in bpy.data.images],
        "records": sorted(set(bpy.context.view_layer.keys()) - {"cycles"}),
    }


class Artist:
    """Each public method but `play` is a step, and takes a number to choose by."""

    def __init__(self, folder):
        self._folder, self._done, self._undone = folder, 0, 0
        bpy.ops.ed.undo_push(message="Start")

    def play(self, name, number):
        """Returns what the step gave, or the error with which Blender refused it."""
        window = bpy.context.window_manager.windows[0]
        area = next(area for area in window.screen.areas if area.type == "VIEW_3D")
        if name in ("undo", "redo"):
            return getattr(self, name)(number)
        # Without a window on screen, Blender 4.3 crashes on a transform in a viewport.
        is_unsafe = name in ("grab", "rotate", "edit_mesh") and bpy.app.version < (4, 5)
        view = {} if is_unsafe else {"area": area, "region": area.regions[-1]}
        try:
            with bpy.context.temp_override(window=window, **view):
                result = getattr(self, name)(number)
        except (RuntimeError, TypeError) as error:
            result = str(error)
        bpy.context.view_layer.update()
        bpy.ops.ed.undo_push(message=name)
        self._done, self._undone = self._done + 1, 0
        return result

    def _pick(self, number):
        names = sorted(name for name in bpy.context.view_layer.objects.keys() if not name.startswith((OURS, "Camera")))  # noqa: SIM118
        # In a large scene, the few of other kinds would never have a turn.
        names = (number % 3 == 1 and [name for name in names if not name.startswith("Thing")]) or names
        return bpy.context.view_layer.objects[names[number % len(names)]] if names else build.cube()

    def _pick_mesh(self, number):
        return (
            next((obj for obj in map(self._pick, range(number, number + 9)) if obj.type == "MESH"), None)
            or build.cube()
        )

    def _select_placing(self, number):
        names = [name for name in ("Forest", "Shrubs", "Meadow", "Placed 1") if name in bpy.context.view_layer.objects]
        obj = bpy.context.view_layer.objects[names[number % len(names)]] if names else self._pick(number)
        bpy.ops.object.select_pattern(pattern=obj.name, extend=False)
        bpy.context.view_layer.objects.active = obj
        return obj

    def _few_are_selected(self):
        """Blender's own time for some operators grows with the square of the selection."""
        return len(bpy.context.selected_objects) < 100

    def select_all(self, number):
        return bpy.ops.object.select_all(action=("SELECT", "INVERT", "DESELECT", "TOGGLE")[number % 4])

    def select_one(self, number):
        obj = self._pick(number)
        bpy.ops.object.select_pattern(pattern=obj.name, extend=number % 3 == 0)
        bpy.context.view_layer.objects.active = obj

    def activate(self, number):
        bpy.context.view_layer.objects.active = self._pick(number)

    def select_random(self, number):
        return bpy.ops.object.select_random(ratio=4 / len(theirs(bpy.context.scene.objects)), seed=number)

    def select_linked(self, number):
        return bpy.ops.object.select_linked(type=("OBDATA", "MATERIAL")[number % 2])

    def select_grouped(self, number):
        return bpy.ops.object.select_grouped(type=("CHILDREN_RECURSIVE", "PARENT", "SIBLINGS", "TYPE")[number % 4])

    def select_collection(self, number):
        return bpy.ops.object.select_same_collection(collection=f"Group {number % 3}")

    def hide(self, number):
        return bpy.ops.object.hide_view_set(unselected=number % 3 == 0)

    def reveal(self, _):
        return bpy.ops.object.hide_view_clear()

    def grab(self, number):
        return bpy.ops.transform.translate(value=(number % 7, number % 120 - 60, 0))

    def rotate(self, number):
        return bpy.ops.transform.rotate(value=number / 100, orient_axis="Z")

    def apply_transform(self, _):
        return self._few_are_selected() and bpy.ops.object.transform_apply(isolate_users=True)

    def set_origin(self, _):
        return self._few_are_selected() and bpy.ops.object.origin_set(type="ORIGIN_CURSOR")

    def parent(self, number):
        if number % 2:
            return bpy.ops.object.parent_clear(type="CLEAR_KEEP_TRANSFORM")
        return self._few_are_selected() and bpy.ops.object.parent_set(keep_transform=True)

    def duplicate(self, number):
        return self._few_are_selected() and bpy.ops.object.duplicate(linked=bool(number % 2))

    def delete(self, _):
        if bpy.context.scene.camera.select_get():
            bpy.context.scene.camera.select_set(False)
        return self._few_are_selected() and bpy.ops.object.delete()

    def add(self, number):
        return bpy.ops.mesh.primitive_cube_add(location=(0, number % 40 - 20, 0))

    def add_modifier(self, _):
        return bpy.ops.object.modifier_add(type="MIRROR")

    def make_real(self, number):
        self._select_placing(number)
        return self._few_are_selected() and bpy.ops.object.duplicates_make_real()

    def convert(self, number):
        if (obj := self._select_placing(number)).type == "MESH" and number % 2:
            nodes.add_modifier(obj, "Realise", scatters.realising())
        return self._few_are_selected() and bpy.ops.object.convert(target="MESH")

    def apply_modifier(self, number):
        modifiers = self._select_placing(number).modifiers
        return bool(modifiers) and bpy.ops.object.modifier_apply(modifier=modifiers[0].name)

    def click_eye(self, number):
        """As the Outliner does it, after the hook that a press there sets off."""
        obj = self._pick(number)
        if state.outcomes:
            pauses.begin_for_button()
        obj.hide_set(not obj.hide_get())
        if state.pause.is_on:
            pauses._restore_soon(), pauses._restore_soon.stop(), pauses._poll()

    def insert_key(self, _):
        return self._few_are_selected() and bpy.ops.anim.keyframe_insert_by_name(type="Location")

    def edit_mesh(self, number):
        if self._few_are_selected() and getattr(bpy.context.object, "type", "MESH") == "MESH":
            bpy.ops.object.mode_set(mode="EDIT")
            bpy.ops.mesh.select_all(action="SELECT")
            bpy.ops.transform.translate(value=(0, number % 50, 0))
            bpy.ops.object.mode_set(mode="OBJECT")

    def copy_and_paste(self, _):
        if bpy.context.selected_objects and self._few_are_selected():
            bpy.ops.view3d.copybuffer()
            bpy.ops.view3d.pastebuffer()

    def hide_collection(self, number):
        bpy.context.view_layer.layer_collection.children[number % 3].hide_viewport ^= True

    def look(self, number):
        bpy.context.scene.camera.rotation_euler.z = number

    def frame(self, number):
        bpy.context.scene.frame_set(1 + number % 5)

    def script_moves(self, number):
        self._pick(number).location.y *= -1
        bpy.context.scene.camera.location.x += number % 2

    def script_unparents(self, number):
        obj = self._pick(5 * number + 3)
        matrix = obj.matrix_world.copy()
        obj.parent, obj.matrix_world = None, matrix

    def script_resizes(self, number):
        obj = self._pick_mesh(number)
        obj.data.transform(Matrix.Scale(1.5, 4))
        obj.data.update()
        bpy.context.view_layer.update()
        obj.dimensions = (4, 4, 4)

    def script_swaps_mesh(self, number):
        self._pick_mesh(number).data = self._pick_mesh(number + 1).data

    def script_constrains(self, number):
        self._pick(number).constraints.new("COPY_LOCATION").target = bpy.context.scene.camera

    def script_keys_visibility(self, number):
        self._pick(number).keyframe_insert("hide_viewport")

    def undo(self, _):
        if self._done:
            bpy.ops.ed.undo()
            self._done, self._undone = self._done - 1, self._undone + 1

    def redo(self, _):
        if self._undone:
            bpy.ops.ed.redo()
            self._done, self._undone = self._done + 1, self._undone - 1

    def save(self, _):
        return bpy.ops.wm.save_as_mainfile(filepath=str(self._folder / "saved.blend"), copy=True)

    def export(self, _):
        bpy.ops.wm.obj_export(
            filepath=str(self._folder / "export.obj"), export_materials=False, export_normals=False, export_uv=False
        )
        # Objects come in the order in which they were evaluated, and faces count through all of them.
        parts = (self._folder / "export.obj").read_text().split("\no ")[1:]
        return sorted(part.partition("\nf ")[0] for part in parts)


STEPS = [name for name in vars(Artist) if not name.startswith("_") and name != "play"]
