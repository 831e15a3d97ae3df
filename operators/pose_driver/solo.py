"""Solo a target: by a click until the next, or for as long as the button or S is held."""

import time
from typing import Any

import bpy
from bpy import props
from bpy.types import Context, Event

from ... import api
from ..poses.poses_tab import in_sidebar
from . import drivers_tab, held_pose
from .base import DriverOperator

LONGEST_CLICK = 0.35  # seconds; a longer press is a hold
_items: list[tuple[Any, Any]] = []


class POSEWRIGHT_OT_target_solo(DriverOperator):
    bl_idname = "posewright.target_solo"
    bl_label = "Solo"
    bl_description = (
        "Give this target all the weight. Click to keep it so, or hold the button or S for a look"
    )

    hold: props.BoolProperty(options={"HIDDEN", "SKIP_SAVE"})

    def invoke(self, context: Context, event: Event) -> set[Any]:
        item = drivers_tab.active(context)[1]
        if self.hold and (not in_sidebar(context, drivers_tab.TAB) or item.solo):
            return {"PASS_THROUGH"}
        self._before, self._driver = item.solo, drivers_tab.handle(item)
        is_down = self.hold or (event.type, event.value) == ("LEFTMOUSE", "PRESS")
        if (result := self.execute(context)) != {"FINISHED"} or not (is_down and item.solo):
            return result
        self._key, self._since = event.type, time.monotonic()
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> set[Any]:
        released = event.type == self._key and event.value == "RELEASE"
        if not (released or event.type == "WINDOW_DEACTIVATE"):
            return {"RUNNING_MODAL"}
        # The button must see the release too, or it would stay pressed.
        if not self.hold and time.monotonic() - self._since < LONGEST_CLICK:
            return {"FINISHED", "PASS_THROUGH"}
        whole_pose = drivers_tab.active(context)[0].solo_pose
        api.solo_pose_target(self._driver, self._before or None, whole_pose)
        held_pose.hold_pose(self._driver.rig)
        drivers_tab.redraw()
        return {"CANCELLED", "PASS_THROUGH"}  # nothing has changed, so there is nothing to undo

    def edit(self, context: Context, rig: Any, driver: Any, target: Any) -> None:
        group, item, _ = drivers_tab.active(context)
        api.solo_pose_target(driver, None if item.solo == target else target, group.solo_pose)


CLASSES = (POSEWRIGHT_OT_target_solo,)


def _is_solo(_owner: Any) -> bool:
    _, driver, target = drivers_tab.active(bpy.context)
    return bool(target and driver.solo == target.name)


def _pressed(_owner: Any, _context: Context) -> None:
    operator = bpy.ops.posewright.target_solo  # type: ignore[attr-defined]
    try:
        if operator.poll():
            operator("INVOKE_DEFAULT", True)
    except RuntimeError as error:  # how an operator's report comes back to Python
        text = str(error).strip().removeprefix("Error: ")
        bpy.context.window_manager.popup_menu(
            lambda menu, _: menu.layout.label(text=text), title="Solo", icon="ERROR"
        )


def attach() -> None:
    # An operator's button acts when it is released. A toggle acts when it is pressed.
    bpy.types.WindowManager.posewright_solo = props.BoolProperty(  # type: ignore[attr-defined]
        name="Solo",
        description=POSEWRIGHT_OT_target_solo.bl_description,
        options=set(),
        get=_is_solo,
        set=lambda _owner, _value: None,
        update=_pressed,
    )
    if config := bpy.context.window_manager.keyconfigs.addon:
        keymap = config.keymaps.new(name="User Interface")
        item: Any = keymap.keymap_items.new("posewright.target_solo", "S", "PRESS")
        item.properties.hold = True
        _items.append((keymap, item))


def detach() -> None:
    del bpy.types.WindowManager.posewright_solo  # type: ignore[attr-defined]
    held_pose.detach()
    while _items:
        keymap, item = _items.pop()
        keymap.keymap_items.remove(item)
