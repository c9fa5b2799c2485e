"""Bake: write copies of a file that hold only what their frames need. `baker` runs the row of `passes`."""
