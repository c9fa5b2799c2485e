"""Assets of every kind that the shots need, made from noise and simple shapes."""

import math

import bpy
import numpy as np

from frustum_lod_addon.blender import bulk
from frustum_lod_addon.textures import resizing
from support import build

from ..own_shots import clouds, picture
from .staging import paint, sheet


def turned(profile, around, material, grooves=0):
    """A (radius, height) profile on a lathe, with UVs."""
    angles, (radii, heights) = np.linspace(0, math.tau, around + 1), np.array(profile)[..., None]
    radii = radii * (1 + 0.04 * np.sin(grooves * angles))
    mesh = sheet(np.dstack([radii * np.cos(angles), radii * np.sin(angles), heights + 0 * angles]), material)
    uvs = np.dstack(np.meshgrid(np.linspace(0, 1, around + 1), np.linspace(0, 1, len(radii)))).reshape(-1, 2)
    mesh.uv_layers.new().uv.foreach_set("vector", uvs[bulk.corner_vertices(mesh)].astype(np.float32).ravel())
    return mesh


def weathered(folder, seed, tint):
    """2K images of colour with painted stripes, of roughness, and of normals."""
    folder.mkdir(parents=True, exist_ok=True)
    dirt, bumps = clouds(2048, seed, 3), clouds(2048, seed + 10, 1)
    stripes = (np.arange(2048) // 96 % 4 == 0)[:, None, None]
    normals = np.dstack([*np.gradient(-8 * bumps[..., 0]), np.ones((2048, 2048))])
    normals = 0.5 + normals / np.linalg.norm(normals, axis=2, keepdims=True) / 2
    maps = {
        "Base Color": np.where(stripes, 0.8, tint) * (0.5 + dirt / 2),
        "Roughness": 0.3 + bumps / 2,
        "Normal": normals,
    }
    tree = (material := paint((1, 1, 1))).node_tree
    for socket, values in maps.items():
        node = tree.nodes.new("ShaderNodeTexImage")
        node.image = picture(folder, socket, values.astype(np.float32))
        node.image.colorspace_settings.name = "sRGB" if socket == "Base Color" else "Non-Color"
        if socket == "Normal":
            tree.links.new(node.outputs[0], (node := tree.nodes.new("ShaderNodeNormalMap")).inputs["Color"])
        tree.links.new(node.outputs[0], tree.nodes["Principled BSDF"].inputs[socket])
    return material


def props(folder):
    shapes = {
        "urn": (40, 48, 0, (0.7, 0.35, 0.2), lambda up: 0.25 + 0.2 * np.sin(5 * up)),
        "bollard": (60, 96, 16, (0.2, 0.3, 0.6), lambda up: 0.3 - 0.1 * up),
        "reel": (
            120,
            128,
            0,
            (0.55, 0.45, 0.3),
            lambda up: 0.4 + 0.03 * np.sin(60 * up) + (abs(up - 0.5) > 0.44) / 5,
        ),
        "cairn": (160, 160, 7, (0.45, 0.45, 0.45), lambda up: (1 - 0.7 * up) * (0.3 + 0.25 * abs(np.sin(11 * up)))),
    }
    for seed, (name, (rings, around, grooves, tint, radius)) in enumerate(shapes.items()):
        up = np.linspace(0, 1, rings)
        profile = np.r_[1e-3, radius(up), 1e-3], np.r_[0, up, 1]
        build.add(name, turned(profile, around, weathered(folder / name / "maps", seed, tint), grooves))
        yield name


def capsule(radius, length, rings, around, material):
    up = np.linspace(0.01, math.pi - 0.01, rings)
    return turned((radius * np.sin(up) ** 0.4, length * (1 - np.cos(up)) / 2), around, material)


def characters(_folder):
    """Six limbs on a bone each, which swing."""
    rig, skin = build.add("Rig", bpy.data.armatures.new("Rig")), paint((0.7, 0.4, 0.3), 0.5)
    limbs = [(0, 0.85, 0.2, 0.65, 0), (0, 1.5, 0.12, 0.3, 0.1), (-0.1, 0, 0.08, 0.9, 0.6), (0.1, 0, 0.08, 0.9, -0.6)]
    limbs += [(-0.26, 0.8, 0.05, 0.65, -0.7), (0.26, 0.8, 0.05, 0.65, 0.7)]
    bpy.context.view_layer.objects.active = rig
    bpy.ops.object.mode_set(mode="EDIT")
    for number, (x, z, _, length, _) in enumerate(limbs):
        bone = rig.data.edit_bones.new(str(number))
        bone.head, bone.tail = (x, 0, z + length), (x, 0, z)
    bpy.ops.object.mode_set(mode="OBJECT")
    for number, (x, z, radius, length, swing) in enumerate(limbs):
        limb = build.add("Limb", capsule(radius, length, 38, 32, skin), (x, 0, z))
        limb.vertex_groups.new(name=str(number)).add(range(len(limb.data.vertices)), 1, "REPLACE")
        limb.parent = limb.modifiers.new("Armature", "ARMATURE").object = rig
        (bone := rig.pose.bones[str(number)]).rotation_mode = "XYZ"
        build.animate(bone, "rotation_euler", {1: (swing, 0, 0), 12: (-swing, 0, 0), 24: (swing, 0, 0)})
    rig.animation_data.action.name = "Run"
    yield "runner"


def vehicles(_folder):
    for name, colour, axles in (("tanker", (0.7, 0.7, 0.7), (0.6, 3.2, 4.3)), ("coach", (0.6, 0.05, 0.05), (1, 4))):
        body = build.add(name, capsule(0.8, 5, 120, 96, paint(colour, 0.3)), (0, 0, 1.3))
        body.rotation_euler.x, rubber = -math.pi / 2, paint((0.03,) * 3)
        for x, y in ((x, y) for x in (-0.9, 0.6) for y in axles):
            build.add("Wheel", capsule(0.45, 0.3, 32, 96, rubber), (x, y, 0.45)).rotation_euler.y = math.pi / 2
        yield name


def crown(count, height):
    build.add("Crown", build.leaves(count), (0, 0, height)).data.materials.append(paint((0.1, 0.3, 0.05)))


def trees(_folder):
    build.add("Trunk", capsule(0.08, 2, 20, 16, paint((0.2, 0.12, 0.06))))
    crown(20_000, 2)
    yield "tree"


def plants(_folder):
    crown(3000, 1)
    yield "bush"


def sky(path):
    up, around = np.meshgrid(np.linspace(-1, 1, 512), np.linspace(0, 4, 1024), indexing="ij")
    light = (0.35, 0.5, 0.9) + (1 - abs(up))[..., None] * 0.3 + np.tile(clouds(512, 5, 1), (1, 2, 1)) * 0.4
    light += 3000 * (np.hypot(up - 0.55, around - 3.1) < 0.012)[..., None]
    with resizing.holding(np.dstack([light, np.ones_like(up)]).astype(np.float32), is_float=True) as image:
        image.file_format = "HDR"
        image.save(filepath=str(path))


def make(folder):
    """Returns the folder."""
    build.empty_scene()
    for kind in (props, characters, vehicles, trees, plants):
        for name in kind(folder / kind.__name__):
            (own := folder / kind.__name__ / name).mkdir(parents=True, exist_ok=True)
            bpy.ops.export_scene.gltf(filepath=str(own / f"{name}.gltf"), export_format="GLTF_SEPARATE")
            build.empty_scene()
    for each in ("sky/noon", "terrain/hills"):
        (folder / each).mkdir(parents=True, exist_ok=True)
    sky(folder / "sky/noon/noon.hdr")
    np.savez(folder / "terrain/hills/hills.npz", elevation=1000 * clouds(512, 7, 1)[..., 0])
    return folder
