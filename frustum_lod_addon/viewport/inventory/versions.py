"""When each input last changed. What is derived from inputs names them, and so nothing is cleared by hand."""

from collections.abc import Callable
from enum import Enum, auto
from functools import wraps
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])


class Input(Enum):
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
        self.now = 1
        self._changed_at = dict.fromkeys(Input, 1)
        self._seen_at: dict[str, int] = {}

    def __getitem__(self, which: Input) -> int:
        return self._changed_at[which]

    def touch(self, *inputs: Input) -> int:
        self.now += 1
        self._changed_at.update(dict.fromkeys(inputs, self.now))
        return self.now

    def has_changed(self, reader: str, *inputs: Input) -> bool:
        """Since the reader last saw them."""
        return max(map(self._changed_at.__getitem__, inputs)) > self.seen_at(reader)

    def seen_at(self, reader: str) -> int:
        return self._seen_at.get(reader, 0)

    def see(self, *readers: str) -> None:
        self._seen_at.update(dict.fromkeys(readers, self.now))

    def is_new(self, reader: str, *inputs: Input) -> bool:
        """True once after each change."""
        if found := self.has_changed(reader, *inputs):
            self.see(reader)
        return found


def derived(*inputs: Input) -> Callable[[Method], Method]:
    """For a method of what has `versions`: it gives its last result until one of these inputs changes."""

    def decorate(make: Method) -> Method:
        name = f"_last_{make.__name__}"

        @wraps(make)
        def get(self: Any, *arguments: Any) -> Any:
            key = [self.versions[each] for each in inputs]
            if vars(self).get(name, (None,))[0] != key:
                vars(self)[name] = key, make(self, *arguments)
            return vars(self)[name][1]

        return cast(Method, get)

    return decorate
