"""The instance modifier, against `core` and against the scatter without it."""

import bpy
import numpy as np
import pytest

from frustum_lod_addon import api
from frustum_lod_addon.blender import bulk, nodes, versions
from frustum_lod_addon.core import OUTSIDE, sight
from frustum_lod_addon.core.arrays import extent, stretches
from frustum_lod_addon.core.boxes import Boxes
from frustum_lod_addon.levels import chains, fingerprint
from support import build, observe, scatters, shots

NAME = "Frustum LOD Instances"


def test_it_agrees_with_core_over_random_cameras(scene):
    random = np.random.default_rng(0)
    tall = build.rock(4)
    tall.transform([(1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 5, 6), (0, 0, 0, 1)])
    places = random.uniform(-45, 45, (600, 3))
    obj = scatters.scatter([scatters.source("Tall", tall)], places, scales=(0.05, 1), tilt=3)
    obj.location, obj.rotation_euler, obj.scale = (1, 2, 3), (0.3, 0.2, 1), (1.2, 0.8, -1)
    matrices = np.array([each[1] for each in scatters.instances(obj).values()])
    boxes = Boxes.placed(extent(bulk.positions(tall))[None], matrices)
    api.cull_instances([obj])
    chain = chains.Catalogue().get(fingerprint.of(tall))
    counts = [1280, *map(bulk.triangle_count, chain.meshes)]
    visible = extra = finer = 0
    used = set()
    for _ in range(100):
        build.random_camera(scene, random)
        scene.frame_set(scene.frame_current)
        scene.frustum_lod.margin, scene.frustum_lod.pixel_error = random.choice([0, 0.2]), random.uniform(0.2, 2)
        seen = sight.look(api.camera_context(scene), boxes, scene.frustum_lod.margin)
        errors = np.outer(seen.scales * stretches(matrices), chain.errors)
        wanted = (errors <= scene.frustum_lod.pixel_error).sum(axis=1)
        levels = {path[0]: counts.index(each[0]) for path, each in scatters.instances(obj).items()}
        rows = np.flatnonzero(seen.states != OUTSIDE).tolist()
        assert set(rows) <= set(levels)
        assert all(levels[row] <= wanted[row] for row in rows)
        visible, extra = visible + len(rows), extra + len(levels) - len(rows)
        finer += sum(levels[row] < wanted[row] for row in rows)
        used |= set(levels.values())
    print(f"{visible} visible, {extra} more kept, {finer} finer")
    assert used == {0, 1, 2}
    assert extra < 0.1 * visible
    assert finer < 0.01 * visible


@pytest.mark.parametrize("way", scatters.WAYS)
def test_instances_keep_their_transform_random_and_materials(scene, way):
    obj, _ = scatters.forest(scene, way, scales=(0.5, 2), tilt=1)
    before = scatters.instances(obj)
    assert api.cull_instances([obj]) == {}
    assert [modifier.name for modifier in obj.modifiers] == ["Strew", NAME]
    for turn in (0, 0.3):
        scene.camera.rotation_euler.z = turn
        after = scatters.instances(obj)
        assert 0.08 < len(after) / len(before) < 0.25
        assert min(each[0] for each in after.values()) < 400
        for path, (_, matrix, *look) in after.items():
            assert matrix == pytest.approx(before[path][1], abs=1e-3)
            assert look == list(before[path][2:])


def test_repeated_ids_keep_their_random_as_others_come_and_go(scene):
    obj, _ = scatters.forest(scene)
    obj.data.attributes.new("id", "INT", "POINT").data.foreach_set("value", np.arange(300, dtype=np.int32) // 10 * 2)
    api.cull_instances([obj])
    views = []
    for turn in (0, 0.3):
        scene.camera.rotation_euler.z = turn
        views.append({each[1][:3, 3].round(2).tobytes(): each[2] for each in scatters.instances(obj).values()})
    shared = views[0].keys() & views[1].keys()
    assert len(shared) > 10
    assert all(views[0][place] == views[1][place] for place in shared)


def test_what_has_changed_is_culled_by_its_new_bounds_until_it_gets_levels(scene):
    source = scatters.source("Tree", build.rock(4))
    obj = scatters.scatter([source], [(0, 60, 0), (0, 60, -40), (0, -60, 0)])
    api.cull_instances([obj])
    assert {path: each[0] < 1280 for path, each in scatters.instances(obj).items()} == {(0,): True}
    source.data.vertices[0].co.z = 40
    assert {path: each[0] for path, each in scatters.instances(obj).items()} == {(0,): 1280, (1,): 1280}
    versions.set_input(obj.modifiers[NAME], "Drop Beyond", 30.0)
    api.cull_instances([obj])
    assert len(obj.modifiers) == 2
    assert obj.modifiers[NAME].node_group.name == NAME
    assert versions.get_input(obj.modifiers[NAME], "Drop Beyond") == 30
    assert {path: each[0] < 1280 for path, each in scatters.instances(obj).items()} == {(0,): True, (1,): True}


def test_levels_follow_their_objects_name_colour_and_material(scene):
    obj, sources = scatters.forest(scene)
    api.cull_instances([obj])
    sources[0].name, sources[0].color = "Renamed", (1, 0, 0, 1)
    sources[1].data.materials[0] = build.material()
    bpy.context.view_layer.update()
    after = scatters.instances(obj)
    assert {twin.color[:] for twin in bpy.data.objects if twin.name.startswith(".Renamed")} == {(1, 0, 0, 1)}
    obj.modifiers[NAME].show_viewport = False
    before = scatters.instances(obj)
    assert all(each[2:] == before[path][2:] for path, each in after.items())


def test_variants_of_one_shape_are_not_mixed_up(scene):
    scene.camera.data.clip_end, mesh = 1000, build.rock(4)
    painted = [scatters.source(f"Painted {n}", mesh.copy(), build.material((n, 0, 0))) for n in range(2)]
    same = [scatters.source(f"Same {n}", mesh) for n in range(2)]
    obj = scatters.scatter(painted + same, [(0, 200, 0)] * 4)
    before = scatters.instances(obj)
    assert set(api.cull_instances([obj]).values()) == {"another object in the scatter has the same mesh"}
    after = scatters.instances(obj)
    assert [each[0] < 1280 for each in after.values()] == [True, True, False, False]
    assert [each[2:] for each in after.values()] == [each[2:] for each in before.values()]


def test_the_report_counts_instances_and_pause_switches_off(scene):
    obj, _ = scatters.forest(scene)
    api.cull_instances([obj])
    for turn in (0, 2):
        scene.camera.rotation_euler.z = turn
        report, drawn = api.apply(scene).to_dict(), scatters.instances(obj)
        assert report["triangles"]["drawn"] == sum(each[0] for each in drawn.values())
        if versions.HAS_NODE_MESSAGES:
            assert report["instances"] == {"full": 300, "drawn": len(drawn)}
            assert report["triangles"]["full"] == 300 * 1280
    scene.frustum_lod.paused = True
    assert not obj.modifiers[NAME].show_viewport
    assert api.evaluate(scene).to_dict()["triangles"] == {"full": 300 * 1280, "drawn": 300 * 1280}
    scene.frustum_lod.paused = False
    assert len(scatters.instances(obj)) == len(drawn)
    scene.frustum_lod.source = "VIEWPORT"
    assert len(scatters.instances(obj)) == 300


@pytest.mark.parametrize("what", ["none", "panorama", "stereo"])
def test_without_one_frustum_nothing_changes(scene, what):
    obj, _ = scatters.forest(scene)
    api.cull_instances([obj])
    scene.camera.data.type, scene.render.use_multiview = "PANO" if what == "panorama" else "PERSP", what == "stereo"
    if what == "none":
        bpy.data.objects.remove(scene.camera)
    assert [each[0] for each in scatters.instances(obj).values()] == [1280] * 300


def test_the_group_works_within_the_users_own_tree(scene):
    obj, sources = scatters.forest(scene)
    api.cull_instances([obj])
    expected = scatters.instances(obj).keys()
    scatters.move_into_own_tree(obj)
    sources[0].data.vertices[0].co.z += 0.01
    api.cull_instances([obj])
    assert len(obj.modifiers) == 1
    assert scatters.instances(obj).keys() == expected
    assert min(each[0] for path, each in scatters.instances(obj).items() if path[0] % 2 == 0) < 1280
    scene.frustum_lod.paused = True
    assert len(scatters.instances(obj)) == 300


@pytest.mark.parametrize("by_hand", [False, True])
def test_removing_it_leaves_no_trace(scene, tmp_path, by_hand):
    obj, _ = scatters.forest(scene)
    before = observe.user_data(), observe.blocks()
    api.cull_instances([obj])
    if by_hand:
        obj.modifiers.remove(obj.modifiers[NAME])
        bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "scene.blend"))
        bpy.ops.wm.revert_mainfile()
    else:
        api.uncull_instances([obj])
    assert (observe.user_data(), observe.blocks()) == before


def test_it_says_what_to_do_and_changes_nothing(scene):
    good, _ = scatters.forest(scene)
    plain, hairy = build.cube("Plain"), build.cube("Hairy")
    hairy.modifiers.new("Hair", "PARTICLE_SYSTEM")
    realized = scatters.scatter([plain], [(0, 0, 0)], "object", name="Realized")
    tree = realized.modifiers[0].node_group
    node, output = tree.nodes.new("GeometryNodeRealizeInstances"), tree.nodes["Group Output"].inputs[0]
    tree.links.new(output.links[0].from_socket, node.inputs[0])
    tree.links.new(node.outputs[0], output)
    nested = scatters.scatter([plain], [(0, 0, 0)], "object", name="Nested")
    build.collection("Kit").objects.link(nested)
    build.instance("Placed", bpy.data.collections["Kit"], (0, 0, 0))
    before = observe.user_data(), observe.blocks()
    cases = {plain: "outputs no instances", hairy: "particle system", realized: "Realize", nested: "itself instanced"}
    for obj, message in cases.items():
        with pytest.raises(api.InputError, match=message):
            api.cull_instances([good, obj])
        assert (observe.user_data(), observe.blocks()) == before


def painted_by_attribute():
    surface = shots.randomly_coloured()
    tree = surface.node_tree
    number, wave = tree.nodes.new("ShaderNodeAttribute"), tree.nodes.new("ShaderNodeMath")
    number.attribute_type, number.attribute_name, wave.operation = "INSTANCER", "number", "PINGPONG"
    wave.inputs[1].default_value = 0.83
    tree.links.new(number.outputs[2], wave.inputs[0])
    tree.links.new(wave.outputs[0], tree.nodes["Combine Color"].inputs[2])
    return surface


@pytest.mark.parametrize(("way", "moves"), [("collection", False), ("collection", True), ("geometry", True)])
@pytest.mark.slow
def test_a_render_without_the_add_on_keeps_shadows_blur_and_colours(scene, tmp_path, way, moves):
    shots.stage(scene, samples=8)
    sources = [scatters.source(f"Rock {n}", build.rock(5, n), painted_by_attribute()) for n in range(2)]
    places = np.r_[scatters.disc(150, 40, 6), [(x, -3, 5) for x in (2, 4, 6, 8)]]
    obj = scatters.scatter(sources, places, way, scales=(0.5, 1))
    if moves:
        build.animate(obj, "location", {1: (0, 0, 0), 5: (2, 0, 0)})
    shots.add_action(scene, [])
    scene.frame_start, scene.frame_end = 3, 4
    expected = observe.renders(scene, animation=True, samples=8, transparent=False)
    api.cull_instances([obj])
    scene.frame_set(3)
    summary = api.bake(scene, tmp_path / "baked.blend")
    counted = summary["files"][0]["instances"]
    assert counted["count"] == 154
    assert counted["triangles"] == 154 * 5120
    pictures = shots.render_plainly(tmp_path / "baked.blend", tmp_path / "frames")
    for picture, wanted in zip(pictures, expected, strict=True):
        assert observe.psnr(picture, wanted) >= 60
    versions.set_input(obj.modifiers[NAME], "Drop Beyond", 0.01)
    assert observe.psnr(observe.render(scene, samples=8, transparent=False), expected[0]) < 38


def triangles_in_a_render(scene, tmp_path):
    return api.bake(scene, tmp_path / "baked.blend", range(1, 2))["files"][0]["instances"]["triangles"]


@pytest.mark.slow
def test_only_a_render_that_gains_by_levels_gets_them(scene, tmp_path):
    obj, _ = scatters.forest(scene)
    scene.render.engine, scene.display.render_aa = "BLENDER_WORKBENCH", "OFF"
    api.cull_instances([obj])
    assert triangles_in_a_render(scene, tmp_path) < 300 * 1280 / 2
    scene.view_layers[0].use_pass_cryptomatte_object = True
    assert triangles_in_a_render(scene, tmp_path) == 300 * 1280


def test_cycles_renders_the_originals_whatever_the_error(scene):
    obj, _ = scatters.forest(scene, count=100)
    build.sun()
    expected = observe.render(scene)
    api.cull_instances([obj])
    scene.frustum_lod.render_pixel_error = 8
    assert np.array_equal(observe.render(scene), expected)


def test_a_bake_and_an_update_leave_the_inputs_as_they_were_set(scene, tmp_path):
    obj, _ = scatters.forest(scene)
    api.cull_instances([obj])
    scene.frustum_lod.remove_off_screen = True
    wanted = {"Margin": 0.25, "Render Pixel Error": 2.0, "Off Screen": 1.0, "Drop Beyond": 500.0}
    for name, value in wanted.items():
        versions.set_input(obj.modifiers[NAME], name, value)
    api.cull_instances([obj])
    summary = api.bake(scene, tmp_path / "baked.blend", range(1, 2))
    assert 0 < summary["files"][0]["instances"]["count"] < 100
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "baked.blend"))
    assert {name: versions.get_input(bpy.data.objects["Scatter"].modifiers[NAME], name) for name in wanted} == wanted


def test_counts_go_past_32_bits(scene):
    places = np.c_[np.zeros(110_000), np.linspace(5, 90, 110_000), np.zeros(110_000)]
    scatters.scatter([scatters.source("Rock", build.rock(6))], places)
    assert api.evaluate(scene).to_dict()["triangles"]["full"] == 110_000 * 20_480 > 2**31


@pytest.mark.parametrize("how", ["make real", "convert", "apply"])
def test_no_instance_is_lost_as_a_scatter_becomes_real(scene, how):
    obj, _ = scatters.forest(scene, count=40)
    api.cull_instances([obj])
    assert len(scatters.instances(obj)) < 20
    obj.select_set(True)
    bpy.context.view_layer.objects.active = obj
    if how == "make real":
        bpy.ops.object.duplicates_make_real()
    else:
        if how == "apply":
            bpy.ops.object.modifier_apply(modifier=NAME)
        nodes.add_modifier(obj, "Realise", scatters.realising())
        bpy.ops.object.convert(target="MESH")
    assert sum(bulk.triangle_count(each.data) for each in scene.objects if each.type == "MESH") == 40 * 1280
    assert not [key for each in scene.objects for key in each.keys() if "paused" in key]  # noqa: SIM118


@pytest.mark.parametrize("domain", ["POINT", "CORNER"])
def test_a_repainted_source_never_shows_its_old_colours(scene, domain):
    def paint(colour):
        layer = mesh.color_attributes.get("Paint") or mesh.color_attributes.new("Paint", "FLOAT_COLOR", domain)
        layer.data.foreach_set("color", colour * len(layer.data))
        mesh.update()

    def colours():
        drawn = (each.object for each in bpy.context.evaluated_depsgraph_get().object_instances if each.is_instance)
        return [each.data.attributes["Paint"].data[0].color[:] for each in drawn]

    obj = scatters.scatter([scatters.source("Rock", mesh := build.rock(4))], [(0, 90, 0)])
    paint((0, 1, 0, 1))
    api.cull_instances([obj])
    assert [each[0] < 1280 for each in scatters.instances(obj).values()] == [True]
    paint((1, 0, 0, 1))
    assert colours() == [(1, 0, 0, 1)]
