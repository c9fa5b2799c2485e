"""After Optimize Scene, every shading mode shows what it would without Live."""

import time

import numpy as np
import pytest

from support import observe

# A scatter with trees overhead and behind, whose shadows fall into view. Props and bushes have colours by Random.
SCENE = """
    import numpy as np
    from support import scatters, shots
    scene.camera.location.z, scene.camera.rotation_euler.x = 3, 1.35
    build.add("Floor", build.primitive("grid", x_segments=1, y_segments=1, size=60)).data.materials.append(
        build.material((0.7, 0.7, 0.7), glow=False)
    )
    build.sun().rotation_euler = (0.5, 0, 0)
    coloured, rock = shots.randomly_coloured(), build.rock(6)
    rock.materials.append(coloured)
    props = [build.add(f"Prop {n}", rock, (3 * n - 6, 30, 1)) for n in range(5)]
    places = [*((x, 8, 12) for x in (-3, 0, 3)), *((x, 40, 1) for x in range(-14, 15, 4))]
    places = np.r_[places, scatters.disc(40, 9) - (0, 12, 0)]
    forest = scatters.scatter([scatters.source("Tree", build.rock(4, 1), coloured)], places)
    mirror = build.add("Mirror", build.primitive("grid", x_segments=1, y_segments=1, size=2), (4, 18, 2.2))
    mirror.rotation_euler.x = 1.5708
    mirror.data.materials.append(steel := build.material((1, 1, 1), glow=False))
    shader = steel.node_tree.nodes["Principled BSDF"].inputs
    shader["Metallic"].default_value, shader["Roughness"].default_value = 1, 0
    probe = build.add("Probe", bpy.data.lightprobes.new("Probe", "PLANE"), mirror.location)
    probe.rotation_euler, probe.scale = mirror.rotation_euler, (2, 2, 2)
    build.add("Plain", build.rock(6, 2), (-9, 45, 1)).data.materials.append(build.material((0.8, 0.1, 0.1), glow=False))
    eevee = build.EEVEE
    scene.eevee.use_raytracing, scene.eevee.taa_samples = True, 2
    scene.cycles.preview_samples, scene.cycles.use_preview_adaptive_sampling = 4, False
    scene.cycles.use_preview_denoising, space.overlay.show_overlays = False, False
    space.show_gizmo = False
    def held():
        report = state.outcomes[scene.session_uid].report
        return sorted(np.array(report.names)[report.is_held_back].tolist())
"""
MODES = {
    "Material Preview": "space.shading.type = 'MATERIAL'",
    "EEVEE": "scene.render.engine, space.shading.type = eevee, 'RENDERED'",
    "Cycles": "scene.render.engine, space.shading.type = 'CYCLES', 'RENDERED'",
    "random colours": "space.shading.color_type = 'RANDOM'",
    "shadows": "space.shading.show_shadows = True",
    "wires": "space.shading.type = 'WIREFRAME'",
}
HELD = {"Material Preview": ["Plain", "Scatter"], "EEVEE": ["Plain", "Scatter"], "Cycles": []}


def at_rest(window, path):
    """A screenshot, once the picture has stopped changing."""
    window.settle()
    pictures = []
    for _ in range(120):
        window.until("not bpy.app.is_job_running('SHADER_COMPILATION')", timeout=300)
        time.sleep(0.5)
        pictures = [*pictures[-3:], observe.pixels(window.screenshot(path))[150:680, 100:950, :3]]
        if len(pictures) == 4 and all(np.array_equal(each, pictures[0]) for each in pictures):
            return pictures[0]
    pytest.fail("The picture never came to rest")


def optimize(window):
    window.run("bpy.ops.frustum_lod.optimize('INVOKE_DEFAULT')")
    window.until("state.is_live", timeout=120)
    window.settle()


@pytest.mark.parametrize("mode", MODES)
def test_it_looks_the_same(window, tmp_path, mode):
    window.run(SCENE)
    optimize(window)
    assert window.run("scene.frustum_lod.source, len(held())") == ["VIEWPORT", 7]
    window.run(MODES[mode])
    ours = at_rest(window, tmp_path / "ours.png")
    if mode in HELD:
        assert window.run("held()") == HELD[mode]
    window.run("live.stop()")
    plain = at_rest(window, tmp_path / "plain.png")
    assert plain.std() > 0.01
    assert (np.abs(ours - plain).max(axis=2) > 0.1).mean() < 0.002


def test_cycles_is_never_started_again(window):
    window.run(SCENE)
    window.run("api.mark_lines([build.add('Ray', build.mesh([(0, 5, 1), (0.1, 6, 1)], [(0, 1)]))], width=3)")
    optimize(window)
    window.run(MODES["Cycles"] + "; scene.cycles.preview_samples, view.view_perspective = 1, 'PERSP'")
    window.settle()
    window.run("changes = []; bpy.app.handlers.depsgraph_update_post.append(note := lambda *_: changes.append(1))")
    for key in ("KP_4", "KP_4", "KP_8"):
        window.input("key", key)
        window.settle()
    assert window.run("bpy.app.handlers.depsgraph_update_post.remove(note); changes") == []


def test_the_modifier_keeps_what_casts_shadows_with_live_off(window):
    window.run(SCENE)
    window.run("api.cull_instances([forest]); count = lambda: len(scatters.instances(forest))")
    window.until("count() < 20")
    window.run("space.shading.show_shadows = True")
    window.until("count() == len(places)", timeout=10)
    window.run("space.shading.show_shadows = False")
    window.until("count() < 20 and not set(forest.keys()) - {'cycles'}", timeout=10)


def test_the_planes_do_not_tint_the_view_from_within(window, tmp_path):
    window.run("""
        view.view_perspective, view.view_location, view.view_distance = "PERSP", (0, 20, 0), 5
        view.view_rotation = scene.camera.rotation_euler.to_quaternion()
    """)
    plain = at_rest(window, tmp_path / "shot.png")
    window.run("live.start(scene)")
    assert (np.abs(at_rest(window, tmp_path / "shot.png") - plain).max(axis=2) > 0.01).mean() < 0.1


def test_levels_come_back_while_the_user_works(window):
    window.run("rock = build.add('Rock', build.rock(4), (0, 80, 0)); import random")
    optimize(window)
    window.run("rock.data.vertices[0].co.z += random.random() / 100")
    window.until("state.levels.count_due")
    assert window.run("observe.drawn_at(rock).triangles") == 1280
    window.until("observe.drawn_at(rock).triangles < 1280")
    assert window.calls_while_idle() == []


def test_small_images_look_the_same_and_a_change_of_view_is_drawn_once(window, tmp_path):
    window.run(f"""
        poster = build.poster(__import__("pathlib").Path({str(tmp_path / "poster.png")!r}), 2048, (0, 12, 0))
        [image], space.overlay.show_overlays = bpy.data.images, False
        rock = build.add("Rock", build.rock(5), (2, 12, 0))
    """)
    optimize(window)
    window.run("space.shading.color_type = 'TEXTURE'")
    window.until("len(bpy.data.images) == 2")
    ours = at_rest(window, tmp_path / "ours.png")
    assert window.run("[each.size[0] for each in bpy.data.images if each.has_data]") in ([128], [256])
    window.run("""
        own, draws = bpy.context.preferences, []
        own.system.viewport_aa, own.view.smooth_view, view.view_perspective = "FXAA", 0, "PERSP"
        counter = bpy.types.SpaceView3D.draw_handler_add(lambda: draws.append(1), (), "WINDOW", "POST_PIXEL")
    """)
    at_rest(window, tmp_path / "moved.png")
    window.run("draws.clear()")
    window.input("key", "KP_Add")
    at_rest(window, tmp_path / "moved.png")
    assert window.run("bpy.types.SpaceView3D.draw_handler_remove(counter, 'WINDOW'); len(draws)") == 1
    window.run("own.system.viewport_aa, view.view_perspective = '8', 'CAMERA'; live.stop()")
    assert observe.psnr(ours, at_rest(window, tmp_path / "plain.png")) > 40


def test_rigid_bodies_keep_the_outlines_of_their_collision_shapes(window, tmp_path):
    window.run("""
        rock = build.rock(6)
        for n, shape in enumerate(("BOX", "SPHERE", "CONE")):
            obj = bpy.context.view_layer.objects.active = build.add(shape, rock, (4 * n - 4, 25, 0))
            obj.scale.z = 1.5
            bpy.ops.rigidbody.object_add()
            obj.rigid_body.collision_shape = shape
        bpy.context.view_layer.objects.active, scene.frustum_lod.show_readout = None, False
    """)
    plain = at_rest(window, tmp_path / "plain.png")
    window.run("bpy.ops.frustum_lod.optimize('INVOKE_DEFAULT')")
    window.until("state.outcomes and state.outcomes[scene.session_uid].report.held_back == 2", timeout=120)
    ours = at_rest(window, tmp_path / "ours.png")
    lines = [each.max(axis=2) < 0.12 for each in (plain, ours)]
    assert lines[0].sum() > 300
    assert (lines[0] != lines[1]).sum() < 0.1 * lines[0].sum()
