"""A mesh's attributes, each in the terms in which a change to it shows in the picture."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from ..core.arrays import Array
from .triangles import NORMALS, Triangles


class Kind(Enum):
    COORDINATES = auto()  # a change slides a texture over the surface
    SHADE = auto()  # a change is one of brightness, where 1 is from black to white
    DIRECTION = auto()  # normals
    LABEL = auto()  # any change is a whole one, as of the material


_KINDS = {"FLOAT2": Kind.COORDINATES, "FLOAT_VECTOR": Kind.COORDINATES, "INT": Kind.LABEL, "BOOLEAN": Kind.LABEL}


@dataclass(frozen=True)
class Channel:
    name: str
    kind: Kind
    gain: float = 1.0  # a material may stretch a plain number over any range, so its own range counts as 1
    is_colour: bool = False

    def shown(self, values: Array) -> Array:
        """The eye sees the square root of a colour, roughly."""
        values = values.astype(np.float32, copy=False)
        if not np.isfinite(values).all():
            values = np.nan_to_num(values)
        return np.sqrt(np.abs(values)) if self.is_colour else values * np.float32(self.gain)


def of(mesh: Triangles) -> list[Channel]:
    found = []
    for name, attribute in mesh.attributes.items():
        if not attribute.is_read:
            continue
        if name == NORMALS:
            found.append(Channel(name, Kind.DIRECTION))
        elif attribute.data_type == "FLOAT":
            spread = float(np.ptp(np.nan_to_num(attribute.values)))
            found.append(Channel(name, Kind.SHADE, 1 / spread if spread else 1))
        else:
            # Byte colours are read as sRGB, which is how the eye sees them already.
            found.append(
                Channel(
                    name, _KINDS.get(attribute.data_type, Kind.SHADE), is_colour=attribute.data_type == "FLOAT_COLOR"
                )
            )
    return found
