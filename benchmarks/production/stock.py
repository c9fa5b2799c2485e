"""Many different assets from a few files. Each copy leans its own way, so no two can share their levels."""

import shutil
import sys
from itertools import cycle, islice
from pathlib import Path

import bpy
import numpy as np
from mathutils import Matrix

from support import build


def load(path):
    """The objects of a model's file, by name."""
    known = set(bpy.data.objects)
    if path.suffix == ".obj":
        bpy.ops.wm.obj_import(filepath=str(path))
    else:
        options = {"merge_vertices": True, "import_pack_images": False, "disable_bone_shape": True}
        bpy.ops.import_scene.gltf(filepath=str(path), **options)
    bpy.context.view_layer.update()
    return sorted((obj for obj in bpy.data.objects if obj not in known), key=lambda obj: obj.name)


def extent(objects):
    matrices = [(np.array(obj.matrix_world), np.array(obj.bound_box)) for obj in objects if obj.type == "MESH"]
    points = np.concatenate([box @ matrix[:3, :3].T + matrix[:3, 3] for matrix, box in matrices])
    return points.min(axis=0), points.max(axis=0)


def standing(path, size):
    """A model's meshes, on the origin, and this long on its longest side."""
    low, high = extent(objects := load(path))
    foot = (*(low[:2] + high[:2]) / 2, low[2])
    fit = Matrix.Scale(size / max(high - low), 4) @ Matrix.Translation(foot).inverted()
    placed = [(obj.data.copy(), fit @ obj.matrix_world) for obj in objects if obj.type == "MESH"]
    for mesh, matrix in placed:
        mesh.transform(matrix, shape_keys=True)
    bpy.data.batch_remove(objects)
    return [mesh for mesh, _ in placed]


class Stock:
    def __init__(self, folder, textures, random):
        self._folder, self._textures, self._random = folder, textures, random

    def files(self, kind):
        found = [
            path
            for ending in ("glb", "gltf", "obj", "hdr", "npz")
            for path in self._folder.glob(f"{kind}/*/*.{ending}")
        ]
        return sorted(found) or sys.exit(f"There are no assets in the folders of {self._folder / kind}")

    def copies(self, kind, size, count, own_images=False):
        """Collections that are in no scene. They are made as they are asked for."""
        models = [standing(path, size) for path in self.files(kind)]
        for number, meshes in enumerate(islice(cycle(models), count)):
            lean = Matrix.Shear("XY", 4, self._random.uniform(-0.05, 0.05, 2))
            group, copied = build.collection(f"{kind.title()} {number:02}", linked=False), {}
            for mesh in (each.copy() for each in meshes):
                mesh.transform(lean, shape_keys=True)
                for slot, material in enumerate(mesh.materials if own_images else ()):
                    mesh.materials[slot] = self._material(material, copied)
                build.add(group.name, mesh, collection=group)
            yield group

    def _material(self, original, copied):
        if original not in copied:
            copied[original] = original.copy()
            for node in copied[original].node_tree.nodes:
                if node.type == "TEX_IMAGE":
                    node.image = self._image(node.image, copied)
        return copied[original]

    def _image(self, original, copied):
        if original not in copied:
            source = Path(bpy.path.abspath(original.filepath))
            self._textures.mkdir(parents=True, exist_ok=True)
            path = shutil.copyfile(source, self._textures / f"{len(bpy.data.images):03}_{source.name}")
            copied[original] = bpy.data.images.load(str(path))
            copied[original].colorspace_settings.name = original.colorspace_settings.name
        return copied[original]
