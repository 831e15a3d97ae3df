"""Menus of what can be done with a pose."""

from typing import Any

from bpy.types import Menu

from ...api import PoseAsset
from ...operators.poses import poses_tab


def _entry(layout: Any, name: str, text: str, given: dict[str, Any], **look: Any) -> Any:
    """Add an operator's entry. One with a `choice` opens a menu of that property's values."""
    if choice := look.pop("choice", None):
        entry = layout.operator_menu_enum(f"posewright.{name}", choice, text=text, **look)
    else:
        entry = layout.operator(f"posewright.{name}", text=text, **look)
    for each in given.items():
        setattr(entry, *each)
    return entry


def naming(pose: PoseAsset | None) -> dict[str, Any]:
    """Return the properties that name a pose to an operator. None leaves it to find its own."""
    return {"pose": pose.name, "file": str(pose.file or "")} if pose else {}


def draw_uses(layout: Any) -> None:
    layout.operator_context = "INVOKE_DEFAULT"
    for name, verb in (("pose_apply", "Apply"), ("pose_blend", "Blend")):
        layout.operator(f"posewright.{name}", text=verb).flip = False
        layout.operator(f"posewright.{name}", text=f"{verb} Flipped").flip = True
    layout.operator("posewright.snippet_insert", text="Insert at Playhead")
    layout.separator()
    draw_selects(layout, " Bones")


def draw_selects(layout: Any, noun: str = "") -> None:
    layout.operator("posewright.pose_select", text=f"Select{noun}").select = True
    layout.operator("posewright.pose_select", text=f"Deselect{noun}").select = False


def draw_upkeep(
    layout: Any, pose: PoseAsset | None = None, several: bool = False, one: bool = True
) -> None:
    """Add the entries that change stored poses.

    With `several`, those that can do so take every selected pose. `one` adds the others.
    """
    layout.operator_context = "INVOKE_DEFAULT"
    own = naming(pose)
    each = own | {"several": several}
    star = "Remove from Favourites" if pose and pose.favourite else "Add to Favourites"
    _entry(layout, "pose_favourite", star if pose else "Toggle Favourite", each, icon="SOLO_ON")
    _entry(layout, "pose_tag", "Tags...", each)
    _entry(layout, "pose_describe", "Description...", each)
    _entry(layout, "pose_move", "Move to Catalog...", each)
    layout.separator()
    draw_previews(layout, each)
    layout.separator()
    if one:
        _entry(layout, "pose_update", "Update", own, choice="mode")
        _entry(layout, "pose_assign", "Assign Action", own)
        if pose is None or pose.file:
            _entry(layout, "pose_open_file", "Open Blend File", own)
        _entry(layout, "pose_rename", "Rename...", own)
    _entry(layout, "pose_delete", "Delete...", each, icon="TRASH")


def draw_previews(layout: Any, given: dict[str, Any]) -> None:
    for text, own_frame in (("Refresh Preview", True), ("Refresh on This Frame", False)):
        _entry(layout, "pose_preview", text, given | {"own_frame": own_frame}, choice="view")
    _entry(layout, "pose_picture", "Preview from Picture...", given)


def draw_tile_menu(layout: Any, pose: PoseAsset) -> None:
    """Add what a right-click on a tile offers: for its pose, or for the selection that it is in."""
    selected = poses_tab.selected_poses()
    layout.separator()
    if len(selected) > 1 and pose in selected:
        layout.label(text=f"{len(selected)} poses")
        draw_upkeep(layout, several=True, one=False)
        return
    layout.label(text=pose.name, translate=False)
    layout.operator_context = "INVOKE_DEFAULT"
    _entry(layout, "snippet_insert", "Insert at Playhead", naming(pose))
    _entry(layout, "pose_select", "Select Bones", naming(pose))
    layout.separator()
    draw_upkeep(layout, pose)


def draw_makers(layout: Any) -> None:
    layout.operator_context = "INVOKE_DEFAULT"
    for name in ("snippet_create", "poses_from_frames", "poses_convert"):
        layout.operator(f"posewright.{name}")
    layout.separator()
    layout.operator("posewright.pose_copy", icon="COPYDOWN")
    layout.operator("posewright.pose_paste", icon="PASTEDOWN")


class POSEWRIGHT_MT_pose_upkeep(Menu):
    bl_label = "Edit Pose"

    def draw(self, context: Any) -> None:
        draw_upkeep(self.layout, several=True)


class POSEWRIGHT_MT_selected_poses(Menu):
    bl_label = "Edit"
    bl_description = "Change all of the selected poses"

    def draw(self, context: Any) -> None:
        draw_upkeep(self.layout, several=True, one=False)


class POSEWRIGHT_MT_pose_makers(Menu):
    bl_label = "More Ways to Create"

    def draw(self, context: Any) -> None:
        draw_makers(self.layout)


class POSEWRIGHT_MT_pose(Menu):
    bl_label = "Posewright"

    def draw(self, context: Any) -> None:
        draw_uses(self.layout)
        self.layout.separator()
        draw_upkeep(self.layout, several=context.area.type == "FILE_BROWSER")


def draw_create(layout: Any, assign: bool = False) -> None:
    row = layout.row(align=True)
    row.operator("posewright.pose_create", icon="ADD").assign = assign
    row.menu("POSEWRIGHT_MT_pose_makers", text="", icon="DOWNARROW_HLT")


CLASSES = (
    POSEWRIGHT_MT_pose_upkeep,
    POSEWRIGHT_MT_selected_poses,
    POSEWRIGHT_MT_pose_makers,
    POSEWRIGHT_MT_pose,
)
