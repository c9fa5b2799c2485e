"""Reading and writing Blender's data, for the features that are built on it."""
