"""Blender calling us: handlers, timers, undo and changed settings."""
