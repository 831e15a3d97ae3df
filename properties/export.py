"""A character's original file and export settings, stored as `Object.posewright_export`."""

from typing import Any

import bpy
from bpy import props
from bpy.types import Context, Object

from ..core.errors import PosewrightError
from ..core.export.settings import ENGINES, ExportSettings
from .declared import RELATIVE_PATH, overridable_group, properties_of

FORMAT_VERSION = 1


def export_of(obj: Object) -> Any:
    """Return an object's export settings, or raise if this release cannot read them."""
    stored = obj.posewright_export  # type: ignore[attr-defined]
    if stored.version > FORMAT_VERSION:
        raise PosewrightError(
            f"The export settings of '{obj.name}' were saved by a newer Posewright. Update it."
        )
    return stored


def _on_change(stored: Any, _context: Context) -> None:
    stored.version = max(stored.version, FORMAT_VERSION)


def _on_engine(stored: Any, context: Context) -> None:
    stored.format, stored.one_file = "AUTO", ENGINES[stored.engine].one_file


_Export = overridable_group(
    "export",
    version=props.IntProperty(options={"HIDDEN"}),
    original=props.StringProperty(
        name="Original",
        description="The FBX, glTF or VRM file of this character that the game has. Clips are "
        "written on its nodes, with its meshes. With none, the character is written as it is here",
        subtype="FILE_PATH",
        options=RELATIVE_PATH,
        update=_on_change,
    ),
    clips=props.EnumProperty(
        name="Clips",
        description="Which motion is written",
        items=[
            ("PLAYING", "What Plays", "The result or the action that plays now, with its layers"),
            ("CHOSEN", "Chosen Actions", "Each action that is ticked in the list"),
        ],
        options=set(),
        update=_on_change,
    ),
    format=props.EnumProperty(
        name="Format",
        description="The kind of file to write",
        items=[
            ("AUTO", "Automatic", "The original's format if the engine reads it, or the engine's"),
            ("GLB", "GLB", "glTF in one binary file"),
            ("FBX", "FBX", "Binary FBX"),
            ("VRM", "VRM", "The original VRM avatar, with the clips added"),
            ("VRMA", "VRMA", "A VRM Animation, which plays on any VRM avatar"),
            ("BVH", "BVH", "The skeleton and its motion, as text"),
        ],
        options=set(),
        update=_on_change,
    ),
    one_file=props.BoolProperty(
        name="All in One File",
        description="Put all the chosen actions in one file. If off, each gets its own in a folder",
        default=True,
        options=set(),
        update=_on_change,
    ),
    last_folder=props.StringProperty(options={"HIDDEN"}),
    active_action=props.IntProperty(name="Action", options={"HIDDEN"}),
    **properties_of(ExportSettings, lambda name: _on_engine if name == "engine" else _on_change),
)

CLASSES = (_Export,)


def attach() -> None:
    pointer = props.PointerProperty(type=_Export, override={"LIBRARY_OVERRIDABLE"})
    bpy.types.Object.posewright_export = pointer  # type: ignore[attr-defined]
    bpy.types.Action.posewright_chosen = props.BoolProperty(  # type: ignore[attr-defined]
        name="Export", description="Write this action with Chosen Actions", options=set()
    )


def detach() -> None:
    del bpy.types.Action.posewright_chosen  # type: ignore[attr-defined]
    del bpy.types.Object.posewright_export  # type: ignore[attr-defined]
