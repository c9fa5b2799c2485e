"""Reading, presenting and restoring Blender scenes. Nothing here is public."""
