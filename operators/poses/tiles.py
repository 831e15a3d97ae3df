"""Clicks and drags on the thumbnails of the Poses tab.

An operator's button acts only when the mouse is released, so it cannot be dragged. A button of an
enum acts on the press. So each tile is such a button, of a property that stands for its pose.
A drag from such a button would also press every button that it crosses. That selects tiles for
Select Several. Otherwise the tile gets another property, which makes Blender drop the old button.
"""

from typing import Any

import bpy
from bpy import props
from bpy.types import Context, Event, PropertyGroup

from ...services.poses.storage import FAVOURITE, PoseAsset
from . import poses_tab
from .apply import ApplyingOperator

MOST_TILES = 240  # on show at once, in all viewports
DRAG_START = 8  # pixels sideways; a pen slips by a few during a click
ITEM = "POSE"
_CLICKS = ("LEFTMOUSE", "RET", "NUMPAD_ENTER")
_poses: dict[str, PoseAsset] = {}  # by the property, with the one that was drawn longest ago first
_names: dict[PoseAsset, str] = {}
_items: dict[str, list[tuple[str, str, str, int]]] = {}  # Blender does not keep the strings alive
_pressed: list[str] = []


def property_of(pose: PoseAsset) -> str:
    """Name the property of `group()` that stands for this pose while it is on show."""
    if (name := _names.get(pose)) is None:
        name = f"tile_{len(_poses)}" if len(_poses) < MOST_TILES else next(iter(_poses))
        if name in _poses:
            _retire(name)
        _names[pose] = name
        _items[name] = [("NONE", " ", "", 0), (ITEM, pose.name, _tooltip(pose), 1)]
    _poses.pop(name, None)
    _poses[name] = pose
    return name


def _retire(name: str) -> None:
    """Have the pose that this property stands for be drawn with another."""
    if _names.get(_poses[name]) == name:
        del _names[_poses[name]]


def group() -> Any:
    return bpy.context.window_manager.posewright_tiles


def right_clicked(context: Any) -> PoseAsset | None:
    """Return the pose of the tile whose context menu is being drawn."""
    owner, prop = getattr(context, "button_pointer", None), getattr(context, "button_prop", None)
    return _poses.get(prop.identifier) if prop and owner == group() else None


def _tooltip(pose: PoseAsset) -> str:
    tags = ", ".join(tag for tag in pose.tags if tag != FAVOURITE)
    lines = (
        pose.description,
        pose.frames > 1 and f"A snippet of {pose.frames} frames",
        pose.catalog and f"Catalog: {pose.catalog}",
        tags and f"Tags: {tags}",
        "Click to choose it for Insert at Playhead, right-click to edit"
        if pose.frames > 1
        else "Click to apply, Ctrl+click to flip, drag sideways to blend, right-click to edit",
    )
    return "\n".join(line for line in lines if line)


def _tile(name: str) -> Any:
    def is_lit(_self: Any) -> int:
        return int(name in _poses and poses_tab.is_lit(_poses[name]))

    def note(_self: Any, value: int) -> None:
        _pressed[:] = [name] * value  # Reset to Default Value gives 0

    def press(_self: Any, context: Context) -> None:
        if _pressed and (pose := _poses.get(_pressed.pop())):
            if not poses_tab.state().selecting:
                _retire(name)
            context.region.tag_redraw()
            ops: Any = bpy.ops
            given = {"pose": pose.name, "file": str(pose.file or "")}
            ops.posewright.pose_tile("INVOKE_DEFAULT", True, **given)

    return props.EnumProperty(
        name="Pose",
        items=lambda _self, _context: _items.get(name, ()),
        get=is_lit,
        set=note,
        update=press,
        options=set(),
        translation_context="Posewright",
    )


class POSEWRIGHT_PG_tiles(PropertyGroup):
    __annotations__ = {name: _tile(name) for name in map("tile_{}".format, range(MOST_TILES))}


class POSEWRIGHT_OT_pose_tile(ApplyingOperator):
    bl_idname = "posewright.pose_tile"
    bl_label = "Apply Pose"
    bl_description = "Apply the pose whose tile is clicked, or blend it in with a drag"
    bl_options = {"REGISTER", "UNDO", "INTERNAL"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        return True  # a property's update could not show why not, so `modal` says that

    def invoke(self, context: Context, event: Event) -> set[Any]:
        if event.type not in _CLICKS:
            return {"CANCELLED"}
        if poses_tab.state().selecting:
            poses_tab.select(self.asset(context), through=event.shift)
            return {"CANCELLED"}  # which makes no undo step
        self._region = context.region
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> set[Any]:
        moved = abs(event.mouse_x - event.mouse_prev_press_x) / context.preferences.system.ui_scale
        dragged = event.type == "MOUSEMOVE" and moved > DRAG_START
        if event.type in ("ESC", "RIGHTMOUSE", "WINDOW_DEACTIVATE"):
            return {"CANCELLED"}
        if not (dragged or (event.type in _CLICKS and event.value == "RELEASE")):
            return {"RUNNING_MODAL"}
        poses_tab.choose(self.asset(context))
        self._region.tag_redraw()
        # The button waits for the release too, if the tab has not been drawn since the press.
        return self._act(context, event, dragged) | (set() if dragged else {"PASS_THROUGH"})

    def _act(self, context: Context, event: Event, dragged: bool) -> set[Any]:
        if why := self.hindrance(context):
            self.report({"WARNING"}, why)
            return {"CANCELLED"}
        if not (dragged or event.shift) and poses_tab.is_snippet(self.asset(context)):
            self.report({"INFO"}, poses_tab.SNIPPET_HINT)
            return {"CANCELLED"}
        self.other_side = event.ctrl
        self.take_toggles()
        return self._blend(dragged) if dragged or event.shift else self.execute(context)

    def _blend(self, dragged: bool) -> set[Any]:
        given = {name: getattr(self, name) for name in ("pose", "file", "flip", "additive")}
        ops: Any = bpy.ops
        try:
            ops.posewright.pose_blend("INVOKE_DEFAULT", True, release_confirm=dragged, **given)
        except RuntimeError as error:  # as Blender passes on an operator's refusal
            self.report({"ERROR"}, str(error).removeprefix("Error: ").strip())
        return {"CANCELLED"}  # the blend is the undo step


CLASSES = (POSEWRIGHT_PG_tiles, POSEWRIGHT_OT_pose_tile)


def attach() -> None:
    manager: Any = bpy.types.WindowManager
    manager.posewright_tiles = props.PointerProperty(type=POSEWRIGHT_PG_tiles)


def detach() -> None:
    del bpy.types.WindowManager.posewright_tiles  # type: ignore[attr-defined]
