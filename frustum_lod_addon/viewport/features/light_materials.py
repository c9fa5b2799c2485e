"""Copies of materials for the stand-ins, whose images have the size that the view needs."""

import math
from dataclasses import dataclass, field
from typing import Any

import bpy
import numpy as np

from ...blender import editors, marks, versions
from ...core.arrays import Array
from ...core.levels import CULLED
from ...textures import uses
from ...textures.smaller import Halvings, Original
from ..detail import Detail
from ..inventory.images import Images
from ..situation import Situation

# The texels that one update has Blender load to sharpen images, at rest and while the view moves.
_TEXELS_AT_REST, _TEXELS_IN_MOTION = 1 << 25, 1 << 20
# With it, the depsgraph reports on the original.
_COPY_OF = "_frustum_lod_source"
_WAITING = -1


@dataclass
class Copy:
    material: Any
    image_nodes: list[tuple[Any, Any]] = field(default_factory=list)  # each with the user's image


class LightMaterials:
    def __init__(self) -> None:
        self.shown: dict[Any, Any] = {}  # by the user's material, what stand-ins show in place of it
        self.bytes = {"full": 0, "drawn": 0}  # of the images whose size is known
        self._halved: dict[Any, tuple[Original | None, int]] = {}  # by the user's image: how often, or _WAITING
        self._images: dict[tuple[Original, int], Any] = {}
        self._copies: dict[Any, Copy] = {}
        self._plain: dict[Any, Any] = {}
        self._table: Images | None = None

    def follow(self, now: Situation, detail: Detail, has_new_prototypes: bool) -> bool:
        """Returns whether anything has changed. Call `sweep` once the prototypes have followed."""
        table, before, edited = now.images, self._halved, now.inventory.edited_materials
        stale = [each for each in self._copies if not marks.exists(each) or each.session_uid in edited]
        edited.clear()
        self._halved = self._choose(now, table, _sides(table, detail) / now.settings.pixel_error) if table else {}
        if self._halved == before and table is self._table and not stale and not has_new_prototypes:
            return False
        self._table, old = table, {each: copy for each, copy in self._copies.items() if each not in stale}
        self._copies, shown = {}, {}
        for material, images in table.in_materials.items() if table else ():
            halved = [self._halved[image][1] for image in images if image in self._halved]
            if _WAITING in halved and marks.exists(material):
                shown[material] = self._plain_for(material)
            elif any(halved) and marks.exists(material):
                copy = self._copies[material] = old.get(material) or _copy_of(material)
                shown[material] = copy.material
                for node, image in copy.image_nodes:
                    if node.image != (smaller := self._image_for(image, now)):
                        node.image = smaller
        for image, (_, number) in self._halved.items():
            if number > 0 and before.get(image, (None, 0))[1] <= 0 and image.has_data:
                image.buffers_free()
        self.shown = shown
        return True

    def sweep(self) -> None:
        delete_unused()
        self._images = {key: each for key, each in self._images.items() if marks.exists(each)}
        self._plain = {key: each for key, each in self._plain.items() if marks.exists(each)}
        self._copies = {key: each for key, each in self._copies.items() if marks.exists(each.material)}
        self.shown = {key: each for key, each in self.shown.items() if marks.exists(each)}

    def _choose(self, now: Situation, table: Images, sides: Array) -> dict[Any, tuple[Original | None, int]]:
        """An image that nothing draws stays as it was."""
        found, maker, open_images = {}, now.smaller_images, editors.open_images()
        room, self.bytes = _TEXELS_IN_MOTION if now.in_motion else _TEXELS_AT_REST, {"full": 0, "drawn": 0}
        for row in np.argsort(-sides).tolist():
            image, original, side = table.images[row], table.originals[row], float(sides[row])
            if not marks.exists(image):
                continue
            was_of, was = self._halved.get(image, (None, _WAITING))
            was, made = was if was_of == original else _WAITING, maker.made.get(original)
            if not original or side == math.inf or image in open_images or image.is_dirty:
                number = 0
            elif side < 0:
                number = was
            else:
                number = made.for_side(side) if made else _WAITING
                # So that nothing is loaded twice as the view goes back and forth.
                number = was if number >= was >= 0 and (now.in_motion or (was and number == was + 1)) else number
                if number and number not in (made.paths if made else ()):
                    maker.ask_for(original, image, side)
                    number = min(made.paths) if made and made.paths else 0 if image.has_data else _WAITING
                if made and was > number >= 0:
                    texels = math.prod(made.size) >> 2 * number
                    if texels > room and room < _TEXELS_AT_REST:
                        number, now.is_loading = was, now.is_loading or not now.in_motion
                    room -= texels * (number != was)
            if number != _WAITING or side >= 0:
                found[image] = original, number
                self._count(image, made, number)
        return found

    def _count(self, image: Any, made: Halvings | None, number: int) -> None:
        is_loaded = not made and image.has_data
        full = made.bytes if made else math.prod(image.size) * (16 if image.is_float else 4) if is_loaded else 0
        self.bytes["full"] += full
        self.bytes["drawn"] += full >> 2 * max(number, 0)

    def _image_for(self, image: Any, now: Situation) -> Any:
        original, number = self._halved.get(image, (None, 0))
        if not (original and number):
            return image
        if (original, number) not in self._images:
            made = now.smaller_images.made[original]
            smaller = self._images[original, number] = _ours(bpy.data.images.load(made.paths[number]), image)
            smaller.colorspace_settings.name, smaller.alpha_mode = original.colour_space, made.alpha_mode
        return self._images[original, number]

    def _plain_for(self, material: Any) -> Any:
        """Until its images are ready, it shows its viewport colour, as it does while Blender compiles it."""
        if (colour := material.diffuse_color[:]) not in self._plain:
            plain = self._plain[colour] = _ours(bpy.data.materials.new("Plain"), material)
            plain.diffuse_color = colour
            versions.node_tree(plain).nodes["Principled BSDF"].inputs["Base Color"].default_value = colour
        return self._plain[colour]


def delete_unused() -> None:
    marks.delete_unused(marks.STAND_INS, bpy.data.materials, bpy.data.node_groups, bpy.data.images)


def _sides(table: Images, detail: Detail) -> Array:
    """How many pixels each image's side covers at most. It is endless if a real object shows it, and else -1."""
    count, scales = len(detail.is_stood_in_for), np.full(len(table.of_shapes), -1.0)
    is_real = ~detail.is_stood_in_for[detail.owners] & (detail.levels != CULLED)
    is_real[:count] &= detail.is_drawn
    np.maximum.at(scales, detail.shapes[detail.stand_ins], np.nan_to_num(detail.scales, nan=np.inf))
    scales[detail.shapes[is_real]] = np.inf
    pairs, sides = np.flatnonzero(scales[table.pair_shapes] >= 0), np.full(len(table.images), -1.0)
    with np.errstate(invalid="ignore", over="ignore"):
        covered = scales[table.pair_shapes[pairs]] * table.pair_reaches[pairs]
        np.fmax.at(sides, table.pair_images[pairs], np.nan_to_num(covered, nan=np.inf, posinf=np.inf))
    return sides


def _copy_of(material: Any) -> Copy:
    copy = Copy(_ours(material.copy(), material))
    copy.material[_COPY_OF], groups, trees = material, dict[Any, Any](), [copy.material.node_tree]
    for node in (node for tree in trees for node in tree.nodes):
        if getattr(node, "image", None):
            copy.image_nodes.append((node, node.image))
        elif (group := getattr(node, "node_tree", None)) and uses.of(group):
            if group not in groups:
                trees.append(groups.setdefault(group, _ours(group.copy(), group)))
            node.node_tree = groups[group]
    return copy


def _ours(block: Any, original: Any) -> Any:
    if block.override_library:
        block = block.make_local(clear_liboverride=True)
    block.name, block.use_fake_user = f".{original.name}", False
    return marks.give_role(block, marks.STAND_IN)
