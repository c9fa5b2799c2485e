"""The processes that make copies of images ahead of a bake."""

import os
import time
from contextlib import closing

import numpy as np
import pytest

from frustum_lod_addon.textures import helpers
from frustum_lod_addon.textures.copies import Copies, Purpose
from support import build
from support.painted import painted

PLACES = np.random.default_rng(0).random((2000, 2)) / 2
SHARE, LARGE = 0.3, 1 << 30


@pytest.fixture
def images(tmp_path, monkeypatch):
    build.empty_scene()
    monkeypatch.setenv("FRUSTUM_LOD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(os, "cpu_count", lambda: 3)
    monkeypatch.setattr(helpers.memory, "available", lambda: 100 * LARGE)
    return [painted(tmp_path, kind) for kind in ("colour", "data", "cut-out", "float", "16 bits")]


def purpose(folder):
    folder.mkdir(exist_ok=True)
    return Purpose("COVER", True, folder, 150)


def at_work(images, folder, size, in_scene):
    """After two images that seem to take a second each."""
    orders = [helpers.Order(helpers.described(each), PLACES, purpose(folder), SHARE) for each in images]
    found = helpers.Helpers({n: lambda own=each: own for n, each in enumerate([None, None, *orders])}, in_scene)
    found.note_done(0, size)
    time.sleep(1)
    found.note_done(1, size)
    return closing(found)


def test_helpers_make_the_very_copies_that_the_bake_would(images, tmp_path, monkeypatch):
    with at_work(images, tmp_path / "ahead", LARGE, 100) as working:
        assert len(working._jobs) == 2
        for job in working._jobs:
            job.result()
    ahead = {path.name: path.read_bytes() for path in (tmp_path / "cache").iterdir()}
    monkeypatch.setenv("FRUSTUM_LOD_CACHE", str(tmp_path / "other cache"))
    for image in images:
        Copies(image, PLACES, purpose(tmp_path / "alone")).write(SHARE)
    assert len(ahead) == 2 * len(images)
    assert ahead == {path.name: path.read_bytes() for path in (tmp_path / "other cache").iterdir()}


@pytest.mark.parametrize(("size", "in_scene"), [(1 << 20, 100), (LARGE, 7)])
def test_helpers_take_no_more_memory_than_the_images_would_in_a_render(images, tmp_path, size, in_scene):
    with at_work(images, tmp_path / "ahead", size, in_scene) as working:
        assert not working._jobs


def test_helpers_that_are_stopped_leave_no_temporary_files(images, tmp_path, monkeypatch):
    (temporary := tmp_path / "temporary").mkdir()
    for name in ("TMPDIR", "TMP", "TEMP"):
        monkeypatch.setenv(name, str(temporary))
    with at_work(images * 100, tmp_path / "ahead", LARGE, 100) as working:
        while not (any((tmp_path / "cache").glob("*.png")) or working._jobs[0].done):
            time.sleep(0.02)
    assert not list(temporary.iterdir())
