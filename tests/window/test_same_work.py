"""Keys, gestures and menus under a real mouse give the same work, with Live on and off."""

import numpy as np
import pytest

from support import observe

LOOK_DOWN = "view.view_perspective, view.view_rotation, view.view_distance = 'PERSP', (1, 0, 0, 0), 260"


def drag(window, button, *points, key=None):
    window.input("mousemove", *points[0])
    window.input(*(("keydown", key) if key else ()), "mousedown", button)
    for point in points[1:]:
        window.input("mousemove", *point)
    window.input("mouseup", button, *(("keyup", key) if key else ()))


def keys(window, *names):
    for name in names:
        window.input("key", name)


def search(window, text):
    keys(window, "F3")
    window.input("type", text)
    keys(window, "Return")


def header_menu(window, x, *names):
    window.input("mousemove", x, 37)
    window.input("click", 1)
    keys(window, *names)


def click(window, name):
    window.input("mousemove", *window.run(f"pixel({name!r})"))
    window.input("click", 1)


STEPS = {
    "select all, and move": lambda w: keys(w, "a", "g", "x", "3", "Return"),
    "invert": lambda w: (click(w, "Thing 0004"), keys(w, "ctrl+i")),
    "click": lambda w: click(w, "Thing 0008"),
    "box": lambda w: drag(w, 1, (300, 250), (330, 280), (500, 450), (620, 560)),
    "box by key": lambda w: (keys(w, "b"), drag(w, 1, (500, 200), (530, 280), (700, 600))),
    "lasso": lambda w: drag(w, 3, (400, 250), (430, 255), (700, 260), (650, 560), (400, 500), key="ctrl"),
    "circle": lambda w: (
        keys(w, "c"),
        drag(w, 1, *(w.run(f"pixel('Thing 000{n}')") for n in (1, 2, 4, 5))),
        keys(w, "Return"),
    ),
    "select linked": lambda w: (click(w, "Thing 0004"), keys(w, "shift+l", "Return")),
    "select by collection": lambda w: (click(w, "Thing 0004"), keys(w, "shift+g", "c")),
    "hide and reveal": lambda w: (click(w, "Thing 0004"), keys(w, "h", "alt+h")),
    "hide the others": lambda w: (click(w, "Thing 0004"), keys(w, "shift+h")),
    "the Select menu": lambda w: header_menu(w, 215, "i"),
    "the search": lambda w: search(w, "Select Random"),
    "proportional editing": lambda w: (click(w, "Thing 0004"), keys(w, "o", "g", "z", "5", "Return", "o")),
}


@pytest.fixture(scope="module", params=[20, 600])
def start(request, open_window, tmp_path_factory):
    path = tmp_path_factory.mktemp("work") / "start.blend"
    open_window.renewed().run(f"""
        from bpy_extras.view3d_utils import location_3d_to_region_2d
        from support import artist
        def pixel(name):
            x, y = location_3d_to_region_2d(area.regions[-1], view, scene.objects[name].location)
            return round(area.regions[-1].x + x), round(bpy.context.window.height - area.regions[-1].y - y)
        artist.make_set(scene, {request.param})
        scene.tool_settings.proportional_distance = 60
        {LOOK_DOWN}
        bpy.ops.wm.save_as_mainfile(filepath={str(path)!r}) and None
    """)
    return path


def reopen(window, path, with_live):
    window.run(
        f"scene['old'] = 1; bpy.app.timers.register(lambda: bpy.ops.wm.open_mainfile(filepath={str(path)!r}) and None)"
    )
    window.until("'old' not in scene")
    if with_live:
        window.run("live.start(scene)")
    window.input("mousemove", 150, 600, "mousemove", 152, 600)
    window.settle()


def finish(window, with_live):
    """Live must have come back by itself."""
    window.let_menu_act()
    window.input("mousemove", 150, 600, "mousemove", 154, 600)
    window.until("not bpy.context.window.modal_operators and not state.pause.is_on and not state.reach")
    window.settle()
    assert window.run("scene.session_uid in state.outcomes") == with_live
    return window.run("live.stop(); artist.glance(), [obj.hide_get() for obj in artist.theirs(scene.objects)]")


@pytest.mark.parametrize("step", STEPS)
def test_keys_and_gestures(open_window, start, step):
    window, results = open_window, []
    for with_live in (True, False):
        reopen(window, start, with_live)
        STEPS[step](window)
        results.append(finish(window, with_live))
    found = observe.difference(*results)
    assert not found
    assert results[1][0]["selected"]
    assert "Traceback" not in window.log.read_text()


def test_a_click_in_the_outliner_selects_a_culled_object(window):
    window.run("behind = build.cube('A', build.BEHIND); live.start(scene)")
    window.settle()
    assert not window.run("behind.visible_get()")
    window.input("mousemove", 1120, 85, "mousemove", 1122, 85)
    window.input("click", 1)
    window.until("bpy.context.selected_objects == [behind]", timeout=10)


def test_a_material_that_is_dropped_on_a_stand_in_reaches_its_object(window):
    window.run("""
        red, rock = bpy.data.materials.new("Red"), build.add("Rock", build.rock(4), (0, 60, 0))
        outliner = next(each for each in bpy.context.screen.areas if each.type == "OUTLINER").spaces.active
        outliner.display_mode, outliner.use_filter_id_type, outliner.filter_id_type = "LIBRARIES", True, "MATERIAL"
        api.generate_levels([rock]), live.start(scene)
    """)
    window.settle()
    assert not window.run("rock.visible_get()")
    window.input("mousemove", 1150, 150, "mousemove", 1151, 151)
    keys(window, "shift+a")
    drag(window, 1, (1112, 87), (1100, 95), (1000, 150), (700, 300), (535, 372), (528, 372))
    window.until("rock.active_material == red", timeout=10)
    window.run("outliner.display_mode = 'VIEW_LAYER'; rock.select_set(False)")
    window.input("mousemove", 500, 400, "mousemove", 502, 400)
    window.until("not rock.visible_get()", timeout=10)


def test_an_export_from_its_dialog_is_whole(open_window, start, tmp_path):
    window, names = open_window, []
    for with_live in (True, False):
        reopen(window, start, with_live)
        path = tmp_path / f"{with_live}.obj"
        # The menu calls the operator itself, and not through `bpy.ops`.
        window.run(
            f"bpy.ops.wm.obj_export{'._operator' * with_live}('INVOKE_DEFAULT', filepath={str(path)!r}) and None"
        )
        window.until("len(bpy.context.window_manager.windows) == 2")
        x, y = window.run(
            "[(w.x + w.width // 2, 800 - w.y - w.height // 2) for w in bpy.context.window_manager.windows][1]"
        )
        window.input("mousemove", x, y, "mousemove", x + 2, y)
        keys(window, "Return")
        window.until("len(bpy.context.window_manager.windows) == 1", timeout=20)
        finish(window, with_live)
        lines = path.read_text().splitlines()
        names.append((sorted(line for line in lines if line.startswith("o ")), len(lines)))
    assert names[0] == names[1]


@pytest.mark.parametrize(
    "call", ["opengl('EXEC_DEFAULT'", "opengl('INVOKE_DEFAULT'", "opengl._operator('INVOKE_DEFAULT'"]
)
def test_a_playblast_has_every_frame(window, tmp_path, call):
    window.run(f"""
        build.cube("Ahead"), build.cube("Behind", build.BEHIND)
        scene.timeline_markers.new("First", frame=1).camera = scene.camera
        scene.timeline_markers.new("Cut", frame=3).camera = build.camera("Reverse", 3.14159)
        scene.frame_end, scene.render.filepath, scene.render.film_transparent = 4, {str(tmp_path / "frame")!r}, True
        space.overlay.show_overlays, bpy.context.preferences.view.render_display_type = False, "NONE"
        live.start(scene)
    """)
    window.settle()
    window.run(f"bpy.ops.render.{call}, animation=True) and None")
    window.until("not bpy.context.window.modal_operators")
    window.run("scene.frame_set(1)")
    window.until("not scene.objects['Behind'].visible_get()")
    covered = [observe.pixels(path)[..., 3].sum() for path in sorted(tmp_path.glob("frame*"))]
    assert len(covered) == 4
    assert np.allclose(covered, covered[0], rtol=0.01) and covered[0] > 1000


def test_an_animation_editor_keeps_the_objects_whose_keys_it_lists(window):
    window.run("build.animate(moving := build.cube('Moving'), 'location', {1: build.BEHIND}); live.start(scene)")
    window.until("not moving.visible_get()")
    window.run("scene.show_keys_from_selected_only = False")
    window.until("moving.visible_get()", timeout=10)


@pytest.mark.parametrize("count", [0, 300], ids=["hidden", "disabled"])
def test_the_eye_of_an_object_that_is_held_back_hides_it(window, count):
    def click_eye():
        window.input("mousemove", 1236, 85, "mousemove", 1238, 85)
        window.input("click", 1)
        window.input("mousemove", 500, 400, "mousemove", 502, 400)
        window.until("not state.pause.is_on")
        window.settle()

    window.run(f"""
        rock = build.add("A", build.rock(4), (0, 80, 0))
        others = [build.cube("More", build.BEHIND) for _ in range({count})]
        api.optimize(scene), live.start(scene)
        listed = lambda: int(state.outcomes[scene.session_uid].report.hidden_by_user.sum())
    """)
    window.settle()
    assert window.run("rock.visible_get(), observe.drawn_at(rock).triangles < 1280, listed()") == [False, True, 0]
    click_eye()
    assert window.run("observe.drawn_at(rock), listed()") == [None, 1]
    window.input("key", "ctrl+z")
    window.input("key", "ctrl+shift+z")
    assert window.run("live.stop(); rock = scene.objects['A']; rock.hide_get()")
    window.run("live.start(scene)")
    click_eye()
    assert window.run("observe.drawn_at(rock).triangles < 1280, listed()") == [True, 0]
