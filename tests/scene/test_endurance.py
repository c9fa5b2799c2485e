import gc
import os
import re
import sys

import bpy
import pytest

from frustum_lod_addon import api
from frustum_lod_addon.events import live, scheduler
from frustum_lod_addon.viewport.state import state
from support import build, clouds, observe, playing, scatters

# An hour at 24 updates a second is 86,400.
UPDATES = int(os.environ.get("FRUSTUM_LOD_LIVE_UPDATES", "240"))


def memory(scene):
    """Blender's MiB and Python's allocations, as each counts them. The process's size swings by 10 MB on its own."""
    gc.collect()
    return float(re.search(r"([\d.]+) MiB", scene.statistics(bpy.context.view_layer))[1]), sys.getallocatedblocks()


@pytest.mark.slow
def test_live_does_not_grow(scene, tmp_path):
    playing.make_start(scene)
    api.import_points(scene, clouds.write_las(tmp_path / "hill.las", clouds.hill(20_000)))
    api.cull_instances([scatters.scatter([scatters.source("Bush", build.rock(3))], scatters.disc(50, 30))])
    live.start(scene)

    def play(updates):
        """Each round of 120 turns the camera once, and ends where it began."""
        for step in range(updates):
            scene.camera.rotation_euler.z = step % 120 * 0.05236
            if step % 10 == 0:
                scene.frame_set(1 + step // 10 % 6)
            if step % 120 == 60:
                bpy.data.objects.remove(scene.objects["Child"])
                build.cube("Child", data=scene.objects["Static"].data)
            scheduler.update()  # no timer runs without a window
        return observe.blocks(), *memory(scene)

    blocks, megabytes, allocations = play(600)
    later_blocks, later_megabytes, later_allocations = play(UPDATES)
    print(f"{UPDATES} updates: {later_megabytes - megabytes:+.1f} MiB, {later_allocations - allocations:+} allocations")
    assert state.is_live
    assert later_blocks == blocks
    # Blender frees a finished timer in its window's loop, so here they add up to 0.7 MiB in the hour.
    assert later_megabytes < megabytes + 1
    assert later_allocations < allocations + 1000
