"""Draw clouds in colour in Solid shading, where Blender draws them grey, with eye-dome lighting.

The points go into a texture, with their depth. A second pass darkens each pixel by how far it lies behind its
neighbours, and lays it just in front of Blender's own points.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import gpu
from gpu_extras.batch import batch_for_shader

from ..blender import attributes, marks

_NOTHING = 1e30  # the depth where there is no point
_POINT_VERTEX = """
void main() {
    vec4 place = to_view * vec4(position, 1.0);
    float size = radius * length(to_view[0].xyz);
    // The rows of the projection: x, y, z and w as they follow from the place.
    float w = lens.z * place.z + lens.w;
    gl_Position = vec4(place.xy * frame.xy + place.z * frame.zw + shift.xy, lens.x * place.z + lens.y, w);
    gl_PointSize = max(2.0 * size * shift.z / w + 1.0, 1.5);
    painted = vec4(Color.rgb, -place.z - 1.05 * size);
}
"""
_POINT_FRAGMENT = """
void main() {
    if (length(gl_PointCoord - 0.5) > 0.55) discard;
    result = painted;
}
"""
_LIGHT_VERTEX = """
void main() {
    place = corner * 0.5 + 0.5;
    gl_Position = vec4(corner, 0.0, 1.0);
}
"""
_LIGHT_FRAGMENT = """
void main() {
    ivec2 size = textureSize(points, 0);
    ivec2 pixel = ivec2(place * vec2(size));
    vec4 own = texelFetch(points, pixel, 0);
    if (own.a > 1e29) discard;
    float w = lens.w - lens.z * own.a;
    float behind = 0.0;
    for (int turn = 0; turn < 8; turn++) {
        float angle = float(turn) * 0.7854;
        ivec2 other = clamp(pixel + ivec2(round(light.z * vec2(cos(angle), sin(angle)))), ivec2(0), size - 1);
        // In pixels, so that the look does not depend on the distance.
        behind += max(own.a - texelFetch(points, other, 0).a, 0.0) * light.x / (w * light.z);
    }
    result = vec4(own.rgb * pow(1.0 + behind / 16.0, -light.y), 1.0);
    gl_FragDepth = clamp(0.5 + 0.5 * (lens.y - lens.x * own.a) / max(w, 1e-20), 0.0, 1.0);
}
"""

# By the session uid of a cloud's mesh: the digest of its points, and their batch.
_batches: dict[int, tuple[str, Any]] = {}


def draw(context: Any, clouds: Sequence[Any], strength: float) -> None:
    shading = context.space_data.shading
    clouds = [obj for obj in clouds if obj.display_type in ("SOLID", "TEXTURED") and _can_draw(obj.data)]
    if not clouds:
        release()
    if not clouds or shading.type != "SOLID" or shading.show_xray:
        return
    gpu_state: Any = gpu.state
    size = gpu_state.viewport_get()[2:]
    projection, view = gpu.matrix.get_projection_matrix(), gpu.matrix.get_model_view_matrix()
    lens, pixels = (*projection[2][2:], *projection[3][2:]), projection[1][1] * size[1] / 2
    texture, _, target = _target(*size)
    gpu.state.blend_set("NONE")
    gpu.state.depth_test_set("LESS_EQUAL")
    gpu.state.depth_mask_set(True)
    with target.bind():
        target.clear(color=(0, 0, 0, _NOTHING), depth=1)
        gpu.state.program_point_size_set(True)
        shader = _point_shader()
        shader.bind()
        shader.uniform_float("lens", lens)
        shader.uniform_float("frame", (projection[0][0], projection[1][1], projection[0][2], projection[1][2]))
        shader.uniform_float("shift", (projection[0][3], projection[1][3], pixels, 0))
        for obj in clouds:
            shader.uniform_float("to_view", view @ obj.matrix_world)
            _batch_of(obj.data).draw(shader)
        gpu.state.program_point_size_set(False)
    shader = _light_shader()
    shader.bind()
    shader.uniform_sampler("points", texture)
    shader.uniform_float("lens", lens)
    shader.uniform_float("light", (pixels, strength, 1.5 * (context.preferences.system.ui_scale or 1), 0))
    batch_for_shader(shader, "TRIS", {"corner": [(-1, -1), (3, -1), (-1, 3)]}).draw(shader)
    gpu.state.depth_mask_set(False)
    gpu.state.depth_test_set("NONE")
    for uid in _batches.keys() - {obj.data.session_uid for obj in clouds}:
        del _batches[uid]


def release() -> None:
    _batches.clear()
    _target.cache_clear()


def _can_draw(mesh: Any) -> bool:
    return bool(len(mesh.vertices)) and "radius" in mesh.attributes and "Color" in mesh.attributes


def _batch_of(mesh: Any) -> Any:
    key = f"{mesh[marks.CLOUD]['shown']} {len(mesh.vertices)}"
    if _batches.get(mesh.session_uid, ("",))[0] != key:
        content: Any = {name: attributes.read(mesh.attributes[name]) for name in ("position", "radius", "Color")}
        _batches[mesh.session_uid] = key, batch_for_shader(_point_shader(), "POINTS", content)
    return _batches[mesh.session_uid][1]


@lru_cache(maxsize=4)
def _target(width: int, height: int) -> tuple[Any, Any, Any]:
    types: Any = gpu.types
    colour, depth = (types.GPUTexture((width, height), format=kind) for kind in ("RGBA32F", "DEPTH_COMPONENT32F"))
    return colour, depth, types.GPUFrameBuffer(depth_slot=depth, color_slots=colour)


@cache
def _point_shader() -> Any:
    info: Any = gpu.types.GPUShaderCreateInfo()
    passed: Any = gpu.types.GPUStageInterfaceInfo("frustum_lod_points")  # type: ignore[call-arg]
    passed.flat("VEC4", "painted")
    # Vulkan promises only 128 bytes of these, which two matrices would fill.
    for kind, name in (("MAT4", "to_view"), ("VEC4", "lens"), ("VEC4", "frame"), ("VEC4", "shift")):
        info.push_constant(kind, name)
    for slot, (kind, name) in enumerate((("VEC3", "position"), ("FLOAT", "radius"), ("VEC4", "Color"))):
        info.vertex_in(slot, kind, name)
    return _compiled(info, passed, _POINT_VERTEX, _POINT_FRAGMENT)


@cache
def _light_shader() -> Any:
    info: Any = gpu.types.GPUShaderCreateInfo()
    passed: Any = gpu.types.GPUStageInterfaceInfo("frustum_lod_light")  # type: ignore[call-arg]
    passed.smooth("VEC2", "place")
    info.push_constant("VEC4", "lens")
    info.push_constant("VEC4", "light")  # pixels per unit at a depth of 1, the strength, and the reach in pixels
    info.sampler(0, "FLOAT_2D", "points")
    info.vertex_in(0, "VEC2", "corner")
    info.depth_write("ANY")
    return _compiled(info, passed, _LIGHT_VERTEX, _LIGHT_FRAGMENT)


def _compiled(info: Any, passed: Any, vertex: str, fragment: str) -> Any:
    info.vertex_out(passed)
    info.fragment_out(0, "VEC4", "result")
    info.vertex_source(vertex)
    info.fragment_source(fragment)
    return gpu.shader.create_from_info(info)
