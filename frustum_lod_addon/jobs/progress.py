"""How all long work reports its progress: it calls a `Progress` with the share that is done, and what it is doing."""

from collections.abc import Callable, Generator

Progress = Callable[[float, str], None]
# Work in Blender's own process yields wherever the window may redraw. Closing the generator cancels it.
Steps = Generator[None, None, None]


def silent(_share: float, _doing: str) -> None:
    """For callers that show no progress."""


def part(progress: Progress, start: float, end: float) -> Progress:
    """The progress of one stage, which fills the whole from `start` to `end`."""
    return lambda share, doing: progress(start + share * (end - start), doing)


def run_to_end(steps: Steps) -> None:
    for _ in steps:
        pass
