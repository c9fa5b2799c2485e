"""Levels of real assets and of foliage, and the cache of them."""

import threading

import bpy
import numpy as np
import pytest

from frustum_lod_addon import api
from frustum_lod_addon.blender import bulk
from frustum_lod_addon.jobs import disk_cache
from frustum_lod_addon.levels import chains, fingerprint, workers
from frustum_lod_addon.simplify import cache, ladder
from support import assets, build


def chain_of(obj):
    return chains.Catalogue().get(fingerprint.of(obj.data))


@pytest.fixture
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("FRUSTUM_LOD_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.mark.parametrize("kind", ["props", "vehicles"])
@pytest.mark.slow
def test_stored_errors_hold_on_real_assets(scene, data, kind):
    objects = [obj for path in assets.files(data, kind) for obj in assets.load(path)]
    objects = [obj for obj in objects if bulk.triangle_count(obj.data) > 2000]
    skipped = api.generate_levels(objects)
    assert len(skipped) < len(objects) / 3
    for obj in (obj for obj in objects if obj.name not in skipped):
        # Some have shape keys that are switched on.
        full = obj.evaluated_get(bpy.context.evaluated_depsgraph_get()).data if obj.data.shape_keys else obj.data
        chain = chains.Catalogue().get(fingerprint.of(full))
        for mesh, error in zip(chain.meshes, chain.errors, strict=True):
            assert assets.distance(full, mesh, 1000) <= 1.1 * error, obj.name


def check_cover(scene, mesh, deepest):
    obj = build.add("Plant", mesh, (0, -50, 0))
    assert api.generate_levels([obj]) == {}
    levels, full = chain_of(obj).meshes, assets.cover(scene, mesh)
    assert bulk.triangle_count(levels[-1]) <= 1.1 * deepest * bulk.triangle_count(mesh)
    assert [assets.cover(scene, level) / full for level in levels] == pytest.approx([1] * len(levels), abs=0.1)


def test_a_crown_of_cards_keeps_its_cover(scene):
    mesh = build.leaves()
    mesh.transform(np.diag([0.5, 0.5, 0.5, 1]).tolist())
    check_cover(scene, mesh, 1 / 64)


@pytest.mark.parametrize("name", ["trees/japanese_maple/japaneseMaple.obj", "plants/bush/bush.obj"])
@pytest.mark.slow
def test_real_plants_keep_their_cover(scene, data, name):
    check_cover(scene, build.scan(data / "assets" / name), 1 / 64)


def test_meshoptimizer_keeps_values_exactly(scene):
    assert workers.meshoptimizer() or bpy.app.version < (5, 2)
    mesh = build.rock()
    wanted = {vertex.co[:]: vertex.co.x for vertex in mesh.vertices}
    mesh.color_attributes.new("Paint", "FLOAT_COLOR", "POINT").data.foreach_set(
        "color", np.repeat([*wanted.values()], 4)
    )
    obj = build.add("Rock", mesh)
    api.generate_levels([obj])
    for level in chain_of(obj).meshes:
        found = {
            vertex.co[:]: each.color[0]
            for vertex, each in zip(level.vertices, level.attributes["Paint"].data, strict=True)
        }
        if workers.meshoptimizer():
            assert found.items() <= wanted.items()
        else:
            assert list(found.values()) == pytest.approx([place[0] for place in found], abs=0.3)


def test_nothing_is_simplified_twice_and_a_damaged_cache_is_harmless(scene, cache_folder, monkeypatch):
    obj, made, make = build.add("Rock", build.rock()), [], ladder.Ladder._make
    monkeypatch.setattr(ladder.Ladder, "_make", lambda self, number: made.append(number) or make(self, number))

    def generate():
        made.clear()
        api.remove_levels([obj])
        api.generate_levels([obj])
        return chain_of(obj).errors, [bulk.positions(mesh).tolist() for mesh in chain_of(obj).meshes]

    threads, first = threading.active_count(), generate()
    assert made
    assert threading.active_count() == threads
    assert (generate(), made) == (first, [])
    for path in cache_folder.iterdir():
        path.write_bytes(path.read_bytes()[:-9])
    assert generate() == first
    assert made
    obj.data.vertices[0].co.x += 1e-6
    generate()
    assert made


def test_the_cache_stays_within_its_size(scene, cache_folder, monkeypatch):
    monkeypatch.setattr(disk_cache, "MOST_BYTES", 100_000)
    assert api.generate_levels([build.add("Rock", build.rock(5, seed)) for seed in range(6)]) == {}
    assert 0 < sum(path.stat().st_size for path in cache_folder.iterdir()) <= 100_000


def test_the_cache_deletes_only_its_own_files(cache_folder, monkeypatch):
    monkeypatch.setattr(disk_cache, "MOST_BYTES", 0)
    results = cache.Cache(cache_folder)
    results.write_facts("a" * 64, [1])
    theirs = {"notes.txt", "b" * 64 + ".json", "c" * 32 + "_8x8.png"}
    for name in theirs:
        (cache_folder / name).write_bytes(bytes(100))
    results.trim()
    assert {path.name for path in cache_folder.iterdir()} == theirs


def test_a_cache_that_cannot_be_written_only_costs_time(scene, cache_folder):
    cache_folder.write_text("a file in the folder's place")
    assert api.generate_levels([build.add("Rock", build.rock())]) == {}
