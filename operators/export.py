"""Import a game's character, and export clips for it."""

from pathlib import Path
from typing import Any

import bpy
from bpy import props
from bpy.types import Context, Event, Object, Operator

from .. import api
from ..bridge.export.exporter import ORIGINALS
from ..bridge.io import file_export
from ..core.errors import PosewrightError
from ..properties.export import export_of
from ..properties.stack_types import Stack
from ..services.export import stored
from ..services.selection import actions_for, stack_character
from .base import StackOperator, can_undo, without_flags


class POSEWRIGHT_OT_import_character(Operator):
    bl_idname = "posewright.import_character"
    bl_label = "Import Character"
    bl_description = (
        "Add a character from an FBX, glTF or VRM file, and remember that file, so that exported "
        "clips play on it in a game"
    )
    bl_options = {"REGISTER", "UNDO"}

    filepath: props.StringProperty(name="File", subtype="FILE_PATH", options={"HIDDEN"})
    filter_glob: props.StringProperty(
        default=";".join(f"*{suffix}" for suffix in ORIGINALS), options={"HIDDEN"}
    )

    @classmethod
    def poll(cls, context: Context) -> bool:
        return can_undo(cls, context)

    def invoke(self, context: Context, event: Event) -> set[Any]:
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def execute(self, context: Context) -> set[Any]:
        before = len(bpy.data.actions)
        try:
            rig = api.import_character(bpy.path.abspath(self.filepath))
        except PosewrightError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        count = len(bpy.data.actions) - before
        clips = f", with {count} action{'s' * (count > 1)}" if count else ""
        self.report({"INFO"}, f"Imported '{rig.name}'{clips}")
        return {"FINISHED"}


def last_imported(context: Context) -> list[Path]:
    """List the files that each of Blender's own importers has last been given."""
    importers = ("import_scene.fbx", "wm.fbx_import", "import_scene.gltf", "import_scene.vrm")
    given = map(context.window_manager.operator_properties_last, importers)
    paths = (Path(getattr(each, "filepath", "")) for each in given)
    return [path for path in dict.fromkeys(paths) if path.suffix.lower() in ORIGINALS]


class POSEWRIGHT_OT_export_original(StackOperator):
    bl_idname = "posewright.export_original"
    bl_label = "Use as Original"
    bl_description = "Take this file, which you have just imported, as the character's own"
    bl_options = {"UNDO", "INTERNAL"}

    filepath: props.StringProperty(name="File", subtype="FILE_PATH", options={"HIDDEN"})

    def run(self, context: Context, target: Object) -> None:
        export_of(target).original = self.filepath


class _Export(StackOperator):
    """Writes with the Export panel's settings, once the user has picked a place."""

    bl_label = "Export"
    bl_options = set()  # files are no undo step

    @classmethod
    def poll(cls, context: Context) -> bool:
        if context.mode.startswith("EDIT_"):
            cls.poll_message_set("Leave Edit Mode first")
            return False
        return super().poll(context)

    @classmethod
    def unavailable_reason(cls, stack: Stack) -> str | None:
        return stored.unavailable_reason(stack.id_data)

    def write(self, target: Object, text: str, suffix: str | None) -> None:
        if not text:
            raise PosewrightError("No place was given. Pick one to export to.")
        report = stored.export_stored(target, Path(bpy.path.abspath(text)), suffix)
        self.report({"INFO"}, report.summary())
        for warning in report.warnings:
            self.report({"WARNING"}, without_flags(warning))


class POSEWRIGHT_OT_export(_Export):
    bl_idname = "posewright.export"
    bl_description = "Write the motion to one file, with its layers and what pose drivers do"

    filepath: props.StringProperty(name="File", subtype="FILE_PATH", options={"HIDDEN"})
    filter_glob: props.StringProperty(options={"HIDDEN"})
    check_existing: props.BoolProperty(default=True, options={"HIDDEN"})

    def check(self, context: Context) -> bool:
        """Complete the name, so that the browser can warn if it is taken."""
        typed, target = self.filepath, stack_character(context)
        if target and bpy.path.basename(typed):
            known = Path(typed).suffix.lower() in file_export.OUTPUTS
            self.filepath = typed if known else typed + stored.suffix_of(target)
        return bool(self.filepath != typed)

    def invoke(self, context: Context, event: Event) -> set[Any]:
        target = stack_character(context)
        assert target is not None  # poll has passed
        self.filepath, self.filter_glob = stored.proposal(target), f"*{stored.suffix_of(target)}"
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def run(self, context: Context, target: Object) -> None:
        self.check(context)
        self.write(target, self.filepath, Path(self.filepath).suffix or None)


class POSEWRIGHT_OT_export_folder(_Export):
    bl_idname = "posewright.export_folder"
    bl_description = "Write each chosen action to a file of its own, in a folder"

    directory: props.StringProperty(name="Folder", subtype="DIR_PATH", options={"HIDDEN"})
    filter_folder: props.BoolProperty(default=True, options={"HIDDEN"})

    def invoke(self, context: Context, event: Event) -> set[Any]:
        if target := stack_character(context):
            self.directory = export_of(target).last_folder
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def run(self, context: Context, target: Object) -> None:
        self.write(target, self.directory, None)


class POSEWRIGHT_OT_export_choose(StackOperator):
    bl_idname = "posewright.export_choose"
    bl_label = "Choose Actions"
    bl_options = {"UNDO", "INTERNAL"}

    chosen: props.BoolProperty(name="Chosen", description="Tick the actions, or clear them")

    @classmethod
    def description(cls, context: Context, properties: Any) -> str:
        if properties.chosen:
            return "Tick every action. The live result is left out if another has its clip's name"
        return "Clear every action of this character"

    def run(self, context: Context, target: Object) -> None:
        wanted = stored.every_clip(target) if self.chosen else []
        for action in actions_for(target):
            action.posewright_chosen = action in wanted  # type: ignore[attr-defined]


CLASSES = (
    POSEWRIGHT_OT_import_character,
    POSEWRIGHT_OT_export_original,
    POSEWRIGHT_OT_export,
    POSEWRIGHT_OT_export_folder,
    POSEWRIGHT_OT_export_choose,
)
