"""The Control Rig panel: which controls a retarget, a warp or another rig's pose is put on."""

from bpy.types import Context, Object, UILayout

from ..properties.stack_json import read_controls
from ..properties.stack_types import Stack
from .base import StackPanel, shown_stack


def _is_rigify(rig: Object) -> bool:
    """Look for the mark that Rigify puts on its rigs, which is cheap enough for every redraw."""
    return rig.data.get("rig_id") is not None


def _has_switches(rig: Object) -> bool:
    """Look for a driver on a constraint's influence, which is how rigs switch between IK and FK."""
    drivers = rig.animation_data.drivers if rig.animation_data else ()
    return _is_rigify(rig) or any(each.data_path.endswith(".influence") for each in drivers)


class POSEWRIGHT_PT_controls(StackPanel):
    bl_label = "Control Rig"

    @classmethod
    def poll(cls, context: Context) -> bool:
        if (stack := shown_stack(context)) is None:
            return False
        return _has_switches(stack.id_data) or bool(read_controls(stack))

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        if _has_switches(stack.id_data):
            layout.prop(stack.control, "controls")
        if _is_rigify(stack.id_data):
            layout.prop(stack.control, "twist_lag")
        column = layout.column(align=True)
        if read_controls(stack):
            row = column.row()
            row.label(text="Body Bone")
            row.label(text="Its Control")
        for bone, control in read_controls(stack).items():
            row = column.row()
            row.label(text=bone, icon="BONE_DATA", translate=False)
            row.label(text=control, icon="CONSTRAINT_BONE", translate=False)
