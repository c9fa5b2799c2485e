"""Any sequence of steps leaves the same user data as it does without the add-on."""

import os

import bpy
import numpy as np
import pytest

from support import playing

SEQUENCES = int(os.environ.get("FRUSTUM_LOD_SEQUENCES", "14"))


def sequence(seed):
    random = np.random.default_rng(seed)
    names = random.choice([*playing.OURS, "apply", "apply", "undo", "look", *playing.THEIRS], random.integers(8, 30))
    return [(("apply", "live")[seed % 2], 0), *zip(names.tolist(), random.integers(0, 100, 30).tolist(), strict=False)]


@pytest.mark.parametrize("seed", range(SEQUENCES))
@pytest.mark.slow
def test_a_random_sequence(scene, tmp_path, seed, disabling):
    playing.make_start(scene)
    bpy.ops.wm.save_as_mainfile(filepath=str(start := tmp_path / "start.blend"))

    def outcomes(steps):
        return [playing.Player(start, with_add_on).play(steps) for with_add_on in (True, False)]

    steps = sequence(seed)
    ours, theirs = outcomes(steps)
    # On a failure, every step that does not matter is left out.
    for index in reversed(range(len(steps) * (ours != theirs))):
        if (shorter := outcomes(steps[:index] + steps[index + 1 :]))[0] != shorter[1]:
            del steps[index]
            ours, theirs = shorter
    assert ours == theirs, steps
