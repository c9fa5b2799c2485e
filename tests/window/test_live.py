"""Live, from the installed zip, in a real window, with a real mouse."""

import json
import subprocess

import numpy as np

from support import observe
from support.window import start_ring


def test_it_follows_an_orbit_while_the_button_is_still_down(window):
    start_ring(window)
    window.run("scene.frustum_lod.source = 'VIEWPORT'; view.view_perspective = 'PERSP'; view.view_distance = 2")
    window.run("view.view_location = (0, 0, 0); view.view_rotation = scene.camera.rotation_euler.to_quaternion()")
    window.settle()
    assert "Cube 12" not in window.run("kept()")
    window.input("mousedown", 2)
    for x in range(520, 960, 40):
        window.input("mousemove", x, 400)
    window.until("scene.objects['Cube 12'].visible_get() and not scene.objects['Cube 0'].visible_get()")
    assert window.run("[op.bl_idname for op in bpy.context.window.modal_operators]") == ["VIEW3D_OT_rotate"]
    window.input("mouseup", 2)
    window.run("bpy.ops.frustum_lod.live()")
    assert window.run("observe.user_data() == before")


def test_it_follows_playback(window):
    start_ring(window)
    window.run("""
        build.animate(scene.camera, "rotation_euler", {1: (math.pi / 2, 0, 0), 10: (math.pi / 2, 0, math.pi)})
        bpy.ops.screen.animation_play()
    """)
    window.until("bpy.context.screen.is_animation_playing and kept() == ['Cube 11', 'Cube 12', 'Cube 13']")
    window.run("bpy.ops.screen.animation_cancel()")
    window.until("'Cube 0' in kept()")


def test_at_rest_it_does_no_work(window):
    start_ring(window)
    window.run("last = state.outcomes[scene.session_uid]")
    for x in range(300, 600, 60):
        window.input("mousemove", x, 300)
        window.run("area.tag_redraw()")
    assert window.run("state.outcomes[scene.session_uid] is last and state.is_live")
    assert window.calls_while_idle() == []


def test_keys_and_menus_are_hooked_only_while_objects_are_held_back(window):
    window.run("""
        def hooks():
            keymaps = bpy.context.window_manager.keyconfigs.addon.keymaps
            items = (item for keymap in keymaps for item in keymap.keymap_items)
            draws = bpy.types.VIEW3D_MT_select_object._dyn_ui_initialize()
            return [any("frustum_lod" in item.idname for item in items), any("frustum" in f.__module__ for f in draws)]
    """)
    window.until("hooks() == [False, False]")
    start_ring(window)
    assert window.run("hooks()") == [True, True]
    window.run("live.stop()")
    window.until("hooks() == [False, False]")


def test_undo_save_and_delete_during_live(window, tmp_path):
    start_ring(window)
    window.run("bpy.ops.ed.undo_push(message='Start'); cubes[0].select_set(True)")
    window.input("key", "Delete")
    window.until("'Cube 0' not in kept()")
    window.input("key", "ctrl+z")
    window.until("'Cube 0' in kept()")
    window.run("bpy.ops.object.select_all(action='DESELECT')")
    window.run(f"bpy.ops.wm.save_as_mainfile(filepath={str(tmp_path / 'a.blend')!r})")
    window.settle()
    assert not window.run("scene.objects['Cube 6'].visible_get()")
    window.run("scene['marker'] = 1; bpy.app.timers.register(lambda: bpy.ops.wm.revert_mainfile() and None)")
    window.until("state.is_live and 'marker' not in scene and not scene.objects['Cube 6'].visible_get()")
    assert window.run("live.stop(); observe.user_data() == before")
    window.run("bpy.ops.wm.save_mainfile(); bpy.app.timers.register(lambda: bpy.ops.wm.revert_mainfile() and None)")
    window.settle()
    assert not window.run("state.is_live")


def test_shadows_in_the_viewport_keep_what_is_off_screen(window):
    start_ring(window)
    window.run("space.shading.show_shadows = True")
    window.until("len(kept()) == 24")
    window.run("space.shading.show_shadows = False")
    window.until("len(kept()) == 3")


def test_it_waits_while_there_is_no_camera(window):
    start_ring(window)
    window.run("camera = scene.camera; scene.camera = None")
    window.until("'no camera' in state.problem and all(obj.visible_get() for obj in scene.objects)")
    window.run("scene.camera = camera")
    window.until("not state.problem and len(kept()) == 3")


def test_the_overlay_draws_and_says_when_the_camera_is_left(window, tmp_path):
    start_ring(window)
    readout = "sys.modules['frustum_lod_addon.ui.overlay'].readout(bpy.context, state.outcomes[scene.session_uid])"
    assert "Objects: 3 of 24" in window.run(readout)
    assert "not for this view" not in window.run(readout)[-1]
    window.run("view.view_perspective = 'PERSP'; view.view_distance = 40; scene.camera.data.clip_end = 15")
    assert "not for this view" in window.run(readout)[-1]

    def shot(settings):
        window.run(settings), window.settle()
        return observe.pixels(window.screenshot(tmp_path / "shot.png"))[200:700, 100:900, :3]

    def count(picture, colour):
        return (np.abs(picture - colour).max(axis=2) < 0.15).sum()

    plain = shot("scene.frustum_lod.show_planes = False")
    assert (shot("scene.frustum_lod.show_planes = True")[..., 2] > plain[..., 2] + 0.02).sum() > 3000
    assert (
        count(shot("scene.frustum_lod.show_bounds = 'STATE'"), (0.8, 0.25, 0.22))
        > count(plain, (0.8, 0.25, 0.22)) + 100
    )


def test_undo_in_edit_mode_keeps_a_lines_originals(window):
    window.run("""
        ray = build.add("Ray", build.mesh([(0, 10, 0), (1, 10, 0)], [(0, 1)]))
        ray.select_set(True)
        bpy.context.view_layer.objects.active = ray
        bpy.ops.frustum_lod.mark_lines(width=3)
        bpy.ops.frustum_lod.live()
        bpy.ops.ed.undo_push(message="Start")
    """)
    for key in ("Tab", "a", "g", "x", "2", "Return", "ctrl+z", "ctrl+z", "Tab"):
        window.input("key", key), window.settle()
    window.until("scene.objects['Ray'].data.vertices[1].co.x > 3.5")
    window.run("bpy.ops.frustum_lod.restore()")
    assert window.run("observe.vertices(scene.objects['Ray'])") == [[0, 10, 0], [1, 10, 0]]


def test_disabling_the_extension_during_live(window):
    start_ring(window)
    window.run("bpy.ops.preferences.addon_disable(module='bl_ext.user_default.frustum_lod')")
    restored = window.run("observe.user_data() == before")
    window.run("bpy.ops.preferences.addon_enable(module='bl_ext.user_default.frustum_lod')")
    assert restored


def test_the_command_of_the_installed_extension(window, blender, installed, tmp_path):
    start_ring(window)
    window.run(f"bpy.ops.wm.save_as_mainfile(filepath={str(tmp_path / 'a.blend')!r})")

    def report(name):
        command = [blender, "-b", "-c", "frustum_lod", "report", tmp_path / name, "--json"]
        return subprocess.run(command, env=installed, capture_output=True, text=True, check=False)

    assert json.loads(report("a.blend").stdout)["object_count"] == {"full": 24, "drawn": 3}
    assert report("missing.blend").returncode == 2


def test_the_apply_menu_has_every_instance_of_a_selected_scatter(window):
    window.run("""
        from support import scatters
        obj = scatters.scatter([scatters.source("Rock", build.rock(3))], [build.AHEAD, build.BEHIND])
        api.cull_instances([obj])
        obj.select_set(True)
    """)
    assert window.run("len(scatters.instances(obj))") == 1
    window.input("key", "ctrl+a")
    window.until("len(scatters.instances(obj)) == 2")
    window.input("key", "Escape")
    window.input("mousemove", 520, 400)
    window.until("len(scatters.instances(obj)) == 1")


def test_many_distinct_meshes_are_held_back_only_where_that_pays(window):
    """The viewport turns within a ring of them. No frame is drawn in between, so none is timed."""
    turning, light, heavy, for_the_camera = window.run("""
        import mathutils, numpy as np
        def away(degrees):
            view.view_rotation = mathutils.Euler((np.pi / 2, 0, np.radians(degrees))).to_quaternion()
            view.update()
            bpy.context.view_layer.update()
            scheduler.update_now()
            state.turn.rest_at = 0
            scheduler.update()
            return [obj.name for obj in scene.objects if not obj.visible_get()]
        for angle in np.linspace(0, 2 * np.pi, 600, endpoint=False):
            build.add("Cube", build.primitive("cube", size=0.2), (40 * np.sin(angle), 40 * np.cos(angle), 0))
        scene.frustum_lod.source, scene.frustum_lod.use_occlusion = "VIEWPORT", True
        view.view_perspective, view.view_location, view.view_distance = "PERSP", (0, 0, 0), 0.1
        live.start(scene)
        found = [[name for degrees in range(0, 180, 20) for name in away(degrees)]]
        build.cube("Wall").scale = (8, 0.2, 8)
        found.append(away(0))
        rock = build.rock(7)
        for n in range(7):
            build.add("Rock", rock, (n - 3, 30, 0))
        found.append(away(0))
        scene.frustum_lod.source = "CAMERA"
        [*found, away(0)]
    """)
    assert turning == light == []
    assert sum(name.startswith("Rock") for name in heavy) == 7
    assert len(for_the_camera) > 400
