"""Three shots of kinds that artists build: a scanned house, a displaced globe, and a herd of furred animals."""

import math
from itertools import product

import bpy
import bmesh
import numpy as np

from frustum_lod_addon.blender import bulk, files, versions
from frustum_lod_addon.textures import resizing
from support import build


def clouds(side, seed, channels):
    """Noise with detail at every size down to a texel, as a photograph has."""
    random, found = np.random.default_rng(seed), np.zeros((4, 4, channels), np.float32)
    while len(found) < side:
        for axis in (0, 1):
            found = found.repeat(2, axis)
            found = (found + np.roll(found, 1, axis)) / 2
        found += random.standard_normal(found.shape, np.float32) * len(found) ** -0.5
    return (0.5 + 0.4 * found).clip(0, 1)


def picture(folder, name, values, depth=8):
    path = folder / f"{name}.png"
    pixels = np.dstack([np.broadcast_to(values, (*values.shape[:2], 3)), np.ones_like(values[..., 0])])
    with resizing.holding(pixels, is_float=depth > 8) as image:
        resizing.save(image, path, depth, "RGB")
    return bpy.data.images.load(str(path))


def textured(image, socket):
    surface = build.material((0, 0, 0), glow=socket != "Base Color")
    tree, shader = surface.node_tree, surface.node_tree.nodes["Principled BSDF"]
    (texture := tree.nodes.new("ShaderNodeTexImage")).image = image
    tree.links.new(texture.outputs[0], shader.inputs[socket])
    shader.inputs["Base Color"].default_value, shader.inputs["Specular IOR Level"].default_value = (0, 0, 0, 1), 0
    return surface


def cut_door(mesh, middle):
    shape = bmesh.new()
    shape.from_mesh(mesh)
    door = [each for each in shape.verts if abs(each.co.x - middle) < 0.45 and each.co.y < 0.6]
    bmesh.ops.delete(shape, geom=door)
    shape.to_mesh(mesh)


def house(scene, folder):
    """Eight rooms, each of five scanned pieces of 100,000 triangles with a 4K atlas, seen through a door."""
    sides = [((0, 0, -1.5), (0, 0, 0)), ((0, 0, 1.5), (math.pi, 0, 0)), ((-2.5, 0, 0), (0, math.pi / 2, 0))]
    sides += [((2.5, 0, 0), (0, -math.pi / 2, 0)), ((0, 2.5, 0), (math.pi / 2, 0, 0))]
    for number, (column, row, (place, turn)) in enumerate(product(range(2), range(4), sides)):
        mesh = build.primitive("grid", calc_uvs=True, x_segments=224, y_segments=224, size=2.5)
        points = bulk.positions(mesh)
        points[:, 2] = 0.1 * clouds(256, number, 1)[:225, :225].ravel()
        mesh.vertices.foreach_set("co", points.ravel())
        if place[1]:
            cut_door(mesh, 0.6 * row)
        mesh.shade_smooth()
        mesh.materials.append(textured(picture(folder, f"atlas{number}", clouds(4096, number, 3)), "Emission Color"))
        mesh.materials[0].cycles.emission_sampling = "NONE"
        build.add(f"Scan {number}", mesh, np.add(place, (5.3 * column, 5 * row + 2, 0))).rotation_euler = turn
    scene.camera.data.lens = 24


def globe(scene, folder):
    """A ball of a thousand faces, subdivided to 8M triangles and displaced by a height map."""
    mesh = build.primitive("uvsphere", calc_uvs=True, u_segments=44, v_segments=23, radius=1)
    mesh.shade_smooth()
    mesh.materials.append(textured(picture(folder, "land", clouds(4096, 1, 3)), "Base Color"))
    obj = build.add("Globe", mesh, (0, 5.5, 0))
    obj.modifiers.new("Subdivision", "SUBSURF").render_levels = 6
    displace = obj.modifiers.new("Displace", "DISPLACE")
    displace.texture, displace.texture_coords, displace.strength = bpy.data.textures.new("Height", "IMAGE"), "UV", 0.03
    displace.texture.image = picture(folder, "height", clouds(2048, 2, 1), 16)
    build.sun((1.2, 0, 0.7))


def herd(scene, _folder):
    """Sixteen animals from 8 to 160 away, with 60,000 strands each: every other one as particles, and as curves."""
    ground = build.add("Ground", build.primitive("grid", x_segments=1, y_segments=1, size=500), (0, 0, -2.6))
    ground.data.materials.append(build.material((0.2, 0.3, 0.1), glow=False))
    coat, settings = build.material((0.45, 0.3, 0.15), glow=False), None
    for number, distance in enumerate(np.linspace(8, 160, 16)):
        body = build.add(f"Animal {number}", build.primitive("icosphere", subdivisions=4, radius=1))
        body.location, body.scale = (0.3 * distance * math.sin(2.4 * number - 0.6), distance, -1.8), (1.2, 0.6, 0.7)
        body.data.shade_smooth()
        body.data.materials.append(coat)
        if number % 2:
            (fur := build.add(f"Fur {number}", build.curves_fur(60_000, seed=number))).parent = body
            fur.data.materials.append(coat)
        else:
            own = build.particle_fur(body, 1000, 60)
            body.particle_systems[0].settings = settings = settings or own
    build.sun((0.9, 0, 0.7))
    scene.world = bpy.data.worlds.new("Sky")
    versions.node_tree(scene.world).nodes["Background"].inputs["Color"].default_value = (0.3, 0.4, 0.6, 1)


def make(folder, shots=(house, globe, herd)):
    for fill in shots:
        scene = build.empty_scene()
        scene.render.resolution_x, scene.render.resolution_y, scene.cycles.samples = 1920, 1080, 8
        scene.render.use_persistent_data = True
        fill(scene, folder)
        files.save_copy(path := folder / f"{fill.__name__}.blend")
        build.empty_scene()
        yield path
