"""The version of what the add-on stores in a file, and where it can store anything."""

from bpy.types import ID

FORMAT = 2


def is_local(block: ID) -> bool:
    """Whether what we write to this data-block is saved with the file."""
    return block.library is None and block.override_library is None
