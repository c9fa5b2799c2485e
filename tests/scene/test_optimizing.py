"""Optimize Scene leaves nothing in the file, and its levels keep up with the work."""

import bpy
import bmesh
import numpy as np
import pytest
from mathutils import Matrix

import frustum_lod_addon
from frustum_lod_addon import api
from frustum_lod_addon.blender import bulk, marks, nodes, versions, viewports
from frustum_lod_addon.core import OUTSIDE, sight
from frustum_lod_addon.core.arrays import extent
from frustum_lod_addon.core.boxes import Boxes
from frustum_lod_addon.events import scheduler
from frustum_lod_addon.viewport.state import state
from support import build, observe, scatters
from support.live import let_live_finish, optimize_and_start

FAR, FULL = (0, 80, 0), 1280


def stand_in(scene):
    [found] = [obj for obj in scene.objects if marks.role_of(obj) == marks.SCATTER_STAND_IN]
    return found


def level_of(scene, name):
    return api.apply(scene).to_dict()["objects"][name]["drawn_level"]


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FRUSTUM_LOD_CACHE", str(tmp_path / "cache"))


def test_the_file_gains_nothing(scene, tmp_path):
    scatters.forest(scene)
    build.add("Heavy", build.rock(6), FAR)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "before.blend"), compress=False)
    before = observe.user_data(), observe.blocks()
    api.optimize(scene)
    assert (observe.user_data(), observe.blocks()) == before
    triangles = api.apply(scene).to_dict()["triangles"]
    assert (drawn := sum(each.triangles for each in observe.drawn())) < triangles["full"] / 10
    assert triangles["drawn"] == drawn or not versions.HAS_NODE_MESSAGES
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "after.blend"), compress=False)
    assert (tmp_path / "after.blend").stat().st_size - (tmp_path / "before.blend").stat().st_size < 5000
    api.restore(scene)
    assert (observe.user_data(), observe.blocks()) == before
    bpy.ops.wm.revert_mainfile()
    assert (observe.user_data(), observe.blocks()) == before
    assert api.apply(bpy.context.scene).to_dict()["triangles"] == triangles


@pytest.mark.parametrize("way", scatters.WAYS)
def test_a_scatters_stand_in_keeps_transforms_random_and_materials(scene, way):
    obj, _ = scatters.forest(scene, way, scales=(0.5, 2), tilt=1)
    obj.location, obj.rotation_euler, obj.scale = (1, 2, 0), (0, 0, 1), (1.2, 0.8, -1)
    before = scatters.instances(obj)
    assert api.optimize(scene) == {}
    for turn in (0, 0.3):
        scene.camera.rotation_euler.z = turn
        report, after = api.apply(scene).to_dict(), scatters.instances(stand_in(scene))
        assert not obj.visible_get()
        assert 0.05 < len(after) / len(before) < 0.3
        assert min(each[0] for each in after.values()) < 400
        for path, (_, matrix, *look) in after.items():
            assert matrix == pytest.approx(before[path][1], abs=1e-3)
            assert look == list(before[path][2:])
        if versions.HAS_NODE_MESSAGES:
            assert report["instances"] == {"full": 300, "drawn": len({path[0] for path in after})}


def test_a_scatters_stand_in_keeps_all_that_any_eye_sees(scene):
    random, rock = np.random.default_rng(0), build.rock(3)
    obj = scatters.scatter([scatters.source("Rock", rock)], random.uniform(-45, 45, (500, 3)), scales=(0.1, 2), tilt=3)
    boxes = Boxes.placed(extent(bulk.positions(rock))[None], np.array([e[1] for e in scatters.instances(obj).values()]))
    api.optimize(scene)
    visible = extra = 0
    for number in range(40):
        build.random_camera(scene, random)
        scene.render.use_multiview, scene.frustum_lod.sides_only = number % 10 > 7, number % 3 == 0
        scene.camera.data.stereo.interocular_distance = 5
        seen = sight.look(api.camera_context(scene), boxes, scene.frustum_lod.margin, scene.frustum_lod.sides_only)
        rows, report = set(np.flatnonzero(seen.states != OUTSIDE).tolist()), api.apply(scene).to_dict()
        drawn = {path[0] for path in scatters.instances(stand_in(scene))} if report["triangles"]["drawn"] else set()
        assert rows <= drawn
        visible, extra = visible + len(rows), extra + len(drawn - rows)
    assert extra < 0.1 * visible


def test_a_scatters_own_surface_stays(scene):
    ground = build.add("Ground", build.primitive("grid", x_segments=19, y_segments=19, size=60), (0, 0, -1))
    tree = nodes.Builder("Strew", None)
    surface, rock = tree.input("Geometry", "Geometry"), scatters.source("Rock", build.rock(4))
    rocks = tree.node("GeometryNodeObjectInfo", rock, True).outputs["Geometry"]
    strewn = tree.out("GeometryNodeInstanceOnPoints", surface, None, rocks)
    nodes.add_modifier(ground, "Strew", tree.finish(tree.join(surface, strewn)))
    build.sun()
    plain = observe.render(scene)
    api.optimize(scene)
    assert api.apply(scene).held_back == 1
    assert observe.outline_shift(plain, observe.viewport_picture(scene)) <= 2
    assert observe.drawn_at(ground).triangles == 2 * 19 * 19


def test_a_source_that_renders_finer_still_gets_levels_in_the_viewport(scene):
    source = scatters.source("Rock", build.rock(4))
    source.modifiers.new("Finer", "SUBSURF").levels = 0
    scatters.scatter([source], [(n, 90, 0) for n in range(20)])
    assert api.optimize(scene) == {}
    api.apply(scene)
    assert max(each.triangles for each in observe.drawn()) < FULL


def test_a_selected_scatter_is_real_and_has_no_other_user(scene):
    obj, _ = scatters.forest(scene)
    api.optimize(scene)
    api.apply(scene)
    bpy.ops.object.select_all(action="SELECT")
    assert (len(scatters.instances(obj)), len(observe.drawn()), obj.users) == (300, 300, 1)


@pytest.mark.parametrize("operator", ["duplicates_make_real", "convert"])
def test_a_script_that_selects_a_scatter_and_makes_it_real_gets_all_of_it(scene, operator):
    obj, _ = scatters.forest(scene, count=40)
    api.optimize(scene)
    api.apply(scene)
    obj.select_set(True)
    bpy.context.view_layer.objects.active = obj
    if operator == "convert":
        nodes.add_modifier(obj, "Realise", scatters.realising())
    getattr(bpy.ops.object, operator)()
    api.restore(scene)
    assert sum(bulk.triangle_count(each.data) for each in scene.objects if each.type == "MESH") == 40 * FULL


@pytest.mark.parametrize("with_modifier", [False, True])
@pytest.mark.parametrize("change", ["uv", "flat", "shape"])
def test_a_changed_source_never_shows_its_old_look(scene, change, with_modifier):
    def look(mesh):
        values = bulk.read(mesh.uv_layers[0].uv, "vector", np.float32, 2).max(), bulk.positions(mesh).max()
        return (*np.round(values), mesh.normals_domain == "FACE")

    mesh = build.rock(4)
    mesh.uv_layers.new()
    obj = scatters.scatter([scatters.source("Rock", mesh)], [(n, 90, 0) for n in range(20)])
    api.cull_instances([obj]) if with_modifier else api.optimize(scene)
    api.apply(scene)
    assert max(each.triangles for each in observe.drawn()) < FULL
    if change == "uv":
        mesh.uv_layers[0].uv.foreach_set("vector", np.full(2 * len(mesh.loops), 7, np.float32))
    mesh.shade_flat() if change == "flat" else mesh.transform(Matrix.Scale(1 + 2 * (change == "shape"), 4))
    mesh.update()
    for _ in range(2):
        drawn = (each.object for each in bpy.context.evaluated_depsgraph_get().object_instances if each.is_instance)
        assert {look(each.data) for each in drawn} == {look(mesh)}
        api.apply(scene)


@pytest.mark.slow
def test_live_makes_levels_again_in_another_process(scene, tmp_path, empty_cache):
    def reduced():
        return max(each.triangles for each in observe.drawn()) < FULL

    _, sources = scatters.forest(scene)
    bpy.data.objects["Scatter"].location.y = 300
    rock = build.add("Rock", build.rock(4, 5), FAR)
    scene.frustum_lod.use_automatic_levels = True
    bpy.ops.frustum_lod.live()
    assert not reduced()
    let_live_finish()
    assert reduced()
    for mesh in (rock.data, sources[0].data):
        mesh.transform(Matrix.Scale(1.1, 4))
        mesh.update()
    build.add("New", build.rock(4, 6), FAR)
    scheduler.update()
    assert not reduced()
    let_live_finish()
    assert reduced()
    assert len(bpy.data.scenes) == 1
    # The cache now has them all, so no process is needed.
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "scene.blend"))
    bpy.ops.wm.revert_mainfile()
    bpy.ops.frustum_lod.live()
    scheduler.update(), scheduler.update()
    while scheduler.make_levels() is not None:
        assert not state.levels.count_due
    scheduler.update(), scheduler.update()
    assert reduced()


def test_a_mesh_that_a_script_keeps_changing_waits_until_it_holds_still(scene, empty_cache):
    rock, levels = build.add("Rock", build.rock(4), FAR), []
    api.optimize(scene)
    for _ in range(3):
        rock.data.transform(Matrix.Scale(1.01, 4))
        rock.data.update()
        levels.append(level_of(scene, "Rock") > 0)
    assert [*levels, level_of(scene, "Rock") > 0] == [True, False, False, True]


def test_the_users_own_levels_are_used_and_left_as_they_are(scene):
    rock, theirs = build.add("Rock", build.rock(4), FAR), build.rock(3)
    theirs.name, theirs.use_fake_user = "Rock_LOD1", True
    api.optimize(scene)
    api.apply(scene)
    assert observe.drawn_at(rock).triangles == bulk.triangle_count(theirs)
    assert not rock.data.keys()
    bpy.data.meshes.remove(theirs)
    assert level_of(scene, "Rock") > 0


def test_levels_survive_undo_and_purge(scene):
    build.add("Rock", build.rock(4), FAR)
    api.optimize(scene)
    bpy.ops.ed.undo_push(message="Start")
    level = level_of(scene, "Rock")
    bpy.ops.ed.undo_push(message="Applied")
    bpy.ops.ed.undo()
    scene = bpy.context.scene
    assert level_of(scene, "Rock") == level > 0
    with api.paused(scene):
        bpy.data.orphans_purge(do_recursive=True)
    assert observe.drawn_at(scene.objects["Rock"]).triangles < FULL


@pytest.mark.parametrize("chosen", [None, "CAMERA"])
def test_the_button_follows_the_viewport_unless_the_user_has_chosen(scene, chosen):
    if chosen:
        scene.frustum_lod.source = chosen
    bpy.ops.frustum_lod.optimize()
    assert scene.frustum_lod.source == (chosen or "VIEWPORT")


def test_among_many_selected_objects_only_the_active_one_keeps_full_detail(scene, disabling, tmp_path):
    rocks = [build.add(f"Rock {n}", build.rock(4), (n - 10, 80, 0)) for n in range(20)]
    rocks[1].display_type, bpy.context.view_layer.objects.active = "SOLID", rocks[0]
    optimize_and_start()
    with api.paused(scene):
        bpy.ops.object.select_all(action="SELECT")
        before = observe.user_data()
    let_live_finish()
    assert all(rock.select_get() and rock.data.users == 1 for rock in rocks)
    assert [rock.display_type == "BOUNDS" for rock in rocks] == [False, *[True] * 19]
    assert sorted(each.triangles < FULL for each in observe.drawn()) == [False, *[True] * 19]
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "saved.blend"))
    rocks[2].display_type = "WIRE"
    api.restore(scene)
    assert rocks[2].display_type == "WIRE"
    rocks[2].display_type = "TEXTURED"
    assert observe.user_data() == before
    bpy.ops.wm.revert_mainfile()
    assert observe.user_data() == before


def test_remove_all_leaves_nothing_of_ours(scene, tmp_path):
    obj, _ = scatters.forest(scene)
    within = scatters.scatter([scatters.source("Bush", build.rock(3))], scatters.disc(30, 50), name="Within")
    rock = build.add("Rock", build.rock(4, 7), FAR)
    before = observe.user_data(), observe.blocks(), len(observe.drawn())
    api.cull_instances([obj, within]), api.generate_levels([rock]), api.optimize(scene)
    scatters.move_into_own_tree(within)
    rock.frustum_lod_keep, scene.frustum_lod.margin = True, 0.2
    bpy.ops.frustum_lod.live()
    removed = api.remove_all(scene)
    assert removed.pop("levels") >= 2
    assert removed == {"tags": 3, "modifiers": 2, "always_keep": 1, "settings": 3}
    assert (observe.user_data(), observe.blocks(), len(observe.drawn())) == before
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "clean.blend"), compress=False)
    assert b"frustum_lod" not in (tmp_path / "clean.blend").read_bytes().replace(bytes(tmp_path), b"")
    assert not any(api.remove_all(scene).values())


def test_remove_all_keeps_lines(scene):
    api.mark_lines([ray := build.add("Ray", build.mesh([(0, 5, 0), (0.1, 6, 0)], [(0, 1)]))], width=3)
    api.remove_all(scene)
    api.apply(scene)
    assert ray.data.vertices[1].co.y > 6


@pytest.mark.parametrize("how", ["instanced", "linked", "copy with the add-on", "same file"])
def test_a_set_with_the_modifier_keeps_every_instance_elsewhere(scene, tmp_path, how):
    obj, _ = scatters.forest(scene)
    (group := build.collection("Set")).objects.link(obj)
    api.cull_instances([obj])
    assert len(observe.drawn()) < 100
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "set.blend"), copy=True)
    if how in ("instanced", "linked"):
        frustum_lod_addon.unregister()
        scene = build.empty_scene()
    elif how != "same file":
        bpy.data.objects.remove(obj)
    if how != "same file":
        with bpy.data.libraries.load(str(tmp_path / "set.blend"), link=True) as (_, wanted):
            wanted.collections = ["Set"]
        group = wanted.collections[0]
    scene.collection.children.link(group) if how == "linked" else build.instance("Placed", group, (0, 50, 0))
    bpy.context.view_layer.update()
    assert [each.triangles for each in observe.drawn()] == [FULL] * (600 if how == "same file" else 300)


def of_drawn(read, kind="MESH"):
    """Of each object of this kind that the viewport draws, but for bare instancers."""
    listed = bpy.context.evaluated_depsgraph_get().object_instances
    return [
        read(each.object)
        for each in listed
        if each.object.type == kind
        and (each.parent or each.object).original.visible_get()
        and (kind != "MESH" or each.object.data.polygons)
    ]


def test_a_level_keeps_loose_edges(scene):
    rock, editable = build.add("Rock", build.rock(4), FAR), bmesh.new()
    editable.from_mesh(rock.data)
    editable.edges.new([editable.verts.new(place) for place in ((0, 0, 1), (2, 0, 9))])
    editable.to_mesh(rock.data)
    api.optimize(scene)
    assert level_of(scene, "Rock") > 0
    wires = of_drawn(lambda o: [o.data.vertices[n].co[:] for e in o.data.edges if e.is_loose for n in e.vertices])
    assert wires == [[(0, 0, 1), (2, 0, 9)]]


def test_a_level_follows_the_texture_space(scene):
    rock, material = build.add("Rock", build.rock(4), FAR), build.material()
    tree = material.node_tree
    tree.links.new(tree.nodes.new("ShaderNodeTexChecker").outputs[0], tree.nodes["Principled BSDF"].inputs[0])
    rock.data.materials.append(material)
    optimize_and_start(), let_live_finish()
    rock.data.use_auto_texspace, rock.data.texspace_size = False, (5, 6, 7)
    let_live_finish()
    assert of_drawn(lambda obj: (obj.data.texspace_size[:], len(obj.data.polygons) < FULL)) == [((5, 6, 7), True)]


@pytest.mark.parametrize("own", ["uv", "colour", "display", "shadow"])
def test_what_solid_shading_would_show_otherwise_stays_real_in_that_mode(scene, monkeypatch, own):
    rock, other = build.add("Rock", build.rock(4), FAR), build.add("Other", build.rock(4, 1), (3, 80, 0))
    for name in "ab":
        rock.data.uv_layers.new(name=name), rock.data.color_attributes.new(name, "FLOAT_COLOR", "POINT")
    rock.data.uv_layers["a"].active_render, rock.data.color_attributes.render_color_index = True, 0
    rock.data.uv_layers.active = rock.data.uv_layers["ab"[own == "uv"]]
    rock.data.color_attributes.active_color_index = own == "colour"
    rock.display_type, rock.display.show_shadows = "SOLID" if own == "display" else "TEXTURED", own != "shadow"
    api.optimize(scene)
    for is_shown in (False, True):
        modes = viewports.Modes(**{"solid_shadows" if own == "shadow" else "solid_attributes": is_shown})
        monkeypatch.setattr(viewports, "modes", lambda _, modes=modes: modes)
        api.apply(scene)
        assert (rock.visible_get(), other.visible_get()) == (is_shown, False)


def test_an_empty_that_was_given_a_shape_stays_in_its_instance(scene):
    asset = build.collection("Asset", linked=False)
    build.add("Rock", build.rock(4), (0, 0, 0), asset)
    build.add("Marker", None, (0, 0, 2), asset).empty_display_type = "SPHERE"
    placed = build.instance("Placed", asset, FAR)
    api.optimize(scene), api.apply(scene)
    assert not placed.visible_get()
    assert "SPHERE" in of_drawn(lambda obj: obj.empty_display_type, "EMPTY")


def test_a_scatter_follows_a_keyed_colour_and_keeps_the_properties_of_its_meshes(scene):
    source = scatters.source("Rock", build.rock(4))
    source.data["tint"] = 0.25
    scatter = scatters.scatter([source], scatters.disc(30, 9) + FAR)
    build.animate(scatter, "color", {8: (1, 0, 0, 1), 1: (1, 1, 1, 1)})
    optimize_and_start(), let_live_finish()
    scene.frame_set(8), scheduler.catch_up()
    assert not scatter.visible_get()
    assert {each.colour for each in observe.drawn()} == {(1, 0, 0, 1)}
    assert set(of_drawn(lambda obj: obj.get("tint", obj.data.get("tint")))) == {0.25}
