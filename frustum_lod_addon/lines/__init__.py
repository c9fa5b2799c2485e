"""Rays and lines: marking them, clipping them to a view, and putting them back."""

from .clipping import clip, follow_edits, restore, spans_in
from .freezing import freeze
from .marking import mark, marked_objects, sync, unmark
from .ribbon import face

__all__ = [
    "clip",
    "face",
    "follow_edits",
    "freeze",
    "mark",
    "marked_objects",
    "restore",
    "spans_in",
    "sync",
    "unmark",
]
