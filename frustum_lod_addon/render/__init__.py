"""Baking, rendering and verifying, each step in a Blender process of its own."""
