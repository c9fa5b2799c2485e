"""A Live update of 10,000 collection instances, against one of as many objects."""

import bpy

from frustum_lod_addon import api
from frustum_lod_addon.events import live, scheduler
from support import build

from . import field
from .timing import figure, median


def update_seconds(scene):
    def update():
        field.turn(scene)
        bpy.context.view_layer.update()
        scheduler.update()

    api.generate_levels(scene.objects)
    bpy.ops.frustum_lod.live()
    scheduler.update(), scheduler.update()
    found = median(update, 51)
    live.stop()
    return found


def run():
    objects = update_seconds(field.scene_of(10_000, build.rock))
    scene = field.scene_of(10_000, lambda: None)
    kit = build.collection("Kit", linked=False)
    build.add("Rock", build.rock(), collection=kit)
    for obj in bpy.data.collections["Field"].objects:
        obj.instance_type, obj.instance_collection = "COLLECTION", kit
    instances = update_seconds(scene)
    figure(
        "10,000 instances over 10,000 objects",
        instances / objects,
        f"({instances * 1000:.1f} and {objects * 1000:.1f} ms)",
    )
