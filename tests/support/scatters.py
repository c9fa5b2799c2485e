"""Scatters, made in the ways that people make them."""

import bpy
import numpy as np

from frustum_lod_addon import api
from frustum_lod_addon.blender import nodes

from . import build

WAYS = ["collection", "whole collection", "geometry", "picked geometry", "object"]


def scatter(sources, places, way="collection", scales=(1, 1), name="Scatter", tilt=0.0):
    """Each instance has a `number`, and a random turn and size."""
    random, count = np.random.default_rng(0), len(places)
    points = bpy.data.meshes.new(name)
    points.vertices.add(count)
    points.attributes["position"].data.foreach_set("vector", np.asarray(places, np.float32).ravel())
    turns = random.uniform(-1, 1, (count, 3)) * (tilt, tilt, np.pi)
    for label, values in {"turn": turns, "size": random.uniform(*scales, (count, 3))}.items():
        points.attributes.new(label, "FLOAT_VECTOR", "POINT").data.foreach_set("vector", values.ravel())
    points.attributes.new("number", "FLOAT", "POINT").data.foreach_set("value", np.arange(count, dtype=np.float32))

    tree = nodes.Builder("Strew", None)
    geometry = tree.input("Geometry", "Geometry")
    if "collection" in way:
        group = build.collection("Sources", linked=False)
        for obj in sources:
            group.objects.link(obj)
        shown = tree.out("GeometryNodeCollectionInfo", group, way == "collection", way == "collection")
    else:
        shown = [tree.node("GeometryNodeObjectInfo", obj, way == "object").outputs["Geometry"] for obj in sources]
        if way == "picked geometry":
            shown = [tree.out("GeometryNodeGeometryToInstance", each) for each in shown]
        shown = tree.join(*shown) if way != "geometry" else shown[0]
    turn, size = (tree.attribute(label, "FLOAT_VECTOR") for label in ("turn", "size"))
    pick = way in ("collection", "picked geometry")
    instances = tree.out("GeometryNodeInstanceOnPoints", geometry, None, shown, pick, None, turn, size)
    obj = build.add(name, points)
    obj.modifiers.new("Strew", "NODES").node_group = tree.finish(instances)
    return obj


def source(name, mesh, surface=None):
    """In no scene."""
    if surface:
        mesh.materials.clear()
        mesh.materials.append(surface)
    return bpy.data.objects.new(name, mesh)


def disc(count, radius, inner=3):
    random = np.random.default_rng(2)
    distances, angles = np.sqrt(random.uniform(inner**2, radius**2, count)), random.uniform(0, 2 * np.pi, count)
    return np.c_[distances * np.cos(angles), distances * np.sin(angles), np.zeros(count)]


def instances(obj):
    """By the ids of its nesting, from the outermost: the triangles, matrix, Random and materials of each mesh."""
    found = {}
    for each in bpy.context.evaluated_depsgraph_get().object_instances:
        if each.is_instance and each.parent.original == obj and each.object.type == "MESH":
            mesh, materials = each.object.data, [slot.name for slot in each.object.material_slots if slot.material]
            path = tuple(step for step in reversed(each.persistent_id) if step != 2**31 - 1)
            found[path] = (
                len(mesh.loops) - 2 * len(mesh.polygons),
                np.array(each.matrix_world),
                each.random_id,
                materials,
            )
    return found


def forest(scene, way="collection", count=300, **options):
    scene.camera.data.clip_end = 1000
    sources = [source(f"Rock é{n}", build.rock(4, n), build.material((n, 1, 0), False)) for n in range(2)]
    sources[1].location.z = 2
    return scatter(sources, disc(count, 120), way, **options), sources


def realising():
    tree = nodes.Builder("Realise", None)
    return tree.finish(tree.out("GeometryNodeRealizeInstances", tree.input("Geometry", "Geometry")))


def move_into_own_tree(obj):
    """Our group goes to the end of the user's tree, in place of its modifier."""
    theirs, ours = obj.modifiers
    tree = theirs.node_group
    node, output = tree.nodes.new("GeometryNodeGroup"), tree.nodes["Group Output"].inputs[0]
    node.node_tree = ours.node_group
    tree.links.new(output.links[0].from_socket, node.inputs[0])
    tree.links.new(node.outputs[0], output)
    api.uncull_instances([obj])
