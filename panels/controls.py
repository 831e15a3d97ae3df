"""The Control Rig panel: which controls a retarget, a warp or another rig's pose is put on."""

from typing import Any

from bpy.types import Context, UILayout

from ..api.maps import has_limb_switches, named_controls
from ..services.selection import character
from .base import StackPanel, shown_stack


class POSEWRIGHT_PT_controls(StackPanel):
    bl_label = "Control Rig"

    @classmethod
    def poll(cls, context: Context) -> bool:
        if shown_stack(context) is None or (rig := character(context)) is None:
            return False
        return has_limb_switches(rig) or bool(named_controls(rig))

    def draw_stack(self, context: Context, layout: UILayout, stack: Any) -> None:
        if has_limb_switches(stack.id_data):
            layout.prop(stack.control, "controls")
            layout.prop(stack.control, "twist_lag")
        column = layout.column(align=True)
        for bone, control in named_controls(stack.id_data).items():
            row = column.row()
            row.label(text=bone, icon="BONE_DATA", translate=False)
            row.label(text=control, icon="CONSTRAINT_BONE", translate=False)
