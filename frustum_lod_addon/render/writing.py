"""Write the file of a draft, and have renders show that it is what the probes saw.

Probes see the open source. The file is also rid of what seemed unused, and may get Persistent Data.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ..bake.draft import Draft
from ..blender import files
from ..jobs import memory
from ..levels.workers import cache_folder
from ..simplify.cache import Cache
from . import glances

_FEWEST_FRAMES = 3  # for Persistent Data
_UNTIDY = "The picture changed without the data that seemed unused, so the bake keeps that, beyond its stated memory"
_DIFFERENT = (
    "The bake renders differently once it is saved and opened again. Bake all the scene's frames, or key what "
    "follows the frame range, the file's name or chance"
)


@dataclass(frozen=True)
class Findings:
    is_tidy: bool = True  # it does without what seems unused
    is_persistent: bool = False
    is_same: bool = True

    @property
    def warnings(self) -> list[str]:
        return [_UNTIDY] * (not self.is_tidy) + [_DIFFERENT] * (not self.is_same)


def write(
    draft: Draft, source: files.Source, path: Path, key: str, adjust: Callable[[Any], None], span: range
) -> Findings:
    """With the steps that were last made. `adjust` gets the scene before it is saved. Frames of `span` are compared."""

    def saved(findings: Findings) -> files.Source:
        scene = draft.carry_out(source, path, findings.is_tidy)
        scene.render.use_persistent_data |= findings.is_persistent
        adjust(scene)
        files.save_copy(path)
        return files.Source(path, scene.name, runs_scripts=source.runs_scripts, percent=source.percent)

    results, key = Cache(cache_folder()), f"{key}-written"
    known = results.read_facts(key)
    findings = Findings(**known or {})
    if known or draft.bytes_made() > memory.available():
        saved(findings)
    else:
        results.write_facts(key, asdict(findings := _checked(draft, saved, span)))
    return findings


def _checked(draft: Draft, saved: Callable[[Findings], files.Source], span: range) -> Findings:
    """It leaves the file as it finds best."""
    folder, scene = draft.study.folder, draft.show_made()
    frames = sorted({span[0], span[len(span) // 2], span[-1]})
    may_persist = scene.render.engine == "CYCLES" and not scene.render.use_persistent_data
    findings = Findings(is_persistent=may_persist and len(span) >= _FEWEST_FRAMES)
    expected = glances.at(scene, frames, folder)

    def is_as_expected(scene: Any) -> bool:
        return glances.are_same(expected, glances.at(scene, frames, folder))

    scene = saved(findings).open()
    # These have a load each, and those expected have one for all. So if they agree, Persistent Data is safe too.
    if glances.are_same(expected, [glances.at(scene, [frame], folder)[0] for frame in frames]):
        return findings
    if is_as_expected(scene):
        findings = Findings()
    elif is_as_expected(saved(Findings(is_tidy=False)).open()):
        return Findings(is_tidy=False)
    else:
        findings = Findings(is_same=False)
    saved(findings)
    return findings
