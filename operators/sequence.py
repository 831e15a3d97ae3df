"""Build and edit a sequence of clips."""

from pathlib import Path
from typing import Any

import bpy
from bpy import props
from bpy.types import Context, Event, Object, OperatorFileListElement

from ..bridge.io.file_import import READABLE
from ..bridge.rig.armature import require_armature
from ..core.errors import PosewrightError
from ..properties.sequence_store import Entry, plays_sequence
from ..properties.stack import stack_of
from ..properties.stack_types import Stack
from ..services import selection
from ..services.sequence import edit
from ..services.stack.edit import active_item
from .base import StackOperator


def fully_named(among: Any, name: str) -> Any:
    """Find data by its full name, which tells a linked one from a local one of the same name."""
    return next((each for each in among if each.name_full == name), None)


class POSEWRIGHT_OT_sequence_add(StackOperator):
    bl_idname = "posewright.sequence_add"
    bl_label = "Add Action"
    bl_description = "Add this action as the next clip of the sequence"
    bl_options = {"UNDO"}

    armature: props.StringProperty(
        name="Armature", description="The armature that plays it; empty for the character"
    )
    action: props.StringProperty(name="Action")

    def run(self, context: Context, target: Object) -> None:
        name = self.armature or target.name_full
        armature = fully_named(bpy.data.objects, name) or selection.pick_object(name)
        require_armature(armature, "source")
        action = fully_named(bpy.data.actions, self.action)
        action = action or selection.pick_action(armature, self.action)
        if report := edit.add_clips(target, [Entry(armature, action)]):
            self.warn(report)


class POSEWRIGHT_OT_sequence_add_files(StackOperator):
    bl_idname = "posewright.sequence_add_files"
    bl_label = "Add Files"
    bl_description = (
        "Import BVH, FBX, glTF or other clip files, hidden, and add each as the next clip of the "
        "sequence"
    )
    bl_options = {"UNDO"}

    directory: props.StringProperty(subtype="DIR_PATH", options={"HIDDEN"})
    files: props.CollectionProperty(type=OperatorFileListElement, options={"HIDDEN", "SKIP_SAVE"})
    filter_glob: props.StringProperty(
        default=";".join(f"*{suffix}" for suffix in READABLE), options={"HIDDEN"}
    )

    def invoke(self, context: Context, event: Event) -> set[Any]:
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def run(self, context: Context, target: Object) -> None:
        folder = Path(bpy.path.abspath(self.directory))
        if not (paths := [folder / each.name for each in self.files if each.name]):
            raise PosewrightError("No file is selected. Select one or more clips.")
        for warning in edit.add_files(target, paths):
            self.report({"WARNING"}, warning)


class _NeedsClip(StackOperator):
    bl_options = {"UNDO", "INTERNAL"}

    @classmethod
    def unavailable_reason(cls, stack: Stack) -> str | None:
        selected = active_item(stack.sequence, "clip")
        return None if selected else "Add a clip to the sequence, and select it"


class POSEWRIGHT_OT_sequence_remove(_NeedsClip):
    bl_idname = "posewright.sequence_remove"
    bl_label = "Remove Clip"
    bl_description = "Take the selected clip out of the sequence. Its action stays in the file"

    def run(self, context: Context, target: Object) -> None:
        edit.remove_clip(target)


class POSEWRIGHT_OT_sequence_duplicate(_NeedsClip):
    bl_idname = "posewright.sequence_duplicate"
    bl_label = "Duplicate Clip"
    bl_description = "Add a copy of the selected clip after it"

    def run(self, context: Context, target: Object) -> None:
        edit.duplicate_clip(target)


class POSEWRIGHT_OT_sequence_move(_NeedsClip):
    bl_idname = "posewright.sequence_move"
    bl_label = "Move Clip"

    step: props.IntProperty(name="Step", description="How many places on in the list", default=1)

    @classmethod
    def description(cls, context: Context, properties: Any) -> str:
        return f"Play the selected clip {'later' if properties.step > 0 else 'earlier'}"

    def run(self, context: Context, target: Object) -> None:
        edit.move_clip(target, self.step)


class POSEWRIGHT_OT_sequence_jump(_NeedsClip):
    bl_idname = "posewright.sequence_jump"
    bl_label = "Go to Join"
    bl_description = "Go to the frame on which the selected clip takes over"
    bl_options = {"INTERNAL"}

    def run(self, context: Context, target: Object) -> None:
        context.scene.frame_set(edit.join_frame(stack_of(target)))


class POSEWRIGHT_OT_sequence_use(StackOperator):
    bl_idname = "posewright.sequence_use"
    bl_label = "Use Sequence"
    bl_description = "Play these clips on the character, in place of the motion that it has now"

    @classmethod
    def unavailable_reason(cls, stack: Stack) -> str | None:
        if plays_sequence(stack):
            return "The sequence plays already"
        return None if len(stack.sequence.clips) else "Add a clip to the sequence first"

    def run(self, context: Context, target: Object) -> None:
        self.warn(edit.start_sequence(target))


CLASSES = (
    POSEWRIGHT_OT_sequence_add,
    POSEWRIGHT_OT_sequence_add_files,
    POSEWRIGHT_OT_sequence_remove,
    POSEWRIGHT_OT_sequence_duplicate,
    POSEWRIGHT_OT_sequence_move,
    POSEWRIGHT_OT_sequence_jump,
    POSEWRIGHT_OT_sequence_use,
)
