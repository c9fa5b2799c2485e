"""The maths, in numpy alone. The names listed here are public; the modules behind them are not."""

from .context import CameraContext
from .errors import InputError
from .frustum import INSIDE, INTERSECT, OUTSIDE
from .projection import orthographic, perspective

__all__ = ["INSIDE", "INTERSECT", "OUTSIDE", "CameraContext", "InputError", "orthographic", "perspective"]
