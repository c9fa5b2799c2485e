"""What every pass of a bake has."""

from dataclasses import dataclass, field
from typing import Any

from ...jobs.progress import Progress
from ...levels.reasons import Reason
from ..memory import Memory
from ..open_copy import OpenCopy
from ..study import Study
from ..textures.uses import Whole


@dataclass
class Summary:
    """What the passes have to tell the user."""

    chunks: list[dict[str, Any]]  # for each file, its entry in the public summary
    memory: list[Memory]  # for each file
    emptied: list[set[str]] = field(default_factory=list)  # for each file, the objects that lose their meshes
    full_detail: dict[str, Reason] = field(default_factory=dict)  # by object name
    full_textures: dict[str, Whole] = field(default_factory=dict)  # by image name
    warnings: list[str] = field(default_factory=list)


class Pass:
    """One kind of change. The source is opened again for each chunk, so a plan holds names and never data-blocks."""

    effort = 0  # its part of the progress bar

    def plan(self, study: Study, summary: Summary, progress: Progress) -> None:
        """Decide what each chunk gets, and add the figures to the summary."""
        raise NotImplementedError

    def apply(self, copy: OpenCopy, chunk: int) -> None:
        """Change the copy that will be saved for the chunk of this number."""
        raise NotImplementedError
