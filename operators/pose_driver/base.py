"""What the pose drivers' operators share."""

from typing import Any, cast

from bpy.types import Context, Object

from ... import api
from ...services.pose_driver import store
from ...services.selection import character
from ..poses.base import RigOperator
from . import drivers_tab, held_pose


class DriverOperator(RigOperator):
    """Subclasses give `edit`, and say what they need: a "rig", a "driver" or a "target"."""

    needs = "target"
    reads_only = False
    swaps_action = False

    @classmethod
    def poll(cls, context: Context) -> bool:
        if not super().poll(context):
            return False
        group, driver, target = drivers_tab.active(context)
        try:
            if not cls.reads_only:
                store.editable(cast(Object, character(context)))
        except api.PosewrightError as error:
            cls.poll_message_set(str(error).rstrip("."))
            return False
        cls.poll_message_set("Add a target first" if driver else "Add a pose driver first")
        return {"rig": group, "driver": driver, "target": target}[cls.needs] is not None

    def run(self, context: Context, rig: Object) -> None:
        _, driver, target = drivers_tab.active(context)
        self.edit(context, rig, driver and drivers_tab.handle(driver), target and target.name)
        if not self.swaps_action:
            held_pose.hold_pose(rig)
        if context.area:
            context.area.tag_redraw()

    def edit(self, context: Context, rig: Any, driver: Any, target: Any) -> None:
        raise NotImplementedError


def verb_operator(
    name: str, label: str, description: str, needs: str, verb: Any, **more: Any
) -> type:
    """Make an operator that only calls a verb on the driver, or on the driver and the target."""

    def edit(self: Any, context: Context, rig: Object, driver: Any, target: str) -> None:
        if needs == "target":
            verb(driver, target)
        else:
            verb(driver)

    texts = {"bl_idname": f"posewright.{name}", "bl_label": label, "bl_description": description}
    return type(
        f"POSEWRIGHT_OT_{name}", (DriverOperator,), {**texts, **more, "needs": needs, "edit": edit}
    )
