"""The Open Job Description of a bake.

A farm fills in `{{...}}` wherever it stands, but for the values of parameters. So the user's names go only there.
"""

import json
import re
from pathlib import Path
from typing import Any

import bpy

from ..jobs import workspace

# The specification's limits.
_MOST_IN_A_LIST, _LONGEST_NAME = 1024, 128
_BLEND = "{{Param.Folder}}/{{Param.Name}}"


def path_of(target: Path) -> Path:
    return target.with_suffix(".job.yaml")


def remove(target: Path) -> None:
    """Delete the template of an earlier bake."""
    workspace.check_is_ours(path_of(target), lambda template: _BLEND in json.dumps(template["steps"]))
    path_of(target).unlink(missing_ok=True)


def write(target: Path, files: list[dict[str, Any]], is_one_task: bool, colour_config: str) -> None:
    if is_chunked := files[0]["path"] != str(target):
        chunks = [Path(entry["path"]).name.removeprefix(target.stem) for entry in files]
        lists = [chunks[start : start + _MOST_IN_A_LIST] for start in range(0, len(chunks), _MOST_IN_A_LIST)]
        arguments = [_BLEND + "{{Task.Param.Chunk}}", "--render-anim"]
        steps = [_step(arguments, {"name": "Chunk", "type": "STRING", "range": each}) for each in lists]
    elif is_one_task:
        steps = [_step([_BLEND + target.suffix, "--render-anim"])]
    else:
        frames = {"name": "Frame", "type": "INT", "range": "{{Param.Frames}}"}
        steps = [_step([_BLEND + target.suffix, "--render-frame", "{{Task.Param.Frame}}"], frames)]
    folder = {"objectType": "DIRECTORY", "dataFlow": "INOUT"}
    parameters = [
        _parameter("Blender", "STRING", "blender", f"The executable, of Blender {bpy.app.version_string} or later"),
        _parameter("Folder", "PATH", ".", "The folder of the bake. The pictures are written there too") | folder,
        _parameter("Name", "STRING", target.stem, "The name of the bake"),
    ]
    if not (is_chunked or is_one_task):
        span = "{start}-{end}:{step}".format(**files[0]["frames"])
        parameters.append(_parameter("Frames", "STRING", span, "Those that were baked, or some of them"))
    template: dict[str, Any] = {
        "specificationVersion": "jobtemplate-2023-09",
        "name": re.sub(r"[^\w .-]", "_", target.stem)[:_LONGEST_NAME],
        "description": "Made for {} by {} pixels or less".format(*files[0]["made_for"]["size"]),
        "parameterDefinitions": parameters,
        "steps": [{"name": f"Render {n}" if steps[1:] else "Render"} | step for n, step in enumerate(steps, 1)],
    }
    if colour_config:
        is_built_in = re.fullmatch(r"ocio://[\w.-]+", colour_config)
        variables = {"OCIO": colour_config if is_built_in else f"{_BLEND}_files/ocio/{colour_config}"}
        template["jobEnvironments"] = [{"name": "Colour", "variables": variables}]
    with workspace.beside(path_of(target)) as scratch:
        # JSON is YAML too, and Blender has no library for the rest of it.
        (scratch / "template").write_text(json.dumps(template, indent=1, ensure_ascii=False), "utf-8")
        (scratch / "template").replace(path_of(target))


def _parameter(name: str, kind: str, default: str, description: str) -> dict[str, Any]:
    return {"name": name, "type": kind, "default": default, "description": description}


def _step(arguments: list[str], tasks: dict[str, Any] | None = None) -> dict[str, Any]:
    run = {"command": "{{Param.Blender}}", "args": ["--background", "--disable-autoexec", *arguments]}
    space = {"parameterSpace": {"taskParameterDefinitions": [tasks]}} if tasks else {}
    return space | {"script": {"actions": {"onRun": run}}}
