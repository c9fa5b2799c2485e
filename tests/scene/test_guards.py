"""Blender's operators are wrapped only while that matters, and the list of them is whole."""

from fnmatch import filter as matching
from pathlib import Path

import bpy

import frustum_lod_addon
from frustum_lod_addon import api
from frustum_lod_addon.events import needs
from frustum_lod_addon.events.scripted_operators import PausingOperator
from support import build, scatters

OPERATORS = [f"{category}.{name}" for category in dir(bpy.ops) for name in dir(getattr(bpy.ops, category))]


def is_wrapped():
    return isinstance(bpy.ops.object.select_all, PausingOperator)


def test_operators_are_blenders_own_until_a_scene_is_applied(scene):
    build.cube(location=build.BEHIND)
    api.evaluate(scene)
    assert not is_wrapped()
    api.apply(scene)
    assert is_wrapped()
    api.restore(scene)
    assert not is_wrapped()


def test_operators_are_wrapped_while_an_export_would_miss_instances(scene, tmp_path):
    obj = scatters.scatter([build.cube()], [build.BEHIND])
    assert not is_wrapped()
    api.cull_instances([obj])
    assert is_wrapped()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "scatter.blend"))
    api.uncull_instances([obj])
    assert not is_wrapped()
    bpy.ops.wm.revert_mainfile()
    assert is_wrapped()
    frustum_lod_addon.unregister()
    assert not is_wrapped()
    frustum_lod_addon.register()
    assert is_wrapped()


def test_each_of_blenders_operators_has_a_need_or_is_known_to_have_none():
    _, *groups = (Path(__file__).parents[1] / "fixtures/harmless_operators.txt").read_text().split("\n\n")
    harmless = {category: set(names.split()) for category, names in (each.split(":") for each in groups)}
    rest = [each.split(".") for each in OPERATORS if not (needs.by_name(each) or each in needs.ONLY_IF)]
    assert [(category, name) for category, name in rest if name not in harmless.get(category, {name})] == []


def test_each_need_is_of_an_operator_that_blender_has():
    patterns = [*(pattern for pattern, need in needs.NEEDS.items() if need), *needs.ONLY_IF]
    assert [pattern for pattern in patterns if not matching(OPERATORS, pattern)] == []
