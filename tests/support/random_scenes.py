"""Seeded scenes of nodes, modifiers, lights and surfaces for which the bake has no rule."""

import math

import bpy
import bmesh
import numpy as np

from frustum_lod_addon.blender import bulk, versions

from . import build, observe

FRAMES = 12
FILTERS = (
    "Math", "VectorMath", "MixRGB", "ValToRGB", "HueSaturation", "Gamma", "BrightContrast", "Invert", "MapRange",
    "Clamp", "RGBToBW", "VectorRotate", "TexNoise", "TexWave", "TexChecker", "TexVoronoi", "Blackbody",
)  # fmt: skip
SOURCES = ("NewGeometry", "LayerWeight", "Fresnel", "ObjectInfo", "TexCoord", "VertexColor", "CameraData", "Tangent")
SHADERS = ("BsdfPrincipled",) * 5 + ("BsdfDiffuse", "BsdfAnisotropic", "BsdfGlass", "BsdfTranslucent", "Emission")
OPERATIONS = ("MULTIPLY", "POWER", "GREATER_THAN", "SINE", "FRACT", "MINIMUM", "SNAP", "ADD", "ABSOLUTE", "NORMALIZE")
WIRED = ("Base Color", "Color", "Roughness", "Metallic", "Alpha", "Coat Weight", "Emission Color", "Sheen Weight")


class Builder:
    def __init__(self, seed, folder):
        self.random, self.folder = np.random.default_rng(seed), folder

    def pick(self, options):
        return options[self.random.integers(len(options))]

    def maybe(self, share):
        return self.random.random() < share

    def between(self, low, high, count=None):
        return np.exp(self.random.uniform(math.log(low), math.log(high), count))

    def image(self):
        side, cell, is_float = self.pick((256, 512, 1024)), self.pick((1, 2, 4, 16, 64)), self.maybe(0.2)
        y, x = np.indices((side, side))[..., None] / side * math.tau
        waves = 0.5 + 0.5 * np.sin(x * self.random.integers(1, 9, 4) + np.arange(4)) * np.sin(y * self.pick((1, 7, 40)))
        blocks = self.random.random((side // cell, side // cell, 4)).repeat(cell, 0).repeat(cell, 1)
        pixels = (
            self.pick((waves, waves, blocks, blocks > 0.7, waves * 0.8 + blocks * 0.2, 0.5 + (blocks - 0.5) / 8)) * 1.0
        )
        pixels[..., 3] = pixels[..., 3] if self.maybe(0.3) else 1
        image = bpy.data.images.new("Made", side, side, alpha=True, float_buffer=is_float)
        image.pixels.foreach_set(pixels.astype(np.float32).ravel())
        image.file_format, suffix = ("OPEN_EXR", "exr") if is_float and self.maybe(0.5) else ("PNG", "png")
        image.save(filepath=str(path := self.folder / f"image {len(bpy.data.images)}.{suffix}"))
        bpy.data.images.remove(image)
        image = bpy.data.images.load(str(path))
        image.colorspace_settings.name = self.pick((image.colorspace_settings.name, "sRGB", "Non-Color"))
        image.alpha_mode = self.pick(("STRAIGHT", "STRAIGHT", "PREMUL", "CHANNEL_PACKED", "NONE"))
        if self.maybe(0.15):
            image.pack()
        return image

    def value(self, tree, depth=0):
        """The output of a random chain of nodes."""
        if depth < 3 and self.maybe(0.55):
            node = tree.nodes.new(f"ShaderNode{self.pick(FILTERS)}")
            if hasattr(node, "operation"):
                known = node.bl_rna.properties["operation"].enum_items.keys()
                node.operation = self.pick([each for each in OPERATIONS if each in known])
            for socket in [each for each in node.inputs if each.enabled][: self.pick((1, 1, 2))]:
                tree.links.new(self.value(tree, depth + 1), socket)
        elif self.maybe(0.25):
            node = tree.nodes.new(f"ShaderNode{self.pick(SOURCES)}")
        else:
            node, mapping, place = (tree.nodes.new(f"ShaderNode{kind}") for kind in ("TexImage", "Mapping", "TexCoord"))
            node.image, node.interpolation = self.image(), self.pick(("Linear", "Linear", "Closest", "Cubic"))
            node.extension = self.pick(("REPEAT", "REPEAT", "EXTEND", "CLIP", "MIRROR"))
            node.projection = self.pick(("FLAT",) * 4 + ("BOX", "SPHERE"))
            mapping.inputs["Scale"].default_value = self.between(0.2, 5, 3)
            tree.links.new(place.outputs[self.pick(("UV",) * 4 + ("Object", "Generated", "Window"))], mapping.inputs[0])
            tree.links.new(mapping.outputs[0], node.inputs[0])
            return node.outputs[self.maybe(0.15)]
        return self.pick([each for each in node.outputs if each.enabled])

    def material(self):
        material = bpy.data.materials.new("Random")
        tree = versions.node_tree(material)
        shader = tree.nodes.new(f"ShaderNode{self.pick(SHADERS)}")
        tree.links.new(shader.outputs[0], tree.nodes["Material Output"].inputs[0])
        for name in (name for name in WIRED if name in shader.inputs):
            if self.maybe(0.7 if name in WIRED[:2] else 0.12):
                tree.links.new(self.value(tree), shader.inputs[name])
            elif name in ("Roughness", "Metallic", "Coat Weight"):
                shader.inputs[name].default_value = self.pick((0, 0.2, 0.5, 1))
        if "Normal" in shader.inputs and self.maybe(0.35):
            node = tree.nodes.new(self.pick(("ShaderNodeBump", "ShaderNodeNormalMap")))
            node.inputs["Strength"].default_value = self.between(0.05, 1)
            tree.links.new(self.value(tree), node.inputs.get("Height") or node.inputs["Color"])
            tree.links.new(node.outputs[0], shader.inputs["Normal"])
        return material

    def mesh(self, kind):
        shape, mesh, count = bmesh.new(), bpy.data.meshes.new(kind), self.pick((24, 48, 96))
        shape.loops.layers.uv.new()
        if kind == "ball":
            bmesh.ops.create_uvsphere(shape, u_segments=count, v_segments=count // 2, radius=1, calc_uvs=True)
            build.in_fixed_order(shape)
        else:
            bmesh.ops.create_grid(shape, x_segments=count, y_segments=count, size=1, calc_uvs=True)
        shape.to_mesh(mesh)
        points = bulk.positions(mesh)
        bumps = np.sin(points * self.between(2, 20) + 1).prod(axis=1, keepdims=True) * self.pick((0, 0.002, 0.02, 0.1))
        mesh.vertices.foreach_set(
            "co", (points + bumps * (points if kind == "ball" else (0, 0, 1))).astype("f").ravel()
        )
        colours = np.sin(np.c_[points, points[:, :1]] * self.between(1, 30)) / 2 + 0.5
        mesh.color_attributes.new("Paint", "FLOAT_COLOR", "POINT").data.foreach_set(
            "color", colours.astype("f").ravel()
        )
        if self.maybe(0.8):
            mesh.shade_smooth()
        mesh.materials.append(self.material())
        return mesh

    def modify(self, obj):
        kind = self.pick(("SUBSURF", "DISPLACE", "SOLIDIFY", "SIMPLE_DEFORM", "ARRAY", "WAVE", "CAST", "EDGE_SPLIT"))
        modifier = obj.modifiers.new(kind, kind)
        if kind == "SUBSURF":
            modifier.render_levels = 1
        elif kind == "DISPLACE":
            modifier.texture, modifier.strength = bpy.data.textures.new("Dents", "CLOUDS"), self.between(0.01, 0.3)

    def thing(self, place):
        kind = self.pick(("ball", "ball", "sheet"))
        obj = build.add(kind, self.mesh(kind), place)
        obj.scale, obj.rotation_euler = self.between(0.5, 2.5, 3), self.random.normal((1.5, 0, 0), 0.5)
        while len(obj.modifiers) < 2 and self.maybe(0.3):
            self.modify(obj)
        if self.maybe(0.2):
            # A label, just above it.
            label = build.add("Label", obj.data.copy(), place)
            label.scale, label.rotation_euler = obj.scale * 1.002, obj.rotation_euler
            label.data.materials[0] = self.material()
        if self.maybe(0.1):
            setattr(obj, self.pick(("visible_camera", "visible_shadow", "visible_glossy")), False)
        return obj

    def light(self):
        light = bpy.data.lights.new("Light", self.pick(("SUN", "SUN", "POINT", "SPOT", "AREA")))
        obj = build.add("Light", light, self.random.uniform((-15, -15, 3), (15, 15, 15)))
        obj.rotation_euler = (obj.location - build.Vector((0, 12, 0))).to_track_quat("Z", "Y").to_euler()
        light.energy = self.between(1, 4) * (1 if light.type == "SUN" else 2500)
        light.shadow_soft_size = self.between(0.001, 1)


def scene_of(seed, folder, engines=("CYCLES",) * 49 + ("EEVEE",)):
    """Returns the scene, and one of its frames."""
    scene, made = build.empty_scene(), Builder(seed, folder)
    observe.set_up_cycles(scene, samples=8, transparent=False)
    scene.render.resolution_x, scene.render.resolution_y, scene.frame_end = 240, 136, 1
    scene.view_settings.view_transform = made.pick(("Standard", "AgX", "AgX", "Filmic"))
    scene.cycles.max_bounces, scene.eevee.taa_render_samples, scene.eevee.use_shadows = 4, 4, made.maybe(0.3)
    if engines[seed % len(engines)] == "EEVEE":
        scene.render.engine = build.EEVEE
    scene.world = bpy.data.worlds.new("Sky")
    tree = versions.node_tree(scene.world)
    tree.nodes["Background"].inputs[0].default_value = (*made.between(0.02, 0.5, 3), 1)
    if made.maybe(0.25):
        sky = tree.nodes.new("ShaderNodeTexEnvironment")
        sky.image = made.image()
        tree.links.new(sky.outputs[0], tree.nodes["Background"].inputs[0])
    for _ in range(made.pick((1, 1, 2, 3))):
        made.light()
    build.add("Ground", made.mesh("sheet"), (0, 15, -2.5)).scale = (40, 40, 6)
    if made.maybe(0.4):
        mirror = build.add("Mirror", made.mesh("sheet"), (made.random.uniform(-4, 4), 14, 0))
        mirror.scale, mirror.rotation_euler = (3, 3, 0.3), (math.pi / 2, 0, made.random.normal(0, 0.2))
        mirror.data.materials[0] = build.material((0.9, 0.9, 0.9), glow=False)
        inputs = mirror.data.materials[0].node_tree.nodes["Principled BSDF"].inputs
        inputs["Metallic"].default_value, inputs["Roughness"].default_value = 1, 0
    things = []
    for distance in made.between(6, 60, made.pick((3, 5, 8))):
        angle = made.random.uniform(-0.4, 0.4) + math.pi * made.maybe(0.25)
        things.append(made.thing((distance * math.sin(angle), distance * math.cos(angle), made.random.uniform(-2, 2))))
    camera = scene.camera
    camera.data.lens, camera.data.clip_end, camera.data.dof.use_dof = made.between(24, 70), 500, made.maybe(0.15)
    if made.maybe(0.25):
        scene.frame_end = FRAMES
        build.animate(camera, "location", {1: (0, 0, 0), FRAMES: made.random.uniform((-3, -2, 0), (3, 4, 2))})
        build.animate(camera, "rotation_euler", {1: (1.57, 0, 0), FRAMES: (1.5, 0, made.random.normal(0, 0.5))})
        build.animate(things[0], "location", {1: things[0].location[:], FRAMES: things[0].location * 0.6})
        scene.render.use_motion_blur = made.maybe(0.2)
    return scene, int(made.random.integers(1, scene.frame_end + 1))
