"""Rays and lines: marking them, clipping them to a view, and putting them back."""

from .clipping import clip, follow_edits, restore
from .marking import is_marked, mark, marked_objects, sync, unmark
from .ribbon import face

__all__ = ["clip", "face", "follow_edits", "is_marked", "mark", "marked_objects", "restore", "sync", "unmark"]
