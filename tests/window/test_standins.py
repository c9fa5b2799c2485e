"""Stand-ins under a real mouse."""

import numpy as np
import pytest

from support import observe

ROCKS = """
    from bpy_extras.view3d_utils import location_3d_to_region_2d
    mesh = build.rock()
    mesh.materials.append(build.material((0.1, 0.6, 0.1), glow=False))
    rocks = [build.add(f"Rock {n}", mesh, (4 * n - 4, 25, 0)) for n in range(3)]
    def pixel(obj):
        region = area.regions[-1]
        x, y = location_3d_to_region_2d(region, view, obj.location)
        return round(region.x + x), round(bpy.context.window.height - region.y - y)
    def triangles():
        return [observe.drawn_at(scene.objects[f"Rock {n}"]).triangles for n in range(3)]
"""


@pytest.fixture
def rocks(window):
    window.run(ROCKS)
    window.run("bpy.ops.frustum_lod.generate_levels('INVOKE_DEFAULT')")
    window.until("state.is_live")
    window.settle()
    assert window.run("max(triangles())") < 5120
    return window


def test_a_click_selects_the_original_which_can_be_edited(rocks):
    for number in (2, 0):
        rocks.input("mousemove", *rocks.run(f"pixel(rocks[{number}])"))
        rocks.input("click", 1)
        rocks.until(f"bpy.context.selected_objects == [rocks[{number}]] == [bpy.context.object]")
        rocks.settle()
        assert [count == 5120 for count in rocks.run("triangles()")] == [n == number for n in range(3)]
    for key in ("g", "z", "2", "Return"):
        rocks.input("key", key)
    rocks.input("key", "alt+a")
    rocks.until("rocks[0].location.z == 2 and max(triangles()[1:]) < 5120")


def test_select_all_never_leaves_the_instancer_selected(rocks):
    rocks.input("key", "a")
    rocks.until("set(bpy.context.selected_objects) == {scene.camera, *rocks}")


@pytest.mark.parametrize("shading", ["SOLID", "MATERIAL"])
def test_the_viewport_looks_the_same(rocks, tmp_path, shading):
    rocks.run(f"""
        live.stop()
        slot = rocks[0].material_slots[0]
        slot.link, slot.material = "OBJECT", build.material((1, 0, 0), glow=False)
        rocks[1].color, rocks[2].scale.x = (0, 0, 1, 1), -1
        space.shading.type, space.shading.color_type = {shading!r}, "OBJECT"
        space.shading.show_backface_culling = mesh.materials[0].use_backface_culling = True
        space.overlay.show_overlays = False
    """)

    def shot():
        rocks.settle()
        rocks.until("not bpy.app.is_job_running('SHADER_COMPILATION')", timeout=180)
        return observe.pixels(rocks.screenshot(tmp_path / "shot.png"))[250:600, 200:850, :3]

    def has_colour(picture):
        return (np.ptp(picture, axis=2) > 0.2).sum() > 1500

    plain = next(picture for picture in (shot() for _ in range(40)) if has_colour(picture))
    rocks.run("live.start(scene)")
    assert any((np.abs(shot() - plain).max(axis=2) > 0.2).mean() < 0.002 for _ in range(20))
    assert rocks.run("max(triangles())") < 5120


def test_local_view_keeps_its_objects(rocks):
    rocks.run("""
        scene.frustum_lod.source = "VIEWPORT"
        sys.modules["frustum_lod_addon.events.outliner"].select(bpy.context.view_layer, rocks[1])
        bpy.ops.view3d.localview(frame_selected=False)
        rocks[1].select_set(False)
    """)
    rocks.settle()
    assert rocks.run("[obj.name for obj in scene.objects if obj.visible_get(viewport=space)]") == ["Rock 1"]
    rocks.run("bpy.ops.view3d.localview(frame_selected=False); bpy.context.view_layer.objects.active = None")
    rocks.until("max(triangles()) < 5120")


def test_another_add_on_that_disables_a_held_object_is_obeyed(rocks):
    rocks.run("[build.add('More', mesh, (n, -50, 0)) for n in range(500)] and None")
    rocks.settle()
    assert rocks.run("rocks[1].hide_viewport")
    rocks.run("rocks[1].hide_viewport = True")
    rocks.until("observe.drawn_at(rocks[1]) is None")
    assert rocks.run("live.stop(); [rock.hide_viewport for rock in rocks]") == [False, True, False]


def test_escape_cancels_generating(window):
    window.run("[build.add('Rock', build.rock(6, seed=n)) for n in range(25)] and None")
    window.run("bpy.ops.frustum_lod.generate_levels('INVOKE_DEFAULT')")
    window.input("key", "Escape")
    window.until("not bpy.context.window.modal_operators")
    assert window.run("sum('_frustum_lod_levels' in mesh for mesh in bpy.data.meshes)") < 25
    assert window.run("len(bpy.data.scenes)") == 1
