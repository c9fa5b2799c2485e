"""The same steps give the same work, with Live on and off. Gestures need a window: see tests/window."""

import os
from unittest import mock

import bpy
import numpy as np
import pytest

from frustum_lod_addon.blender import viewports
from frustum_lod_addon.events import scheduler
from frustum_lod_addon.levels import tasks
from frustum_lod_addon.viewport.state import state
from support import artist, observe
from support.live import let_live_finish

# Every fourth seed shows images.
# Odd seeds play on 2,000 objects, where they are disabled, and even ones on 20, where they are hidden.
SEQUENCES = int(os.environ.get("FRUSTUM_LOD_WORK_SEQUENCES", "10"))
COUNTS = (20, 2000)


def sequence(seed):
    random = np.random.default_rng(seed)
    names = random.choice(
        [*artist.STEPS, *["select_one"] * 5, "grab", "look", "click_eye"], random.integers(8, 20)
    ).tolist()
    return list(zip(names, random.integers(0, 10_000, len(names)).tolist(), strict=True))


def play(start, steps, with_live, rests=()):
    """What could be seen after each step, and at the end: the export, the open scene and the saved file."""
    bpy.ops.wm.open_mainfile(filepath=str(start))
    bpy.context.view_layer.update()
    if with_live:
        with mock.patch.object(tasks, "WORTH_TILES", 5000):
            bpy.ops.frustum_lod.optimize()
        bpy.ops.frustum_lod.live()
        if viewports.modes(bpy.context.scene).solid_images:
            let_live_finish()
            assert len(bpy.data.images) == 2
        report = state.outcomes[bpy.context.scene.session_uid].report
        assert report.held_back > 10
        assert np.count_nonzero(report.detail.is_scatter & report.is_held_back) == 2
    worker, seen = artist.Artist(start.parent), []
    for index, (name, number) in enumerate([*steps, ("export", 0), ("save", 0)]):
        seen.append((name, worker.play(name, number), artist.glance()))
        # No timer runs without a window. A second update is the one that Live makes at rest.
        for _ in range(1 + (index in rests) if with_live else 0):
            scheduler.update()
    assert state.is_live == with_live, state.problem
    if with_live:
        bpy.ops.frustum_lod.live()
    seen.append(("open scene", artist.everything()))
    bpy.ops.wm.open_mainfile(filepath=str(start.with_name("saved.blend")))
    return [*seen, ("saved file", artist.everything())]


@pytest.fixture(scope="module")
def starts():
    return {}


@pytest.mark.parametrize("seed", range(SEQUENCES))
@pytest.mark.slow
def test_a_random_sequence(scene, tmp_path_factory, starts, seed, monkeypatch):
    if seed % 4 == 2:
        monkeypatch.setattr(viewports, "modes", lambda _: viewports.Modes(solid_images=True))
    count = COUNTS[seed % 2]
    if count not in starts:
        starts[count] = tmp_path_factory.mktemp("work") / "start.blend"
        artist.make_set(scene, count, starts[count].with_name("poster.png"))
        bpy.ops.wm.save_as_mainfile(filepath=str(starts[count]))
    steps = sequence(seed)
    rests = [index for index, (_, number) in enumerate(steps) if number % 5 < 3]
    found = observe.difference(play(starts[count], steps, True, rests), play(starts[count], steps, False))
    assert not found, f"{found} after {list(enumerate(steps))}"


@pytest.mark.parametrize("step", ["make_real", "convert", "apply_modifier", "click_eye"])
@pytest.mark.slow
def test_each_step_on_what_places_things(scene, tmp_path, step):
    artist.make_set(scene, 20)
    bpy.ops.wm.save_as_mainfile(filepath=str(start := tmp_path / "start.blend"))
    steps = [
        *((step, number) for number in (1, 4, 7, 10)[:: 1 + (step == "make_real")]),
        ("undo", 0),
        ("look", 2),
        ("undo", 0),
        ("redo", 0),
    ]
    assert not observe.difference(play(start, steps, True, range(0, 8, 2)), play(start, steps, False))
