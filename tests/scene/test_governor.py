"""Live drops what costs more than it saves. The times are given, and not read from a clock."""

import numpy as np
import pytest

from frustum_lod_addon.core import frame_times
from frustum_lod_addon.events import scheduler
from frustum_lod_addon.viewport.state import state
from support import build, observe
from support.live import optimize_and_start


def test_it_learns_what_this_machine_is_slow_at():
    random, truth = np.random.default_rng(0), np.array([0.01, 2e-5, 1e-9])
    times = frame_times.FrameTimes(frame_times.ON_A_CARD)
    for load in random.integers(0, (5000, 30_000_000), (60, 2)):
        times.note(truth @ (1, *load) * random.normal(1, 0.1) + 5 * (random.random() < 0.1), *load)
    assert times.of_frame(4000, 1_000_000) == pytest.approx(truth @ (1, 4000, 1_000_000), rel=0.2)
    assert times.of_frame(100, 30_000_000) == pytest.approx(truth @ (1, 100, 30_000_000), rel=0.2)


@pytest.mark.parametrize(
    ("costs", "triangles"),
    [([0.001] * 9, 0), ([5, *[0.001] * 8], 0), ([0.2] * 4, 0), ([5] * 4, 30 * 12), ([5] * 9, 30 * 12 + 20 * 20_480)],
)
def test_the_light_objects_are_dropped_first(scene, costs, triangles):
    """One dear update is no reason. What is left alone is drawn in full, or is behind the camera."""
    rock = build.rock(6)
    for n in range(30):
        build.cube(f"Cube {n}", (n, -10, 0))
    for n in range(20):
        build.add(f"Rock {n}", rock, (n - 10, 90, 0))
    optimize_and_start()
    scheduler.update(), scheduler.update()
    report = state.outcomes[scene.session_uid].report
    state.governor.times.note(state.governor.times.of_frame(*report.load.with_us), *report.load.with_us)
    for cost in costs:
        state.governor.note_update(state.outcomes[scene.session_uid].report.load, cost)
        scheduler.update()
    assert sum(each.triangles for each in observe.drawn() if each.triangles in (12, 20_480)) == triangles
