"""What the surveys of a shot have found: how large each thing is seen, and which frames to probe."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from ..bake.draft import Draft
from ..blender import still_frame
from ..core.arrays import Array, ragged_range
from ..core.blame import Footprints
from ..core.difference import SPOTS
from ..jobs.progress import Progress
from . import mesh_trees, survey
from .looks import Looks
from .survey import Survey

# A frame shows a thing at its largest if it has this share of that size.
NEARLY = 0.7
# The probes of a shot have about this many pixels in all, and at least and at most so many frames.
_PROBED_PIXELS, _FEWEST_FRAMES, _MOST_FRAMES = 500_000, 3, 5
_MOST_CUTS, _MOST_LOOKS = 8, 6
# A survey may miss a thing that is fewer of its pixels across.
_SPECK = 3
# The world lights everything.
_WORLD_EVERYWHERE = 0.05 / SPOTS
# A search is repeated when this many times as much shows as it has left unexplained. That bar sinks with each frame.
_NEWS, _FORGETTING = 2, 0.9
# Building a tree of this many triangles takes longer than reading one more object.
_WORTH_A_TREE = 200


class Sightings:
    def __init__(self, draft: Draft, progress: Progress) -> None:
        copy = draft.probed
        self._study, self._shot, self._scene = draft.study, draft.study.shot, copy.scene
        shot, self._changes = self._shot, draft.changes
        self._objects = [copy.objects[name] for name in draft.names]
        # By frame and row. A frame has no indirect size for a thing that is known to be as large on another.
        self.direct, self.indirect = np.zeros_like(shot.scales), np.zeros_like(shot.scales)
        by_row = defaultdict(set)
        for number, change in enumerate(draft.changes):
            for row in draft.study.object_rows[change.rows].tolist():
                by_row[row].add(getattr(change, "whole", number))
        alike = defaultdict(list)
        for row in sorted(by_row.keys() - {shot.world_row}):
            alike[frozenset(by_row[row])].append(row)
        self._suspects = [draft.study.with_tiles(rows) for rows in alike.values()]
        self._is_changed = np.isin(np.arange(shot.scales.shape[1]), np.concatenate([c.rows for c in draft.changes]))
        self._found, self._bars = dict[int, Footprints](), {False: 0.0, True: 0.0}
        self._looks = Looks(copy.scene, shot.world_row)
        with self._set_up():
            progress(0, f"Surveying frame {shot.frames[0]}")
            # Later searches are for fewer of the things in view, so this one sets no bar for them.
            first, self._bars[False] = self._look(0, self._is_changed, for_blame=True), 0
            for number, frame in enumerate(shot.frames[1:], 1):
                progress(number / len(shot.frames), f"Surveying frame {frame}")
                self._look(number, self._is_changed & (NEARLY * shot.scales[number] > self.seen().max(axis=0)))
            self.numbers = self._to_probe()
            self.unlike = self._looks.news(self.numbers) > 0  # a mask of the frames for which no probe can stand
            for number in self.numbers:
                progress(1, f"Surveying frame {shot.frames[number]}")
                self._found[number] = self._look(number, self._is_changed, for_blame=True) if number else first

    def look_again(self) -> None:
        """With other steps in the open file."""
        with self._set_up():
            for number, found in self._found.items():
                self._found[number] = Footprints.joined([found, self._look(number, self._is_changed, for_blame=True)])

    def seen(self) -> Array:
        return np.maximum(self.direct, self.indirect)

    def footprints(self, pictures: int, spots: int) -> Footprints:
        """Of the changes, in so many pictures for each probed frame."""
        # A huge mesh is seen by its tiles, also where it changes as a whole.
        shown_by = [self._study.with_tiles(each.rows.tolist()) for each in self._changes]
        rows = np.concatenate(shown_by).astype(np.int64)
        owners = np.repeat(np.arange(len(shown_by)), list(map(len, shown_by)))[rows.argsort()]
        rows, found = np.sort(rows), []
        for picture, number in enumerate(np.repeat(self.numbers, pictures).tolist()):
            own = self._found[number]
            which, places = ragged_range(*(np.searchsorted(rows, own.things, side) for side in ("left", "right")))
            found.append(Footprints(own.spots[which] % spots + picture * spots, owners[places], own.weights[which]))
        return Footprints.joined(found)

    @contextmanager
    def _set_up(self) -> Iterator[None]:
        shot = self._shot
        shown = zip(self._objects, shot.triangles, shot.scales.max(axis=0), strict=False)
        heavy = [obj for obj, count, scale in shown if scale and (count >= _WORTH_A_TREE or obj.modifiers)]
        with mesh_trees.kept_apart(self._scene, heavy), survey.set_up(self._scene) as self._grid:
            yield

    def _look(self, number: int, wanted: Array, for_blame: bool = False) -> Footprints:
        """Find out how the wanted things show on this frame."""
        self._bars = {key: bar * (0 if for_blame else _FORGETTING) for key, bar in self._bars.items()}
        with still_frame.held(self._scene, self._shot.frames[number]):
            return self._look_here(number, wanted, for_blame)

    def _look_here(self, number: int, wanted: Array, for_blame: bool) -> Footprints:
        shot, frame, scales = self._shot, self._shot.frames[number], self._shot.scales[number]
        seen = Survey(self._scene, self._objects, self._grid, self._study.folder)
        rows = self._things(seen, frame)
        self._looks.note(number, seen)
        # A box is sized by its nearest corner, which may be far nearer than anything that is seen of it.
        nearest, context = np.zeros_like(scales), shot.contexts[frame]
        for own in (seen.rows, rows):
            np.maximum.at(nearest, own[own >= 0], context.pixel_size(1, seen.points[own >= 0]))
        nearest = np.where(shot.stretches > 0, nearest * shot.stretches, np.where(nearest, np.inf, 0))
        is_speck = shot.in_frame[number] & (scales * shot.diameters < _SPECK * np.sqrt(seen.area))
        self.direct[number] = np.where(is_speck, scales, np.minimum(scales, nearest))
        spots = np.arange(seen.size)
        found = [seen.direct(rows), Footprints(spots, spots * 0 + shot.world_row, spots * 0 + _WORLD_EVERYWHERE)]
        is_shown = self.direct[number] > 0
        unseen = [each for each in self._suspects if wanted[each].any() and not is_shown[each].any()]
        # What shows in a mirror is hidden with the mirror, so the unseen are looked for on their own.
        found.append(self._look_behind(seen, number, unseen, are_unseen=True))
        rest = [each for each in self._suspects if is_shown[each].any()]
        if not for_blame:
            rest = [each for each in rest if (NEARLY * scales[each] > self.seen()[:, each].max(axis=0)).any()]
            rest = [each for each in rest if each.max() < shot.world_row]
        return Footprints.joined([*found, self._look_behind(seen, number, rest, are_unseen=False)])

    def _look_behind(self, seen: Survey, number: int, suspects: list[Array], are_unseen: bool) -> Footprints:
        shot = self._shot
        objects = [[self._objects[row] for row in each if row < shot.world_row] for each in suspects]
        together = seen.strength(objects, are_unseen) if suspects[2:] else 0
        if suspects[2:] and together < max(self._bars[are_unseen], survey.FAINT):
            return Footprints.joined([])
        found, strengths, pixels = seen.indirect(objects, are_unseen)
        self._bars[are_unseen] = _NEWS * (together - strengths.sum())
        for rows, strength, area in zip(suspects, strengths, pixels, strict=True):
            if strength > survey.FAINT and rows.max() < shot.world_row:
                # A mirror, a lens or a lamp may magnify. A thing covers about a quarter of its diagonal's square.
                magnified = 2 * np.sqrt(area / len(rows)) / shot.diameters[rows].clip(min=1e-9) * are_unseen
                self.indirect[number, rows] = np.maximum(shot.scales[number, rows], magnified)
        # All of a suspect's rows have the same changes, so the first stands for them. Tiles share what their mesh has.
        return found.shared([own[own > shot.world_row] if own.max() > shot.world_row else own[:1] for own in suspects])

    def _things(self, seen: Survey, frame: int) -> Array:
        """The row of what each pixel shows: the world, an object, or a tile in place of its object."""
        shot, rows = self._shot, seen.rows.copy()
        if not self._scene.render.film_transparent:
            rows[seen.rows == survey.NOTHING] = shot.world_row
        tiles, lows, highs = shot.tile_boxes[frame]
        for row in shot.tiles:
            pixels, own = np.flatnonzero(seen.rows == row), self._study.object_rows[tiles] == row
            points, gaps = seen.points[pixels].T, np.full(len(pixels), np.inf)
            for tile, low, high in zip(tiles[own], lows[own], highs[own], strict=True):
                gap = np.maximum(low[:, None] - points, points - high[:, None]).max(axis=0)
                rows[pixels[gap < gaps]], gaps = tile, np.minimum(gap, gaps)
        return rows

    def _to_probe(self) -> list[int]:
        """The numbers of the frames: where each camera takes over, where the most things are largest, and new looks."""
        shot = self._shot
        context, cameras = shot.contexts[shot.frames[0]], [shot.cameras[frame] for frame in shot.frames]
        most = int(np.clip(_PROBED_PIXELS // (context.width * context.height), _FEWEST_FRAMES, _MOST_FRAMES))
        cuts = [number for number in range(len(cameras)) if not number or cameras[number] != cameras[number - 1]]
        chosen = cuts[:: -(-len(cuts) // _MOST_CUTS)] if cuts[1:] else []
        largest = self.seen().max(axis=0)
        shows = self.seen() >= NEARLY * largest
        weights = np.zeros(len(largest))
        for change in self._changes:
            weights[change.rows] += change.counts[0] * change.unit / len(change.rows)
        for _ in range(min(max(most - len(chosen), 1), len(cameras) - len(chosen))):
            gains = np.einsum("fr,r->f", shows, weights * (largest > 0) * ~shows[chosen].any(axis=0))
            # Among equals, the frame that looks the least like the others, or else is farthest from them.
            apart = np.abs(np.arange(len(cameras))[:, None] - (chosen or [0])).min(axis=1) + (not chosen)
            chosen.append(int(np.lexsort((apart, self._looks.news(chosen) if chosen else 0 * apart, gains))[-1]))
        for _ in range(_MOST_LOOKS):
            if not (news := self._looks.news(chosen)).any():
                break
            chosen.append(int(news.argmax()))
        return sorted(chosen)
