"""Scenes for tests."""

import math

import bpy
import bmesh
import numpy as np
from mathutils import Euler, Matrix, Vector, noise

from frustum_lod_addon.blender import versions

AHEAD, BEHIND = (0, 10, 0), (0, -10, 0)
EEVEE = "BLENDER_EEVEE" if bpy.app.version >= (5, 0) else "BLENDER_EEVEE_NEXT"


def empty_scene():
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    bpy.context.preferences.filepaths.save_version = 0
    scene = bpy.context.scene
    scene.camera = camera()
    scene.render.resolution_x, scene.render.resolution_y = 320, 180
    # A bake renders, and EEVEE is slow where it draws in software.
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 4, False
    return scene


def add(name, data=None, location=(0, 0, 0), collection=None):
    obj = bpy.data.objects.new(name, data)
    obj.location = location
    (collection or bpy.context.scene.collection).objects.link(obj)
    return obj


def camera(name="Camera", turn=0):
    obj = add(name, bpy.data.cameras.new(name))
    obj.rotation_euler = (math.pi / 2, 0, turn)
    return obj


def mesh(vertices, edges=(), faces=()):
    data = bpy.data.meshes.new("Mesh")
    data.from_pydata([tuple(vertex) for vertex in vertices], edges, faces)
    return data


def primitive(kind, **options):
    shape, data = bmesh.new(), bpy.data.meshes.new(kind)
    if options.get("calc_uvs"):
        shape.loops.layers.uv.new("UVMap")
    getattr(bmesh.ops, f"create_{kind}")(shape, **options)
    (in_fixed_order(shape) if kind == "uvsphere" else shape).to_mesh(data)
    return data


def in_fixed_order(shape):
    """Blender orders the faces and edges of a UV sphere by their addresses, so its levels would vary by the run."""
    shape.verts.index_update()
    for elements in (shape.faces, shape.edges):
        ordered = sorted(elements, key=lambda each: sorted(vertex.index for vertex in each.verts))
        elements.sort(key={each: rank for rank, each in enumerate(ordered)}.get)
    return shape


def cube(name="Cube", location=AHEAD, collection=None, data=None):
    return add(name, data or primitive("cube", size=1), location, collection)


def crates_behind():
    """So many that Live disables them, and puts off reading the scene while it moves."""
    shared = primitive("cube", size=1)
    for number in range(300):
        add("Crate", shared, (number % 20, -20 - number // 20, 0))


def collection(name, linked=True):
    group = bpy.data.collections.new(name)
    if linked:
        bpy.context.scene.collection.children.link(group)
    return group


def instance(name, group, location):
    obj = add(name, None, location)
    obj.instance_type, obj.instance_collection = "COLLECTION", group
    return obj


def animate(obj, path, values):
    for frame, value in values.items():
        setattr(obj, path, value)
        obj.keyframe_insert(path, frame=frame)


def drive(obj, scene, expression, kind="SINGLE_PROP", **paths):
    """Its X follows these properties of the scene."""
    driver = obj.driver_add("location", 0).driver
    for name, path in paths.items():
        variable = driver.variables.new()
        variable.name, variable.type, target = name, kind, variable.targets[0]
        if kind == "SINGLE_PROP":
            target.id_type, target.id = "SCENE", scene
        target.data_path = path
    driver.expression = expression


def material(colour=(1, 1, 1), glow=True):
    surface = bpy.data.materials.new("Surface")
    inputs = versions.node_tree(surface).nodes["Principled BSDF"].inputs
    inputs["Emission Color" if glow else "Base Color"].default_value = (*colour, 1)
    inputs["Emission Strength"].default_value = float(glow)
    return surface


def poster(path, side, location):
    """A square, 2 across, that faces the camera and shows an image of blurred noise from a new file."""
    image = bpy.data.images.new("Noise", 64, 64)
    image.pixels.foreach_set(np.c_[np.random.default_rng(0).random((64 * 64, 3)), np.ones(64 * 64)].astype("f").ravel())
    image.scale(side, side)
    image.file_format = "PNG"
    image.save(filepath=str(path))
    bpy.data.images.remove(image)
    obj = add("Poster", primitive("grid", x_segments=1, y_segments=1, size=1, calc_uvs=True), location)
    obj.rotation_euler.x = math.pi / 2
    obj.data.materials.append(material(glow=False))
    tree = obj.data.materials[0].node_tree
    node = tree.nodes.new("ShaderNodeTexImage")
    node.image, tree.nodes.active = bpy.data.images.load(str(path)), node
    tree.links.new(node.outputs[0], tree.nodes["Principled BSDF"].inputs["Base Color"])
    return obj


def move_image_into_group(surface):
    tree, group = surface.node_tree, bpy.data.node_groups.new("Picture", "ShaderNodeTree")
    group.interface.new_socket("Colour", in_out="OUTPUT", socket_type="NodeSocketColor")
    old, new, holder = (
        tree.nodes["Image Texture"],
        group.nodes.new("ShaderNodeTexImage"),
        tree.nodes.new("ShaderNodeGroup"),
    )
    new.image, holder.node_tree = old.image, group
    group.links.new(new.outputs[0], group.nodes.new("NodeGroupOutput").inputs[0])
    tree.links.new(holder.outputs[0], old.outputs[0].links[0].to_socket)
    tree.nodes.remove(old)


def sun(rotation=(0.6, 0.2, 0.4), energy=3):
    obj = add("Sun", bpy.data.lights.new("Sun", "SUN"))
    obj.rotation_euler, obj.data.energy = rotation, energy
    return obj


def random_camera(scene, random, stereo=None):
    """Any kind of camera but a panoramic one, near the origin."""
    render = scene.render
    render.resolution_x, render.resolution_y = (int(n) for n in random.integers(30, 100, 2) * 4)
    render.resolution_percentage = int(random.choice([25, 50, 100]))
    render.pixel_aspect_x, render.pixel_aspect_y = random.choice([1, 1, 1.5, 2], 2)
    render.use_multiview = bool(stereo)
    obj = camera()
    obj.location, obj.rotation_euler = random.uniform(-8, 8, 3), Euler(random.uniform(-3, 3, 3))
    obj.scale = random.uniform(0.2, 3, 3) if random.random() < 0.4 else (1, 1, 1)
    lens = obj.data
    lens.type = "ORTHO" if random.random() < 0.3 and not stereo else "PERSP"
    lens.lens, lens.ortho_scale = random.uniform(14, 90), random.uniform(8, 40)
    lens.sensor_fit = random.choice(["AUTO", "HORIZONTAL", "VERTICAL"])
    lens.sensor_width, lens.sensor_height = random.uniform(16, 50, 2)
    lens.shift_x, lens.shift_y = random.uniform(-0.5, 0.5, 2) * (random.random() < 0.6)
    lens.clip_start, lens.clip_end = random.uniform(0.05, 2), random.uniform(25, 90)
    if stereo:
        lens.stereo.convergence_mode, lens.stereo.pivot = stereo
        lens.stereo.interocular_distance, lens.stereo.convergence_distance = random.uniform((1, 4), (3, 12))
    if random.random() < 0.3:
        obj.parent = add("Rig", None, random.uniform(-4, 4, 3))
        obj.parent.rotation_euler, obj.parent.scale = random.uniform(-3, 3, 3), [random.uniform(0.5, 2)] * 3
    if random.random() < 0.3:
        obj.constraints.new("TRACK_TO").target = add("Target", None, random.uniform(-20, 20, 3))
    scene.timeline_markers.clear()
    if random.random() < 0.3:
        scene.timeline_markers.new("Cut", frame=scene.frame_current).camera = obj
    else:
        scene.camera = obj
    bpy.context.view_layer.update()
    return obj


def scan(path):
    """Import a mesh file as one mesh, a unit across, standing on the origin."""
    importers = {
        ".obj": bpy.ops.wm.obj_import,
        ".ply": bpy.ops.wm.ply_import,
        ".glb": bpy.ops.import_scene.gltf,
    }
    before = set(bpy.data.objects)
    importers[path.suffix](filepath=str(path))
    meshes = [obj for obj in bpy.data.objects if obj not in before and obj.type == "MESH"]
    bpy.context.view_layer.objects.active = meshes[0]
    bpy.ops.object.make_single_user(object=True, obdata=True)
    if len(meshes) > 1:
        bpy.ops.object.join()
    obj = bpy.context.object
    data = obj.data
    data.transform(obj.matrix_world)
    low, high = ([pick(vertex.co[axis] for vertex in data.vertices) for axis in range(3)] for pick in (min, max))
    base = Vector(((low[0] + high[0]) / 2, (low[1] + high[1]) / 2, low[2]))
    data.transform(Matrix.Scale(1 / math.dist(low, high), 4) @ Matrix.Translation(-base))
    bpy.data.batch_remove(set(bpy.data.objects) - before)
    data.name = path.stem
    return data


SCANS = ["spot/spot.obj", "banana/banana.obj", "ankylosaurus.ply", "milk_truck.glb", "koala.obj"]


def rock(subdivisions=5, seed=0):
    """A rough ball, about 2 across: 5,120 triangles at 5 subdivisions."""
    shape, data = bmesh.new(), bpy.data.meshes.new("Rock")
    bmesh.ops.create_icosphere(shape, subdivisions=subdivisions, radius=1)
    for vertex in shape.verts:
        vertex.co *= 1 + 0.3 * noise.fractal(vertex.co + Vector((seed, 0, 0)), 1, 2, 3, noise_basis="PERLIN_ORIGINAL")
    shape.to_mesh(data)
    data.shade_smooth()
    return data


def character(name="Arm", location=AHEAD, subdivisions=1, mesh=None, bend=1.4):
    """A straight limb, 2 tall, whose upper half has turned by `bend` on frame 10. It is parented to its rig."""
    rig = add(f"{name} Rig", bpy.data.armatures.new("Rig"), location)
    view_layer, active = bpy.context.view_layer, bpy.context.view_layer.objects.active
    view_layer.objects.active = rig
    bpy.ops.object.mode_set(mode="EDIT")
    for bone, end in (("Lower", -1), ("Upper", 1)):
        rig.data.edit_bones.new(bone).tail = (0, 0, end)
    bpy.ops.object.mode_set(mode="OBJECT")
    rig.select_set(False)
    view_layer.objects.active, rig.pose.bones["Upper"].rotation_mode = active, "XYZ"
    animate(rig.pose.bones["Upper"], "rotation_euler", {1: (0, 0, 0), 10: (0, 0, bend)})
    obj = add(name, mesh or primitive("uvsphere", u_segments=24, v_segments=48, radius=1))
    if not mesh:
        obj.data.transform(Matrix.Diagonal((0.2, 0.2, 1, 1)))
        obj.data.shade_smooth()
    if not obj.vertex_groups:
        lower, upper = (obj.vertex_groups.new(name=bone) for bone in ("Lower", "Upper"))
        for vertex in obj.data.vertices:
            weight = min(max(0.5 + 3 * vertex.co.z, 0), 1)
            upper.add([vertex.index], weight, "REPLACE"), lower.add([vertex.index], 1 - weight, "REPLACE")
    obj.parent = obj.modifiers.new("Rig", "ARMATURE").object = rig
    if subdivisions:
        modifier = obj.modifiers.new("Finer", "SUBSURF")
        modifier.levels = modifier.render_levels = subdivisions
    return obj


def leaves(count=4000):
    """A crown of separate cards, 2 across."""
    random = np.random.default_rng(0)
    centres = random.normal(size=(count, 3))
    centres *= (random.random(count) ** (1 / 3) / np.linalg.norm(centres, axis=1))[:, None]
    axes = np.linalg.qr(random.normal(size=(count, 3, 3)))[0][:, :2] * 0.02
    corners = centres[:, None] + np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) @ axes
    return mesh(corners.reshape(-1, 3), faces=np.arange(4 * count).reshape(-1, 4).tolist())


def emit(emitter, source, kind="hair", count=150):
    """Particles that show the source: as hair, as falling particles, or as a whole collection."""
    settings = emitter.modifiers.new("Particles", "PARTICLE_SYSTEM").particle_system.settings
    settings.count, settings.frame_start, settings.frame_end, settings.particle_size = count, 0, 0, 1
    if kind != "emitter":
        settings.type, settings.use_advanced_hair, settings.hair_length = "HAIR", True, 1
    if kind == "whole collection":
        group = collection("Emitted", linked=False)
        group.objects.link(source)
        settings.render_type, settings.instance_collection, settings.use_whole_collection = "COLLECTION", group, True
    else:
        settings.render_type, settings.instance_object = "OBJECT", source


def hills(side=170):
    """Rolling ground, 100 across."""
    data = primitive("grid", x_segments=side, y_segments=side, size=50)
    for vertex in data.vertices:
        vertex.co.z = 2 * noise.fractal(vertex.co / 12, 1, 2, 5, noise_basis="PERLIN_ORIGINAL")
    data.shade_smooth()
    return data


def use_multilayer(settings):
    if bpy.app.version >= (5, 0):
        settings.media_type = "MULTI_LAYER_IMAGE"
    settings.file_format = "OPEN_EXR_MULTILAYER"


def write_pass(scene, name, folder):
    """A compositor that passes the picture on, and writes this pass with a File Output node."""
    if bpy.app.version < (5, 0):
        scene.use_nodes = True
        tree, layers = scene.node_tree, scene.node_tree.nodes["Render Layers"]
    else:
        tree = scene.compositing_node_group = bpy.data.node_groups.new("Compositor", "CompositorNodeTree")
        tree.interface.new_socket("Image", in_out="OUTPUT", socket_type="NodeSocketColor")
        layers = tree.nodes.new("CompositorNodeRLayers")
        tree.links.new(layers.outputs[0], tree.nodes.new("NodeGroupOutput").inputs[0])
    output, scene.render.compositor_device = tree.nodes.new("CompositorNodeOutputFile"), "CPU"
    if bpy.app.version >= (5, 0):
        output.file_output_items.new("RGBA", "Pass")
    setattr(output, versions.OUTPUT_FOLDER, str(folder))
    tree.links.new(layers.outputs[name], output.inputs[0])


def particle_fur(obj, parents=500, children=40, length=0.2, radius=0.002):
    settings = obj.modifiers.new("Fur", "PARTICLE_SYSTEM").particle_system.settings
    settings.type, settings.count, settings.hair_length = "HAIR", parents, length
    settings.child_type, settings.rendered_child_count, settings.child_percent = "INTERPOLATED", children, 1
    settings.radius_scale, settings.roughness_2, settings.roughness_endpoint = 2 * radius, length / 20, length / 4
    return settings


def curves_fur(count=20_000, points=9, length=0.2, radius=0.002, seed=0):
    """Strands that droop from a ball of radius 1. With no `radius`, they have no such attribute."""
    random, data = np.random.default_rng(seed), bpy.data.hair_curves.new("Fur")
    roots = random.normal(size=(count, 1, 3))
    roots /= np.linalg.norm(roots, axis=2, keepdims=True)
    along = np.linspace(0, 1, points)[:, None]
    places = roots + length * (along * (roots + random.normal(0, 0.2, roots.shape)) + along**2 * (0, 0, -0.4))
    data.add_curves([points] * count)
    data.attributes["position"].data.foreach_set("vector", places.astype("f").ravel())
    if radius:
        radii = np.tile(radius * (1 - 0.8 * along.ravel()), count).astype("f")
        data.attributes.new("radius", "FLOAT", "POINT").data.foreach_set("value", radii)
    return data
