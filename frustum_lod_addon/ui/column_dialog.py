"""Ask what the columns of a table of points hold."""

from typing import Any

import bpy
from bpy.props import CollectionProperty, EnumProperty

from ..core import InputError
from ..points.options import FIELDS, SKIP, parse_columns
from ..points.readers.columns import UnclearColumns

_MOST_COLUMNS = 16
_LABELS = {SKIP: "Skip", "x": "X, East", "y": "Y, North", "z": "Z, Height", "classification": "Class"}
_LABELS |= {f"n{axis}": f"Normal {axis.upper()}" for axis in "xyz"}
_PRESETS = {
    "PNEZD": ("Point, northing, easting, height, description", "-,y,x,z"),
    "PENZD": ("Point, easting, northing, height, description", "-,x,y,z"),
    "NEZ": ("Northing, easting, height", "y,x,z"),
    "XYZ": ("Easting, northing, height", "x,y,z"),
    "XYZIRGB": ("Intensity, then colour", "x,y,z,intensity,red,green,blue"),
    "XYZRGBI": ("Colour, then intensity", "x,y,z,red,green,blue,intensity"),
}

# The question that is open: the file's first rows, and the arguments of the import that waits for the answer.
_question: dict[str, Any] = {}


def ask(unclear: UnclearColumns, arguments: dict[str, Any]) -> None:
    _question.update(rows=unclear.rows, first_guess=unclear.readings[0], arguments=arguments)
    operators: Any = bpy.ops
    operators.frustum_lod.choose_columns("INVOKE_DEFAULT")


def _choose(dialog: Any, columns: str) -> None:
    words = columns.split(",")
    for index, column in enumerate(dialog.columns):
        column.holds = words[index] if index < len(words) else SKIP


def _use_preset(dialog: Any, _context: Any) -> None:
    _choose(dialog, _PRESETS[dialog.preset][1])


class Column(bpy.types.PropertyGroup):
    holds: EnumProperty(name="Holds", items=[(word, _LABELS.get(word, word.title()), "") for word in (SKIP, *FIELDS)])


class ChooseColumns(bpy.types.Operator):
    """Say what each column of the file holds"""

    bl_idname = "frustum_lod.choose_columns"
    bl_label = "What Do the Columns Hold?"
    bl_options = {"INTERNAL"}

    columns: CollectionProperty(type=Column, options={"SKIP_SAVE"})
    preset: EnumProperty(
        name="Preset", items=[(name, name, about) for name, (about, _) in _PRESETS.items()], update=_use_preset
    )

    def invoke(self, context: Any, _event: Any) -> set[Any]:
        for _ in _question["rows"][-1][:_MOST_COLUMNS]:
            self.columns.add()
        _choose(self, _question["first_guess"])
        width = max(480, 100 * len(self.columns))
        return context.window_manager.invoke_props_dialog(self, width=width, confirm_text="Import")

    def draw(self, _context: Any) -> None:
        self.layout.prop_menu_enum(self, "preset", text="Presets")
        table = self.layout.box().row()
        for index, column in enumerate(self.columns):
            cells = table.column(align=True)
            cells.prop(column, "holds", text="")
            for row in _question["rows"]:
                cells.label(text=row[index] if index < len(row) else "", translate=False)
        try:
            parse_columns(self._text())
        except InputError as error:
            self.layout.label(text=str(error).rpartition(": ")[2].capitalize(), icon="ERROR")

    def execute(self, _context: Any) -> set[Any]:
        operators: Any = bpy.ops
        try:
            operators.frustum_lod.import_points("INVOKE_DEFAULT", columns=self._text(), **_question["arguments"])
        except RuntimeError as error:
            self.report({"ERROR"}, str(error).removeprefix("Error: ").strip())
            return {"CANCELLED"}
        return {"FINISHED"}

    def _text(self) -> str:
        return ",".join(column.holds for column in self.columns)
