"""When each input last changed. What is derived from inputs names them, and so nothing is cleared by hand."""

from collections.abc import Callable
from enum import IntEnum, auto
from functools import wraps
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])


class Input(IntEnum):  # as a key, a plain Enum is slow to hash
    # What Blender reports
    EVERYTHING = auto()  # nothing that was read can be trusted
    STRUCTURE = auto()  # objects, or the relations between them
    ORDER = auto()  # that of the view layer's objects, with our own
    VISIBILITY = auto()  # also selection and scene settings
    MATERIALS = auto()
    IMAGES = auto()
    # The depsgraph never lists a disabled object or its mesh. It only says that something of the kind changed.
    SOME_OBJECT = auto()
    SOME_MESH = auto()
    # What reading finds
    TABLE = auto()  # its rows
    FACTS = auto()  # those of all its rows, the disabled ones too
    PLACES = auto()
    GEOMETRY = auto()
    UNNAMED_GEOMETRY = auto()  # that of objects which Blender does not evaluate
    WALLS = auto()  # the geometry of what hides other things
    LOOKS = auto()  # names, colours and display settings
    SOURCES = auto()  # what instances, emitters and tiled meshes are made of
    LAYOUTS = auto()


class Versions:
    """A version is a tick of one clock. A reader is any name."""

    def __init__(self) -> None:
        self.now, self.in_motion = 1, False
        self._changed_at = dict.fromkeys(Input, 1)
        self._seen_at: dict[str, int] = {}

    def latest(self, *inputs: Input) -> int:
        return max([self._changed_at[each] for each in inputs])

    def touch(self, *inputs: Input) -> int:
        self.now += 1
        self._changed_at.update(dict.fromkeys(inputs, self.now))
        return self.now

    def has_changed(self, reader: str, *inputs: Input) -> bool:
        """Since the reader last saw them."""
        return self.latest(*inputs) > self.seen_at(reader)

    def seen_at(self, reader: str) -> int:
        return self._seen_at.get(reader, 0)

    def see(self, *readers: str) -> None:
        self._seen_at.update(dict.fromkeys(readers, self.now))

    def is_new(self, reader: str, *inputs: Input) -> bool:
        """True once after each change."""
        if found := self.has_changed(reader, *inputs):
            self.see(reader)
        return found


def derived(*inputs: Input, at_rest: tuple[Input, ...] = ()) -> Callable[[Method], Method]:
    """For a method of what has `versions`: it gives its last result until an input or a keyword argument changes.

    One that is slow lets changes of the inputs `at_rest` wait while things move.
    """

    def decorate(make: Method) -> Method:
        name = f"_last_{make.__name__}"

        @wraps(make)
        def get(self: Any, *arguments: Any, **options: Any) -> Any:
            versions, (made_at, made_for, _) = self.versions, vars(self).get(name, (0, None, None))
            if options != made_for or versions.latest(*inputs, *(() if versions.in_motion else at_rest)) > made_at:
                vars(self)[name] = versions.now, options, make(self, *arguments, **options)
            return vars(self)[name][2]

        return cast(Method, get)

    return decorate
