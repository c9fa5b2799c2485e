"""The bake looks at its own picture. Every figure here is from the test's own renders, by other seeds."""

import json
import os
import subprocess
import sys

import bpy
import numpy as np
import pytest

from frustum_lod_addon import api
from frustum_lod_addon.blender import bulk, still_frame, versions
from frustum_lod_addon.core.difference import grid_of
from frustum_lod_addon.core.limits import Limits
from frustum_lod_addon.core.patches import Patch
from frustum_lod_addon.jobs import memory
from frustum_lod_addon.jobs.processes import Series
from frustum_lod_addon.jobs.progress import silent
from frustum_lod_addon.render import mesh_trees, pipelines, probe_renders
from frustum_lod_addon.render.probes import Plan, Probes
from frustum_lod_addon.render.sightings import Sightings
from frustum_lod_addon.textures import resizing
from support import build, observe, random_scenes, scatters, shots
from support.commands import ROOT, frustum_lod
from support.shots import bake_and_compare, bake_and_open, triangles, unchecked

SCENES = int(os.environ.get("FRUSTUM_LOD_RANDOM_SCENES", 2))


def by_two_seeds(frame):
    scene = bpy.context.scene
    scene.frame_set(frame)
    seeds = (1, 2) if scene.render.engine == "CYCLES" else (1,)
    return np.array([observe.render_as_set(scene)[..., :3] for scene.cycles.seed in seeds])


def assert_holds(source, baked):
    change = baked - source
    squared = (change[0] * change[-1]).mean(axis=2)
    halves = [half.mean() for half in np.array_split(squared, 2, axis=1)]
    assert squared.mean() < 10**-4.5
    assert max(halves) < 10**-3.5


@pytest.mark.slow
@pytest.mark.parametrize(
    "seed",
    [
        *range(10, 10 + SCENES),
        pytest.param(1057, id="a lamp's rim in a mirror"),
        pytest.param(-1, marks=pytest.mark.posix, id="eevee"),
    ],
)
def test_random_scenes_keep_their_picture(scene, tmp_path, seed):
    scene, frame = random_scenes.scene_of(*((seed, tmp_path) if seed >= 0 else (14, tmp_path, ["EEVEE"])))
    source = by_two_seeds(frame)
    [entry] = bake_and_open(scene, tmp_path, None)["files"]
    assert_holds(source, by_two_seeds(frame))
    assert entry["checked"]
    assert sum(each["baked"] < each["full"] for each in entry["memory"].values())


def specks(folder, name="Specks"):
    """A material whose threshold needs single texels: their mean is all on one side of it."""
    pixels = np.random.default_rng(0).random((128, 128, 1)).repeat(4, 0).repeat(4, 1).repeat(4, 2) > 0.7
    with resizing.holding(np.maximum(pixels, (0, 0, 0, 1)), is_float=False) as image:
        resizing.save(image, folder / f"{name}.png", 8, "RGB")
    material = build.material()
    tree = versions.node_tree(material)
    texture, threshold = tree.nodes.new("ShaderNodeTexImage"), tree.nodes.new("ShaderNodeMath")
    texture.image, threshold.operation = bpy.data.images.load(str(folder / f"{name}.png")), "GREATER_THAN"
    tree.links.new(texture.outputs[0], threshold.inputs[0])
    tree.links.new(threshold.outputs[0], tree.nodes["Principled BSDF"].inputs["Emission Color"])
    return material


def card(name, place, material, size=2):
    corners = [(-size, 0, -size), (size, 0, -size), (size, 0, size), (-size, 0, size)]
    obj = build.add(name, build.mesh(corners, faces=[(0, 1, 2, 3)]), place)
    obj.data.uv_layers.new()
    obj.data.materials.append(material)
    return obj


def finish(**inputs):
    material = build.material(glow=False)
    for name, value in inputs.items():
        material.node_tree.nodes["Principled BSDF"].inputs[name.replace("_", " ")].default_value = value
    return material


def in_view(material):
    card("Sign", (0, 30, 0), material)


def in_a_mirror(material):
    card("Sign", (0, -20, 0), material)
    card("Mirror", (0, 5, 0), finish(Metallic=1, Roughness=0), 0.7)


def under_a_coat(material):
    material.node_tree.nodes["Principled BSDF"].inputs["Emission Strength"].default_value = 20
    card("Sign", (0, -20, 0), material)
    card("Varnish", (0, 5, 0), finish(Base_Color=(0, 0, 0, 1), Roughness=1, Coat_Weight=1, Coat_Roughness=0), 0.7)


def by_its_light(material):
    material.node_tree.nodes["Principled BSDF"].inputs["Emission Strength"].default_value = 300
    card("Sign", (0, -20, 0), material)
    card("Wall", (0, 5, 0), finish(Roughness=1), 0.7)


@pytest.mark.slow
def test_a_huge_mesh_that_changes_as_a_whole_can_be_blamed_where_it_shows(scene, tmp_path):
    build.add(
        "Huge", build.primitive("grid", x_segments=230, y_segments=230, size=1), (0, 20, 0)
    ).rotation_euler.x = 1.5
    with unchecked(scene, tmp_path, lambda change: 0) as draft:
        assert len(draft.changes) == len(draft.study.shot.tiles) == 1
        found = Sightings(draft, silent).footprints(1, 10**9)
    assert found.weights.sum() > 1


@pytest.mark.parametrize("show", [in_view, in_a_mirror, under_a_coat, by_its_light])
@pytest.mark.slow
def test_only_what_is_to_blame_is_stepped_back(scene, tmp_path, show):
    show(specks(tmp_path))
    card("Innocent", (200, -200, 0), specks(tmp_path, "Others")).visible_shadow = False
    summary = bake_and_compare(scene, tmp_path, samples=8)
    assert summary["psnr"] > 45
    assert bpy.data.images["Others.png"].size[0] < bpy.data.images["Specks.png"].size[0]
    # Both are lamps, and hiding one changes how the other is sampled.
    assert summary["files"][0]["stepped_back"] == ["Specks.png"] or show is by_its_light
    [checked] = summary["files"][0]["checked"]
    assert checked.keys() == {"frame", "psnr", "worst_tile", "off_percent"}


@pytest.mark.parametrize("writer", ["format", "node"])
@pytest.mark.slow
def test_a_pass_that_the_scene_writes_counts(scene, tmp_path, writer):
    """The colour of the card shows in one pass alone: nothing lights it."""
    material, layer = specks(tmp_path), scene.view_layers[0]
    inputs = material.node_tree.nodes["Principled BSDF"].inputs
    material.node_tree.links.new(inputs["Emission Color"].links[0].from_socket, inputs["Base Color"])
    inputs["Emission Strength"].default_value, layer.use_pass_diffuse_color = 0, True
    in_view(material)
    assert api.bake(scene, tmp_path / "plain.blend", range(1, 2))["files"][0]["textures"]["count"] == 1
    if writer == "format":
        build.use_multilayer(scene.render.image_settings)
    else:
        build.write_pass(scene, "Diffuse Color" if bpy.app.version >= (5, 0) else "DiffCol", tmp_path / "passes")
    assert api.bake(scene, tmp_path / "shot.blend", range(1, 2))["files"][0]["stepped_back"] == ["Specks.png"]
    assert not (tmp_path / "passes").exists()


@pytest.mark.slow
def test_depth_does_not_keep_every_outline_as_it_is(scene, tmp_path):
    build.add("Rock", build.rock(6), (0, 40, 0))
    build.use_multilayer(scene.render.image_settings)
    scene.view_layers[0].use_pass_z = scene.view_layers[0].use_pass_position = True
    scene.cycles.samples = 64
    bake_and_open(scene, tmp_path)
    assert triangles("Rock") <= 20480 / 8


@pytest.mark.slow
def test_a_shot_is_probed_at_its_cuts_and_where_things_are_largest(scene, tmp_path):
    scene.render.resolution_percentage, scene.camera.data.clip_end = 50, 1000
    sign, other = card("Sign", (0, 300, 0), specks(tmp_path)), build.camera("Other", 3)
    build.animate(sign, "location", {12: (0, 300, 0), 13: (0, 30, 0), 14: (0, 300, 0)})
    scene.timeline_markers.new("A", frame=1).camera = scene.camera
    scene.timeline_markers.new("B", frame=31).camera = other
    [entry] = api.bake(scene, tmp_path / "shot.blend", range(1, 41))["files"]
    frames = [each["frame"] for each in entry["checked"]]
    assert {1, 13, 31} <= set(frames)
    assert len(frames) <= 5
    assert entry["stepped_back"] == ["Specks.png"]


def switched_on(scene, material):
    return material.node_tree.nodes["Principled BSDF"].inputs["Emission Strength"], "default_value", 0, 1


def uncovered(scene, material):
    return card("Door", (0, 5, 0), finish(), 3), "location", (0, 5, 0), (99, 5, 0)


def lit(scene, material):
    """No value of a lamp or a material is keyed."""
    shader = material.node_tree.nodes["Principled BSDF"]
    material.node_tree.links.new(shader.inputs["Emission Color"].links[0].from_socket, shader.inputs["Base Color"])
    shader.inputs["Emission Strength"].default_value = 0
    return build.sun(), "rotation_euler", (-1.5, 0, 0), (1.5, 0, 0)


@pytest.mark.slow
@pytest.mark.parametrize("event", [switched_on, uncovered, lit])
def test_what_shows_on_one_frame_alone_is_probed_there(scene, tmp_path, event):
    scene.render.resolution_percentage, scene.frame_end = 50, 24
    card("Sign", (0, 30, 0), material := specks(tmp_path))
    owner, path, off, on = event(scene, material)
    build.animate(owner, path, {8: off, 9: on, 10: off})
    source = by_two_seeds(9)
    [entry] = bake_and_open(scene, tmp_path, None)["files"]
    assert 9 in [each["frame"] for each in entry["checked"]]
    assert_holds(source, by_two_seeds(9))


@pytest.mark.parametrize("stride", [1, 2])
def test_a_close_look_is_amended_where_it_is_due_and_where_it_has_got_worse(scene, tmp_path, stride):
    """Cards on a speckled wall. The first is mended and due, the second spoilt, and the third mended unnoticed."""
    scene.render.resolution_x, scene.render.resolution_y, scene.cycles.samples = 333, 187, 8
    build.sun((1.2, 0, 0.3))
    card("Wall", (0, 21, 0), specks(tmp_path), 20)
    cards = [card("Card", (x, 20.99, 0), build.material((1, 0, 0), glow=False), 0.5) for x in (-5, 0, 5)]
    probes, limits = Probes(scene, "CYCLES", [1], tmp_path), Limits(0.25)
    rows, columns = grid_of((187, 333))
    close = Plan(8, {1: [Patch(1, rows - 1, 1, columns)]}, stride)

    def thirds(found):
        return [each.max() for each in np.array_split(found[0].values, 3, axis=2)]

    with probes.loaded():
        sources = {plan: [(1, probes.render([plan])[0])] for plan in (probes.first, close)}
        cards[0].hide_render = cards[2].hide_render = True
        before = [thirds(probes.compare(sources[plan], probes.render([plan])[0], plan)) for plan in sources][-1]
        cards[0].hide_render, cards[1].hide_render, cards[2].hide_render = False, True, False
        is_due = Patch(2, rows - 2, 2, columns // 3).mask((rows, columns))[None]
        after = thirds(probes.amend(sources, close, is_due, limits))
    assert min(before[::2]) > 0.01
    assert before[1] < 1e-5
    # Only the very same pixels and samples cancel so well.
    assert after[0] < 1e-5
    assert after[1] > 0.01
    assert after[2] == before[2]


@pytest.mark.slow
@pytest.mark.parametrize("socket", ["Base Color", "Height"])
def test_probes_of_a_large_picture_find_the_error_that_all_its_pixels_have(scene, tmp_path, socket):
    """They may skip pixels, but not where that would flatten bumps."""
    observe.set_up_cycles(scene, samples=8, transparent=False)
    scene.render.resolution_x, scene.render.resolution_y, scene.cycles.max_bounces = 900, 450, 0
    build.sun((1.0, 0, 0.9))
    tree = card("Wall", (0, 10, 0), build.material((0.6, 0.6, 0.6), glow=False), 4).active_material.node_tree
    texture, shader = tree.nodes.new("ShaderNodeTexImage"), tree.nodes["Principled BSDF"]
    if socket == "Height":
        tree.links.new((bump := tree.nodes.new("ShaderNodeBump")).outputs[0], shader.inputs["Normal"])
        bump.inputs["Distance"].default_value, shader = 0.005, bump
        # Blender 4.2 has no such input, and works as with this value.
        if "Filter Width" in bump.inputs:
            bump.inputs["Filter Width"].default_value = 1
    tree.links.new(texture.outputs[0], shader.inputs[socket])
    probes, seen = Probes(scene, "CYCLES", [1], tmp_path), []
    for side in (1024, 128):
        texture.image = bpy.data.images.new("Grain", 1024, 1024)
        texture.image.pixels.foreach_set(np.random.default_rng(0).random(1 << 20, np.float32).repeat(4))
        texture.image.alpha_mode = "NONE"
        texture.image.scale(side, side)
        with probes.loaded():
            seen.append(probes.render([probes.first])[0])
        seen.append(by_two_seeds(1))
    found = probes.compare([(1, seen[0])], seen[2], probes.first)[0].values.mean()
    # Few samples read somewhat high.
    assert 0.8 < found / np.prod(seen[3] - seen[1], axis=0).mean() < 1.5
    assert probes.first.stride == (1 if socket == "Height" else 2)


@pytest.mark.slow
def test_a_frame_that_fails_hides_no_fault_of_another(scene, tmp_path):
    """Each frame shows a sign of its own."""
    scene.cycles.samples, frames = 8, range(1, 4)
    for frame in frames:
        sign = card("Sign", (0, 30, 0), specks(tmp_path, f"Specks {frame}"))
        build.animate(sign, "location", {each: (0, 20 + 10 * frame, 900 * (each != frame)) for each in frames})
    source = [by_two_seeds(frame) for frame in frames]
    [entry] = bake_and_open(scene, tmp_path, frames)["files"]
    assert [each["frame"] for each in entry["checked"]] == list(frames)
    for frame, expected in zip(frames, source, strict=True):
        assert_holds(expected, by_two_seeds(frame))


@pytest.mark.parametrize("kind", ["plain", "disabled", "blended", "blurred"])
def test_a_frame_that_is_held_renders_the_same(scene, kind):
    observe.set_up_cycles(scene)
    root, cube = build.add("Root"), build.cube()
    cube.parent, cube.shape_key_add(name="Basis").value = root, 0
    tall = cube.shape_key_add(name="Tall")
    tall.data[0].co.z += 3
    build.animate(root, "location", {1: (0, 0, 0), 9: (3, 0, 0)})
    build.animate(tall, "value", {1: 0, 9: 1})
    if kind == "blended":
        root.animation_data.nla_tracks.new().strips.new("Again", 1, root.animation_data.action)
        root.animation_data.action_blend_type = "ADD"
    root.hide_viewport = cube.hide_viewport = kind == "disabled"
    scene.render.use_motion_blur, expected = kind == "blurred", {}
    for frame in (5, 9, 1):
        scene.frame_set(frame)
        expected[frame] = observe.render(scene)
    for frame, picture in expected.items():
        with still_frame.held(scene, frame):
            assert np.array_equal(observe.render(scene), picture)
            assert (root.animation_data.action is None) == (kind == "plain") or frame != 5


@pytest.mark.parametrize("kind", ["plain", "subdivided", "blurred", "hidden", "lamp", "instancer"])
def test_a_tree_for_each_mesh_leaves_the_picture_and_the_file_as_they_are(scene, kind):
    shots.stage(scene, samples=4)
    # A second user of any size would show here.
    scene.camera.location.y -= 8
    rock = build.add("Rock", build.rock(), (2, 2, 1))
    rock.data.materials.append(surface := build.material())
    shader = versions.node_tree(surface).nodes["Principled BSDF"]
    shader.inputs["Emission Strength"].default_value = float(kind == "lamp")
    scene.render.use_motion_blur, rock.hide_render = kind == "blurred", kind == "hidden"
    build.animate(rock, "location", {0: (1, 2, 1), 2: (3, 2, 1)})
    if kind == "subdivided":
        rock.modifiers.new("Subdivision", "SUBSURF")
    if kind == "instancer":
        rock.instance_type, build.add("Pebble", build.primitive("cube", size=0.05)).parent = "VERTS", rock
    expected, blocks = observe.render_as_set(scene), observe.blocks()
    with mesh_trees.kept_apart(scene, list(scene.objects)):
        assert observe.psnr(observe.render_as_set(scene), expected) > 50
        twice = {each.object.name for each in bpy.context.evaluated_depsgraph_get().object_instances if each.parent}
    assert ("Rock" in twice) == (kind not in ("lamp", "instancer"))
    assert observe.blocks() == blocks


@pytest.mark.posix
@pytest.mark.parametrize("is_persistent", [False, True])
def test_what_a_probe_has_loaded_is_let_go_afterwards(scene, tmp_path, is_persistent):
    observe.set_up_cycles(scene, samples=1)
    scene.render.use_persistent_data = is_persistent
    build.cube().modifiers.new("Subdivision", "SUBSURF").render_levels = 8
    probes = Probes(scene, "CYCLES", [1], tmp_path)
    with probes.loaded():
        probes.render([probes.first])
        memory.give_back()
        loaded = memory.held_megabytes()
    assert memory.held_megabytes() < loaded - 60
    assert scene.render.use_persistent_data == is_persistent


def test_looking_at_a_probe_leaves_the_scene_evaluated(scene, tmp_path):
    build.cube().modifiers.new("Subdivision", "SUBSURF")
    bpy.context.view_layer.update()
    scene.view_settings.view_transform, updates = "Standard", []
    bpy.app.handlers.depsgraph_update_post.append(note := lambda _, own: updates.extend(n.id.name for n in own.updates))
    try:
        for size, linear, shown in (((2, 3), 0.214, 0.5), ((2, 3), 1, 1), ((700, 2), 0.051, 0.25)):
            found = probe_renders.as_shown(scene, np.full((*size, 3), linear), tmp_path)
            assert found.shape == (*size, 3)
            assert np.allclose(found, shown, atol=2e-3)
        bpy.context.view_layer.update()
    finally:
        bpy.app.handlers.depsgraph_update_post.remove(note)
    assert set(updates) <= {"Scene"}


def test_a_still_scene_is_studied_and_probed_once(scene, tmp_path):
    build.add("Rock", build.rock(), (0, 60, 0))
    [entry] = api.bake(scene, tmp_path / "shot.blend", range(1, 100_001))["files"]
    assert ([each["frame"] for each in entry["checked"]], entry["frames"]["end"]) == ([1], 100_000)


@pytest.mark.slow
def test_an_unchanged_bake_is_not_probed_again_and_a_changed_image_is(scene, tmp_path, monkeypatch):
    monkeypatch.setenv("FRUSTUM_LOD_CACHE", str(tmp_path / "cache"))
    in_view(specks(tmp_path))
    build.add("Rock", build.rock(), (5, 60, 0))
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "source.blend"))

    def bake():
        request = pipelines.Request(tmp_path / "shot.blend", range(1, 2))
        said, steps = [], pipelines.bake(tmp_path / "source.blend", request)
        summary = Series(steps).result(lambda _, doing: said.append(doing))
        return summary["files"][0], any(each.startswith(("Surveying", "Probing", "Rendering")) for each in said)

    (first, was_probed), second = bake(), bake()
    assert was_probed
    assert second == (first, False)
    with resizing.holding(np.ones((512, 512, 4)), is_float=False) as image:
        resizing.save(image, tmp_path / "Specks.png", 8, "RGB")
    assert (first["textures"]["count"], bake()[0]["textures"]["count"]) == (0, 1)


@pytest.mark.slow
def test_a_bake_after_optimize_scene_is_the_same(scene, tmp_path):
    shots.stage(scene, samples=4)
    shots.strew([build.rock(5, seed) for seed in range(4)], 40, 1, shots.randomly_coloured())
    scatters.scatter([scatters.source("Pebble", build.rock())], [(x, 90, 0) for x in range(-20, 20, 4)])
    before = api.bake(scene, tmp_path / "shot.blend", range(1, 2))
    api.optimize(scene)
    assert api.bake(scene, tmp_path / "shot.blend", range(1, 2)) == before
    assert "Pebble" in before["files"][0]["simplified"]


@pytest.mark.posix
@pytest.mark.slow
def test_a_source_that_does_not_fit_is_probed_in_groups(scene, tmp_path):
    import resource

    scene.camera.data.clip_end = 1000
    in_view(specks(tmp_path))
    with resizing.holding(np.full((2048, 4096, 4), 0.5)) as image:
        resizing.save(image, tmp_path / "large.exr", 32, "RGB")
    for number in range(12):
        (path := tmp_path / f"large {number}.exr").write_bytes((tmp_path / "large.exr").read_bytes())
        material = specks(tmp_path, "Others")
        material.node_tree.nodes["Image Texture"].image = bpy.data.images.load(str(path))
        card("Large", (10 + 5 * number, 200, 20), material)
    bpy.ops.wm.save_as_mainfile(filepath=str(source := tmp_path / "source.blend"))

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1700 << 20, 1700 << 20))

    render = f"import bpy; bpy.ops.wm.open_mainfile(filepath={str(source)!r}); bpy.ops.render.render()"
    blender = [bpy.app.binary_path, "-b", "--python-exit-code", "1", "--python-expr"]
    command = [*(blender if bpy.app.binary_path else [sys.executable, "-c"]), render]
    assert subprocess.run(command, preexec_fn=cap, capture_output=True, cwd=ROOT).returncode
    result = frustum_lod("bake", source, "--frames", 1, "-o", tmp_path / "shot.blend", preexec_fn=cap)
    assert result.returncode == 0, result.stderr
    assert "Smaller textures: 12," in result.stdout
    assert "Stepped back: Specks.png\n" in result.stdout


@pytest.mark.slow
def test_where_eevee_cannot_run_cycles_probes_and_says_so(scene, tmp_path, monkeypatch):
    monkeypatch.setenv("__EGL_VENDOR_LIBRARY_FILENAMES", str(tmp_path / "no driver.json"))
    in_view(specks(tmp_path))
    scene.render.engine = build.EEVEE
    summary = bake_and_open(scene, tmp_path)
    assert ["in Cycles" in each for each in summary["warnings"]] == [True]
    assert (summary["files"][0]["stepped_back"], bpy.context.scene.render.engine) == (["Specks.png"], build.EEVEE)


def scripted(scene, marker):
    """A script of the file's own brings a rock close, and leaves a mark when it runs."""
    scene.camera.data.clip_end = 1000
    text = bpy.data.texts.new("rig.py")
    text.write(f"import bpy\nopen({str(marker)!r}, 'w').close()\nbpy.app.driver_namespace['path'] = lambda: -160")
    text.use_module, mover = True, build.add("Mover")
    mover.driver_add("location", 1).driver.expression = "path()"
    build.add("Rock", build.rock(), (0, 200, 0)).parent = mover
    build.add("Far", build.rock(seed=1), (9, 200, 0))


@pytest.mark.parametrize("is_trusted", [False, True])
@pytest.mark.slow
def test_scripts_run_only_where_blender_trusts_them(scene, tmp_path, monkeypatch, is_trusted):
    scripted(scene, tmp_path / "ran")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "source.blend"))
    monkeypatch.setattr(bpy.context.preferences.filepaths, "use_scripts_auto_execute", is_trusted)
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "source.blend"), use_scripts=is_trusted)
    (tmp_path / "ran").unlink(missing_ok=True)
    summary = api.bake(bpy.context.scene, tmp_path / "shot.blend", range(1, 2))
    assert (tmp_path / "ran").exists() == is_trusted
    assert summary["files"][0]["simplified"] == ["Far", "Rock"][: 1 + is_trusted]
    assert ("script" in summary["full_detail"].get("Rock", ""), len(summary["warnings"])) == (not is_trusted,) * 2
    (tmp_path / "ran").unlink(missing_ok=True)
    assert frustum_lod("bake", tmp_path / "source.blend", "--frames", 1, "-o", tmp_path / "shot.blend").returncode == 0
    assert not (tmp_path / "ran").exists()


def test_a_handler_that_the_bake_lacks_leaves_everything_whole(scene, tmp_path):
    def someone_elses(*_):
        pass

    build.add("Rock", build.rock(), (0, 60, 0))
    bpy.app.handlers.frame_change_pre.append(someone_elses)
    try:
        summary = api.bake(scene, tmp_path / "shot.blend", range(1, 3))
    finally:
        bpy.app.handlers.frame_change_pre.remove(someone_elses)
    assert summary["files"][0]["simplified"] == []
    assert "someone_elses" in summary["warnings"][0]


def coarsest(change):
    return len(change.counts) - 1


def test_objects_that_meet_along_a_border_keep_it(scene, tmp_path):
    for x in (-1, 1):
        mesh = build.primitive("grid", x_segments=24, y_segments=24, size=1)
        points = bulk.positions(mesh)
        points[:, 2] = 0.2 * np.sin(3 * points[:, 1] + points[:, 0] + x)
        mesh.vertices.foreach_set("co", points.ravel())
        build.add("Tile", mesh, (x, 60, 0))
    with unchecked(scene, tmp_path, lambda _: 3):
        for obj in (obj for obj in scene.objects if obj.type == "MESH"):
            assert bulk.triangle_count(obj.data) < 300
            assert (np.abs(bulk.positions(obj.data)[:, 0] + obj.location.x) < 1e-5).sum() == 25


# In Blender 4.3, a shader cannot read the properties of a mesh that has a modifier.
@pytest.mark.parametrize("differs", ["default colour", "property"][: 1 + (bpy.app.version >= (4, 5))])
def test_equal_shapes_that_shade_differently_keep_their_own_look(scene, tmp_path, differs):
    material = build.material()
    node = material.node_tree.nodes.new("ShaderNodeAttribute" if differs == "property" else "ShaderNodeVertexColor")
    if differs == "property":
        node.attribute_type, node.attribute_name = "OBJECT", "tint"
    material.node_tree.links.new(node.outputs[0], material.node_tree.nodes["Principled BSDF"].inputs["Emission Color"])
    for number, tint in enumerate([(1.0, 0.0, 0.0, 1.0), (0.0, 0.0, 1.0, 1.0)]):
        obj = build.add("Ball", build.rock(3), (4 * number - 2, 20, 0))
        for colour in ((1, 0, 0, 1), (0, 0, 1, 1)):
            obj.data.color_attributes.new("Paint", "FLOAT_COLOR", "POINT").data.foreach_set("color", colour * 162)
        if differs == "property":
            obj.data["tint"] = tint
        else:
            obj.data.color_attributes.render_color_index = number
        obj.data.materials.append(material)
        obj.modifiers.new("Smooth", "SUBSURF")
    source = observe.render(scene)
    with unchecked(scene, tmp_path, lambda _: 1):
        assert np.abs(observe.render(scene).mean(axis=(0, 1)) - source.mean(axis=(0, 1))).max() < 0.001


def test_a_level_keeps_the_velocity_that_the_vector_pass_shows(scene, tmp_path):
    obj, scene.view_layers[0].use_pass_vector = build.add("Water", build.rock(), (0, 60, 0)), True
    obj.data.attributes.new("velocity", "FLOAT_VECTOR", "POINT").data.foreach_set(
        "vector", bulk.positions(obj.data).ravel()
    )
    with unchecked(scene, tmp_path, lambda _: 2):
        assert bulk.triangle_count(obj.data) < 5120
        # Decimate moves the vertices that it keeps.
        velocities = bulk.read(obj.data.attributes["velocity"].data, "vector", "f", 3)
        assert velocities == pytest.approx(bulk.positions(obj.data), abs=0.1)


@pytest.mark.parametrize("reader", ["shape key", "attribute"][: 1 + (bpy.app.version >= (5, 0))])
def test_what_a_driver_or_a_constraint_reads_stays(scene, tmp_path, reader):
    rock, cube = build.add("Rock", build.rock(), (0, 60, 0)), build.cube()
    if reader == "attribute":
        cube.constraints.new("GEOMETRY_ATTRIBUTE").target = rock
    else:
        rock.shape_key_add(name="Basis"), rock.shape_key_add(name="Tall")
        target = cube.driver_add("location", 0).driver.variables.new().targets[0]
        target.id_type, target.id, target.data_path = "KEY", rock.data.shape_keys, 'key_blocks["Tall"].value'
    with unchecked(scene, tmp_path, coarsest):
        assert bulk.triangle_count(rock.data) == 5120


@pytest.mark.slow
def test_verify_names_what_is_seen_only_in_a_mirror(scene, tmp_path):
    in_a_mirror(specks(tmp_path))
    build.add("Rock", build.rock(), (20, 80, 0)).data.materials.append(build.material((0.05, 0.05, 0.05)))
    scene.frustum_lod.render_pixel_error, scene.frame_end = 20, 1
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    [frame] = json.loads(frustum_lod("verify", tmp_path / "shot.blend", "-o", tmp_path / "check", "--json").stdout)[
        "frames"
    ]
    assert (frame["passed"], frame["objects"][0]["name"]) == (False, "Sign")
    assert "images" in frame["objects"][0]["advice"]
