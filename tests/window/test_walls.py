"""Occlusion and Optimize Scene, as the window draws them."""

import time

import pytest

YARD = """
    rock = build.add("Rock", build.primitive("uvsphere", u_segments=200, v_segments=200, radius=1), (0, 20, 0))
    rock.modifiers.new("Wave", "WAVE").height = 0  # without levels, it is worth hiding
    wall = build.cube("Wall")
    wall.scale = (4, 0.2, 4)
    drawn = []
    def note():
        instances = bpy.context.view_layer.depsgraph.object_instances
        shown = (each for each in instances if (each.parent or each.object).original.visible_get())
        is_drawn = any(each.object.type == "MESH" and len(each.object.data.polygons) > 6 for each in shown)
        drawn.append((bpy.context.region_data.view_matrix[2][0], wall.matrix_world[0][3], is_drawn))
    bpy.ops.frustum_lod.optimize("INVOKE_DEFAULT")
"""


@pytest.fixture
def yard(window):
    window.run(YARD)
    window.until("state.is_live")
    window.settle()
    window.run("handle = bpy.types.SpaceView3D.draw_handler_add(note, (), 'WINDOW', 'POST_VIEW')")
    assert window.run("observe.drawn_at(rock) is None")
    yield window
    window.run("bpy.types.SpaceView3D.draw_handler_remove(handle, 'WINDOW')")


def test_no_picture_lacks_what_a_moved_wall_uncovers(yard):
    yard.run("wall.select_set(True); bpy.context.view_layer.objects.active = wall")
    yard.settle()
    assert yard.calls_while_idle() == []
    for key in ("g", "x", "9", "Return"):
        yard.input("key", key)
    yard.until("any(wall_x == 9 for _, wall_x, _ in drawn)")
    assert yard.run("{is_drawn for _, wall_x, is_drawn in drawn if wall_x == 9}") == [True]


@pytest.mark.parametrize("by", ["key", "menu", "script"])
def test_no_picture_lacks_what_an_orbit_uncovers(yard, by):
    yard.run("""
        bpy.context.preferences.view.smooth_view, scene.frustum_lod.source = 0, "VIEWPORT"
        view.view_perspective, view.view_location, view.view_distance = "PERSP", (0, 20, 0), 20
        view.view_rotation = scene.camera.rotation_euler.to_quaternion()
    """)
    yard.until("observe.drawn_at(rock) is None and not scheduler.update.is_running")
    assert yard.calls_while_idle() == []
    if by == "script":
        yard.run("view.view_rotation = (0.5, 0.5, 0.5, 0.5)")
    elif by == "menu":
        yard.input("key", "grave")
        time.sleep(1)
        yard.input("key", "6")
    else:
        yard.input("key", "KP_3")
    yard.until("any(x > 0.9 for x, _, _ in drawn)")
    assert yard.run("{is_drawn for x, _, is_drawn in drawn if x > 0.9}") == [True]


@pytest.mark.parametrize("change", ["show_xray = True", "type = 'WIREFRAME'"])
def test_nothing_is_hidden_from_a_view_that_sees_through_walls(yard, change):
    yard.run(f"space.shading.{change}")
    yard.until("observe.drawn_at(rock) is not None")


def test_no_picture_lacks_what_a_script_uncovers_after_a_rest(yard):
    assert yard.calls_while_idle() == []
    yard.run("wall.location.x = 9")
    yard.until("any(wall_x == 9 for _, wall_x, _ in drawn)")
    assert yard.run("{is_drawn for _, wall_x, is_drawn in drawn if wall_x == 9}") == [True]
