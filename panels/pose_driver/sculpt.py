"""The parts of the Drivers tab that are for sculpting fixes and for rigging a whole body."""

from typing import Any

from bpy.types import Context, UILayout

from ...core.errors import listing
from ...operators.pose_driver import drivers_tab
from ...operators.pose_driver.sculpt import fix_in_hand
from ...services.pose_driver import posed_copy, store
from ..base import SidebarPanel, paragraph
from . import skin_watch

_MANY_BONES = 50  # that are driven, from which on Fast Playback is offered


def draw(context: Context, layout: UILayout, group: Any, driver: Any, target: Any) -> None:
    """Draw Sculpt This Target or Done, and any notice that approved fixes have moved."""
    rig, fix = group.id_data, fix_in_hand(context)
    if not (fix and target and (fix.driver.uid, fix.target) == (driver.uid, target.name)):
        layout.operator("posewright.target_sculpt", icon="SCULPTMODE_HLT")
    if fix:
        box = layout.box()
        paragraph(context, box, f"Sculpting '{fix.key}'", "SHAPEKEY_DATA")
        box.operator("posewright.sculpt_done", icon="CHECKMARK")
    elif store.is_linked(rig):
        return
    elif changed := skin_watch.changed_meshes(rig):
        box = layout.box()
        text = f"The weights or bones of {listing(changed)} have changed, so fixes may have moved."
        paragraph(context, box, text, "ERROR")
        box.operator("posewright.correctives_solve")
        box.operator("posewright.correctives_approve")


def _count_driven(group: Any) -> int:
    return sum(max((len(each.bones) for each in item.targets), default=0) for item in group.drivers)


def draw_speed(context: Context, layout: UILayout, group: Any) -> None:
    """Draw the Fast Playback switch for a rig that has it on, or would gain from it."""
    if group.use_weight_bones or _count_driven(group) >= _MANY_BONES:
        _speed_switch(layout, group)


def _speed_switch(layout: UILayout, group: Any) -> None:
    icon: Any = "CHECKBOX_HLT" if group.use_weight_bones else "CHECKBOX_DEHLT"
    layout.operator("posewright.drivers_weight_bones", icon=icon)


def driver_menu(layout: UILayout) -> None:
    for name in (
        "drivers_mirror_all",
        "combination_add",
        "helper_bone_add",
        "drivers_weight_bones",
    ):
        layout.operator(f"posewright.{name}")
    layout.separator()
    layout.operator("posewright.generate_correctives")
    for name in ("solve", "approve", "carry"):
        layout.operator(f"posewright.correctives_{name}")


def target_menu(layout: UILayout) -> None:
    layout.operator("posewright.target_posed_copy")
    layout.operator("posewright.target_from_copy")


class POSEWRIGHT_PT_posed_copy(SidebarPanel):
    bl_label = "Posed Copy"
    bl_category = drivers_tab.TAB

    @classmethod
    def poll(cls, context: Context) -> bool:
        copy = context.view_layer.objects.active
        return bool(copy and posed_copy.original_of(copy))

    def draw(self, context: Context) -> None:
        copy: Any = context.view_layer.objects.active
        if found := posed_copy.made_for(copy):
            text = f"This is target '{found[1]}' of '{found[0].name}'. Keep its vertex count."
            paragraph(context, self.layout, text, "INFO")
        self.layout.operator("posewright.posed_copy_apply", icon="CHECKMARK")


def attach() -> None:
    """Nothing runs until the tab is drawn."""


def detach() -> None:
    skin_watch.detach()


CLASSES = (POSEWRIGHT_PT_posed_copy,)
