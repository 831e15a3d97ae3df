"""Apply, blend, insert, flip and select."""

import re
from typing import Any

import bpy
from bpy import props
from bpy.types import Context, Event, Object

from ... import api
from ...properties.poses import INSERT_MODES
from ...services.poses.apply import PoseBlend
from ...services.selection import character
from . import poses_tab, slider
from .base import PoseOperator, RigOperator

_SPAN = 300  # pixels from nothing to the whole pose
_TOGGLES = ("flip", "additive", "in_place")
_NUMBER = re.compile(r"-?\d*\.?\d*")


def _in_place_property() -> Any:
    return props.BoolProperty(
        name="In Place",
        description="Leave the character where it stands and facing the same way",
        options={"SKIP_SAVE"},
    )


class ApplyingOperator(PoseOperator):
    """An operator that puts a pose on the rig by some amount, flipped or added."""

    factor: props.FloatProperty(
        name="Amount",
        description="1 is the pose; more exaggerates it, and less than 0 goes away from it",
        default=1.0,
        soft_min=-0.5,
        soft_max=1.5,
        subtype="FACTOR",
        options={"SKIP_SAVE"},
    )
    flip: props.BoolProperty(name="Flip", description="Left for right", options={"SKIP_SAVE"})
    additive: props.BoolProperty(
        name="Add", description="Add it on top of the current pose", options={"SKIP_SAVE"}
    )
    in_place: _in_place_property()
    # A keymap item, or a shelf, has no other way to say these.
    other_side: props.BoolProperty(options={"HIDDEN", "SKIP_SAVE"})
    from_click: props.BoolProperty(options={"HIDDEN", "SKIP_SAVE"})
    asset_library_type: props.EnumProperty(
        items=[
            (kind, kind, "", n)
            for kind, n in (("LOCAL", 1), ("ALL", 2), ("ESSENTIALS", 3), ("CUSTOM", 100))
        ],
        options={"HIDDEN", "SKIP_SAVE"},
    )
    asset_library_identifier: props.StringProperty(options={"HIDDEN", "SKIP_SAVE"})
    relative_asset_identifier: props.StringProperty(options={"HIDDEN", "SKIP_SAVE"})

    def take_toggles(self) -> None:
        """Take the sidebar's toggles unless the caller set them, and a shelf's pose."""
        for name in _TOGGLES:
            if not self.properties.is_property_set(name):
                setattr(self, name, getattr(poses_tab.state(), name))
        self.flip, self.other_side = self.flip != self.other_side, False
        if self.relative_asset_identifier:
            place = self.asset_library_identifier, self.relative_asset_identifier
            self.file, self.pose = poses_tab.shelf_asset(*place)

    def passes(self, context: Context) -> bool:
        """Tell whether a click is for Blender's own library, or on an asset that is no pose."""
        shown: Any = getattr(context, "asset", None)
        is_pose = shown is not None and shown.id_type == "ACTION"
        return bool(self.from_click and (not is_pose or poses_tab.yields_to_blender()))

    def prepared(
        self, context: Context, rig: Object, frame: int | None = None, mode: str = "REPLACE"
    ) -> PoseBlend:
        options = poses_tab.options(self.flip, self.additive, self.in_place)
        blend = PoseBlend(rig, self.asset(context), options, frame, mode)
        poses_tab.choose(self.asset(context))
        return blend

    def run(self, context: Context, rig: Object) -> None:
        self.finish(self.prepared(context, rig))

    def finish(self, blend: PoseBlend) -> None:
        self.tell(blend.finish(self.factor))
        slider.remember(blend, self.factor)


class POSEWRIGHT_OT_pose_apply(ApplyingOperator):
    bl_idname = "posewright.pose_apply"
    bl_label = "Apply Pose"
    bl_description = "Put the pose on the selected bones, or on all if none is selected"

    def invoke(self, context: Context, event: Event) -> set[Any]:
        if self.passes(context):
            return {"PASS_THROUGH"}
        self.other_side |= bool((self.pose or self.relative_asset_identifier) and event.ctrl)
        self.take_toggles()
        if self.pose and event.shift:
            given = {name: getattr(self, name) for name in ("pose", "file", *_TOGGLES)}
            ops: Any = bpy.ops
            ops.posewright.pose_blend("INVOKE_DEFAULT", True, **given)
            return {"CANCELLED"}  # the blend is the undo step
        return self.execute(context)


class POSEWRIGHT_OT_snippet_insert(ApplyingOperator):
    bl_idname = "posewright.snippet_insert"
    bl_label = "Insert Snippet"
    bl_description = "Put the snippet's keys into the rig's action, from the playhead on"

    mode: props.EnumProperty(
        name="Existing Keys",
        description="What becomes of the keys that the rig already has",
        items=INSERT_MODES,
        options={"SKIP_SAVE"},
    )

    def invoke(self, context: Context, event: Event) -> set[Any]:
        self.take_toggles()
        if not self.properties.is_property_set("mode"):
            self.mode = poses_tab.state().insert_mode
        return self.execute(context)

    def run(self, context: Context, rig: Object) -> None:
        blend = self.prepared(context, rig, context.scene.frame_current, self.mode)
        self.tell(blend.finish(self.factor))


class POSEWRIGHT_OT_pose_blend(ApplyingOperator):
    bl_idname = "posewright.pose_blend"
    bl_label = "Blend Pose"
    bl_description = "Move the mouse to blend the pose in, past it or away from it"
    bl_options = {"REGISTER", "UNDO", "BLOCKING", "GRAB_CURSOR_X"}

    # For a drag that began on a thumbnail, while the left button is still down.
    release_confirm: props.BoolProperty(options={"HIDDEN", "SKIP_SAVE"})

    def invoke(self, context: Context, event: Event) -> set[Any]:
        if self.passes(context):
            return {"PASS_THROUGH"}
        self.take_toggles()
        rig: Any = character(context)
        self._rig = rig
        try:
            self._blend = self.prepared(context, self._rig)
        except api.PosewrightError as error:
            return self.refuse(error)
        from_shelf = bool(self.relative_asset_identifier)
        self._dragged = self.release_confirm or from_shelf or event.value == "CLICK_DRAG"
        # In a slow scene the mouse is far on by the time that a tile's drag gets here.
        self._mouse = event.mouse_prev_press_x if self.release_confirm else event.mouse_x
        self._moved, self._typed, self._comparing = 0.0, "", False
        self._update(context, snap=False)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> set[Any]:
        pressed = event.type if event.value == "PRESS" else ""
        released = self._dragged and event.type == "LEFTMOUSE" and event.value == "RELEASE"
        if pressed in ("RIGHTMOUSE", "ESC"):
            self.cancel(context)
            return {"CANCELLED"}
        if event.type == "MOUSEMOVE" or (released and event.mouse_x != self._mouse):
            span = _SPAN * context.preferences.system.ui_scale * (10 if event.shift else 1)
            self._moved += (event.mouse_x - self._mouse) / span
            self._mouse = event.mouse_x
            self._update(context, event.ctrl)
            if not released:
                return {"RUNNING_MODAL"}
        if released or pressed in ("LEFTMOUSE", "RET", "NUMPAD_ENTER", "SPACE"):
            self._say(context, None)
            self.finish(self._blend)
            return (
                {"FINISHED", "PASS_THROUGH"} if released and self.release_confirm else {"FINISHED"}
            )
        if pressed == "TAB":
            self._comparing = not self._comparing
        elif pressed in ("F", "A"):
            name = "flip" if pressed == "F" else "additive"
            setattr(self, name, not getattr(self, name))
            self._blend.show(0.0)
            try:
                self._blend = self.prepared(context, self._rig)
            except api.PosewrightError as error:
                self._say(context, None)
                return self.refuse(error)
        elif pressed == "BACK_SPACE":
            self._typed = self._typed[:-1]
        elif pressed and _NUMBER.fullmatch(typed := self._typed + event.unicode.replace(",", ".")):
            self._typed = typed[:7]
        self._update(context, event.ctrl)
        return {"RUNNING_MODAL"}

    def cancel(self, context: Any) -> None:
        self._blend.show(0.0)
        self._say(context, None)

    def _update(self, context: Context, snap: bool) -> None:
        self.factor = round(self._moved, 1) if snap else self._moved
        if self._typed:
            self.factor = float(self._typed) / 100 if self._typed.strip("-.") else 0.0
        self._blend.show(0.0 if self._comparing else self.factor)
        amount = f"[{self._typed}]%" if self._typed else f"{self.factor:.0%}"
        states = {
            "flipped": self._blend.report.flipped,
            "added": self.additive,
            "in place": self.in_place,
            "showing the original": self._comparing,
        }
        flags = [text for text, is_on in states.items() if is_on]
        self._say(context, ", ".join([f"Blend '{self.pose}': {amount}", *flags]))

    def _say(self, context: Context, text: str | None) -> None:
        for area in context.window.screen.areas:
            if area == context.area or area.type == "VIEW_3D":
                area.header_text_set(text)
                area.tag_redraw()
        keys = (
            "Click or Enter: confirm | Esc: cancel | Tab: compare | F: flip | A: add | Ctrl: snap"
        )
        context.workspace.status_text_set(text and f"{keys} | Shift: precise | Type a percentage")


class POSEWRIGHT_OT_pose_flip(RigOperator):
    bl_idname = "posewright.pose_flip"
    bl_label = "Flip Current Pose"
    bl_description = "Mirror the selected bones and their partners, or all if none is selected"

    in_place: _in_place_property()

    def invoke(self, context: Context, event: Event) -> set[Any]:
        if not self.properties.is_property_set("in_place"):
            self.in_place = poses_tab.state().in_place
        return self.execute(context)

    def run(self, context: Context, rig: Object) -> None:
        self.tell(api.flip_pose(rig, in_place=self.in_place))


class POSEWRIGHT_OT_pose_select(PoseOperator):
    bl_idname = "posewright.pose_select"
    bl_label = "Select Pose Bones"

    select: props.BoolProperty(name="Select", default=True, options={"SKIP_SAVE"})
    flip: props.BoolProperty(name="Flip", options={"SKIP_SAVE"})

    @classmethod
    def description(cls, context: Any, properties: Any) -> str:
        return f"{'Select' if properties.select else 'Deselect'} the bones that the pose has"

    def invoke(self, context: Context, event: Event) -> set[Any]:
        self.flip = poses_tab.state().flip
        return self.execute(context)

    def run(self, context: Context, rig: Object) -> None:
        api.select_pose_bones(rig, self.asset(context), self.select, self.flip)
        for area in context.screen.areas if context.screen else ():
            area.tag_redraw()


CLASSES = (
    POSEWRIGHT_OT_pose_apply,
    POSEWRIGHT_OT_snippet_insert,
    POSEWRIGHT_OT_pose_blend,
    POSEWRIGHT_OT_pose_flip,
    POSEWRIGHT_OT_pose_select,
)
