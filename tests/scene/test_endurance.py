import gc
import os
from pathlib import Path

import bpy
import pytest

from frustum_lod_addon import api
from frustum_lod_addon.scene import live
from support import build, clouds, observe, playing, scatters

# An hour at 24 updates a second is 86,400.
UPDATES = int(os.environ.get("FRUSTUM_LOD_LIVE_UPDATES", "1200"))
STATUS = Path("/proc/self/status")


def megabytes():
    gc.collect()
    return int(STATUS.read_text().partition("VmRSS:")[2].split()[0]) / 1024


@pytest.mark.skipif(not STATUS.exists(), reason="it reads memory as Linux gives it")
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
            live._tick()  # no timer runs without a window
        return observe.blocks(), megabytes()

    blocks, memory = play(360)
    later_blocks, later_memory = play(UPDATES)
    print(f"{UPDATES} updates: {memory:.1f} MB, then {later_memory:.1f} MB")
    assert live.state.running
    assert later_blocks == blocks
    assert later_memory < memory + 5
