"""Runs in a Blender window: executes the code that a test leaves in a folder, and answers there."""

import ast
import json
import sys
import traceback
from pathlib import Path

import bpy

folder = Path(sys.argv[-1])
names = {"bpy": bpy}


def answer(source):
    module = ast.parse(source)
    last = module.body.pop().value if isinstance(module.body[-1], ast.Expr) else ast.Constant(None)
    window = bpy.context.window_manager.windows[0]
    area = max((area for area in window.screen.areas if area.type == "VIEW_3D"), key=lambda area: area.width)
    names.update(scene=window.scene, area=area, space=area.spaces.active, view=area.spaces.active.region_3d)
    with bpy.context.temp_override(window=window, area=area, region=area.regions[-1]):
        exec(compile(module, "<test>", "exec"), names)
        return eval(compile(ast.fix_missing_locations(ast.Expression(last)), "<test>", "eval"), names)


def poll():
    request = folder / "request"
    if request.exists():
        source = request.read_text()
        request.unlink()
        try:
            reply = json.dumps({"value": answer(source)}, default=list)
        except Exception:
            reply = json.dumps({"error": traceback.format_exc()})
        (folder / "writing").write_text(reply)
        (folder / "writing").rename(folder / "reply")
    return 0.03


bpy.context.preferences.view.show_splash = False
bpy.app.timers.register(poll, first_interval=0.5, persistent=True)
