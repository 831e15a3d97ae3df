"""Move about the sidebar's poses, and the keys and clicks that do so."""

from itertools import product
from typing import Any

import bpy
from bpy import props
from bpy.types import Context, Event, Object, Operator

from ... import api
from ...bridge.poses.browser import KEYMAPS, SHELF_HAS_OPERATORS
from ...properties.poses import display
from . import gallery, poses_tab, slider
from .base import RigOperator
from .tiles import MOST_TILES

_items: list[tuple[Any, Any]] = []

_SIDEBAR_MARGIN = 50  # pixels of its width that the tabs and the panel's edges take
_ELSEWHERE = "Point at the sidebar's Poses tab"


def _grid_width(context: Any) -> float:
    width = context.region.width / context.preferences.system.ui_scale if context.region else 280
    return float(max(width - _SIDEBAR_MARGIN, 1))


def grid_shape(context: Any) -> tuple[int, int]:
    """Return the number of columns in the sidebar's grid, and of poses on a page."""
    rows = display().rows
    if poses_tab.state().as_list:
        return 1, 3 * rows
    columns = max(int(_grid_width(context) // display().tile_size), 1)
    return columns, columns * max(min(rows, MOST_TILES // 2 // columns), 1)


def tile_width(context: Any) -> float:
    """Return the width at which the tiles fill the sidebar, in pixels at a scale of 1."""
    return _grid_width(context) / grid_shape(context)[0]


class POSEWRIGHT_OT_poses_catalog(Operator):
    bl_idname = "posewright.poses_catalog"
    bl_label = "Show Catalog"
    bl_description = "Show the poses of this catalog and of the catalogs in it"
    bl_options = {"INTERNAL"}

    path: props.StringProperty()

    def execute(self, context: Context) -> set[Any]:
        poses_tab.show_catalog(self.path)
        return {"FINISHED"}


class POSEWRIGHT_OT_poses_expand(Operator):
    bl_idname = "posewright.poses_expand"
    bl_label = "Open Catalog"
    bl_description = "Show or hide the catalogs that are in this one"
    bl_options = {"INTERNAL"}

    path: props.StringProperty()

    def execute(self, context: Context) -> set[Any]:
        poses_tab.expanded.symmetric_difference_update({self.path})
        return {"FINISHED"}


class POSEWRIGHT_OT_poses_select_all(Operator):
    bl_idname = "posewright.poses_select_all"
    bl_label = "Select All Poses"
    bl_description = "Select the poses on every page, or none if some are selected"
    bl_options = {"INTERNAL"}

    def execute(self, context: Context) -> set[Any]:
        poses_tab.select_all()
        return {"FINISHED"}


class POSEWRIGHT_OT_poses_page(Operator):
    bl_idname = "posewright.poses_page"
    bl_label = "Turn Page"
    bl_description = "Show other poses"
    bl_options = {"INTERNAL"}

    page: props.IntProperty(min=0)

    def execute(self, context: Context) -> set[Any]:
        poses_tab.state().page = self.page
        return {"FINISHED"}


class POSEWRIGHT_OT_poses_step(RigOperator):
    bl_idname = "posewright.poses_step"
    bl_label = "Next Pose"
    bl_description = "Apply the neighbouring pose in the sidebar in place of the last one"
    bl_options = {"UNDO", "INTERNAL"}

    across: props.IntProperty(options={"SKIP_SAVE"})
    down: props.IntProperty(options={"SKIP_SAVE"})

    @classmethod
    def poll(cls, context: Context) -> bool:
        cls.poll_message_set(_ELSEWHERE)
        return poses_tab.in_sidebar(context) and super().poll(context)

    def run(self, context: Context, rig: Object) -> None:
        state, (columns, size) = poses_tab.state(), grid_shape(context)
        if not (poses := gallery.shown(state)):
            raise api.PosewrightError("There are no poses here. Create one, or clear the search.")
        now = next((i for i, pose in enumerate(poses) if poses_tab.is_active(pose)), None)
        index = state.page * size if now is None else now + self.across + columns * self.down
        index = min(max(index, 0), len(poses) - 1)
        state.page = index // size
        slider.take_back()
        poses_tab.choose(poses[index])
        if poses[index].frames > 1:
            self.report({"INFO"}, poses_tab.SNIPPET_HINT)
        else:
            self.tell(slider.blend_active(rig, 1.0))
        context.area.tag_redraw()


class POSEWRIGHT_OT_poses_search(Operator):
    bl_idname = "posewright.poses_search"
    bl_label = "Search Poses"
    bl_description = "Filter the sidebar's poses as you type"
    bl_options = {"INTERNAL"}

    @classmethod
    def poll(cls, context: Any) -> bool:
        cls.poll_message_set(_ELSEWHERE)
        return poses_tab.in_sidebar(context)

    def invoke(self, context: Any, event: Event) -> set[Any]:
        # A field in a panel cannot be given the focus, but one in a popover can.
        bpy.ops.wm.call_panel(name="POSEWRIGHT_PT_pose_search", keep_open=False)
        return {"FINISHED"}


CLASSES = (
    POSEWRIGHT_OT_poses_catalog,
    POSEWRIGHT_OT_poses_expand,
    POSEWRIGHT_OT_poses_select_all,
    POSEWRIGHT_OT_poses_page,
    POSEWRIGHT_OT_poses_step,
    POSEWRIGHT_OT_poses_search,
)


def attach() -> None:
    if (config := bpy.context.window_manager.keyconfigs.addon) is None:
        return

    def add(keymap: Any, name: str, key: str, value: str, ctrl: bool = False, **given: Any) -> None:
        item = keymap.keymap_items.new(f"posewright.{name}", key, value, ctrl=ctrl)
        for each in given.items():
            setattr(item.properties, *each)
        _items.append((keymap, item))

    for name in KEYMAPS:
        browser = config.keymaps.new(name=name, space_type="FILE_BROWSER")
        add(browser, "pose_apply", "LEFTMOUSE", "DOUBLE_CLICK", from_click=True)
    if not SHELF_HAS_OPERATORS:
        shelf = config.keymaps.new(name="Asset Shelf")
        clicks = (("pose_apply", "CLICK"), ("pose_blend", "CLICK_DRAG"))
        for (name, value), ctrl in product(clicks, (False, True)):
            add(shelf, name, "LEFTMOUSE", value, ctrl, from_click=True, other_side=ctrl)
    panel = config.keymaps.new(name="User Interface")
    add(panel, "poses_search", "F", "PRESS", ctrl=True)
    for key, step in (("LEFT", (-1, 0)), ("RIGHT", (1, 0)), ("UP", (0, -1)), ("DOWN", (0, 1))):
        add(panel, "poses_step", f"{key}_ARROW", "PRESS", across=step[0], down=step[1])


def stay_first() -> None:
    """Add the keymap items again if Blender's pose library has been switched on since.

    The item that was added last is asked first, and Posewright's pass on what they should not take.
    """
    if not bpy.app.timers.is_registered(_attach_again):
        for keymap in {keymap for keymap, _ in _items if keymap.name in KEYMAPS}:
            if keymap.keymap_items[-1].idname.startswith("poselib."):
                bpy.app.timers.register(_attach_again)
                return


def _attach_again() -> None:
    if _items:
        detach()
        attach()


def detach() -> None:
    while _items:
        keymap, item = _items.pop()
        keymap.keymap_items.remove(item)
