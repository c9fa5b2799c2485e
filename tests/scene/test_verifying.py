import json

import bpy
import pytest

from frustum_lod_addon.blender import versions
from frustum_lod_addon.viewport.state import state
from support import build, observe, shots
from support.commands import frustum_lod


@pytest.fixture
def shot(scene, tmp_path):
    shots.stage(scene, samples=32)
    scene.render.resolution_x, scene.render.resolution_y = 192, 108
    objects = shots.strew([build.rock(5, seed) for seed in range(6)] * 2, 30, 1, shots.randomly_coloured())
    for obj in objects[6:]:
        obj.data = obj.data.copy()
    shots.add_action(scene, objects[::3])
    return scene


def saved(tmp_path):
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    return tmp_path / "shot.blend"


@pytest.mark.slow
def test_a_shot_with_a_cut_blur_and_random_colours_keeps_its_picture(shot, tmp_path):
    result = frustum_lod("verify", saved(tmp_path), "--chunk", 3, "-o", tmp_path / "check", "--json")
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    frames = json.loads(result.stdout)["frames"]
    assert [each["frame"] for each in frames] == [1, 3, 4, 5]
    for each in frames:
        source, baked = (observe.pixels(each["pictures"][name]) for name in ("source", "baked"))
        assert each["with_noise"]["psnr"] == pytest.approx(observe.psnr(source, baked), abs=0.01)
        assert 45 <= each["psnr"] > each["with_noise"]["psnr"] >= 40
        assert each["noise"]["psnr"] < each["with_noise"]["psnr"] < 100
        assert observe.pixels(each["pictures"]["difference"])[..., :3].any()
        assert min(each["source"]["megabytes"], each["baked"]["seconds"]) > 0
    shot.frame_set(5)
    assert observe.psnr(observe.render(shot, samples=32, transparent=False), baked) >= 40


@pytest.mark.slow
def test_verify_fails_when_the_shadows_are_lost(shot, tmp_path):
    shot.frustum_lod.remove_off_screen = True
    build.add("Tower", build.rock(), (2, -3, 3)).scale = (2, 2, 5)
    result = frustum_lod("verify", saved(tmp_path), "--frames", 1, "-o", tmp_path / "check")
    assert result.returncode == 1
    assert "FAILED" in result.stdout
    assert 'is from "Tower". It shows from off screen: switch off Remove Off Screen' in result.stdout


def test_a_compositor_that_only_writes_files_leaves_pictures_to_compare(scene, tmp_path):
    build.sun(), build.cube(), build.write_pass(scene, "Image", tmp_path / "passes")
    observe.set_up_cycles(scene, samples=1)
    tree = versions.compositor_of(scene)
    tree.nodes.remove(next(each for each in tree.nodes if each.type in ("COMPOSITE", "GROUP_OUTPUT")))
    result = frustum_lod("verify", saved(tmp_path), "--frames", 1, "-o", tmp_path / "check", "--json")
    assert observe.pixels(json.loads(result.stdout)["frames"][0]["pictures"]["source"])[..., :3].any()


@pytest.mark.slow
def test_few_samples_pass_and_a_coarse_object_is_named(shot, tmp_path):
    shot.cycles.samples, shot.frame_end = 2, 1
    assert bpy.ops.frustum_lod.verify() == {"FINISHED"}
    result = state.verified[shot.session_uid]
    assert result["passed"]
    assert result["noise"]["psnr"] < 35

    build.add("Hero", build.rock(5, 9), (-1.5, 7, 2)).data.materials.append(build.material((1, 0, 0), glow=False))
    bpy.data.batch_remove([obj for obj in shot.objects if obj.name.startswith(("Thing", "Mirror"))])
    shot.frustum_lod.render_pixel_error = 8
    result = frustum_lod(
        "verify",
        saved(tmp_path),
        "-o",
        tmp_path / "check",
        "--json",
        "--min-psnr",
        20,
        "--max-off",
        50,
        "--min-tile",
        40,
    )
    [frame] = json.loads(result.stdout)["frames"]
    assert (result.returncode, frame["objects"][0]["name"]) == (1, "Hero")
    assert "Render Pixel Error" in frame["objects"][0]["advice"]


@pytest.mark.slow
def test_render_honours_the_output_settings(shot, tmp_path):
    shot.render.filepath, shot.render.image_settings.file_format, shot.cycles.samples = "//x/take_##", "JPEG", 1
    result = frustum_lod("render", saved(tmp_path), "--frames", "2-4", "--chunk", 2, "-o", tmp_path / "out")
    assert result.returncode == 0, result.stderr
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [f"take_0{n}.jpg" for n in (2, 3, 4)]
    assert observe.pixels(tmp_path / "out" / "take_04.jpg").shape == (108, 192, 4)
    assert bpy.ops.frustum_lod.render() == {"FINISHED"}
    assert [path.name for path in (tmp_path / "x").iterdir()] == ["take_01.jpg"]


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--frames", "9-2"], "rising range"), (["--chunk", "-1"], "at least one"), ([], "no camera")],
)
@pytest.mark.slow
def test_bad_input_exits_with_2(scene, tmp_path, options, message):
    bpy.data.objects.remove(scene.camera)
    result = frustum_lod("bake", saved(tmp_path), "-o", tmp_path / "baked.blend", *options)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
    assert not (tmp_path / "baked.blend").exists()


@pytest.mark.parametrize("is_saved", [False, True])
@pytest.mark.slow
@pytest.mark.windows
def test_pictures_arrive_where_a_plain_render_puts_them(scene, tmp_path, monkeypatch, is_saved):
    home = tmp_path / "shots {new}"
    home.mkdir()
    monkeypatch.chdir(home)
    observe.set_up_cycles(scene, samples=1)
    scene.frame_end, scene.render.resolution_percentage = 2, 10
    scene.render.filepath = ("{blend_dir}" if bpy.app.version >= (5, 0) else "//") + "frames/{blend_name}_{{x}}"
    if is_saved:
        saved(home)
    bpy.ops.render.render(animation=True)
    wanted = set(tmp_path.rglob("*.png"))
    assert len(wanted) == 2
    for path in wanted:
        path.unlink()
    assert bpy.ops.frustum_lod.render(animation=True, chunk=1) == {"FINISHED"}
    assert set(tmp_path.rglob("*.png")) == wanted
