"""Play an artist's steps on a file, with the add-on or without it."""

import bpy

import frustum_lod_addon
from frustum_lod_addon import api
from frustum_lod_addon.blender import hiding, marks
from frustum_lod_addon.events import handlers, scheduler
from frustum_lod_addon.viewport.state import state

from . import build, observe, scatters

OURS = ["apply", "live", "restore", "pause", "disable"]
THEIRS = [
    *("look", "move", "hide", "switch_off", "rename", "duplicate", "delete", "unlink", "edit", "select", "exclude"),
    *("frame", "scene", "copy_scene", "view_layer", "undo", "redo", "save", "reload", "crash", "append"),
    "paint",
]


def make_start(scene):
    """One of each kind of thing that the add-on treats in its own way, both in view and behind."""
    rock, group, kit = build.rock(3), build.collection("Set"), build.collection("Kit", linked=False)
    build.cube("Part", (0, 0, 0), kit)
    build.add("Far part", rock, (0, 70, 0), kit)
    for side in (1, -1):
        parent = build.cube("Static", (0, 10 * side, 0), group)
        build.cube("Child", (1, 0, 0)).parent = parent
        build.add("Rock", rock, (2, 60 * side, 0))
        build.cube("Modified", (-1, 10 * side, 0), group).modifiers.new("Bevel", "BEVEL")
        build.animate(build.cube("Moving"), "location", {1: (0, 9 * side, 0), 5: (0, -9 * side, 0)})
        build.instance("Placed", kit, (0, 12 * side, 1))
    build.cube("Disabled").hide_viewport = True
    build.cube("Hidden").hide_set(True)
    scatters.scatter([scatters.source("Bush", build.rock(3, 1))], scatters.disc(40, 80))
    api.optimize(scene)
    api.mark_lines([build.add("Ray", build.mesh([(0, 5, 0), (0.1, 6, 0)], [(0, 1)]))], width=3)
    scene.view_layers.new("Second")


class Player:
    def __init__(self, start, with_add_on):
        self.with_add_on, self.path = with_add_on, start.with_name("work.blend")
        (frustum_lod_addon.register if with_add_on else frustum_lod_addon.unregister)()
        bpy.ops.wm.open_mainfile(filepath=str(start))
        self.save(0)
        self._forget_history()

    def play(self, steps):
        """Returns the user's data at the end."""
        for name, number in steps:
            if self.with_add_on or name in THEIRS:
                getattr(self, name)(number)
            self.window.view_layer.update()
            if name not in ("undo", "redo", "live", "save", "disable"):
                bpy.ops.ed.undo_push(message=name)
                self.done, self.undone = self.done + 1, 0
            if state.is_live:
                scheduler.update()  # no timer runs without a window
        assert "error" not in state.problem, state.problem
        frustum_lod_addon.unregister()
        for layer in (layer for scene in bpy.data.scenes for layer in scene.view_layers):
            layer.update()
        # An object in two scenes has the animated values of whichever was evaluated last.
        for scene in bpy.data.scenes:
            scene.frame_set(scene.frame_current)
        return observe.user_data()

    @property
    def window(self):
        return bpy.context.window_manager.windows[0]

    def _forget_history(self):
        bpy.ops.ed.undo_push(message="Start")
        self.done = self.undone = 0

    def _pick(self, number):
        objects = [obj for obj in self.window.view_layer.objects if obj.type != "CAMERA" and not marks.role_of(obj)]
        return sorted(objects, key=lambda obj: obj.name)[number % len(objects) :][:1] if objects else []

    def apply(self, _):
        api.apply(self.window.scene)

    def live(self, _):
        bpy.ops.frustum_lod.live()

    def restore(self, _):
        api.restore(self.window.scene)

    def pause(self, _):
        self.window.scene.frustum_lod.paused ^= True

    def disable(self, _):
        frustum_lod_addon.unregister()
        frustum_lod_addon.register()

    def look(self, number):
        self.window.scene.camera.rotation_euler.z = 3.14 * number

    def move(self, number):
        for obj in self._pick(number):
            obj.location.y *= -1

    def hide(self, number):
        """Nobody can close an eye that is closed already, so the artist restores first."""
        for obj in self._pick(number):
            if obj in hiding.hidden_objects(self.window.view_layer):
                self.restore(0)
            obj.hide_set(not obj.hide_get())

    def switch_off(self, number):
        for obj in self._pick(number):
            if hiding.is_disabled_by_us(obj):
                self.restore(0)
            obj.hide_viewport ^= True

    def rename(self, number):
        for obj in self._pick(number):
            obj.name = f"{number % 7} \"é' {obj.name}"[:20]

    def duplicate(self, number):
        for obj in self._pick(number):
            copy = obj.copy()
            if number % 2 and obj.data:
                copy.data = obj.data.copy()
            self.window.scene.collection.objects.link(copy)

    def delete(self, number):
        for obj in self._pick(number):
            bpy.data.objects.remove(obj)

    def unlink(self, number):
        for obj in self._pick(number):
            for group in obj.users_collection:
                group.objects.unlink(obj)

    def edit(self, number):
        for obj in self._pick(number):
            if obj.type == "MESH" and obj.data.polygons:
                obj.data.vertices[0].co.y += 7

    def paint(self, number):
        for obj in self._pick(number):
            if obj.type == "MESH":
                obj.data.materials.clear()
                obj.data.materials.append(build.material())

    def select(self, number):
        """Only what every view shows: Blender itself deselects what is hidden."""
        for obj in self._pick(number):
            if self.with_add_on and not obj.visible_get():
                self.restore(0)
            obj.select_set(obj.visible_get() and not obj.select_get())

    def exclude(self, _):
        for child in self.window.view_layer.layer_collection.children[:1]:
            child.exclude ^= True

    def frame(self, number):
        self.window.scene.frame_set(1 + number % 5)

    def scene(self, number):
        self.window.scene = bpy.data.scenes[number % len(bpy.data.scenes)]

    def copy_scene(self, number):
        if len(bpy.data.scenes) < 3:
            with bpy.context.temp_override(window=self.window):
                bpy.ops.scene.new(type="FULL_COPY" if number % 2 else "LINK_COPY")

    def view_layer(self, number):
        self.window.view_layer = self.window.scene.view_layers[number % 2]

    def undo(self, _):
        if self.done:
            bpy.ops.ed.undo()
            self.done, self.undone = self.done - 1, self.undone + 1

    def redo(self, _):
        if self.undone:
            bpy.ops.ed.redo()
            self.done, self.undone = self.done + 1, self.undone - 1

    def save(self, _):
        bpy.ops.wm.save_as_mainfile(filepath=str(self.path))

    def reload(self, _):
        bpy.ops.wm.open_mainfile(filepath=str(self.path))
        self._forget_history()

    def crash(self, _):
        """An autosave runs no handlers."""
        if self.with_add_on:
            handlers.unregister()
        self.save(0)
        if self.with_add_on:
            handlers.register()
        self.reload(0)

    def append(self, _):
        name, library = self.window.scene.name, self.path.with_name("library.blend")
        bpy.ops.wm.save_as_mainfile(filepath=str(library), copy=True)
        bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
        empty = bpy.context.scene
        empty.name = "Empty"
        with bpy.data.libraries.load(str(library)) as (_, wanted):
            wanted.scenes = [name]
        self.window.scene = wanted.scenes[0]
        bpy.data.batch_remove([empty, *bpy.data.libraries])
        self._forget_history()
