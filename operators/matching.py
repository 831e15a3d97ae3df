"""Build a library, and direct a character with it by motion matching."""

from pathlib import Path
from typing import Any

import bpy
from bpy import props
from bpy.types import Context, Event, Object, OperatorFileListElement

from ..bridge.anim.sampling import scene_fps
from ..bridge.io.file_import import READABLE
from ..core.errors import PosewrightError
from ..core.matching.course import ClipRange
from ..properties.matching_store import LibrarySource, read_outcome
from ..properties.stack import stack_of
from ..properties.stack_types import Stack
from ..services import selection
from ..services.matching import edit
from ..services.matching.new_path import add_path
from ..services.stack.edit import active_item
from .base import StackOperator
from .sequence import fully_named

_offered: list[tuple[str, str, str]] = []  # Blender keeps no reference to the text of such items


class POSEWRIGHT_OT_move(StackOperator):
    bl_idname = "posewright.move"
    bl_label = "Move"
    bl_description = (
        "Take the character along the path and to its marks, with the clips that suit it best"
    )

    @classmethod
    def unavailable_reason(cls, stack: Stack) -> str | None:
        if not len(stack.matching.sources):
            return "Add clips to the library first"
        if not (stack.path or any(mark.object for mark in stack.marks)):
            return "Pick a path first, or add a mark"
        return None

    def run(self, context: Context, target: Object) -> None:
        report = edit.start_matching(target)
        self.report({"INFO"}, f"Matched frames {report.frame_start} to {report.frame_end}")
        self.warn(report)


class POSEWRIGHT_OT_path_add(StackOperator):
    bl_idname = "posewright.path_add"
    bl_label = "New Path"
    bl_description = "Add a curve that starts where the character stands, and use it as the path"

    def run(self, context: Context, target: Object) -> None:
        add_path(target)


class POSEWRIGHT_OT_library_add(StackOperator):
    bl_idname = "posewright.library_add"
    bl_label = "Add Actions"
    bl_options = {"UNDO"}

    armature: props.StringProperty(
        name="Armature",
        description="The armature that plays them; empty for the character",
        options={"SKIP_SAVE"},
    )
    action: props.StringProperty(
        name="Action", description="The one action to add; empty for all", options={"SKIP_SAVE"}
    )

    @classmethod
    def description(cls, context: Context, properties: Any) -> str:
        which = "this action" if properties.action else "every action that fits this armature"
        return f"Add {which} to the library"

    def run(self, context: Context, target: Object) -> None:
        name, action = self.armature or target.name_full, None
        armature = fully_named(bpy.data.objects, name) or selection.pick_object(name)
        if self.action:
            action = fully_named(bpy.data.actions, self.action)
            action = action or selection.pick_action(armature, self.action)
        if report := edit.add_sources(target, [LibrarySource("", armature, action)]):
            self.warn(report)


class _AddPaths(StackOperator):
    """Asks for files or a folder. Subclasses define `paths`."""

    bl_options = {"UNDO"}

    directory: props.StringProperty(subtype="DIR_PATH", options={"HIDDEN"})
    filter_glob: props.StringProperty(
        default=";".join(f"*{suffix}" for suffix in READABLE), options={"HIDDEN"}
    )

    def paths(self, folder: Path) -> list[Path]:
        raise NotImplementedError

    def invoke(self, context: Context, event: Event) -> set[Any]:
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def run(self, context: Context, target: Object) -> None:
        paths = self.paths(Path(bpy.path.abspath(self.directory)).absolute())
        if report := edit.add_sources(target, list(map(edit.file_source, paths))):
            self.warn(report)


class POSEWRIGHT_OT_library_add_folder(_AddPaths):
    bl_idname = "posewright.library_add_folder"
    bl_label = "Add Folder"
    bl_description = "Add every clip file of a folder to the library"

    def paths(self, folder: Path) -> list[Path]:
        if not self.directory:
            raise PosewrightError("No folder is selected. Select one that has clips.")
        return [folder]


class POSEWRIGHT_OT_library_add_files(_AddPaths):
    bl_idname = "posewright.library_add_files"
    bl_label = "Add Files"
    bl_description = (
        "Add the clips of BVH, FBX, glTF, .blend or other files to the library. They are read from "
        "there, and not kept in the scene"
    )

    files: props.CollectionProperty(type=OperatorFileListElement, options={"HIDDEN", "SKIP_SAVE"})

    def paths(self, folder: Path) -> list[Path]:
        if not (paths := [folder / each.name for each in self.files if each.name]):
            raise PosewrightError("No file is selected. Select one or more clips.")
        return paths


class _NeedsRow(StackOperator):
    bl_options = {"UNDO", "INTERNAL"}
    kind = ""

    @classmethod
    def unavailable_reason(cls, stack: Stack) -> str | None:
        return None if active_item(stack.matching, cls.kind) else "Nothing in the list is selected"


class _RemoveRow(_NeedsRow):
    def run(self, context: Context, target: Object) -> None:
        edit.remove_row(target, self.kind)


class POSEWRIGHT_OT_library_remove(_RemoveRow):
    bl_idname = "posewright.library_remove"
    bl_label = "Remove from Library"
    bl_description = "Take the selected row out of the library. Its files or actions are kept"
    kind = "source"


class POSEWRIGHT_OT_label_add(StackOperator):
    bl_idname = "posewright.label_add"
    bl_label = "Add Label"
    bl_description = "Exclude a clip or some of its frames, or give them a tag"
    bl_options = {"UNDO", "INTERNAL"}

    def run(self, context: Context, target: Object) -> None:
        edit.add_label(target)


class POSEWRIGHT_OT_label_remove(_RemoveRow):
    bl_idname = "posewright.label_remove"
    bl_label = "Remove Label"
    bl_description = "Let the selected label's frames play like any others"
    kind = "label"


class POSEWRIGHT_OT_range_add(StackOperator):
    bl_idname = "posewright.range_add"
    bl_label = "Add Range"
    bl_description = "Force or forbid a clip or a tag, from the current frame on"
    bl_options = {"UNDO", "INTERNAL"}

    def run(self, context: Context, target: Object) -> None:
        frame = context.scene.frame_current
        edit.add_range(target, ClipRange("", frame, frame + round(2 * scene_fps())))


class POSEWRIGHT_OT_range_remove(_RemoveRow):
    bl_idname = "posewright.range_remove"
    bl_label = "Remove Range"
    bl_description = "Let any clip play over the selected range's frames"
    kind = "range"


class _NeedsPlaying(StackOperator):
    bl_options = {"UNDO"}

    @classmethod
    def unavailable_reason(cls, stack: Stack) -> str | None:
        playing = edit.playing_on(stack, bpy.context.scene.frame_current)
        return None if playing else "Press Move, and go to a frame of the shot"


class POSEWRIGHT_OT_clip_forbid(_NeedsPlaying):
    bl_idname = "posewright.clip_forbid"
    bl_label = "Forbid This Clip"
    bl_description = "Play something else over the stretch of the clip that plays on this frame"

    def run(self, context: Context, target: Object) -> None:
        if report := edit.rule_on_playing(target, context.scene.frame_current):
            self.warn(report)


def _clips(self: Any, context: Context | None) -> list[tuple[str, str, str]]:
    """List the library's clips, and its tags too unless a label is being filled in."""
    target = selection.stack_character(context or bpy.context)
    names: dict[str, str] = {}
    if target is not None:
        stack = stack_of(target)
        names = {name: name for name, _, _ in read_outcome(stack).clips}
        if self.bl_rna.identifier != "POSEWRIGHT_OT_label_pick":
            names = {tag: f"{tag} (tag)" for tag in edit.tags_of(stack)} | names
    if (items := [(name, text, "") for name, text in names.items()]) != _offered:
        _offered[:] = items
    return _offered


class _SearchClips:
    """A mixin for an operator that asks for one of the library's clips first."""

    bl_property = "clip"
    clip: props.EnumProperty(name="Clip", items=_clips, options={"SKIP_SAVE"})

    def invoke(self: Any, context: Context, event: Event) -> set[Any]:
        context.window_manager.invoke_search_popup(self)
        return {"INTERFACE"}


class POSEWRIGHT_OT_clip_force(_SearchClips, _NeedsPlaying):
    bl_idname = "posewright.clip_force"
    bl_label = "Force a Clip"
    bl_description = "Pick a clip or a tag to play in place of the clip that plays on this frame"
    bl_property = "clip"

    def run(self, context: Context, target: Object) -> None:
        if report := edit.rule_on_playing(target, context.scene.frame_current, self.clip):
            self.warn(report)


class _PickClip(_SearchClips, _NeedsRow):
    @classmethod
    def unavailable_reason(cls, stack: Stack) -> str | None:
        unread = None if read_outcome(stack).clips else "Press Move first, to read the library"
        return super().unavailable_reason(stack) or unread


class POSEWRIGHT_OT_label_pick(_PickClip):
    bl_idname = "posewright.label_pick"
    bl_label = "Pick Clip"
    bl_description = "Search the library for the clip to label"
    bl_property = "clip"
    kind = "label"

    def run(self, context: Context, target: Object) -> None:
        edit.label_clip(target, self.clip)


class POSEWRIGHT_OT_range_pick(_PickClip):
    bl_idname = "posewright.range_pick"
    bl_label = "Pick Clip or Tag"
    bl_description = "Search the library for the clip or tag to force or forbid"
    bl_property = "clip"
    kind = "range"

    def run(self, context: Context, target: Object) -> None:
        active_item(stack_of(target).matching, self.kind).clip = self.clip


class POSEWRIGHT_OT_tag_key(StackOperator):
    bl_idname = "posewright.tag_key"
    bl_label = "Key Tag"
    bl_description = (
        "Switch this tag on from the current frame, or off if it is on. The keys are on the path, "
        "in a custom property with the tag's name"
    )
    bl_options = {"UNDO", "INTERNAL"}

    tag: props.StringProperty(name="Tag")

    @classmethod
    def unavailable_reason(cls, stack: Stack) -> str | None:
        return None if stack.path else "Pick a path first, which will hold the keys"

    def run(self, context: Context, target: Object) -> None:
        edit.key_tag(target, self.tag, context.scene.frame_current)


CLASSES = (
    POSEWRIGHT_OT_move,
    POSEWRIGHT_OT_path_add,
    POSEWRIGHT_OT_library_add,
    POSEWRIGHT_OT_library_add_folder,
    POSEWRIGHT_OT_library_add_files,
    POSEWRIGHT_OT_library_remove,
    POSEWRIGHT_OT_label_add,
    POSEWRIGHT_OT_label_remove,
    POSEWRIGHT_OT_label_pick,
    POSEWRIGHT_OT_range_add,
    POSEWRIGHT_OT_range_remove,
    POSEWRIGHT_OT_range_pick,
    POSEWRIGHT_OT_clip_forbid,
    POSEWRIGHT_OT_clip_force,
    POSEWRIGHT_OT_tag_key,
)
