"""Draw clouds in colour in Solid shading, where Blender draws them grey, with eye-dome lighting.

The points' depths go into a texture. They are then drawn again, just in front of Blender's own points, and each pixel
is darkened by how far it lies behind its neighbours. One pass over the screen would have to set depths, which
Blender 4.3 does not offer.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import gpu
from gpu_extras.batch import batch_for_shader

from ..blender import attributes, marks, versions
from ..clouds import display, record
from ..points import styling
from ..viewport.state import state

_NOTHING = 1e30  # the depth where there is no point
_VERTEX = """
void main() {
    vec4 place = to_view * vec4(position, 1.0);
    float size = radius * length(to_view[0].xyz);
    // The rows of the projection: x, y, z and w as they follow from the place.
    float w = lens.z * place.z + lens.w;
    float front = place.z + 1.05 * size + w / shift.z;
    float z = (lens.x * front + lens.y) / max(lens.z * front + lens.w, 1e-20);
    gl_Position = vec4(place.xy * frame.xy + place.z * frame.zw + shift.xy, z * w, w);
    gl_PointSize = max(2.0 * size * shift.z / w + 1.0, 1.5);
    painted = vec4(Color.rgb, -front);
}
"""
_DEPTH = """
void main() {
    if (length(gl_PointCoord - 0.5) > 0.55) discard;
    result = vec4(painted.a);
}
"""
_LIGHT = """
void main() {
    ivec2 pixel = ivec2(gl_FragCoord.xy);
    float own = texelFetch(depths, pixel, 0).r;
    if (length(gl_PointCoord - 0.5) > 0.55 || painted.a > own + 1e-5 * abs(own)) discard;
    float behind = 0.0;
    for (int turn = 0; turn < 8; turn++) {
        ivec2 other = pixel + ivec2(round(reach * vec2(cos(float(turn) * 0.7854), sin(float(turn) * 0.7854))));
        behind += max(own - texelFetch(depths, clamp(other, ivec2(0), textureSize(depths, 0) - 1), 0).r, 0.0);
    }
    // In pixels, so that the look does not depend on the distance.
    behind *= shift.z / ((lens.w - lens.z * own) * reach);
    result = vec4(painted.rgb * pow(1.0 + behind / 16.0, -shift.w), 1.0);
}
"""

_INPUTS = ("position", "radius", "Color")
# By the session uid of a cloud's mesh, and by what each batch holds: all of the mesh, or in flight one node.
_batches: dict[int, dict[object, Any]] = {}


def draw(context: Any, clouds: Sequence[Any], strength: float) -> None:
    shading = context.space_data.shading
    clouds = [obj for obj in clouds if display.is_plain(obj) and _can_draw(obj.data)]
    if not clouds:
        release()
    if not clouds or shading.type != "SOLID" or shading.show_xray:
        return
    gpu_state: Any = gpu.state
    size = gpu_state.viewport_get()[2:]
    projection, view = gpu.matrix.get_projection_matrix(), gpu.matrix.get_model_view_matrix()
    constants = {
        "lens": (*projection[2][2:], *projection[3][2:]),
        "frame": (projection[0][0], projection[1][1], projection[0][2], projection[1][2]),
        "shift": (projection[0][3], projection[1][3], projection[1][1] * size[1] / 2, strength),
    }

    runs = {mesh: runs_of(mesh) for mesh in {obj.data for obj in clouds}}

    def draw_with(shader: Any) -> None:
        for name, values in constants.items():
            shader.uniform_float(name, values)
        for obj in clouds:
            shader.uniform_float("to_view", view @ obj.matrix_world)
            for batch, run in runs[obj.data]:
                batch.draw_range(shader, elem_start=run.start, elem_count=run.stop - run.start)

    depths, _, target = _target(*size)
    gpu.state.blend_set("NONE")
    gpu.state.depth_test_set("LESS_EQUAL")
    gpu.state.depth_mask_set(True)
    gpu.state.program_point_size_set(True)
    with target.bind():
        target.clear(color=(_NOTHING, 0, 0, 0), depth=1)
        _shader(_DEPTH).bind()
        draw_with(_shader(_DEPTH))
    light = _shader(_LIGHT)
    light.bind()
    light.uniform_sampler("depths", depths)
    light.uniform_float("reach", 1.5 * (context.preferences.system.ui_scale or 1))
    draw_with(light)
    gpu.state.program_point_size_set(False)
    gpu.state.depth_mask_set(False)
    gpu.state.depth_test_set("NONE")
    for uid in _batches.keys() - {obj.data.session_uid for obj in clouds}:
        del _batches[uid]


def release() -> None:
    _batches.clear()
    _target.cache_clear()


def runs_of(mesh: Any) -> list[tuple[Any, slice]]:
    """The batches to draw, each with a run of its points. Only those that are new are sent to the card."""
    old, found = _batches.get(mesh.session_uid, {}), []
    if not (choice := state.features.clouds.flying.get(mesh.session_uid)):
        # Those of the last flight stay, for the next.
        kept = {key: each for key, each in old.items() if not isinstance(key, str)}
        if (key := f"{mesh[marks.CLOUD]['shown']} {len(mesh.vertices)}") not in old:
            content = {name: attributes.read(mesh.attributes[name]) for name in _INPUTS}
            old[key] = _batch_of(content | {"Color": versions.in_working_space(content["Color"], back=True)})
        _batches[mesh.session_uid] = kept | {key: old[key]}
        return [(old[key], slice(0, len(mesh.vertices)))]
    own = _batches[mesh.session_uid] = {}
    for row, patch, runs in choice.stream.pieces(choice.stream.at_hand(choice.rows)):
        if (node := (choice.stream, row, choice.style)) not in old:
            content = styling.attributes(choice.stream.survey, patch.points, record.to_object(mesh), choice.style)
            old[node] = _batch_of({name: content[name] for name in _INPUTS})
        own[node] = old[node]
        found += [(own[node], run) for run in runs]
    return found


def _can_draw(mesh: Any) -> bool:
    is_filled = bool(len(mesh.vertices)) and "radius" in mesh.attributes and "Color" in mesh.attributes
    return is_filled or mesh.session_uid in state.features.clouds.flying


def _batch_of(content: Any) -> Any:
    return batch_for_shader(_shader(_LIGHT), "POINTS", content)


@lru_cache(maxsize=4)
def _target(width: int, height: int) -> tuple[Any, Any, Any]:
    types: Any = gpu.types
    colour, depth = (types.GPUTexture((width, height), format=kind) for kind in ("R32F", "DEPTH_COMPONENT32F"))
    return colour, depth, types.GPUFrameBuffer(depth_slot=depth, color_slots=colour)


@cache
def _shader(fragment: str) -> Any:
    info: Any = gpu.types.GPUShaderCreateInfo()
    passed: Any = gpu.types.GPUStageInterfaceInfo("frustum_lod_points")  # type: ignore[call-arg]
    passed.flat("VEC4", "painted")
    # Vulkan promises only 128 bytes of these, which two matrices would fill.
    # `shift` also has the pixels in a unit at a depth of 1, and the strength of the lighting.
    for kind, name in (("MAT4", "to_view"), ("VEC4", "lens"), ("VEC4", "frame"), ("VEC4", "shift"), ("FLOAT", "reach")):
        info.push_constant(kind, name)
    for slot, (kind, name) in enumerate((("VEC3", "position"), ("FLOAT", "radius"), ("VEC4", "Color"))):
        info.vertex_in(slot, kind, name)
    if fragment == _LIGHT:
        info.sampler(0, "FLOAT_2D", "depths")
    info.vertex_out(passed)
    info.fragment_out(0, "VEC4", "result")
    info.vertex_source(_VERTEX)
    info.fragment_source(fragment)
    return gpu.shader.create_from_info(info)
