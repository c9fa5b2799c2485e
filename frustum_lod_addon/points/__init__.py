"""Point cloud files, with no Blender: readers, and the COPC index that is written and streamed."""
