"""What would make a farm's render differ from the artist's."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Scene

from ..blender import external_files, nodes
from ..blender.relations import Relations, own_scenes
from ..blender.scratch import Scratch
from ..jobs import workspace


def of(unbaked: list[str]) -> list[str]:
    missing = [f"Missing file: {path}" for path in sorted(_missing())]
    return [f"Simulation not baked: {name}" for name in unbaked] + missing


def unbaked_simulations(scene: Scene) -> Iterator[str]:
    world = scene.rigidbody_world
    if world and world.enabled and world.collection and world.collection.all_objects and not world.point_cache.is_baked:
        yield "the rigid bodies"
    used = Relations().reached_from(own_scenes(scene))
    for obj in (each for each in bpy.data.objects if each in used):
        yield from (f'"{m.name}" on "{obj.name}"' for m in obj.modifiers if m.show_render and not _is_baked(m))


def _is_baked(modifier: Any) -> bool:
    """Whether the modifier's simulation is baked, or it has none."""
    owners = [modifier]
    if modifier.type == "PARTICLE_SYSTEM":
        system = modifier.particle_system
        settings = system.settings
        moves = settings.physics_type not in ("NO", "KEYED") if settings.type == "EMITTER" else system.use_hair_dynamics
        owners = [system] if moves else []
    elif modifier.type == "DYNAMIC_PAINT" and modifier.canvas_settings:
        owners = list(modifier.canvas_settings.canvas_surfaces)
    elif modifier.type == "FLUID" and modifier.fluid_type == "DOMAIN":
        return modifier.domain_settings.has_cache_baked_any
    elif modifier.type == "NODES":
        on_disk = (each.files() for each in external_files.bakes_of(modifier))
        return not _simulates(modifier) or any(on_disk) or _has_packed_bake(modifier)
    return all(
        each.point_cache.is_baked or each.point_cache.use_external for each in owners if hasattr(each, "point_cache")
    )


def _simulates(modifier: Any) -> bool:
    """A simulation may be switched off, as in Blender's own fur.

    Blender tells only which inputs are used. So in a copy, new inputs stand for what the simulations give.
    """
    if not any(map(_is_simulation, nodes.within(modifier.node_group))):
        return False
    if not hasattr(modifier, "is_input_used"):
        return True
    with closing(Scratch()) as scratch:
        copy, tree = scratch.own(modifier.id_data.copy()), scratch.own(modifier.node_group.copy())
        holders = [n for n in tree.nodes if any(map(_is_simulation, (n, *nodes.within(getattr(n, "node_tree", None)))))]
        inputs, ends = tree.nodes.new("NodeGroupInput"), [k.to_socket for k in tree.links if k.from_node in holders]
        new = [tree.links.new(inputs.outputs[-1], end, handle_dynamic_sockets=True).from_socket for end in ends]
        (own := copy.modifiers[modifier.name]).node_group = tree
        return any(own.is_input_used(each.identifier) for each in new)


def _is_simulation(node: Any) -> bool:
    return node.type == "SIMULATION_OUTPUT"


def _has_packed_bake(modifier: Any) -> bool:
    """No property tells. But only a bake that is packed can be unpacked, so a copy of the object tries."""
    if not hasattr(modifier, "bake_target"):
        return False
    operators: Any = bpy.ops.object
    with closing(Scratch()) as scratch, workspace.temporary() as folder:
        copy = scratch.own(modifier.id_data.copy())
        with bpy.context.temp_override(object=copy, active_object=copy):
            for bake in copy.modifiers[modifier.name].bakes:
                bake.use_custom_path, bake.directory = True, str(folder)
                which = {"session_uid": copy.session_uid, "modifier_name": modifier.name, "bake_id": bake.bake_id}
                if "FINISHED" in operators.geometry_node_bake_unpack_single(**which, method="WRITE_ORIGINAL"):
                    return True
    return False


def _missing() -> set[Path]:
    # Packed assets name their library, and do without it.
    needed = {block.library for block in bpy.data.user_map() if not getattr(block, "is_linked_packed", False)}
    libraries = [Path(bpy.path.abspath(each.filepath)) for each in needed if each and not each.packed_file]
    absent = {each.path for each in external_files.references() if not (each.is_folder or each.files())}
    return {path.resolve() for path in (*absent, *libraries) if not path.exists()}
