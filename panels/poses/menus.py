"""Menus of what can be done with a pose."""

from typing import Any

from bpy.types import Menu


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


def draw_upkeep(layout: Any) -> None:
    layout.operator_context = "INVOKE_DEFAULT"
    layout.operator_menu_enum("posewright.pose_update", "mode", text="Update")
    layout.operator("posewright.pose_preview").own_frame = True
    layout.operator(
        "posewright.pose_preview", text="Refresh Preview on This Frame"
    ).own_frame = False
    layout.operator("posewright.pose_assign")
    layout.operator("posewright.pose_rename", text="Rename...")
    layout.operator("posewright.pose_delete", text="Delete...")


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
        draw_upkeep(self.layout)


class POSEWRIGHT_MT_pose_makers(Menu):
    bl_label = "More Ways to Create"

    def draw(self, context: Any) -> None:
        draw_makers(self.layout)


class POSEWRIGHT_MT_pose(Menu):
    bl_label = "Posewright"

    def draw(self, context: Any) -> None:
        draw_uses(self.layout)
        self.layout.separator()
        draw_upkeep(self.layout)


def draw_create(layout: Any, assign: bool = False) -> None:
    row = layout.row(align=True)
    row.operator("posewright.pose_create", icon="ADD").assign = assign
    row.menu("POSEWRIGHT_MT_pose_makers", text="", icon="DOWNARROW_HLT")


CLASSES = (POSEWRIGHT_MT_pose_upkeep, POSEWRIGHT_MT_pose_makers, POSEWRIGHT_MT_pose)
