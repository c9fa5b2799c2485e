"""The public interface as plain data. `python -m support.interface` prints it, to keep with a release's fixtures."""

import inspect
import json

import bpy

import frustum_lod_addon
from frustum_lod_addon import api, cli, core

INTERNAL_OPERATORS = {"pick_original", "make_way", "notice_input", "select_in_outliner", "select_object"}
INTERNAL_OPERATORS |= {"choose_columns", "pick_point", "place_cursor", "show_object", "before_eye"}


def describe():
    """Each fact is a line of text, so that a later release must only have all the lines of an earlier one."""
    frustum_lod_addon.register()
    facts = []
    for module in (api, core):
        for name in module.__all__:
            facts.append(f"{module.__name__}.{name}")
            if inspect.isfunction(function := getattr(module, name)):
                for place, each in enumerate(inspect.signature(function).parameters.values()):
                    position = "keyword" if each.kind is each.KEYWORD_ONLY else place
                    facts.append(f"{name}: {position} {each.name} = {each.default!r}")
    groups = {"scene": bpy.types.Scene.bl_rna.properties["frustum_lod"].fixed_type, "object": bpy.types.Object.bl_rna}
    groups["cloud"] = bpy.types.Mesh.bl_rna.properties["frustum_lod_cloud"].fixed_type
    for name in set(dir(bpy.ops.frustum_lod)) - INTERNAL_OPERATORS:
        facts.append(f"operator {name}")
        groups[f"operator {name}"] = getattr(bpy.ops.frustum_lod, name).get_rna_type()
    for owner, group in groups.items():
        for each in (
            each
            for each in group.properties
            if each.is_runtime and (owner != "object" or "frustum_lod" in each.identifier)
        ):
            facts.append(f"{owner}: {each.identifier} {each.type} = {getattr(each, 'default', None)!r}")
            facts += [f"{owner}: {each.identifier} {i.identifier} {i.value}" for i in getattr(each, "enum_items", ())]
    for name, command in cli._parser("")._subparsers._group_actions[0].choices.items():
        facts += [f"command {name} {flag}" for action in command._actions for flag in action.option_strings]
    return sorted(facts)


if __name__ == "__main__":
    print(json.dumps(describe(), indent=0))
