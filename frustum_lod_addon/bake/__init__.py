"""Bake: write copies of a file that hold only what their frames need. A `draft` holds its `changes` and `passes`."""
