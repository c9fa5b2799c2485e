"""The modifier's node group."""

from typing import Any

from ..blender.nodes import Builder
from . import choosing, counter, ownership, view
from .library import Library

PAUSE, REMOVE_OFF_SCREEN = "Pause", "Remove Off Screen"  # the names of nodes
RENDER_SHARE = "Render Share"  # of the Render Pixel Error, which a bake lowers where its probes say so
NEEDS_UPDATE = "_frustum_lod_needs_update"  # on a group whose levels renders do not use
_INPUTS: dict[str, dict[str, Any]] = {
    "Margin": {"default_value": 0.05, "description": "Keep what lies within this fraction of the frame beyond it"},
    "Pixel Error": {"default_value": 1, "description": "How many pixels a level may be off in the viewport"},
    "Render Pixel Error": {"default_value": 0.25, "description": "How many pixels a level may be off in a render"},
    "Off Screen": {"default_value": 4, "description": "What is off screen may have this many times the error"},
    "Drop Beyond": {
        "subtype": "DISTANCE",
        "description": "In a render, drop what is off screen and farther than this. Its shadows are lost. 0 is off",
    },
}


def build(keys: Any, library: Library, blur_needs_full: bool) -> Any:
    tree = Builder(ownership.NAME, ownership.GROUP)
    geometry = tree.input("Geometry", "Geometry")
    inputs = {name: tree.input(name, "Float", min_value=0, **options) for name, options in _INPUTS.items()}
    keeping = tree.input(
        "Keep Off Screen", "Bool", description="Keep what is off screen in the viewport, as in a render"
    )
    parts = tree.node("GeometryNodeSeparateComponents", geometry).outputs
    viewport = tree.out("GeometryNodeIsViewport")
    table = tree.geometry_of(library.table)

    tree.section("What does each instance show?")
    instances, row, centre, half, full = tree.call(choosing.build_lookup(keys), parts["Instances"], table)

    tree.section("How does the camera see it?")
    outside, scale, distance, usable = tree.call(view.build(), centre, half, inputs["Margin"])
    rendered = tree.math("MULTIPLY", inputs["Render Pixel Error"], 1)
    rendered.node.name = rendered.node.label = RENDER_SHARE
    limit = tree.switch("FLOAT", viewport, rendered, inputs["Pixel Error"])
    limit = tree.math("MULTIPLY", limit, tree.switch("FLOAT", outside, 1, inputs["Off Screen"]))
    allowed = tree.math("DIVIDE", tree.math("MULTIPLY", limit, choosing.DOUBT), scale)
    originals = tree.all(tree.no(viewport), _render_needs_originals(tree, blur_needs_full))
    allowed = tree.switch("FLOAT", originals, allowed, 0)
    level, pick, triangles = tree.call(choosing.build_choice(library.depth), table, row, allowed, full)
    removing = tree.out("FunctionNodeInputBool", name=REMOVE_OFF_SCREEN, label=REMOVE_OFF_SCREEN)
    culling = tree.switch("BOOLEAN", viewport, removing, tree.no(keeping))
    dropping = tree.switch("BOOLEAN", culling, inputs["Drop Beyond"], True)
    too_far = tree.all(inputs["Drop Beyond"], tree.math("GREATER_THAN", distance, inputs["Drop Beyond"]))
    kept = tree.no(tree.all(outside, tree.switch("BOOLEAN", culling, too_far, True)))

    tree.section("Drop it, or show its level")
    choice = choosing.Choice(kept, level, pick, triangles, full)
    instances, drawn, swapped, choice = choosing.carry_out(tree, instances, choice, dropping, library)
    result = tree.join(swapped, *(socket for socket in parts if socket.name != "Instances"))

    tree.section("Without a frustum, or with nothing to gain, nothing changes")
    paused = tree.out("FunctionNodeInputBool", name=PAUSE, label=PAUSE)
    working = tree.all(usable, tree.no(tree.all(paused, viewport)), tree.no(tree.all(originals, tree.no(dropping))))
    result = tree.switch("GEOMETRY", working, geometry, result)
    counted = (
        tree.switch("GEOMETRY", working, instances, drawn),
        tree.switch("INT", working, choice.full, choice.triangles),
    )
    counter.write(tree, counted, (instances, choice.full))
    return tree.finish(result)


def _render_needs_originals(tree: Builder, blur_needs_full: bool) -> Any:
    """Levels save Cycles nothing, since its instances share a mesh. Cryptomatte would show their names."""
    # A driver cannot read the engine's name. Of Blender's engines, only Cycles can render spherical stereo.
    signs = [view.driven(tree, "render.use_spherical_stereo")]
    signs += [view.driven(tree, f"use_pass_cryptomatte_{kind}", "ACTIVE_VIEW_LAYER") for kind in ("object", "asset")]
    if blur_needs_full:
        signs.append(view.driven(tree, "render.use_motion_blur"))
    return tree.no(tree.all(*map(tree.no, signs)))
