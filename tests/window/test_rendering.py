"""The buttons that take a while, in the installed extension."""

import numpy as np

from support import observe

SHOT = """
    from frustum_lod_addon.ui import job_operator
    from support import scatters, shots
    shots.stage(scene, samples=4)
    things = shots.strew([build.rock()] * 20, 30, 1, shots.randomly_coloured())
"""


def test_render_in_another_process_shows_the_picture_and_leaves_the_scene(window, tmp_path):
    window.run(SHOT)
    window.run(f"scene.render.filepath = {str(tmp_path / 'shot')!r}; live.start(scene)")
    window.settle()
    before = window.run("observe.blocks()")
    assert window.run("bpy.ops.frustum_lod.render('INVOKE_DEFAULT')") == ["RUNNING_MODAL"]
    window.until("len(bpy.context.window_manager.windows) == 2", timeout=120)
    assert np.std(window.run("bpy.data.images['Frustum LOD Render'].pixels[:]")[::4]) > 0.02
    assert not (list(tmp_path.iterdir()) or window.run("bool(bpy.data.images['Frustum LOD Render'].packed_file)"))
    assert window.run("observe.blocks(), list(bpy.context.window.modal_operators)") == [before, []]
    assert window.run("[w.screen.areas[0].ui_type for w in bpy.context.window_manager.windows][1:]") == ["IMAGE_EDITOR"]
    window.close_second()


def test_f12_renders_the_bake_into_render_result(window, tmp_path):
    def f12():
        window.run("done.clear()")
        window.input("mousemove", 500, 400, "mousemove", 502, 400, "key", "F12")
        window.until("done and not bpy.app.is_job_running('RENDER')", timeout=120)
        window.run(f"bpy.data.images['Render Result'].save_render({str(tmp_path / 'shown.png')!r}, scene=scene)")
        # Blender's own operator ends with the next event.
        window.input("mousemove", 504, 400)
        window.until("[len(each.modal_operators) for each in bpy.context.window_manager.windows] == [0, 0]")
        window.close_second()
        return observe.pixels(tmp_path / "shown.png")

    window.run(SHOT)
    window.run("""
        done, far = [], build.add("Far", build.rock(6), (0, 60, 9))
        bpy.app.handlers.render_complete.append(lambda *_: done.append(len(bpy.data.libraries)))
        live.start(scene)
    """)
    window.settle()
    plain, before = f12(), window.run("observe.user_data(), observe.blocks()")
    window.run("scene.frustum_lod.use_light_render = True")
    assert observe.psnr(f12(), plain) > 40
    assert window.run("done, len(bpy.data.libraries)") == [[1], 0]
    assert window.run("observe.user_data(), observe.blocks()") == before
    assert window.run(
        "from frustum_lod_addon.events import light_render\nnot light_render.start_bake(scene, range(1, 2))"
    )
    window.run("bpy.ops.wm.call_menu(name='TOPBAR_MT_render'); done.clear()")
    window.input("key", "r")
    window.until("done and not bpy.app.is_job_running('RENDER')", timeout=120)
    assert window.run("done") == [1]
    window.close_second()


def test_esc_cancels_an_animation(window, tmp_path):
    window.run(SHOT)
    window.run(f"scene.render.filepath = {str(tmp_path / 'shot')!r}; scene.frame_end = 5000")
    window.run("bpy.ops.frustum_lod.render('INVOKE_DEFAULT', animation=True); [job] = job_operator.running")
    # One frame may come and go between two looks.
    window.until("job.doing.startswith('Rendering frame') and int(job.doing.split()[-1]) >= 3", timeout=120)
    window.input("key", "Escape")
    window.until("not job_operator.running and job._job.done")
    assert 2 <= len(list(tmp_path.iterdir())) < 5000


def test_a_scatter_follows_the_camera_during_playback(window):
    window.run(SHOT)
    window.run("""
        obj = scatters.scatter([scatters.source("Rock", build.rock())], scatters.disc(200, 80))
        build.animate(scene.camera, "rotation_euler", {1: (1.5, 0, 0), 5: (1.5, 0, 3.14)})
        obj.select_set(True)
        bpy.ops.frustum_lod.cull_instances("INVOKE_DEFAULT")
    """)
    window.until("len(obj.modifiers) == 2")
    depths = "[float(each[1][1, 3]) for each in scatters.instances(obj).values()]"
    assert min(window.run(depths)) > 0
    window.run("bpy.ops.screen.animation_play()")
    window.until("scene.frame_current > 5")
    window.run("bpy.ops.screen.animation_cancel(restore_frame=False)")
    assert max(window.run(depths)) < 0
    assert window.run("api.evaluate(scene).to_dict()['instances']") == {"full": 200, "drawn": len(window.run(depths))}


def test_verify_shows_its_pictures(window):
    window.run(SHOT)
    assert window.run("bpy.ops.frustum_lod.verify('INVOKE_DEFAULT')") == ["RUNNING_MODAL"]
    shown = "[w.screen.areas[0].spaces.active.image.name for w in list(bpy.context.window_manager.windows)[1:]]"
    window.until("len(bpy.context.window_manager.windows) == 2", timeout=180)
    assert window.run(shown) == ["Verify: Difference"]
    window.run("bpy.ops.frustum_lod.show_verified(picture='baked')")
    assert window.run(shown) == ["Verify: Baked"]
    assert window.run("list(bpy.data.images['Verify: Baked'].size)") == [320, 180]
    window.close_second()


def test_asking_for_the_cards_memory_leaves_the_preferences_as_they_were(window):
    window.run("from frustum_lod_addon.blender import graphics_card; own = bpy.context.preferences")
    state = "own.is_dirty, own.view.show_statusbar_vram, own.view.use_translate_tooltips"
    before = window.run(state)
    free = window.run("""
        with bpy.context.temp_override(window=bpy.context.window_manager.windows[0]):
            free = graphics_card.free_gigabytes(bpy.context)
        free
    """)
    assert free is None or free > 0
    assert window.run(state) == before
