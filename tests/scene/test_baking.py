import json
import shutil

import bpy
import numpy as np
import pytest

from frustum_lod_addon import api
from frustum_lod_addon.blender import bulk, versions
from support import build, clouds, observe, shots

FAR = (0, 150, 0)


def triangles(name):
    return bulk.triangle_count(bpy.data.objects[name].data)


def rocks(scene, **places):
    scene.camera.data.clip_end = 1000
    return [build.add(name, build.rock(5, seed), place) for seed, (name, place) in enumerate(places.items())]


def bake_and_open(scene, tmp_path, frames=range(1, 2)):
    summary = api.bake(scene, tmp_path / "out" / "baked.blend", frames)
    bpy.ops.wm.open_mainfile(filepath=summary["files"][0]["path"])
    return summary


def test_the_open_scene_and_its_file_stay_as_they_were(scene, tmp_path):
    rocks(scene, Near=(0, 4, 0), Far=FAR, Behind=(0, -20, 0))
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "source.blend"))
    api.apply(scene)
    before = observe.user_data(), observe.blocks(), (tmp_path / "source.blend").read_bytes(), bpy.data.filepath
    summary = api.bake(scene, "//baked.blend", range(1, 3))
    assert (
        observe.user_data(),
        observe.blocks(),
        (tmp_path / "source.blend").read_bytes(),
        bpy.data.filepath,
    ) == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["baked.blend", "source.blend"]
    with pytest.raises(api.InputError, match="would replace the file"):
        api.bake(scene, "//source.blend")

    bpy.ops.wm.open_mainfile(filepath=summary["files"][0]["path"])
    assert triangles("Near") == 5120 > triangles("Behind")
    assert triangles("Far") < 400
    assert (len(bpy.data.meshes), bpy.context.scene.frame_end) == (3, 2)
    assert summary["files"][0]["triangles"] == {"full": 15360, "baked": sum(map(bulk.triangle_count, bpy.data.meshes))}
    assert all(obj.visible_get() for obj in bpy.data.objects)


@pytest.mark.slow
def test_it_judges_by_what_the_render_uses(scene, tmp_path):
    names = ("Far", "Comes", "Blurred", "Cut", "Layered", "Unrendered", "Subdivided", "Shared", "Instanced")
    _, comes, blurred, cut, layered, unrendered, subdivided, shared, instanced = rocks(
        scene, **dict.fromkeys(names, FAR)
    )
    build.animate(comes, "location", {1: FAR, 3: (0, 4, 0), 4: FAR})
    scene.render.use_motion_blur, scene.render.motion_blur_shutter = True, 1
    build.animate(blurred, "location", {1: FAR, 1.5: (0, 4, 0), 2: FAR})
    cut.location, other = (500, 4, 0), build.camera("Other")
    other.location.x = 500
    scene.timeline_markers.new("A", frame=1).camera = scene.camera
    scene.timeline_markers.new("B", frame=4).camera = other
    build.collection("Second").objects.link(layered)
    scene.collection.objects.unlink(layered)
    scene.view_layers.new("Second")
    scene.view_layers[0].layer_collection.children["Second"].exclude = True
    layered.location, layered.hide_viewport = (0, 4, 0), True
    unrendered.location, unrendered.hide_render = (0, 4, 0), True
    subdivided.modifiers.new("Finer", "SUBSURF").show_viewport = False
    build.add("Twin", shared.data, (0, 4, 0))
    group = build.collection("Kit", linked=False)
    group.objects.link(instanced)
    scene.collection.objects.unlink(instanced)
    build.instance("Placed", group, (0, 4 - FAR[1], 0)).show_instancer_for_render = False

    bake_and_open(scene, tmp_path, range(1, 5))
    for name in ("Comes", "Blurred", "Cut", "Layered", "Shared", "Instanced"):
        assert triangles(name) == 5120, name
    assert triangles("Far") < 400
    assert triangles("Unrendered") == 0
    assert triangles("Subdivided") < 600
    assert not bpy.data.objects["Subdivided"].modifiers
    assert bpy.data.objects["Twin"].data == bpy.data.objects["Shared"].data


def test_removal_spares_what_others_depend_on(scene, tmp_path):
    names = ("Plain", "Glowing", "Holdout", "Catcher", "Cutter", "Kept")
    _, glowing, holdout, catcher, cutter, kept = rocks(scene, **dict.fromkeys(names, (0, -150, 0)))
    glowing.data.materials.append(build.material())
    holdout.is_holdout = catcher.is_shadow_catcher = cutter.hide_render = kept.frustum_lod_keep = True
    cut = build.cube()
    cut.modifiers.new("Hole", "BOOLEAN").object = cutter
    scene.frustum_lod.remove_off_screen = True

    summary = bake_and_open(scene, tmp_path)
    assert triangles("Plain") == 0
    assert triangles("Cutter") == triangles("Kept") == 5120
    assert min(map(triangles, ("Holdout", "Catcher", "Glowing"))) > 0
    assert any("shadows" in warning for warning in summary["warnings"])


def test_removal_spares_what_the_lens_blurs_into_the_frame(scene, tmp_path):
    lens = scene.camera.data
    lens.lens, lens.dof.use_dof, lens.dof.aperture_fstop, lens.dof.focus_object = (
        85,
        True,
        1,
        build.add("Focus", None, FAR),
    )
    build.cube("Twig", (0.09, 0.25, 0)).scale = (0.02, 0.02, 0.02)
    build.cube("Behind", build.BEHIND)
    scene.frustum_lod.remove_off_screen = True
    assert api.evaluate(scene).to_dict()["objects"]["Twig"]["state"] == "outside"
    assert observe.render(scene, samples=16)[..., 3].any()
    bake_and_open(scene, tmp_path)
    assert (triangles("Twig"), triangles("Behind")) == (12, 0)


def test_the_off_screen_factor_coarsens_only_what_is_off_screen(scene, tmp_path):
    rocks(scene, Ahead=(0, 12, 0), Behind=(0, -12, 0))
    counts = []
    for factor in (1, 64):
        scene.frustum_lod.off_screen_factor = factor
        api.bake(scene, tmp_path / "baked.blend", range(1, 2))
        with bpy.data.libraries.load(str(tmp_path / "baked.blend")) as (_, wanted):
            wanted.objects = ["Ahead", "Behind"]
        counts.append([bulk.triangle_count(obj.data) for obj in wanted.objects])
        bpy.data.batch_remove(wanted.objects)
    assert counts[0][0] == counts[1][0]
    assert counts[0][1] > 4 * counts[1][1]


@pytest.mark.parametrize("how", ["object", "instance", "override"])
@pytest.mark.slow
def test_linked_assets_get_local_levels(scene, tmp_path, how):
    group = build.collection("Kit")
    obj = build.add("Asset", build.rock(), FAR, group)
    obj.data.materials.append(build.material((1, 0, 0)))
    bpy.data.libraries.write(str(tmp_path / "library.blend"), {group})
    library = (tmp_path / "library.blend").read_bytes()
    scene = build.empty_scene()
    scene.camera.data.clip_end = 1000
    with bpy.data.libraries.load(str(tmp_path / "library.blend"), link=True) as (_, wanted):
        wanted.collections = ["Kit"]
    [group] = wanted.collections
    if how == "instance":
        build.instance("Placed", group, (0, 0, 0))
    elif how == "object":
        scene.collection.objects.link(group.objects[0])
    else:
        scene.collection.children.link(group)  # from 5.3, only what is in use can be overridden
        group.override_hierarchy_create(scene, bpy.context.view_layer)
        scene.collection.children.unlink(group)

    bake_and_open(scene, tmp_path)
    [drawn] = observe.drawn()
    assert drawn.triangles < 1300
    assert drawn.materials == ["Surface"]
    assert drawn.matrix[:3, 3] == pytest.approx(FAR)
    assert all(bulk.triangle_count(mesh) < 5120 for mesh in bpy.data.meshes)
    assert (tmp_path / "library.blend").read_bytes() == library


def test_chunks_have_their_own_frames_and_levels(scene, tmp_path):
    [rock] = rocks(scene, Rock=FAR)
    build.animate(rock, "location", {4: FAR, 5: (0, 4, 0)})
    api.bake(scene, tmp_path / "shot.blend", range(1, 6), chunk=2)
    chunks, seen = json.loads((tmp_path / "shot.json").read_text())["chunks"], []
    assert [(each["start"], each["end"]) for each in chunks] == [(1, 2), (3, 4), (5, 5)]
    for each in chunks:
        bpy.ops.wm.open_mainfile(filepath=str(tmp_path / each["file"]))
        assert (bpy.context.scene.frame_start, bpy.context.scene.frame_end) == (each["start"], each["end"])
        seen.append(triangles("Rock"))
    assert seen[0] == seen[1] < seen[2] == 5120


def test_paths_resolve_and_what_a_farm_would_miss_is_listed(scene, tmp_path):
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "source.blend"))
    surface = build.material()
    for name in ("there", "gone"):
        bpy.data.images.new("New", 2, 2).save(filepath=str(tmp_path / f"{name}.png"))
        node = versions.node_tree(surface).nodes.new("ShaderNodeTexImage")
        node.image = bpy.data.images.load(str(tmp_path / f"{name}.png"))
        node.image.filepath = f"//{name}.png"
    (tmp_path / "gone.png").unlink()
    build.cube().data.materials.append(surface)
    build.cube("Flag").modifiers.new("Cloth", "CLOTH")
    scene.render.filepath = "//frames/shot"

    summary = bake_and_open(scene, tmp_path)
    assert summary["warnings"] == ['Simulation not baked: "Cloth" on "Flag"', f"Missing file: {tmp_path / 'gone.png'}"]
    assert bpy.data.images["there.png"].filepath.startswith("//")
    assert tuple(bpy.data.images["there.png"].size) == (2, 2)
    assert (tmp_path / "out" / bpy.context.scene.render.filepath[2:]).resolve() == tmp_path / "frames" / "shot"


def test_the_scene_that_is_asked_for_is_baked(scene, tmp_path):
    rocks(scene, Rock=(0, 4, 0))
    other = scene.copy()
    other.name, other.render.resolution_x, other.render.resolution_y, other.use_fake_user = "Small", 6, 4, True
    bake_and_open(other, tmp_path)
    assert [each.name for each in bpy.data.scenes] == ["Small"]
    assert triangles("Rock") < 5120


def test_a_missing_cloud_is_an_error_and_nothing_is_written(scene, tmp_path):
    (tmp_path / "scans").mkdir()
    api.import_points(scene, clouds.write_las(tmp_path / "scans" / "hill.las", clouds.hill(2000)))
    shutil.rmtree(tmp_path / "scans")
    with pytest.raises(api.InputError, match="hill"):
        api.bake(scene, tmp_path / "baked.blend", range(1, 2))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("baked.txt", {}, "must end in .blend"),
        ("baked.blend", {"frames": range(5, 1)}, "rising range"),
        ("baked.blend", {"frames": [1, 2]}, "rising range"),
        ("baked.blend", {"frames": range(10**9)}, "renders frames from 0"),
        ("baked.blend", {"chunk": 0}, "at least one frame"),
    ],
)
def test_bad_requests_are_refused(scene, tmp_path, name, options, message):
    with pytest.raises(api.InputError, match=message):
        api.bake(scene, tmp_path / name, **options)


def test_a_bake_of_meshes_a_cloud_and_rays_renders_without_the_add_on(scene, tmp_path):
    rocks(scene, Near=(-3, 12, 1), Far=(5, 60, 4))
    build.sun()
    [cloud] = api.import_points(scene, clouds.write_las(tmp_path / "hill.las", clouds.hill(60_000, 20)))
    cloud.location = (0, 18, -4)
    ray = build.add("Ray", build.mesh([(0, 8, 0.5), (0.1, 8, 0.52)], [(0, 1)]))
    ray.data.materials.append(build.material((1, 0, 0)))
    api.mark_lines([ray], "RAY", width=3)
    build.animate(scene.camera, "rotation_euler", {1: (np.pi / 2, 0, 0.1), 3: (np.pi / 2, 0, -0.25)})
    scene.frame_end = 3
    expected = observe.renders(scene, animation=True, samples=16)
    api.bake(scene, tmp_path / "farm" / "baked.blend")
    for path in tmp_path.glob("hill*"):
        path.unlink()

    pictures = shots.render_plainly(tmp_path / "farm" / "baked.blend", tmp_path / "frames")
    assert len(pictures) == 3
    for picture, wanted in zip(pictures, expected, strict=True):
        assert (picture[:, -1, 0] - picture[:, -1, 1]).max() > 0.2, "the ray reaches the edge"
        assert np.abs(picture[90:, -1] - wanted[90:, -1]).max() < 0.1
        assert (picture[:40, :, 3] > 0.9).mean() > 0.4, "the cloud is there"
        assert np.mean(np.abs(picture[..., 3] - wanted[..., 3]) > 0.5) < 0.004
