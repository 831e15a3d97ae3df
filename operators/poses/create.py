"""Create, convert, copy and paste poses."""

from typing import Any

import bpy
from bpy import props
from bpy.types import Context, Event, Object

from ... import api
from ...bridge.anim.markers import users_markers
from ...bridge.poses.browser import active_place
from ...bridge.rig import bone_selection
from ...properties.poses import LOCAL, libraries
from ...services.poses import clipboard
from ...services.poses.rigs import bones_to_store
from ...services.selection import character
from . import gallery, poses_tab
from .base import RigOperator
from .housekeeping import or_new, split_tags
from .previews import view_property


def _catalogs(self: Any, _context: Context, text: str) -> list[Any]:
    return or_new(gallery.catalogs_of(self.library), text)


class _Storing(RigOperator):
    """An operator that asks where to keep new poses."""

    bl_options = {"UNDO"}  # a redo panel would write to a library again at each change

    library: props.EnumProperty(name="Library", items=libraries, options={"SKIP_SAVE"})
    catalog: props.StringProperty(
        name="Catalog",
        description="A path such as Hands/Left; if empty, the one that the Asset Browser shows",
        search=_catalogs,
        options={"SKIP_SAVE"},
    )

    def invoke(self, context: Context, event: Event) -> set[Any]:
        self.library, self.catalog = poses_tab.shown_place(context) or (
            active_place()[0] or LOCAL,
            poses_tab.browser_catalog(),
        )
        return context.window_manager.invoke_props_dialog(self, confirm_text="Create")

    def draw(self, context: Any) -> None:
        self.layout.use_property_split, self.layout.use_property_decorate = True, False
        for name in (*self.fields(), "library", "catalog"):
            self.layout.prop(self, name)
        self.draw_more(self.layout)

    def draw_more(self, layout: Any) -> None:
        pass

    def fields(self) -> tuple[str, ...]:
        return ()

    def place(self) -> dict[str, Any]:
        library = None if self.library == LOCAL else self.library
        return {"library": library, "catalog": self.catalog or None}

    def made(self, poses: list[Any]) -> None:
        """Show the new poses in the sidebar, and report them."""
        poses_tab.reveal(poses[-1], self.library)
        what = f"'{poses[0].name}'" if len(poses) == 1 else f"{len(poses)} poses"
        if self.catalog and self.library == LOCAL and not bpy.data.filepath:
            later = "Blender can list its catalog only in a file that has been saved"
            self.report({"WARNING"}, f"Created {what}. {later}")
        else:
            self.report({"INFO"}, f"Created {what}")


class _Capturing(_Storing):
    name: props.StringProperty(name="Name", default="Pose")
    shape_keys: props.BoolProperty(
        name="Shape Keys", description="Also keep the values of the character's shape keys"
    )

    tags: props.StringProperty(name="Tags", description="Words with commas between them")
    view: view_property()

    def invoke(self, context: Context, event: Event) -> set[Any]:
        rig: Any = character(context)
        count, total = len(bones_to_store(rig, None)), len(rig.pose.bones)
        if bone_selection.selected_bones(rig):
            self._stored = f"Stores {count} selected {'bone' if count == 1 else 'bones'}"
        else:
            self._stored = f"Stores all {count} {'bones' if count == total else 'controls'}"
        return super().invoke(context, event)

    def fields(self) -> tuple[str, ...]:
        return "name", "tags", "shape_keys"

    def draw_more(self, layout: Any) -> None:
        layout.prop(self, "view")
        layout.label(text=self._stored, icon="BONE_DATA")

    def options_given(self) -> dict[str, Any]:
        tags = split_tags(self.tags)
        return {"shape_keys": self.shape_keys, "tags": tags, "view": self.view, **self.place()}


class POSEWRIGHT_OT_pose_create(_Capturing):
    bl_idname = "posewright.pose_create"
    bl_label = "Create Pose Asset"
    bl_property = "name"  # which Blender does not look for in a base class
    bl_description = "Keep the selected bones' pose, or all bones' if none is selected"

    assign: props.BoolProperty(
        name="Assign", description="Make the new pose the rig's action", options={"SKIP_SAVE"}
    )

    def run(self, context: Context, rig: Object) -> None:
        pose = api.create_pose(rig, self.name, **self.options_given())
        self.made([pose])
        if self.assign:
            api.assign_pose(rig, pose)


class _Ranged(_Capturing):
    start: props.IntProperty(name="Start", default=1, options={"SKIP_SAVE"})
    end: props.IntProperty(name="End", default=24, options={"SKIP_SAVE"})

    def invoke(self, context: Context, event: Event) -> set[Any]:
        scene = context.scene
        part = "frame_preview" if scene.use_preview_range else "frame"
        self.start, self.end = getattr(scene, f"{part}_start"), getattr(scene, f"{part}_end")
        return super().invoke(context, event)


class POSEWRIGHT_OT_snippet_create(_Ranged):
    bl_idname = "posewright.snippet_create"
    bl_label = "Create Snippet"
    bl_property = "name"
    bl_description = "Keep a range of frames of the selected bones, or of all if none is selected"

    name: props.StringProperty(name="Name", default="Snippet")

    def fields(self) -> tuple[str, ...]:
        return "name", "tags", "start", "end", "shape_keys"

    def run(self, context: Context, rig: Object) -> None:
        options = self.options_given()
        self.made([api.create_snippet(rig, self.name, self.start, self.end, **options)])


class POSEWRIGHT_OT_poses_from_frames(_Ranged):
    bl_idname = "posewright.poses_from_frames"
    bl_label = "Poses from Frames"
    bl_description = "Make a pose for each frame in a range, or for each marker of the scene"

    markers: props.BoolProperty(name="At Markers", description="Name each pose after a marker")
    step: props.IntProperty(name="Step", description="Frames between poses", default=10, min=1)

    def fields(self) -> tuple[str, ...]:
        ranged = () if self.markers else ("name", "start", "end", "step")
        return "markers", *ranged, "tags", "shape_keys"

    def run(self, context: Context, rig: Object) -> None:
        frames = None if self.markers else range(self.start, self.end + 1, self.step)
        self.made(api.create_poses(rig, self.name, frames, **self.options_given()))


def _old_libraries(_self: Any, _context: Context, _text: str) -> list[str]:
    return [action.name for action in bpy.data.actions if users_markers(action)]


class POSEWRIGHT_OT_poses_convert(_Storing):
    bl_idname = "posewright.poses_convert"
    bl_label = "Convert Old Pose Library"
    bl_description = "Make a pose asset of each pose marker in an action"

    action: props.StringProperty(name="Action", search=_old_libraries, options={"SKIP_SAVE"})

    def invoke(self, context: Context, event: Event) -> set[Any]:
        if not (old := _old_libraries(self, context, "")):
            return self.refuse(
                api.PosewrightError("No action has pose markers. Append one that does.")
            )
        self.action = old[0]
        return super().invoke(context, event)

    def fields(self) -> tuple[str, ...]:
        return ("action",)

    def run(self, context: Context, rig: Object) -> None:
        action: Any = bpy.data.actions.get(self.action, self.action)
        self.made(api.convert_pose_markers(action, rig, **self.place()))


class POSEWRIGHT_OT_pose_copy(RigOperator):
    bl_idname = "posewright.pose_copy"
    bl_label = "Copy Pose as Asset"
    bl_description = "Put the selected bones' pose on the clipboard, to paste in any open file"
    bl_options = set()

    def run(self, context: Context, rig: Object) -> None:
        clipboard.copy_to_clipboard(rig, f"{rig.name} Pose")
        self.report({"INFO"}, "Copied the pose")


class POSEWRIGHT_OT_pose_paste(RigOperator):
    bl_idname = "posewright.pose_paste"
    bl_label = "Paste as New Asset"
    bl_description = "Make a pose asset of the one that was copied, in the library that is shown"
    bl_options = {"UNDO"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        cls.poll_message_set("Use Copy Pose as Asset first")
        return clipboard.clipboard_file() is not None

    def run(self, context: Context, rig: Object) -> None:
        library, catalog = poses_tab.shown_place(context) or (active_place()[0], None)
        library = library or LOCAL
        for pose in clipboard.paste_from_clipboard(None if library == LOCAL else library, catalog):
            poses_tab.reveal(pose, library)
            self.report({"INFO"}, f"Pasted '{pose.name}'")


CLASSES = (
    POSEWRIGHT_OT_pose_create,
    POSEWRIGHT_OT_snippet_create,
    POSEWRIGHT_OT_poses_from_frames,
    POSEWRIGHT_OT_poses_convert,
    POSEWRIGHT_OT_pose_copy,
    POSEWRIGHT_OT_pose_paste,
)
