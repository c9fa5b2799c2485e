"""What would make a farm's render differ from the artist's."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Scene

from ..blender import nodes


def of(scene: Scene) -> list[str]:
    unbaked = [f"Simulation not baked: {name}" for name in unbaked_simulations(scene)]
    return [*unbaked, *(f"Missing file: {path}" for path in sorted(_missing()))]


def unbaked_simulations(scene: Scene) -> Iterator[str]:
    world = scene.rigidbody_world
    if world and world.enabled and world.collection and world.collection.all_objects and not world.point_cache.is_baked:
        yield "the rigid bodies"
    for obj in scene.objects:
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
        simulates = any(node.type == "SIMULATION_OUTPUT" for node in nodes.within(modifier.node_group))
        folders = [modifier.bake_directory, *(bake.directory for bake in modifier.bakes if bake.use_custom_path)]
        return not simulates or any(folder and Path(bpy.path.abspath(folder)).is_dir() for folder in folders)
    return all(
        each.point_cache.is_baked or each.point_cache.use_external for each in owners if hasattr(each, "point_cache")
    )


def _missing() -> Iterator[str]:
    data = bpy.data
    kinds: list[Any] = [data.images, data.libraries, data.movieclips, data.volumes, data.cache_files, data.fonts]
    for block in (block for kind in kinds for block in kind if block.users):
        in_file = getattr(block, "packed_file", None) or getattr(block, "source", "") in ("GENERATED", "VIEWER")
        if block.filepath and block.filepath != "<builtin>" and not in_file:
            path = Path(bpy.path.abspath(block.filepath, library=block.library))
            tiles = "<" in path.name and any(path.parent.glob(f"{path.name.partition('<')[0]}*"))
            if not (path.exists() or tiles):
                yield str(path.resolve())
