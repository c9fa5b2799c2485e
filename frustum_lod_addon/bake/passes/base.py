"""What every pass of a bake has."""

from dataclasses import dataclass
from typing import Any

from ..memory import Memory
from ..open_copy import OpenCopy
from ..study import Study


@dataclass
class Summary:
    """What the passes have to tell the user."""

    entry: dict[str, Any]  # of this file, in the public summary
    memory: Memory
    removed: set[str]  # the objects that Remove Off Screen empties
    warnings: list[str]


class Pass:
    """The source is opened again to be written, so a pass holds names and never data-blocks."""

    def __init__(self, study: Study, summary: Summary) -> None:
        """Decide what to do, and add the figures to the summary."""

    def apply(self, copy: OpenCopy) -> None:
        raise NotImplementedError
