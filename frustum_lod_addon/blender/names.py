"""Object names that give the same Random in the Object Info node as another name does."""

from itertools import count

import bpy

_BASE, _DIGITS, _ZERO = 37, 7, ord("0")


def hash_of(name: str) -> int:
    """Blender's `BLI_hash_string`, from which Object Info's Random starts."""
    value = 0
    for byte in name.encode():
        value = (value * _BASE + byte) % 2**32
    return value


def with_same_random(name: str, start: str) -> str:
    """A free name that begins with `start`."""
    candidates = (_with_hash(f"{start} {number} ", hash_of(name)) for number in count(1))
    return next(each for each in candidates if each not in bpy.data.objects)


def _with_hash(start: str, wanted: int) -> str:
    """The hash is a number in base 37, so seven more digits can bring it to any value."""
    missing = (wanted - hash_of(start + "0" * _DIGITS)) % 2**32
    return start + "".join(chr(_ZERO + missing // _BASE**place % _BASE) for place in reversed(range(_DIGITS)))
